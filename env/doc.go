// Package env is the cluster as a scheduler sees it, and the gym over it.
//
// A [Policy] looks at a [State] and answers with an [Action]: start this job on
// these GPUs, or wait. The State accepts any action that fits and refuses the
// rest, so no policy can overbook a GPU. A State comes from a [Gym], which
// simulates a workload, or from a [Snapshot] of a live cluster. It holds
// estimates and the past, never the truth or the future.
//
// The package does no I/O, reads no clock and starts no goroutine. A [Cluster]
// may be shared between goroutines; a State or a Gym may not.
package env

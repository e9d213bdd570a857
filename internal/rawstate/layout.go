// Package rawstate lays a state out as arrays for a graph network: a row for each job, node, GPU
// and candidate, and the edges between them. It reads only what [env.State] shows every policy.
// The gym's bridge and the outside scorer both send these; docs/research.md describes the columns.
package rawstate

import (
	"fmt"

	"github.com/roost/roost/env"
)

// The arrays, in the order in which they are sent.
const (
	totals = iota
	jobs
	runTimes
	nodes
	gpus
	candidates
	candidateJob
	candidatePartner
	gpuNode
	jobGPU
	candidateGPU
	candidateStop
	arrays // how many there are
)

// An Array describes one of them.
type Array struct {
	Name string `json:"name"`
	// Shape is that of the padded array, which has one axis or two. Only the rows in use are sent.
	Shape []int `json:"shape"`
	// Columns name the last axis, where its entries differ in kind.
	Columns []string `json:"columns,omitempty"`
	// Index is true if it holds rows of other arrays, and is padded with -1. The others are padded with 0.
	Index bool `json:"index,omitempty"`
}

// Columns are only ever added, at the end.
var (
	totalColumns = []string{"mean_ideal", "waiting", "running", "out_of_turn", "left_out", "submitted", "since_submit"}
	jobColumns   = []string{
		"present", "running", "gpus", "min_gpus", "max_gpus", "fraction", "memory", "weight", "priority", "age", "waited",
		"left", "left_low", "left_high", "done", "limit", "has_deadline", "due_in", "ends_in", "pace",
		"can_restart", "restart", "stops", "stoppable", "job", "name", "model", "user", "account",
	}
	nodeColumns      = []string{"present", "type", "gpus", "free", "closed", "drained_in", "speed", "memory", "watts", "rack", "zone"}
	gpuColumns       = []string{"present", "free", "closed", "tenants", "free_in"}
	candidateColumns = []string{"present", "waits", "type", "gpus", "nodes", "run_time", "meets", "added_cost", "partner_delay", "stops", "moves"}
)

// Sizes bound the arrays of a workload.
type Sizes struct {
	// Jobs is the most that get a row. Zero stands for twice the GPUs, and at least 128.
	Jobs int

	types, nodes, gpus int
	gang               int  // the most GPUs of one job
	stops, crowds      bool // whether jobs can be stopped, and whether more than two can share a GPU
}

// mostJobs keeps every index exact as a float32.
const mostJobs = 1 << 22

// CheckJobs says why a number cannot be [Sizes.Jobs]. With the least, each candidate's job still has a row.
func CheckJobs(n int) error {
	if n != 0 && (n < env.MaxCandidates || n > mostJobs) {
		return fmt.Errorf("max-jobs: %d is not between %d and %d", n, env.MaxCandidates, mostJobs)
	}
	return nil
}

// Cover makes room for a cluster.
func (z *Sizes) Cover(c *env.Cluster) {
	z.types, z.nodes, z.gpus = max(z.types, c.Types()), max(z.nodes, len(c.Nodes())), max(z.gpus, c.GPUs())
}

// CoverJob makes room for the edges of a job. The restart is that of the jobs that give none.
func (z *Sizes) CoverJob(job *env.Job, restart *env.Restart) {
	_, most := job.Sizes()
	z.gang = max(z.gang, most)
	z.stops = z.stops || job.Restart.Allowed() || restart.Allowed()
	z.crowds = z.crowds || job.Sliced || job.Fraction > 0
}

func (z *Sizes) jobRows() int {
	if z.Jobs > 0 {
		return z.Jobs
	}
	return max(2*z.gpus, 128)
}

// Layout describes the arrays.
func (z *Sizes) Layout() []Array {
	gang, holds, stopped := max(min(z.gang, z.gpus), 1), 2*z.gpus, 1
	if z.crowds {
		holds += z.jobRows()
	}
	if z.stops {
		each := min(2*gang+1, z.jobRows()) // a pair on each of its GPUs, and itself
		if z.crowds {
			each = z.jobRows()
		}
		stopped = env.MaxCandidates * each
	}
	table := func(name string, rows int, columns []string) Array {
		return Array{Name: name, Shape: []int{rows, len(columns)}, Columns: columns}
	}
	edges := func(name string, rows int, from, to string) Array {
		return Array{Name: name, Shape: []int{rows, 2}, Columns: []string{from, to}, Index: true}
	}
	return []Array{
		totals:           {Name: "totals", Shape: []int{len(totalColumns)}, Columns: totalColumns},
		jobs:             table("jobs", z.jobRows(), jobColumns),
		runTimes:         {Name: "run_times", Shape: []int{z.jobRows(), z.types}},
		nodes:            table("nodes", z.nodes, nodeColumns),
		gpus:             table("gpus", z.gpus, gpuColumns),
		candidates:       table("candidates", env.MaxCandidates, candidateColumns),
		candidateJob:     {Name: "candidate_job", Shape: []int{env.MaxCandidates}, Index: true},
		candidatePartner: {Name: "candidate_partner", Shape: []int{env.MaxCandidates}, Index: true},
		gpuNode:          {Name: "gpu_node", Shape: []int{z.gpus}, Index: true},
		jobGPU:           edges("job_gpu", holds, "job", "gpu"),
		candidateGPU:     edges("candidate_gpu", env.MaxCandidates*gang, "candidate", "gpu"),
		candidateStop:    edges("candidate_stop", stopped, "candidate", "job"),
	}
}

package agent

import "slices"

// The features of a candidate. None has a unit or names a GPU type: times are
// divided by T, the mean ideal time, and amounts by the size of the cluster, so
// that a network carries over to other clusters. Most are then ln(1 + x).
//
// A network picks its inputs by name, so a new feature may go anywhere in its group.
// To change what one means, or one of the scales in it, is to give it a new name.
const (
	// The cluster: the same for every candidate.
	fFree = iota
	fFreeFastest
	fClusterSize
	fQueueLength
	fQueueGPUs
	fQueueWork
	fSavable
	fLeastSlack
	fBlockedGangs
	fStarts
	fLeastAdded
	fLoad
	fRecentLoad
	fRecentIdeal
	fRecentGap
	fRecentGPUs
	fTypicalGPUs
	fSinceArrival
	fSinceArrivalGaps
	fNextEnd
	fLostByWaiting
	fEstimateError
	fMeanTypeSpeed
	fBusySoon
	fBusyLater
	fBusyLong
	fStoppable
	fGuard
	fOldestOverdue
	fReserved

	// All the candidates together: the same for each, too.
	fMeanGPUTime
	fStopShare
	fEstimated
	fRevocable

	// The job. These and the next two groups are zero for the candidate that waits.
	fStart
	fIdeal
	fIdealGPUTime
	fSize
	fGang
	fWaited
	fWeight
	fJobSavable
	fSlack
	fSlackRatio
	fLaterCost
	fLaterWait
	fLaterMeets
	fJobLeastAdded
	fShortSide
	fLongSide
	fOverdue
	fCanRestart
	fRestart
	fRestarts

	// The placement.
	fRunTime
	fSlowdown
	fResized
	fMeets
	fMargin
	fLoses
	fAdded
	fRegret
	fAgainstLater
	fGPUTime
	fAgainstLeast
	fTypeSpeed
	fAffinity
	fTypeFree
	fTypeFreeGPUs
	fTypeNextEnd
	fTypeNextNode
	fNodeFree
	fBreaksNode
	fOverstay
	fSpread
	fRivals
	fRivalGangs
	fShares
	fPartnerDelay
	fPartnerLost
	fPartnerLeft
	fPartnerMargin

	// The jobs that it stops.
	fStops
	fMoves
	fPace
	fStoppedGPUs
	fStoppedLeft
	fStoppedPressure
	fStoppedPace

	// What the packer makes of it, be it a start or the wait.
	fPackerChoice
	fPackerGap

	featureCount
)

var featureNames = [featureCount]string{
	fFree: "free", fFreeFastest: "free_fastest", fClusterSize: "cluster_size",
	fQueueLength: "queue_length", fQueueGPUs: "queue_gpus", fQueueWork: "queue_work",
	fSavable: "savable", fLeastSlack: "least_slack", fBlockedGangs: "blocked_gangs",
	fStarts: "starts", fLeastAdded: "least_added_cost",
	fLoad: "load", fRecentLoad: "recent_load", fRecentIdeal: "recent_ideal", fRecentGap: "recent_gap",
	fRecentGPUs: "recent_gpus", fTypicalGPUs: "typical_gpus",
	fSinceArrival: "since_arrival", fSinceArrivalGaps: "since_arrival_gaps",
	fNextEnd: "next_end", fLostByWaiting: "lost_by_waiting", fEstimateError: "estimate_error", fMeanTypeSpeed: "mean_worth",
	fBusySoon: "busy_soon", fBusyLater: "busy_later", fBusyLong: "busy_long", fStoppable: "stoppable",
	fGuard: "guard", fOldestOverdue: "oldest_overdue", fReserved: "reserved",

	fMeanGPUTime: "mean_gpu_time", fStopShare: "stop_share", fEstimated: "estimated", fRevocable: "revocable",

	fStart: "start", fIdeal: "ideal", fIdealGPUTime: "ideal_gpu_time", fSize: "size", fGang: "gang",
	fWaited: "waited", fWeight: "weight", fJobSavable: "job_savable", fSlack: "slack", fSlackRatio: "slack_ratio",
	fLaterCost: "later_cost", fLaterWait: "later_wait", fLaterMeets: "later_meets", fJobLeastAdded: "job_least_added_cost",
	fShortSide: "short_side", fLongSide: "long_side", fOverdue: "overdue", fCanRestart: "can_restart",
	fRestart: "restart", fRestarts: "restarts",

	fRunTime: "run_time", fSlowdown: "slowdown", fResized: "resized", fMeets: "meets", fMargin: "margin", fLoses: "loses",
	fAdded: "added_cost", fRegret: "regret", fAgainstLater: "against_later", fGPUTime: "gpu_time", fAgainstLeast: "against_least",
	fTypeSpeed: "worth", fAffinity: "affinity", fTypeFree: "type_free", fTypeFreeGPUs: "type_free_gpus",
	fTypeNextEnd: "type_next_end", fTypeNextNode: "type_next_node",
	fNodeFree: "node_free", fBreaksNode: "breaks_node", fOverstay: "overstay", fSpread: "spread",
	fRivals: "rivals", fRivalGangs: "rival_gangs",
	fShares: "shares", fPartnerDelay: "partner_delay", fPartnerLost: "partner_lost",
	fPartnerLeft: "partner_left", fPartnerMargin: "partner_margin",

	fStops: "stops", fMoves: "moves", fPace: "pace", fStoppedGPUs: "stopped_gpus",
	fStoppedLeft: "stopped_left", fStoppedPressure: "stopped_pressure", fStoppedPace: "stopped_pace",

	fPackerChoice: "packer_choice", fPackerGap: "packer_gap",
}

// AllFeatures returns the name of every feature that this release computes. A
// network may read any of them, in any order; one that is trained from nothing reads all.
func AllFeatures() []string { return slices.Clone(featureNames[:]) }

// Features returns the standard features, in order: the columns of [Encoder.Encode], and
// the inputs of a network that names none. The list never changes, since programs
// have stored weights for these columns. Later features are only in [AllFeatures].
func Features() []string {
	return []string{
		"free", "free_fastest", "cluster_size", "queue_length", "queue_gpus", "queue_work", "savable", "least_slack",
		"blocked_gangs", "starts", "least_added_cost", "load", "recent_load", "recent_ideal", "recent_gap", "recent_gpus",
		"typical_gpus", "since_arrival", "since_arrival_gaps", "next_end", "lost_by_waiting", "estimate_error", "mean_worth",
		"start", "ideal", "ideal_gpu_time", "size", "gang", "waited", "weight", "job_savable", "slack", "slack_ratio",
		"later_cost", "later_wait", "later_meets", "job_least_added_cost", "run_time", "slowdown", "resized", "meets",
		"margin", "loses", "added_cost", "regret", "against_later", "gpu_time", "worth", "affinity", "type_free",
		"type_free_gpus", "type_next_end", "type_next_node", "node_free", "breaks_node", "overstay", "spread", "rivals",
		"rival_gangs", "shares", "partner_delay", "partner_lost", "partner_left", "partner_margin",
	}
}

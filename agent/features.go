package agent

import "slices"

// The features of a candidate. None has a unit or names a GPU type: times are
// divided by T, the mean ideal time, and amounts by the size of the cluster, so
// that a network carries over to other clusters. Most are then ln(1 + x).
//
// Checkpoints list the features by name. To change what one means is to give it
// a new name.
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
	fMeanWorth

	// The job. These and the rest are zero for the candidate that waits.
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
	fWorth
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
	fNextEnd: "next_end", fLostByWaiting: "lost_by_waiting", fEstimateError: "estimate_error", fMeanWorth: "mean_worth",

	fStart: "start", fIdeal: "ideal", fIdealGPUTime: "ideal_gpu_time", fSize: "size", fGang: "gang",
	fWaited: "waited", fWeight: "weight", fJobSavable: "job_savable", fSlack: "slack", fSlackRatio: "slack_ratio",
	fLaterCost: "later_cost", fLaterWait: "later_wait", fLaterMeets: "later_meets", fJobLeastAdded: "job_least_added_cost",

	fRunTime: "run_time", fSlowdown: "slowdown", fResized: "resized", fMeets: "meets", fMargin: "margin", fLoses: "loses",
	fAdded: "added_cost", fRegret: "regret", fAgainstLater: "against_later", fGPUTime: "gpu_time",
	fWorth: "worth", fAffinity: "affinity", fTypeFree: "type_free", fTypeFreeGPUs: "type_free_gpus",
	fTypeNextEnd: "type_next_end", fTypeNextNode: "type_next_node",
	fNodeFree: "node_free", fBreaksNode: "breaks_node", fOverstay: "overstay", fSpread: "spread",
	fRivals: "rivals", fRivalGangs: "rival_gangs",
	fShares: "shares", fPartnerDelay: "partner_delay", fPartnerLost: "partner_lost",
	fPartnerLeft: "partner_left", fPartnerMargin: "partner_margin",
}

// Features returns the names of the network's inputs, in order.
func Features() []string { return slices.Clone(featureNames[:]) }

package pricing

import "github.com/roost/roost/internal/value"

// The terms of a candidate's price, which is in jobs: a lost deadline costs 1.
// T is the mean ideal time.
const (
	gpuTime     = iota // ln(1 + GPU time / T)
	scarceTime         // √(GPU time / T) × the busy share of the type
	meets              // it meets a deadline
	urgency            // ... with little to spare: 1 / (1 + spare time / T)
	lastChance         // ... and would not by waiting for a busy type
	slows              // it slows a partner
	partnerLost        // it makes a partner late
	slowdown           // ln(run time / ideal time)
	size               // ln(ideal time × GPUs / T)
	width              // ln(GPUs)
	regret             // ln(1 + added cost beyond that of waiting for a busy type)
	misfit             // ln(type's mean speed / the job's relative speed on it)
	breaksNode         // it takes part of an empty node
	spreads            // it spans nodes
	overstay           // ln(1 + time by which it outlasts its node's jobs / T)
	lastGPUs           // 1 / (1 + GPUs of the type left free), if it takes any
	doubt              // ln(1 + time by which it may outlast its estimate / T)
	delaysGang         // ln(1 + time by which it outlasts a gang's reservation / T)
	overdue            // ln(its wait / the wait after which the guard steps in), once it is above that
	patience           // the price of waiting
	backlog            // ... and its rise with ln(1 + GPUs asked for / GPUs)
	holdFor            // ln of the longest that a job is held, in its own ideal times, for each unit of price above that
	terms
)

// Weights has one for each term.
type Weights [terms]float64

// Tuned comes from a search on the training workloads, as they are served. The weight of overdue
// was then set on logs/train, where it gives 2% of the cost for 4% of the longest wait.
//
//	go run ./agent/internal/tune packer benchmark 15
var Tuned = Weights{
	gpuTime: -0.049, scarceTime: 0.209, meets: 0.092, urgency: -0.400, lastChance: -0.240, slows: 0.665, partnerLost: 0.023,
	slowdown: 0.321, size: 0.012, width: -0.016, regret: 0.311, misfit: 0.155, breaksNode: 0.106, spreads: 0.219,
	overstay: 0.013, lastGPUs: 0.039, doubt: 0.040, delaysGang: 0.145, patience: 0.786, backlog: 0.202, holdFor: 2.090,
	overdue: -0.4,
}

// hasteWeight is that of ln(1 + what slowdown and tardiness make a job's wait cost, against the usual
// weight of JCT). The search has neither in its cost, so this was set on a small grid, on drawn workloads.
const hasteWeight = -0.7

// Steps says how far that search tries each weight: less where its term is large.
var Steps = Weights{
	gpuTime: 0.03, scarceTime: 0.03, meets: 0.04, urgency: 0.05, lastChance: 0.05, slows: 0.06,
	partnerLost: 0.08, slowdown: 0.05, size: 0.012, width: 0.02, regret: 0.06, misfit: 0.05, breaksNode: 0.03,
	spreads: 0.05, overstay: 0.02, lastGPUs: 0.03, doubt: 0.02, delaysGang: 0.04, patience: 0.08, backlog: 0.06,
	holdFor: 0.4, overdue: 0.1,
}

// TunedMoves comes from a search on the same workloads with restarts. Haste and Final
// were then set on small grids, with dearer restarts and with half the jobs stoppable.
//
//	go run ./agent/internal/tune moves benchmark 5
var TunedMoves = Moves{Shape: value.Tuned, Margin: 0.170, Haste: 0.3, Refuge: 0.697, Pairs: 0.115, Fast: 0.196, Breaks: -0.056, Spread: -0.105, Final: 1.5, Review: -1.917}

// MoveSteps is as [Steps].
var MoveSteps = Moves{
	Shape:  value.Shape{Short: 0.05, Wide: 0.07, Deadline: 0.25, DeadlineShort: 0.08, Pressure: 0.6, Spare: 0.05, Restarts: 0.25, Lasts: 0.3},
	Margin: 0.04, Haste: 0.3, Refuge: 0.1, Pairs: 0.12, Fast: 0.1, Breaks: 0.04, Spread: 0.06, Final: 0.2, Review: 0.4,
}

// Fields lists the constants, for the search.
func (m *Moves) Fields() []*float64 {
	return []*float64{
		&m.Short, &m.Wide, &m.Deadline, &m.DeadlineShort, &m.Pressure, &m.Spare, &m.Restarts, &m.Lasts,
		&m.Margin, &m.Haste, &m.Refuge, &m.Pairs, &m.Fast, &m.Breaks, &m.Spread, &m.Final, &m.Review,
	}
}

package models

import (
	"fmt"

	"gorgonia.org/gorgonia"

	"github.com/roost/roost/models/internal/fused"
)

// Example is one decision: its candidates, and what to learn about them. Log, Gain,
// Target and Weight hold one number for each row; nil stands for zeros.
//
// Deprecated: It only exposes the machinery of training. Use trainer.Train.
type Example struct {
	Rows []float32 // the candidates' features, row after row; at least one row
	// Others are the rest of the decision's candidates, if Rows holds only some. The network sees
	// them, but the loss leaves them out. They matter only where [Net.SeesOtherRows].
	Others []float32

	Log       []float32 // Policy: the weight of each action's log-probability
	Gain      []float32 // Policy: the weight of each action's probability
	Return    float32   // Policy: the value's target
	HasReturn bool      // Policy: whether Return is known

	Target []float32 // Q and RelativeQ: each action's target, ignored where Weight is 0
	Weight []float32 // Q and RelativeQ: how much each action's error counts; not negative
}

// Kind names a loss. Below, a runs over an example's rows, π is the softmax of their
// scores, and V is the mean of their values.
//
// Deprecated: It only exposes the machinery of training. Use trainer.Train.
type Kind int

const (
	// Policy is −Σ Log(a)·log π(a) − Σ Gain(a)·π(a) − Entropy·H(π) + Value·(V − Return)²,
	// the last term only where the example has a return.
	Policy Kind = iota
	// Q is Σ Weight(a)·huber(Q(a) − Target(a)), with the duelling
	// Q(a) = V + score(a) − mean score, and a Huber threshold of 1.
	Q
	// RelativeQ is Q after the example's weighted mean error is taken from each error.
	// It suits targets of which only the differences are known.
	RelativeQ
)

// Loss is what a Learner minimises, as a mean over examples.
//
// Deprecated: It only exposes the machinery of training. Use trainer.Train.
type Loss struct {
	Kind    Kind
	Entropy float32 // Policy: the weight of the entropy bonus; 0.003 is a good value
	Value   float32 // Policy: the weight of the value's squared error
}

// An objective is the part of a graph that turns scores and values into a loss.
type objective interface {
	// rowLoss builds a vector whose sum over an example's rows is that example's loss.
	rowLoss(g *graph, scores, values *gorgonia.Node) *gorgonia.Node
	// set writes an example's numbers to the rows from lo up to hi, which hold zeros.
	set(e *Example, lo, hi int)
}

func (l Loss) objective() (objective, error) {
	switch l.Kind {
	case Policy:
		return &policyLoss{Loss: l}, nil
	case Q, RelativeQ:
		return &qLoss{relative: l.Kind == RelativeQ}, nil
	}
	return nil, fmt.Errorf("unknown kind of loss %d", l.Kind)
}

type policyLoss struct {
	Loss
	log, gain, entropy, share, returns, valueWeight vector
}

func (p *policyLoss) rowLoss(g *graph, scores, values *gorgonia.Node) *gorgonia.Node {
	p.log, p.gain, p.entropy = g.column("log"), g.column("gain"), g.column("entropy")
	p.share, p.returns, p.valueWeight = g.column("share"), g.column("return"), g.column("valueWeight")

	logPi := g.batch.LogSoftmax(scores)
	pi := gorgonia.Must(gorgonia.Exp(logPi))
	gain := sub(p.gain.node, mul(p.entropy.node, logPi)) // H(π) is the expectation of −log π
	actor := add(mul(p.log.node, logPi), mul(gain, pi))

	miss := sub(g.batch.Sum(mul(p.share.node, values)), p.returns.node)
	critic := mul(mul(p.valueWeight.node, miss), miss)
	return sub(critic, actor)
}

func (p *policyLoss) set(e *Example, lo, hi int) {
	share := 1 / float32(hi-lo)
	copy(p.log.data[lo:hi], e.Log)
	copy(p.gain.data[lo:hi], e.Gain)
	fill(p.entropy.data[lo:hi], p.Entropy)
	fill(p.share.data[lo:hi], share)
	if e.HasReturn {
		p.returns.data[lo], p.valueWeight.data[lo] = e.Return, p.Value // once for the example
	}
}

type qLoss struct {
	relative                           bool
	target, weight, share, weightShare vector
}

func (q *qLoss) rowLoss(g *graph, scores, values *gorgonia.Node) *gorgonia.Node {
	q.target, q.weight, q.share = g.column("target"), g.column("weight"), g.column("share")

	duelling := add(scores, g.batch.Sum(mul(q.share.node, sub(values, scores))))
	miss := sub(duelling, q.target.node)
	if q.relative {
		q.weightShare = g.column("weightShare")
		miss = sub(miss, g.batch.Sum(mul(q.weightShare.node, miss)))
	}
	return mul(q.weight.node, fused.Huber(miss))
}

func (q *qLoss) set(e *Example, lo, hi int) {
	copy(q.weight.data[lo:hi], e.Weight)
	fill(q.share.data[lo:hi], 1/float32(hi-lo))
	var total float32
	for _, w := range e.Weight {
		total += w
	}
	for i, w := range e.Weight {
		if w == 0 {
			continue
		}
		if len(e.Target) > 0 {
			q.target.data[lo+i] = e.Target[i]
		}
		if q.relative {
			q.weightShare.data[lo+i] = w / total
		}
	}
}

func add(a, b *gorgonia.Node) *gorgonia.Node { return gorgonia.Must(gorgonia.Add(a, b)) }
func sub(a, b *gorgonia.Node) *gorgonia.Node { return gorgonia.Must(gorgonia.Sub(a, b)) }
func mul(a, b *gorgonia.Node) *gorgonia.Node { return gorgonia.Must(gorgonia.HadamardProd(a, b)) }

func fill(s []float32, v float32) {
	for i := range s {
		s[i] = v
	}
}

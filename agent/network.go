package agent

import (
	"slices"

	"github.com/roost/roost/agent/internal/pricing"
	"github.com/roost/roost/env"
	"github.com/roost/roost/internal/scorer"
	"github.com/roost/roost/models"
)

// A Network is the policy that takes a net's first choice, with no look-ahead
// and no fallback. It is not safe for concurrent use, though the net is.
type Network struct {
	scorer  *scorer.Scorer
	encoder Encoder
	scores  [env.MaxCandidates]float32
	packer  pricing.Pricer // gives advice, and says how long to wait
	stops   bool           // the net has the features of stops. One that lacks them never stops a job
	advised bool           // it reads the packer's advice
}

// NewNetwork returns the policy of a net, whose inputs are the features that it names,
// or else the [Features]. It follows later changes to the net's weights. It panics
// if Roost does not compute those inputs; for a checkpoint, [Check] tells beforehand.
func NewNetwork(net *models.Net) *Network {
	if net.Features() == nil {
		net = must(net.WithFeatures(Features()))
	}
	features := net.Features()
	return &Network{
		scorer: must(scorer.New(net, featureNames[:])), packer: pricing.New(),
		stops: slices.Contains(features, featureNames[fStops]), advised: readsAdvice(features),
	}
}

func must[T any](v T, err error) T {
	if err != nil {
		panic("agent: " + err.Error())
	}
	return v
}

// A Rating is what a net makes of a state. Its slices are valid until the next rating.
type Rating struct {
	Rows   []float32 // the input: for each candidate, the net's features in the net's order
	Scores []float32 // for each candidate
	Value  float32   // of the state
	Best   int       // the index of the highest score, of the candidates that the network may take

	fallback     int // the packer's choice
	packerScores []float32
}

// Rate runs the net on the state's candidates.
func (n *Network) Rate(s *env.State) Rating {
	candidates := s.Candidates()
	r := Rating{Scores: n.scores[:len(candidates)]}
	rows := n.encoder.encodeAll(s)
	if n.advised && len(rows) > 0 {
		n.consult(s, &r)
		r.advise(rows)
	}
	r.Rows, r.Value = n.scorer.Score(rows, r.Scores)
	for i, score := range r.Scores {
		if n.knows(&candidates[i]) && (score > r.Scores[r.Best] || !n.knows(&candidates[r.Best])) {
			r.Best = i
		}
	}
	return r
}

func (n *Network) knows(c *env.Candidate) bool { return n.stops || c.Stops == 0 }

// Decide takes the candidate with the highest score. It claims no confidence,
// since it never compares itself with the packer.
func (n *Network) Decide(s *env.State) env.Decision {
	r := n.Rate(s)
	return env.Decision{Action: n.Action(s, &r, r.Best), Source: env.SourceNetwork, Scores: r.Scores}
}

// Action spells out a candidate of the latest rating, as the network takes it: a wait
// needs a reason, or the best start replaces it, and it says when to think again.
func (n *Network) Action(s *env.State, r *Rating, choice int) env.Action {
	if s.Candidates()[choice].Job == nil {
		n.consult(s, r)
	}
	return n.action(s, r, r.unheld(s, choice))
}

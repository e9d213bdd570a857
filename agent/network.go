package agent

import (
	"github.com/roost/roost/env"
	"github.com/roost/roost/models"
)

// A Network is the policy that takes a net's first choice, with no look-ahead
// and no fallback. It is not safe for concurrent use, though the net is.
type Network struct {
	net     *models.Net
	encoder Encoder
	scores  [env.MaxCandidates]float32
}

// NewNetwork returns the policy of a net whose inputs are the [Features]. It
// follows later changes to the net's weights.
func NewNetwork(net *models.Net) *Network { return &Network{net: net} }

// A Rating is what a net makes of a state. Its slices are valid until the next rating.
type Rating struct {
	Rows   []float32 // the input; see [Encoder.Encode]
	Scores []float32 // for each candidate
	Value  float32   // of the state
	Best   int       // the index of the highest score
}

// Rate runs the net on the state's candidates.
func (n *Network) Rate(s *env.State) Rating {
	r := Rating{Rows: n.encoder.Encode(s), Scores: n.scores[:len(s.Candidates())]}
	r.Value = n.net.Forward(r.Rows, r.Scores)
	for i, score := range r.Scores {
		if score > r.Scores[r.Best] {
			r.Best = i
		}
	}
	return r
}

// Decide takes the candidate with the highest score. It claims no confidence,
// since it never compares itself with the packer.
func (n *Network) Decide(s *env.State) env.Decision {
	r := n.Rate(s)
	return env.Decision{Action: s.Action(&s.Candidates()[r.Best]), Source: env.SourceNetwork, Scores: r.Scores}
}

// Package scorer runs a network on the features that it names, picked from those
// that an encoder offers. So an encoder may gain features, or reorder them, and
// every stored network scores as before.
package scorer

import "github.com/roost/roost/models"

// A Scorer is a network joined to the features on offer. It follows later changes
// to the network's weights. It is not safe for concurrent use, though the network is.
type Scorer struct {
	net    *models.Net
	inputs *Selection
}

// New returns the scorer of a network that names its features, for rows whose
// columns are the offered ones. Its error names a feature that is not on offer.
func New(net *models.Net, offered []string) (*Scorer, error) {
	inputs, err := Select(net.Features(), offered)
	if err != nil {
		return nil, err
	}
	return &Scorer{net: net, inputs: inputs}, nil
}

// Score sets a score for each row of offered features. It returns the rows as the
// network read them, which are valid until the next call, and the state's value.
func (s *Scorer) Score(offered, scores []float32) (inputs []float32, value float32) {
	inputs = s.inputs.Pick(offered)
	return inputs, s.net.Forward(inputs, scores)
}

// Package models holds the network that scores a decision's candidates.
//
// A [Net] learns through a [Learner], a Gorgonia graph whose gradients [Adam] applies. The
// default architecture, [MLP], acts and learns on fused kernels. Any other is a graph of
// Gorgonia's stock ops, as in pooled.go.
package models

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"

	"github.com/roost/roost/models/internal/kernel"
)

const (
	// maxInputs keeps the largest network near 11 MB, so that a checkpoint holds it with its optimiser. It is far
	// above the features that Roost computes.
	maxInputs = 4096

	// headScale shrinks the first output weights, so that a new policy is nearly uniform.
	headScale = 0.01
)

// Net maps each row of features to a score and a value.
type Net struct {
	architecture   string
	inputs, hidden int
	features       []string  // nil, or the name of each input; never written to
	params         []float32 // for MLP, two dense layers and the head, as package kernel lays them out

	// For the other architectures:
	layout []parameter // of params; never written to
	passes *sync.Pool  // of stockPasses, which read params
}

// New returns an [MLP] with random weights drawn from seed.
// hidden is the width of both hidden layers: a multiple of 32, up to 512.
func New(inputs, hidden int, seed uint64) (*Net, error) { return Build(MLP, inputs, hidden, seed) }

// Build is [New] for any of the [Architectures].
func Build(architecture string, inputs, hidden int, seed uint64) (*Net, error) {
	n, err := newZero(architecture, inputs, hidden)
	if err != nil {
		return nil, err
	}
	rng := rand.New(rand.NewPCG(seed, 0))
	draw := func(weights []float32, fanIn int, scale float64) {
		deviation := scale * math.Sqrt(2/float64(fanIn)) // He initialisation
		for i := range weights {
			weights[i] = float32(deviation * rng.NormFloat64())
		}
	}
	if architecture == MLP {
		first, second, head := n.split(n.params)
		draw(first[:inputs*hidden], inputs, 1)
		draw(second[:hidden*hidden], hidden, 1)
		draw(head[:2*hidden], hidden, headScale)
	}
	rest := n.params
	for _, p := range n.layout {
		draw(rest[:p.shape.TotalSize()], p.shape[0], p.scale)
		rest = rest[p.shape.TotalSize():]
	}
	return n, nil
}

func newZero(architecture string, inputs, hidden int) (*Net, error) {
	if names := Architectures(); !slices.Contains(names, architecture) {
		return nil, fmt.Errorf("the architecture %.40q is none of %s", architecture, strings.Join(names, ", "))
	}
	if inputs < 1 || inputs > maxInputs {
		return nil, fmt.Errorf("a network has 1 to %d inputs, not %d", maxInputs, inputs)
	}
	if hidden < 1 || hidden > kernel.MaxWidth || hidden%kernel.TileColumns != 0 {
		return nil, fmt.Errorf("a hidden layer's width is a multiple of %d up to %d, not %d",
			kernel.TileColumns, kernel.MaxWidth, hidden)
	}
	n, size := &Net{architecture: architecture, inputs: inputs, hidden: hidden}, 0
	if architecture == MLP {
		size = kernel.DenseSize(inputs, hidden) + kernel.DenseSize(hidden, hidden) + kernel.HeadSize(hidden)
	} else {
		n.layout, n.passes = layoutOf(n), new(sync.Pool)
	}
	for _, p := range n.layout {
		size += p.shape.TotalSize()
	}
	n.params = make([]float32, size)
	return n, nil
}

// split cuts a slice laid out as the Params of an MLP into its layers.
func (n *Net) split(flat []float32) (first, second, head []float32) {
	i := kernel.DenseSize(n.inputs, n.hidden)
	j := i + kernel.DenseSize(n.hidden, n.hidden)
	return flat[:i:i], flat[i:j:j], flat[j:]
}

// Architecture is one of the [Architectures].
func (n *Net) Architecture() string { return n.architecture }

// SeesOtherRows reports whether a row's score may depend on the other rows. If so, the
// network must be given whole decisions, to act on and to learn from.
func (n *Net) SeesOtherRows() bool { return n.architecture != MLP }

// SameShape reports whether other, which may be nil, has n's architecture, inputs and width.
func (n *Net) SameShape(other *Net) bool {
	return other != nil && n.architecture == other.architecture && n.inputs == other.inputs && n.hidden == other.hidden
}

func (n *Net) describe() string {
	return fmt.Sprintf("%d inputs, width %d and the architecture %s", n.inputs, n.hidden, n.architecture)
}

// Inputs is the number of features in a row.
func (n *Net) Inputs() int { return n.inputs }

// Features returns the name of each input, in order, or nil if they have none.
// The networks of a checkpoint that was read from a file have its features.
func (n *Net) Features() []string { return slices.Clone(n.features) }

// WithFeatures returns a network that shares n's weights, and whose inputs have these names.
func (n *Net) WithFeatures(names []string) (*Net, error) {
	if len(names) != n.inputs {
		return nil, fmt.Errorf("%d features are named, but the network has %d inputs", len(names), n.inputs)
	}
	for i, name := range names {
		if name == "" || slices.Contains(names[:i], name) {
			return nil, fmt.Errorf("feature %d has the empty or repeated name %.40q", i, name)
		}
	}
	named := *n
	named.features = slices.Clone(names)
	return &named, nil
}

// Hidden is the width of each hidden layer.
func (n *Net) Hidden() int { return n.hidden }

// Clone returns a copy that shares no weights with n.
func (n *Net) Clone() *Net {
	clone := *n
	clone.params = slices.Clone(n.params)
	if n.passes != nil {
		clone.passes = new(sync.Pool)
	}
	return &clone
}

// Params returns all the weights as one live slice: writing to it changes the network.
// Networks of one shape, and their gradients, share its order. That order may change
// between releases; store [Net.Tensors] instead.
func (n *Net) Params() []float32 { return n.params }

// Forward scores len(scores) rows, which lie one after the other in rows, and returns
// the mean of their values, or 0 for no rows. It panics if rows is too short.
//
// It may run concurrently while nothing writes to Params. For an [MLP] it allocates nothing,
// a row's score does not depend on the other rows, and a NaN in a row makes its score NaN.
func (n *Net) Forward(rows, scores []float32) (value float32) {
	if len(scores) == 0 {
		return 0
	}
	rows = rows[: len(scores)*n.inputs : len(rows)]
	if n.architecture != MLP {
		return n.forwardStock(rows, scores) / float32(len(scores))
	}
	return kernel.Forward(scores, rows, n.params, n.inputs, n.hidden) / float32(len(scores))
}

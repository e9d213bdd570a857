package models

import (
	"fmt"
	"sync"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/roost/roost/models/internal/fused"
)

// Gorgonia's pool of tensors checks for room and then sends, so of two goroutines that find
// its last place free, one would block for ever.
func init() { tensor.DontUsePool() }

// building is held while a graph is built, since Gorgonia's graphs share the nodes of common constants.
var building sync.Mutex

// layoutOf returns the parameters of a network that has none yet.
func layoutOf(n *Net) []parameter {
	building.Lock()
	defer building.Unlock()
	d := newDecision(gorgonia.NewGraph(), n, make([]float32, leastRows*n.inputs))
	architectures[n.architecture](d)
	return d.layout
}

// A stockPass is the forward pass of an architecture, for one number of rows.
type stockPass struct {
	rows           []float32
	scores, values *gorgonia.Node
	tape           *fused.Tape
}

// stockPasses holds one goroutine's passes, by their number of rows.
type stockPasses map[int]*stockPass

func newStockPass(n *Net, rows int) *stockPass {
	building.Lock()
	defer building.Unlock()
	g, p := gorgonia.NewGraph(), &stockPass{rows: make([]float32, max(rows, leastRows)*n.inputs)}
	p.scores, p.values = architectures[n.architecture](newDecision(g, n, p.rows))
	p.tape = fused.NewTape(g, p.scores, p.values)
	p.tape.Fresh = true
	return p
}

// forwardStock returns the sum of the rows' values.
func (n *Net) forwardStock(rows, scores []float32) (valueSum float32) {
	passes, ok := n.passes.Get().(stockPasses)
	if !ok {
		passes = stockPasses{}
	}
	defer n.passes.Put(passes)
	p := passes[len(scores)]
	if p == nil {
		p = newStockPass(n, len(scores))
		passes[len(scores)] = p
	}
	copy(p.rows, rows)
	copy(p.rows[len(rows):], rows) // see leastRows
	if err := p.tape.Run(); err != nil {
		panic(fmt.Sprintf("models: the architecture %s does not run: %v", n.architecture, err))
	}
	copy(scores, p.tape.Result(p.scores))
	for _, v := range p.tape.Result(p.values)[:len(scores)] {
		valueSum += v
	}
	return valueSum
}

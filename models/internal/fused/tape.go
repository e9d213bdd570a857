package fused

import (
	"fmt"

	"gorgonia.org/gorgonia"
)

// Tape runs a graph's ops in order, each into the memory of its last result.
//
// It stands in for Gorgonia's tape machine, which locks the calling thread, hands every
// run to another thread and allocates every result: on a small batch that costs more than
// the arithmetic does.
type Tape struct {
	// Fresh gives each result new memory. A graph of arbitrary stock ops needs that, since some of
	// them add to the memory that they are given.
	Fresh bool

	steps  []step
	values map[*gorgonia.Node]*gorgonia.Value
}

type step struct {
	op     gorgonia.Op
	inputs []*gorgonia.Value
	result *gorgonia.Value
}

// NewTape records the ops that outputs depend on. The graph's inputs must already have
// their values, whose contents may change between runs.
func NewTape(g *gorgonia.ExprGraph, outputs ...*gorgonia.Node) *Tape {
	t := &Tape{values: map[*gorgonia.Node]*gorgonia.Value{}}
	for _, n := range outputs {
		t.record(g, n)
	}
	return t
}

func (t *Tape) record(g *gorgonia.ExprGraph, n *gorgonia.Node) *gorgonia.Value {
	if v, ok := t.values[n]; ok {
		return v
	}
	value := new(n.Value())
	t.values[n] = value
	if n.IsVar() {
		return value
	}
	s := step{op: n.Op(), result: value}
	for children := g.From(n.ID()); children.Next(); {
		s.inputs = append(s.inputs, t.record(g, children.Node().(*gorgonia.Node)))
	}
	t.steps = append(t.steps, s)
	return value
}

// Run computes the outputs.
func (t *Tape) Run() error {
	inputs := make([]gorgonia.Value, 0, 2)
	for _, s := range t.steps {
		inputs = inputs[:0]
		for _, v := range s.inputs {
			inputs = append(inputs, *v)
		}
		var err error
		if op, ok := s.op.(gorgonia.UsePreallocDoer); ok && *s.result != nil && !t.Fresh {
			*s.result, err = op.UsePreallocDo(*s.result, inputs...)
		} else {
			*s.result, err = s.op.Do(inputs...)
		}
		if err != nil {
			return fmt.Errorf("%v: %w", s.op, err)
		}
	}
	return nil
}

// Result returns an output's numbers, which hold until the next run.
func (t *Tape) Result(output *gorgonia.Node) []float32 { return floats(*t.values[output]) }

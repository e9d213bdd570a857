package bridge

import (
	"math"
	"slices"

	"github.com/roost/roost/env"
	"github.com/roost/roost/internal/rawstate"
	"github.com/roost/roost/trainer"
)

// rawStates are the part of a reply that has them. The sizes of all come
// first, so that a client can take the rows in one read.
type rawStates struct {
	encoder             rawstate.Encoder
	layout              []rawstate.Array
	clocks, sizes, rows []byte
}

func newRawStates(episodes []trainer.Episode, jobs int) *rawStates {
	sizes := rawstate.Sizes{Jobs: jobs}
	for _, e := range episodes {
		sizes.Cover(e.Cluster)
		for i := range e.Jobs {
			sizes.CoverJob(&e.Jobs[i], e.Options.Restart)
		}
	}
	layout := sizes.Layout()
	return &rawStates{encoder: rawstate.Encoder{Sizes: sizes}, layout: layout}
}

func (r *rawStates) add(e *environment) {
	state := e.last.State
	var candidates []env.Candidate
	if e.idle() {
		candidates = []env.Candidate{{}}
	} else if !e.last.Terminated {
		candidates = state.Candidates()
	}
	r.clocks = order.AppendUint64(r.clocks, math.Float64bits(state.Now()))
	for i, values := range r.encoder.Encode(state, candidates) {
		before := len(r.rows)
		if r.layout[i].Index {
			r.rows = appendIndexes(r.rows, values)
		} else {
			r.rows = appendFloats(r.rows, values)
		}
		r.sizes = order.AppendUint32(r.sizes, uint32(len(r.rows)-before))
	}
}

// drain appends all that was added, and forgets it.
func (r *rawStates) drain(b []byte) []byte {
	b = append(append(append(b, r.clocks...), r.sizes...), r.rows...)
	r.clocks, r.sizes, r.rows = r.clocks[:0], r.sizes[:0], r.rows[:0]
	return b
}

func appendIndexes(b []byte, values []float32) []byte {
	for _, x := range values {
		b = order.AppendUint64(b, uint64(int64(x)))
	}
	return b
}

func appendFloats(b []byte, values []float32) []byte {
	from := len(b)
	b = slices.Grow(b, 4*len(values))[:from+4*len(values)]
	rest := b[from:]
	for ; len(values) >= 2 && len(rest) >= 8; values, rest = values[2:], rest[8:] { // in pairs, and with no bounds to check
		order.PutUint64(rest, uint64(math.Float32bits(values[0]))|uint64(math.Float32bits(values[1]))<<32)
	}
	if len(values) > 0 {
		order.PutUint32(rest, math.Float32bits(values[0]))
	}
	return b
}

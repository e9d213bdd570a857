package bridge

import (
	"math"
	"slices"

	"github.com/roost/roost/env"
	"github.com/roost/roost/internal/rawstate"
	"github.com/roost/roost/trainer"
)

// rawStates are the part of a reply that has them. The rows of one array lie together,
// so that a client can place those of all environments at once.
type rawStates struct {
	encoder        rawstate.Encoder
	layout         []rawstate.Array
	clocks, counts []byte
	rows           [][]byte // by array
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
	return &rawStates{encoder: rawstate.Encoder{Sizes: sizes}, layout: layout, rows: make([][]byte, len(layout))}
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
		r.counts = order.AppendUint32(r.counts, uint32(len(values)/r.layout[i].Width()))
		r.rows[i] = appendFloats(r.rows[i], values)
	}
}

// drain appends all that was added, and forgets it.
func (r *rawStates) drain(b []byte) []byte {
	b = append(append(b, r.clocks...), r.counts...)
	r.clocks, r.counts = r.clocks[:0], r.counts[:0]
	for i := range r.rows {
		b, r.rows[i] = append(b, r.rows[i]...), r.rows[i][:0]
	}
	return b
}

func appendFloats(b []byte, values []float32) []byte {
	from := len(b)
	b = slices.Grow(b, 4*len(values))[:from+4*len(values)]
	for i, x := range values {
		order.PutUint32(b[from+4*i:], math.Float32bits(x))
	}
	return b
}

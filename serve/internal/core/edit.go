package core

import (
	"bytes"
	"cmp"
	"slices"
	"time"

	"github.com/roost/roost/serve/internal/api"
	"github.com/roost/roost/serve/internal/journal"
	"github.com/roost/roost/serve/internal/parallel"
)

// An edit gathers what one change adds to the log. A round may add a hundred thousand values, so
// they are encoded at its end, on all cores. What a pointer leads to is stored as it then is.
type edit struct {
	core *Core
	time time.Time
	err  error // the first value that JSON cannot hold, which is left out

	events []event
	past   []*job
	puts   []journal.Put
	stored []stored
}

// A stored value is one that a put still lacks the bytes of.
type stored struct {
	put   int // its index
	value any
}

type event struct {
	kind string
	body any
}

// expect makes room for so many new jobs. Each has up to two events, and is stored by the view and by the learner.
func (e *edit) expect(jobs int) {
	e.events, e.puts, e.stored = slices.Grow(e.events, 2*jobs), slices.Grow(e.puts, 2*jobs), slices.Grow(e.stored, jobs)
}

func (e *edit) emit(eventType string, body any) { e.events = append(e.events, event{eventType, body}) }

// store puts a value as JSON.
func (e *edit) store(table journal.Table, key string, value any) {
	e.stored = append(e.stored, stored{len(e.puts), value})
	e.put(table, key, nil)
}

// put deletes the key if value is nil.
func (e *edit) put(table journal.Table, key string, value []byte) {
	e.puts = append(e.puts, journal.Put{Table: table, Entry: journal.Entry{Key: key, Value: value}})
}

func (e *edit) putValues(values map[string][]byte) {
	for key, value := range values {
		e.put(journal.Values, key, value)
	}
}

// batch encodes the edit, and numbers its events.
func (e *edit) batch() journal.Batch {
	b := journal.Batch{Events: e.encodeEvents(), Puts: e.puts}
	e.core.seq += uint64(len(b.Events))
	past := e.encodeAll(len(e.past), func(text []byte, i int) ([]byte, error) { return api.AppendJSON(text, e.past[i]) })
	for i, text := range past {
		if text != nil {
			b.Past = append(b.Past, journal.Entry{Key: e.past[i].Job.Job, Value: text})
		}
	}
	values := e.encodeAll(len(e.stored), func(text []byte, i int) ([]byte, error) { return api.AppendJSON(text, e.stored[i].value) })
	for i, text := range values {
		b.Puts[e.stored[i].put].Value = text // if that failed, the key's older value goes too
	}
	return b
}

func (e *edit) encodeEvents() [][]byte {
	c := e.core
	texts := e.encodeAll(len(e.events), func(text []byte, i int) ([]byte, error) {
		header := api.Header{Seq: c.seq + 1 + uint64(i), Type: e.events[i].kind, Time: e.time, Now: c.view.Now}
		return appendEvent(text, &header, e.events[i].body)
	})
	sound := e.events[:0]
	for i, text := range texts {
		if text != nil {
			sound = append(sound, e.events[i])
		}
	}
	if len(sound) < len(texts) {
		e.events = sound
		return e.encodeEvents() // so that their seqs have no gaps
	}
	return texts
}

// encodeAll returns what appendTo makes of each number up to n, or nil where it fails.
func (e *edit) encodeAll(n int, appendTo func(text []byte, i int) ([]byte, error)) [][]byte {
	const room = 4 << 10 // bytes, in which nearly every value fits
	texts := make([][]byte, n)
	e.err = cmp.Or(e.err, parallel.Blocks(n, func(from, to int) (first error) {
		scratch := make([]byte, 0, room)
		for i := from; i < to; i++ {
			text, err := appendTo(scratch, i)
			first = cmp.Or(first, err)
			if err == nil {
				texts[i] = bytes.Clone(text)
			}
		}
		return first
	}))
	return texts
}

// appendEvent appends one JSON object with the header's fields and the body's.
func appendEvent(text []byte, header *api.Header, body any) ([]byte, error) {
	text, err := api.AppendJSON(text, header)
	if err != nil {
		return nil, err
	}
	brace := len(text) - 1
	text, err = api.AppendJSON(text[:brace], body)
	if err != nil {
		return nil, err
	}
	text[brace] = ','
	return text, nil
}

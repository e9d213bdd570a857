package core

import (
	"bytes"
	"cmp"
	"slices"
	"strconv"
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
	values []any // for each of the puts, unless that has its bytes or deletes
}

type event struct {
	kind string
	body any
}

// expect makes room for so many new jobs. Each has up to two events, and is stored by the view and by the learner.
func (e *edit) expect(jobs int) {
	e.events, e.puts, e.values = slices.Grow(e.events, 2*jobs), slices.Grow(e.puts, 2*jobs), slices.Grow(e.values, 2*jobs)
}

func (e *edit) emit(eventType string, body any) { e.events = append(e.events, event{eventType, body}) }

// store puts a value as JSON.
func (e *edit) store(table journal.Table, key string, value any) {
	e.put(table, key, nil)
	e.values[len(e.values)-1] = value
}

// put deletes the key if value is nil.
func (e *edit) put(table journal.Table, key string, value []byte) {
	e.puts, e.values = append(e.puts, journal.Put{Table: table, Entry: journal.Entry{Key: key, Value: value}}), append(e.values, nil)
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
	for i, text := range e.encodeValues(len(e.past), func(i int) any { return e.past[i] }) {
		if text != nil {
			b.Past = append(b.Past, journal.Entry{Key: e.past[i].Job.Job, Value: text})
		}
	}
	for i, text := range e.encodeValues(len(e.values), func(i int) any { return e.values[i] }) {
		if e.values[i] != nil {
			b.Puts[i].Value = text // if that failed, the key's older value goes too
		}
	}
	return b
}

// encodeEvents spells each header as an [api.Header] is.
func (e *edit) encodeEvents() [][]byte {
	stamp, err := api.AppendJSON(nil, struct {
		Time time.Time `json:"time"`
		Now  float64   `json:"now"`
	}{e.time, e.core.view.Now})
	if err != nil {
		e.err = err
		return nil
	}
	texts := e.encodeAll(len(e.events), func(head []byte, i int) ([]byte, error) {
		head = strconv.AppendUint(append(head, `{"seq":`...), e.core.seq+1+uint64(i), 10)
		head = append(append(append(head, `,"type":"`...), e.events[i].kind...), `",`...)
		return join(append(head, stamp[1:]...), e.events[i].body)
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

func (e *edit) encodeValues(n int, value func(i int) any) [][]byte {
	return e.encodeAll(n, func(text []byte, i int) ([]byte, error) {
		if value(i) == nil {
			return nil, nil
		}
		return api.AppendJSON(text, value(i))
	})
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

// join adds the fields of a body to a JSON object.
func join(object []byte, body any) ([]byte, error) {
	brace := len(object) - 1
	object, err := api.AppendJSON(object[:brace], body)
	if err != nil {
		return nil, err
	}
	object[brace] = ','
	return object, nil
}

// encodeEvent makes one JSON object of the header's fields and the body's.
func encodeEvent(header api.Header, body any) ([]byte, error) {
	head, err := api.AppendJSON(nil, header)
	if err != nil {
		return nil, err
	}
	return join(head, body)
}

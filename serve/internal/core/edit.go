package core

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"github.com/roost/roost/serve/internal/api"
	"github.com/roost/roost/serve/internal/journal"
)

// An edit gathers what one change adds to the log.
type edit struct {
	core  *Core
	time  time.Time
	batch journal.Batch
	err   error // the first value that JSON cannot hold, which is left out

	// A round may add a hundred thousand values, so they are cut from a few blocks.
	block []byte
	// stamp is the end of a header, for events at now.
	stamp []byte
	now   float64
}

// The sizes of an edit's blocks, in bytes. They double. One with less room than most values need is done with.
const (
	usualValue   = 2 << 10
	largestBlock = 1 << 20
)

// expect makes room for so many new jobs. Each has up to two events, and is stored by the view and by the learner.
func (e *edit) expect(jobs int) {
	e.batch.Events, e.batch.Puts = slices.Grow(e.batch.Events, 2*jobs), slices.Grow(e.batch.Puts, 2*jobs)
}

// begin returns where to append a value, which end then takes.
func (e *edit) begin() []byte {
	if cap(e.block)-len(e.block) < usualValue {
		e.block = make([]byte, 0, min(2*max(cap(e.block), usualValue), largestBlock))
	}
	return e.block[len(e.block):]
}

func (e *edit) end(text []byte, err error) []byte {
	if err != nil {
		e.err = cmp.Or(e.err, err)
		return nil
	}
	e.block = e.block[:min(len(e.block)+len(text), cap(e.block))]
	return text[:len(text):len(text)]
}

// encode is quickest for a pointer. It leaves in the fields that are marked omitzero.
func (e *edit) encode(value any) []byte { return e.end(api.AppendJSON(e.begin(), value)) }

// emit adds an event. Its header is spelled as an [api.Header] is.
func (e *edit) emit(eventType string, body any) {
	c := e.core
	if e.stamp == nil || e.now != c.view.Now {
		e.now = c.view.Now
		e.stamp = e.encode(struct {
			Time time.Time `json:"time"`
			Now  float64   `json:"now"`
		}{e.time, e.now})
	}
	if e.stamp == nil {
		return
	}
	head := strconv.AppendUint(append(e.begin(), `{"seq":`...), c.seq+1, 10)
	head = append(append(append(head, `,"type":"`...), eventType...), `",`...)
	if event := e.end(join(append(head, e.stamp[1:]...), body)); event != nil {
		c.seq, e.batch.Events = c.seq+1, append(e.batch.Events, event)
	}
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

// put deletes the key if value is nil.
func (e *edit) put(table journal.Table, key string, value []byte) {
	e.batch.Puts = append(e.batch.Puts, journal.Put{Table: table, Entry: journal.Entry{Key: key, Value: value}})
}

func (e *edit) putValues(values map[string][]byte) {
	for key, value := range values {
		e.put(journal.Values, key, value)
	}
}

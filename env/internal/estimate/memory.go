package estimate

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"maps"
	"math"
	"slices"
)

// maxGroups bounds a Memory to about a megabyte. The wide groups learn from every
// job, so it is the narrow ones of old bursts that are forgotten.
const maxGroups = 8192

// A Memory holds the run times of the jobs that have ended, by group. Its zero
// value knows none.
type Memory struct {
	// Changed, if not nil, is told of each group that learns or is forgotten.
	Changed func(Key)

	records []record
	byKey   map[Key]int
	ends    uint64
}

// A record is what a group remembers. It is stored as it is, so a change to it or
// to the points needs a new version of the stored form.
type record struct {
	Key    Key
	Latest uint64               // the count of ends when it last learned
	Ended  [len(points)]float32 // recent jobs count for more
}

// CopyFrom makes m, whose memory it reuses, a copy of src.
func (m *Memory) CopyFrom(src *Memory) {
	m.records, m.ends = append(m.records[:0], src.records...), src.ends
	clear(m.byKey)
	if m.byKey == nil && len(src.byKey) > 0 {
		m.byKey = make(map[Key]int, len(src.byKey))
	}
	maps.Copy(m.byKey, src.byKey)
}

// Learn takes note of a job that ended after so many seconds. One that made a
// claim also teaches of like jobs that make none.
func (m *Memory) Learn(t Traits, seconds float64) {
	m.ends++
	ended := endingAt(seconds / t.Scale())
	for _, l := range t.rungs(make([]rung, 0, 8)) {
		m.add(l, &ended)
	}
	m.trim()
	if t.Claim > 0 {
		t.Claim = 0
		m.Learn(t, seconds)
	}
}

// LearnAtLeast is [Memory.Learn] for a job that had not ended when it was last seen.
// Each group spreads it over the longer run times, as it believes in them now
// (Efron's redistribution to the right, 1967).
func (m *Memory) LearnAtLeast(t Traits, seconds float64) {
	m.ends++
	age, parent := seconds/t.Scale(), t.prior()
	for _, l := range t.rungs(make([]rung, 0, 8)) {
		var p histogram
		posterior(&p, &parent, l.borrow, &m.ensure(l.key).Ended, new([len(points) + 1]float32))
		m.add(l, new(endingAfter(age, &p)))
		parent = p
	}
	m.trim()
	if t.Claim > 0 {
		t.Claim = 0
		m.LearnAtLeast(t, seconds)
	}
}

// add counts one job in a group, at the points where it ended.
func (m *Memory) add(l rung, ended *histogram) {
	r := m.ensure(l.key)
	for b := range r.Ended {
		r.Ended[b] = float32(r.Ended[b]*(1-1/l.recall)) + float32(ended[b])
	}
	r.Latest = m.ends
	m.tell(l.key)
}

func (m *Memory) find(key Key) *record {
	if at, known := m.byKey[key]; known {
		return &m.records[at]
	}
	return nil
}

func (m *Memory) ensure(key Key) *record {
	if m.find(key) == nil {
		if m.byKey == nil {
			m.byKey = map[Key]int{}
		}
		m.byKey[key], m.records = len(m.records), append(m.records, record{Key: key})
	}
	return m.find(key)
}

// trim keeps to maxGroups, by dropping those that have gone longest without an end.
func (m *Memory) trim() {
	if len(m.records) <= maxGroups {
		return
	}
	slices.SortFunc(m.records, func(a, b record) int { return cmp.Or(cmp.Compare(b.Latest, a.Latest), cmp.Compare(a.Key, b.Key)) })
	kept := len(m.records) - maxGroups/8 // many at once, since it takes a sort
	for _, r := range m.records[kept:] {
		delete(m.byKey, r.Key)
		m.tell(r.Key)
	}
	m.records = m.records[:kept]
	for at, r := range m.records {
		m.byKey[r.Key] = at
	}
}

func (m *Memory) tell(key Key) {
	if m.Changed != nil {
		m.Changed(key)
	}
}

// Save returns what a group remembers, for [Memory.Load]; nil if it is forgotten.
func (m *Memory) Save(key Key) []byte {
	r := m.find(key)
	if r == nil {
		return nil
	}
	saved, _ := binary.Append(nil, binary.LittleEndian, r) // it fails only for types of no fixed size
	return saved
}

// Load takes up a group that was saved.
func (m *Memory) Load(saved []byte) error {
	var r record
	err := binary.Read(bytes.NewReader(saved), binary.LittleEndian, &r)
	if err != nil || slices.ContainsFunc(r.Ended[:], func(n float32) bool { return !(n >= 0 && n < math.MaxInt32) }) {
		return errors.New("a group of run times is damaged")
	}
	*m.ensure(r.Key), m.ends = r, max(m.ends, r.Latest)
	return nil
}

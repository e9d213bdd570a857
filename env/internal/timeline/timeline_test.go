package timeline

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

// Nodes of 4, 2, 4 and 3 GPUs, of which the second is of another type.
var layout = Layout{
	FirstGPU: []int{0, 4, 6, 10, 13}, NodeOf: []int32{0, 0, 0, 0, 1, 1, 2, 2, 2, 2, 3, 3, 3},
	TypeOf: []int{0, 1, 0, 0}, TypeGPUs: []int{11, 2}, NodeSize: []int{4, 2},
}

// naive is a timeline with no index: it works every answer out from the GPUs.
type naive struct {
	until    [13]float64 // 0 if the GPU has no tenant
	closed   [13]bool
	reserved [4]float64 // from when; 0 if the node is not
}

// open counts a node's GPUs that are open, and have no tenant at a time.
func (m *naive) open(node int, at float64) (gpus int) {
	for g := layout.FirstGPU[node]; g < layout.FirstGPU[node+1]; g++ {
		if !m.closed[g] && m.until[g] <= at {
			gpus++
		}
	}
	return gpus
}

// free returns the most GPUs that are free at a time on one node of a type, and on all.
func (m *naive) free(t int, at float64) (most, all int) {
	for node, of := range layout.TypeOf {
		if of == t && m.reserved[node] == 0 {
			most, all = max(most, m.open(node, at)), all+m.open(node, at)
		}
	}
	return most, all
}

// freeAt returns 0 for now, and false if the gang never fits.
func (m *naive) freeAt(t, gpus int) (float64, bool) {
	for _, at := range slices.Sorted(slices.Values(append(m.until[:], 0))) {
		if most, all := m.free(t, at); most >= gpus || gpus > layout.NodeSize[t] && all >= gpus {
			return at, true
		}
	}
	return 0, false
}

// change makes one random change to both. A gang's slot is its first GPU.
func (m *naive) change(l *Timeline, random *rand.Rand) {
	g, until := random.IntN(len(m.until)), float64(1+random.IntN(9))
	node := int(layout.NodeOf[g])
	switch kind := random.IntN(10); {
	case kind == 0:
		m.closed[g] = random.IntN(3) == 0
		l.Close(g, m.closed[g])
	case kind == 1 && m.reserved[node] == 0:
		m.reserved[node] = until
		l.Reserve([]int{node}, until)
	case kind <= 3:
		m.reserved[node] = 0
		l.Lift([]int{node})
	case m.until[g] > 0:
		first := int(l.Head(g))
		l.RemoveEnd(first, int32(first), m.until[g])
		for held := range l.Gang(first) {
			m.until[held] = 0
		}
		l.Hold(first, None, None, 0)
	default:
		next := None
		for other := min(g+6, len(m.until)-1); other >= g; other-- {
			if other == g || m.until[other] == 0 && layout.TypeOf[layout.NodeOf[other]] == layout.TypeOf[node] && random.IntN(3) == 0 {
				l.Link(other, next, None)
				next, m.until[other] = other, until
			}
		}
		l.Hold(g, int32(g), int32(g), until)
		l.AddEnd(g, int32(g), until)
	}
}

func (m *naive) compare(t *testing.T, l *Timeline) {
	same := func(what string, got, want any) {
		if got != want {
			t.Fatalf("%s is %v, want %v, in %+v", what, got, want, *m)
		}
	}
	for kind := range layout.TypeGPUs {
		idle, empty, opened := 0, 0, 0
		for node, of := range layout.TypeOf {
			if of != kind {
				continue
			}
			gpus, reserved := m.open(node, 0), m.reserved[node] > 0
			idle, opened = idle+gpus, opened+min(gpus/2, 1)
			if gpus == layout.NodeSize[kind] && !reserved {
				empty++
			}
			same("IdleOn", l.IdleOn(node), gpus)
			same("Lends", l.Lends(node, 5), !reserved || m.reserved[node] >= 5)
			same("Drained", max(l.Drained(node), 0), slices.Max(m.until[layout.FirstGPU[node]:layout.FirstGPU[node+1]]))
		}
		_, free := m.free(kind, 0)
		same("Free", l.Free(kind), free)
		same("IdleGPUs", l.IdleGPUs(kind), idle)
		same("EmptyNodes", l.EmptyNodes(kind), empty)
		same("Open", len(l.Open(kind, 2)), opened)
		for gpus, latest := 1, 0.0; gpus <= layout.TypeGPUs[kind]; gpus++ {
			at, fits := m.freeAt(kind, gpus)
			if !fits {
				break
			}
			latest = max(latest, at)
			free, _ := l.FreeAt(kind, gpus)
			same(fmt.Sprintf("FreeAt(%d, %d)", kind, gpus), max(free, 0), latest)
		}
	}
	for g, want := range m.until {
		if m.closed[g] || m.reserved[layout.NodeOf[g]] > 0 {
			want = math.Inf(1)
		}
		same("FreeFrom", max(l.FreeFrom(g), 0), want)
	}
}

func TestATimelineAgreesWithANaiveOne(t *testing.T) {
	var l, copied Timeline
	for seed := range uint64(20) {
		m, random := new(naive), rand.New(rand.NewPCG(seed, 0))
		l.Reset(&layout)
		for range 100 {
			before := *m
			copied.CopyFrom(&l)
			m.change(&l, random)
			m.compare(t, &l)
			before.compare(t, &copied)
		}
	}
}

package serve

import (
	"runtime"
	measures "runtime/metrics"
	"sync"
	"sync/atomic"
)

// garbage keeps Go's collector out of large requests, as far as its room goes. Left alone, the
// collector runs whenever the heap has doubled, which is several times in one such request. It then
// frees little, and takes as long as the request itself.
type garbage struct {
	// From the first large request on, the heap has a ballast of so many bytes. That is never
	// used, but lets as much garbage gather between collections.
	room    int64
	ballast [][]byte
	weighed sync.Once

	requests   atomic.Int32 // the large ones in flight
	collecting atomic.Bool
}

// begin comes before a large request.
func (g *garbage) begin() {
	g.weighed.Do(g.addBallast)
	g.requests.Add(1)
}

// addBallast goes in pieces, as Go clears the whole of one that touches used memory. The rest take no real memory.
func (g *garbage) addBallast() {
	const most, piece = 128 << 20, 1 << 20
	for range min(g.room, most) / piece {
		g.ballast = append(g.ballast, make([]byte, piece))
	}
	runtime.GC() // only then does Go allow for it
}

// end follows its answer. With no other in flight, a collection has little to look at, so one that is soon due starts now.
func (g *garbage) end() {
	if g.requests.Add(-1) == 0 && soonDue() && g.collecting.CompareAndSwap(false, true) {
		go func() {
			defer g.collecting.Store(false)
			runtime.GC()
		}()
	}
}

// soonDue reports whether the heap is a third of the way to its goal. Go may begin to collect at 70%.
func soonDue() bool {
	heap := []measures.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/memory/classes/heap/objects:bytes"}, {Name: "/gc/heap/goal:bytes"}}
	measures.Read(heap)
	live, used, goal := heap[0].Value.Uint64(), heap[1].Value.Uint64(), heap[2].Value.Uint64()
	return used > live+(max(goal, live)-live)/3
}

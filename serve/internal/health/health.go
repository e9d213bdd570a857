// Package health keeps what nodes report of their GPUs, and says which GPUs to avoid.
package health

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/roost/roost/env"
	"github.com/roost/roost/env/profile"
	"github.com/roost/roost/serve/internal/api"
)

// A GPU may hold this much more than its jobs account for, as drivers and CUDA
// contexts take memory too: the larger of the two. A context takes some hundreds
// of MiB, so these allow for a pair of jobs and the driver.
const (
	spareMiB   = 1536
	spareShare = 0.05
)

// Reports holds the latest report of each node. It is safe for concurrent use.
type Reports struct {
	ttl time.Duration

	mu     sync.RWMutex
	byNode map[string]report
}

type report struct {
	at   time.Time
	gpus []reading
}

type reading struct {
	index   int
	uuid    string
	excess  float64 // MiB in use beyond the spare
	problem string  // empty if it is healthy
}

// New returns reports that go stale after ttl.
func New(ttl time.Duration) *Reports { return &Reports{ttl: ttl, byNode: map[string]report{}} }

// Put replaces a node's report.
func (r *Reports) Put(node string, gpus []api.GPUReport, now time.Time) error {
	if len(node) > api.MaxName {
		return fmt.Errorf("node: the name passes the limit of %d bytes", api.MaxName)
	}
	readings := make([]reading, len(gpus))
	for i, g := range gpus {
		readings[i] = reading{index: g.Index, uuid: fmt.Sprintf("%.100s", g.UUID), excess: g.MemoryUsed - max(spareMiB, spareShare*g.MemoryTotal)}
		if !*g.Healthy {
			readings[i].problem = fmt.Sprintf("%.200s", cmp.Or(g.Problem, "it is not healthy"))
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if _, known := r.byNode[node]; !known && len(r.byNode) >= api.MaxNodes {
		maps.DeleteFunc(r.byNode, func(_ string, old report) bool { return now.Sub(old.at) > r.ttl })
		if len(r.byNode) >= api.MaxNodes {
			return fmt.Errorf("node: %d others report already, which is the limit", api.MaxNodes)
		}
	}
	r.byNode[node] = report{now, readings}
	return nil
}

// Judge returns the snapshot's nodes, with each GPU that a fresh report shows
// to be sick, or fuller than its jobs explain, among the unavailable.
func (r *Reports) Judge(s *env.Snapshot, speeds *profile.Profile, now time.Time) []api.Node {
	r.mu.RLock()
	defer r.mu.RUnlock()
	booked := sync.OnceValue(func() map[string]float64 { return books(s, speeds) })
	nodes := make([]api.Node, len(s.Nodes))
	for i := range nodes {
		node := &nodes[i]
		node.Node = s.Nodes[i]
		latest := r.byNode[node.Name]
		if now.Sub(latest.at) > r.ttl {
			continue
		}
		for _, g := range latest.gpus {
			if len(node.UUIDs) > 0 { // the cluster's manager may number the cards otherwise
				g.index = slices.Index(node.UUIDs, g.uuid)
			}
			if g.problem == "" && g.excess > 0 && g.excess > booked()[node.Name+":"+strconv.Itoa(g.index)] {
				g.problem = "it holds more memory than its jobs explain"
			}
			if g.problem != "" && g.index >= 0 && g.index < node.GPUs {
				avoid(node, g)
			}
		}
	}
	return nodes
}

func avoid(node *api.Node, g reading) {
	if node.Problems == nil {
		node.Problems, node.Unavailable = map[int]string{}, slices.Clone(node.Unavailable)
	}
	node.Problems[g.index] = g.problem
	if !slices.Contains(node.Unavailable, g.index) {
		node.Unavailable = append(node.Unavailable, g.index)
	}
}

// books returns the MiB that running jobs account for, by GPU. A job of unknown
// memory accounts for none, so nothing joins it on a GPU that it has filled.
func books(s *env.Snapshot, speeds *profile.Profile) map[string]float64 {
	booked := make(map[string]float64, len(s.Running))
	for i := range s.Running {
		job := &s.Running[i]
		for _, gpu := range job.On {
			booked[gpu] += cmp.Or(job.Memory, speeds.Memory(job.Model)) + job.PeakMemory
		}
	}
	return booked
}

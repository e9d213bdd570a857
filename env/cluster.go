package env

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/roost/roost/env/internal/timeline"
	"github.com/roost/roost/env/profile"
)

// A GPU is numbered from 0 across its cluster, node after node.
type GPU int32

// A Cluster is a set of nodes, and the profile that says how fast jobs run on
// them. Nodes and GPU types are referred to by index. It never changes.
type Cluster struct {
	nodes   []Node
	types   []gpuType
	profile *profile.Profile

	byName    map[string]int
	layout    timeline.Layout
	divisions []division

	// Those of a snapshot's jobs that never end, and the nodes before their part was taken off.
	endless []endlessJob
	stated  []Node
}

type gpuType struct {
	name      string
	family    string // the profile's name for it, if any
	nodes     []int
	memory    float64 // MiB of the largest GPU; +Inf if unknown
	bandwidth float64 // Gbit/s of the slowest link
	watts     float64
}

// is reports whether a job that names a type means this one: "a100" covers
// "NVIDIA A100-SXM4-80GB", but not the other way round.
func (t *gpuType) is(name string) bool {
	return strings.EqualFold(name, t.name) || name != "" && strings.EqualFold(name, t.family)
}

// NewCluster checks the nodes and indexes them. A nil profile stands for the
// built-in catalogue.
func NewCluster(nodes []Node, speeds *profile.Profile) (*Cluster, error) {
	if len(nodes) == 0 {
		return nil, errors.New("nodes: the cluster has none")
	}
	if speeds == nil {
		speeds = profile.Builtin()
	}
	c := &Cluster{profile: speeds, byName: make(map[string]int, len(nodes)), layout: timeline.Layout{FirstGPU: []int{0}}}
	c.nodes = make([]Node, 0, len(nodes))
	typeByName := map[string]int{}
	for i := range nodes {
		node := &nodes[i]
		if err := node.Validate(); err != nil {
			return nil, fmt.Errorf("nodes[%d].%w", i, err)
		}
		if _, taken := c.byName[node.Name]; taken {
			return nil, fmt.Errorf("nodes[%d].name: %q is the name of an earlier node", i, node.Name)
		}
		if len(c.layout.NodeOf)+node.GPUs > MaxGPUs {
			return nil, fmt.Errorf("nodes[%d].gpus: the cluster passes the limit of %d GPUs", i, MaxGPUs)
		}
		name := strings.ToLower(node.Type)
		if _, seen := typeByName[name]; !seen {
			typeByName[name] = len(c.types)
			watts, _ := speeds.Watts(name)
			c.types = append(c.types, gpuType{name: name, family: speeds.TypeName(name), bandwidth: math.Inf(1), watts: watts})
			c.layout.TypeGPUs, c.layout.NodeSize = append(c.layout.TypeGPUs, 0), append(c.layout.NodeSize, 0)
		}
		c.add(*node, typeByName[name])
	}
	c.divisions = divide(nodes)
	return c, nil
}

func (c *Cluster) add(node Node, t int) {
	index, kind := len(c.nodes), &c.types[t]
	node.Memory = cmp.Or(node.Memory, c.profile.Capacity(node.Type))
	node.Unavailable = append([]int(nil), node.Unavailable...)
	slices.Sort(node.Unavailable)
	node.Unavailable = slices.Compact(node.Unavailable)
	node.Resources = maps.Clone(node.Resources)
	c.nodes, c.layout.TypeOf, c.byName[node.Name] = append(c.nodes, node), append(c.layout.TypeOf, t), index
	for range node.GPUs {
		c.layout.NodeOf = append(c.layout.NodeOf, int32(index))
	}
	c.layout.FirstGPU = append(c.layout.FirstGPU, len(c.layout.NodeOf))
	kind.nodes = append(kind.nodes, index)
	c.layout.TypeGPUs[t] += node.GPUs
	c.layout.NodeSize[t] = max(c.layout.NodeSize[t], node.GPUs)
	kind.memory = max(kind.memory, c.memory(index))
	kind.bandwidth = min(kind.bandwidth, cmp.Or(node.Bandwidth, defaultBandwidth))
}

// memory returns the MiB of one of the node's GPUs, or +Inf if nobody knows.
func (c *Cluster) memory(node int) float64 {
	if known := c.nodes[node].Memory; known > 0 {
		return known
	}
	return math.Inf(1)
}

// Nodes returns the nodes, which the caller must not change.
func (c *Cluster) Nodes() []Node { return c.nodes }

// Profile returns the table of speeds.
func (c *Cluster) Profile() *profile.Profile { return c.profile }

// GPUs returns the number of GPUs.
func (c *Cluster) GPUs() int { return len(c.layout.NodeOf) }

// Types returns the number of GPU types.
func (c *Cluster) Types() int { return len(c.types) }

// TypeName returns a GPU type's name, in lower case.
func (c *Cluster) TypeName(t int) string { return c.types[t].name }

// TypeGPUs returns the number of GPUs of a type.
func (c *Cluster) TypeGPUs(t int) int { return c.layout.TypeGPUs[t] }

// NodeSize returns the number of GPUs in the largest node of a type.
func (c *Cluster) NodeSize(t int) int { return c.layout.NodeSize[t] }

// TypeOf returns the type of a node's GPUs.
func (c *Cluster) TypeOf(node int) int { return c.layout.TypeOf[node] }

// NodeOf returns the node that holds a GPU.
func (c *Cluster) NodeOf(g GPU) int { return int(c.layout.NodeOf[g]) }

func (c *Cluster) typeOfGPU(g GPU) int { return c.TypeOf(c.NodeOf(g)) }

// GPUNames spells each GPU as NODE:INDEX, such as "v100-0:3".
func (c *Cluster) GPUNames(gpus []GPU) []string {
	names := make([]string, len(gpus))
	for i, g := range gpus {
		node := c.layout.NodeOf[g]
		names[i] = c.nodes[node].Name + ":" + strconv.Itoa(int(g)-c.layout.FirstGPU[node])
	}
	return names
}

// ParseGPUs is the inverse of [Cluster.GPUNames].
func (c *Cluster) ParseGPUs(names []string) ([]GPU, error) {
	return c.appendParsed(make([]GPU, 0, len(names)), names)
}

func (c *Cluster) appendParsed(gpus []GPU, names []string) ([]GPU, error) {
	for _, name := range names {
		colon := strings.LastIndexByte(name, ':')
		index, err := strconv.Atoi(name[colon+1:])
		if colon < 0 || err != nil {
			return nil, fmt.Errorf("%q is not NODE:INDEX", name)
		}
		node, known := c.byName[name[:colon]]
		if !known {
			return nil, fmt.Errorf("%q names no node of the cluster", name)
		}
		if index < 0 || index >= c.nodes[node].GPUs {
			return nil, fmt.Errorf("%q is not among the %d GPUs of its node", name, c.nodes[node].GPUs)
		}
		gpus = append(gpus, GPU(c.layout.FirstGPU[node]+index))
	}
	return gpus, nil
}

// Ideal returns the job's run time alone on one node of the fastest type for
// it, or spread where that type's nodes are too small. The error says why the
// job is invalid, or why no set of nodes can hold it.
func (c *Cluster) Ideal(job Job) (float64, error) {
	r, err := c.request(&job)
	if err != nil {
		return 0, err
	}
	return r.Ideal, c.checkHolds(r, c.installed)
}

// RunTime returns the job's run time alone on as few nodes of a GPU type as
// hold it, or +Inf if it cannot run there.
func (c *Cluster) RunTime(job Job, gpuType string) float64 {
	if r, err := c.request(&job); err == nil {
		for t := range c.types {
			if strings.EqualFold(c.types[t].name, gpuType) {
				return r.RunTime(t)
			}
		}
	}
	return math.Inf(1)
}

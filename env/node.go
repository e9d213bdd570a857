package env

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// MaxGPUs bounds the size of a cluster, and so of a job. It is above any real
// cluster, and keeps a mistyped size from taking all memory.
const MaxGPUs = 1 << 20

// defaultBandwidth is a node's link where the cluster states none, in Gbit/s:
// plain Ethernet, so that nothing is spread in the hope of a faster network.
const defaultBandwidth = 25

// A Node is one machine, whose GPUs are all of one type.
type Node struct {
	Name string `json:"name"`
	// Type compares without regard to case.
	Type string `json:"gpu_type"`
	GPUs int    `json:"gpus"`
	// Memory is that of one GPU, in MiB. Zero takes the profile's figure.
	Memory float64 `json:"gpu_memory,omitempty"`
	// Bandwidth is the node's link to the others, in Gbit/s. Zero counts as 25.
	Bandwidth float64 `json:"bandwidth_gbps,omitempty"`
	// Unavailable lists, by index, the GPUs on which nothing may start: those
	// that are sick, cordoned, or used by work that Roost does not schedule.
	Unavailable []int `json:"unavailable,omitempty"`
	// Resources are what the node has for jobs beside GPUs, such as "cpu" and "memory".
	// A node that lists none limits none. Otherwise one that it lacks counts as 0.
	Resources map[string]float64 `json:"resources,omitempty"`
	// Zone and Rack say where the node stands. A spread gang gets GPUs of one rack where
	// one has room, or else of one zone. Racks of different zones may have the same name.
	Zone string `json:"zone,omitempty"`
	Rack string `json:"rack,omitempty"`
	// UUIDs, if given, are those of its GPUs, by index. A node's report is then matched by them.
	UUIDs []string `json:"gpu_uuids,omitempty"`
}

// clone returns a node whose Unavailable and Resources are its own.
func (n Node) clone() Node {
	n.Unavailable, n.Resources = slices.Clone(n.Unavailable), maps.Clone(n.Resources)
	return n
}

// Validate reports the first field that is out of range.
func (n *Node) Validate() error {
	switch {
	case n.Name == "":
		return errors.New("name: it is empty")
	case strings.ContainsAny(n.Name, " \t\r\n"):
		return fmt.Errorf("name: %q holds white space, which separates GPUs in a schedule", n.Name)
	case n.Type == "":
		return errors.New("gpu_type: it is empty")
	case len(n.UUIDs) > 0 && len(n.UUIDs) != n.GPUs:
		return fmt.Errorf("gpu_uuids: it lists %d for %d GPUs", len(n.UUIDs), n.GPUs)
	}
	for _, err := range [...]error{
		inRange("gpus", float64(n.GPUs), 1, MaxGPUs),
		inRange("gpu_memory", n.Memory, 0, 1e9),
		inRange("bandwidth_gbps", n.Bandwidth, 0, 1e9),
	} {
		if err != nil {
			return err
		}
	}
	for _, index := range n.Unavailable {
		if err := inRange("unavailable", float64(index), 0, float64(n.GPUs-1)); err != nil {
			return err
		}
	}
	return checkResources(n.Resources)
}

// ParseCluster reads a cluster written as TYPE=NODESxGPUS,…, such as
// "v100=2x8,k80=4x4". The nodes are named v100-0, v100-1, k80-0 and so on.
func ParseCluster(spec string) ([]Node, error) {
	var nodes []Node
	named, total := map[string]int{}, 0
	for part := range strings.SplitSeq(spec, ",") {
		gpuType, shape, _ := strings.Cut(strings.ToLower(part), "=")
		left, right, _ := strings.Cut(shape, "x")
		gpuType = strings.TrimSpace(gpuType)
		count, errCount := strconv.Atoi(strings.TrimSpace(left))
		each, errEach := strconv.Atoi(strings.TrimSpace(right))
		if gpuType == "" || errCount != nil || errEach != nil {
			return nil, fmt.Errorf("cluster: %q is not TYPE=NODESxGPUS, as in v100=2x8", part)
		}
		if count < 1 || each < 1 {
			return nil, fmt.Errorf("cluster: %q needs at least one node and one GPU", part)
		}
		total += count * each
		if count > MaxGPUs || each > MaxGPUs || total > MaxGPUs {
			return nil, fmt.Errorf("cluster: %q passes the limit of %d GPUs", part, MaxGPUs)
		}
		prefix := strings.Join(strings.Fields(gpuType), "-")
		for range count {
			nodes = append(nodes, Node{Name: fmt.Sprintf("%s-%d", prefix, named[prefix]), Type: gpuType, GPUs: each})
			named[prefix]++
		}
	}
	return nodes, nil
}

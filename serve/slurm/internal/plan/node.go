package plan

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/roost/roost/env"
	"github.com/roost/roost/internal/slurmtext"
	"github.com/roost/roost/serve/slurm/internal/ctl"
)

// The resources of nodes and jobs.
const (
	cpu    = "cpu"
	memory = "memory" // GiB
	// apart keeps a job's pods on different nodes, as --nodes demands: a node has one, and a waiting pod needs it.
	apart = "node"
)

// A node is one with GPUs, and a round's books of who has them.
type node struct {
	*ctl.Node
	gpuType string
	byType  map[string]int
	// taken marks the GPUs of the jobs that are described, and of those that Roost cannot see.
	taken, unavailable []bool
	// used counts the GPUs that Slurm has given out, less those that described jobs explain.
	used int
	// free is what Slurm has not given out, and described what the snapshot's jobs have of the rest.
	free, described amounts
	total           amounts
}

// amounts are of CPUs, and of memory in MiB.
type amounts struct{ cpus, memory float64 }

func (a amounts) plus(b amounts, times float64) amounts {
	return amounts{a.cpus + b.cpus*times, a.memory + b.memory*times}
}

func (a amounts) within(b amounts) bool { return a.cpus <= b.cpus && a.memory <= b.memory }

func (a amounts) resources() map[string]float64 {
	return map[string]float64{cpu: max(a.cpus, 0), memory: max(a.memory, 0) / 1024}
}

// newNode returns nil for one without GPUs. One with several types is of a type that names them all.
func newNode(source *ctl.Node) (*node, error) {
	list, err := slurmtext.GPUs(source.GRES)
	used, errUsed := slurmtext.GPUs(source.GRESUsed)
	if err := cmp.Or(err, errUsed); err != nil {
		return nil, fmt.Errorf("node %s: %w", source.Name, err)
	}
	n, gpus := &node{Node: source, byType: map[string]int{}}, 0
	for _, g := range list {
		if g.Kind == "gpu" && g.Count > 0 {
			n.byType[cmp.Or(g.Type, "gpu")] += g.Count
			gpus += g.Count
		}
	}
	if gpus == 0 || source.Is("FUTURE") {
		return nil, nil
	}
	n.gpuType = strings.Join(slices.Sorted(maps.Keys(n.byType)), "+")
	if err := (&env.Node{Name: n.Name, Type: n.gpuType, GPUs: gpus}).Validate(); err != nil {
		return nil, fmt.Errorf("node %.80q: %w", source.Name, err)
	}
	n.taken, n.unavailable, n.used = make([]bool, gpus), make([]bool, gpus), sharedGPUs(source.GRESUsed)
	for _, g := range used {
		if g.Kind == "gpu" {
			n.used += g.Count
		}
	}
	n.total = amounts{float64(cmp.Or(n.UsableCPUs, n.CPUs)), float64(n.Memory - n.KeptMemory)}
	n.free = n.total.plus(amounts{float64(n.UsedCPUs), float64(n.UsedMemory)}, -1)
	return n, nil
}

var (
	// sharesInUse matches shard:a100:3(3/4,0/4), which has the shards in use of each GPU.
	sharesInUse = regexp.MustCompile(`\b(?:shard|mps)(?::\(null\)|:[^:,(]+)?:[1-9]\d*(?:\(([^)]*)\))?`)
	shareInUse  = regexp.MustCompile(`\b[1-9]\d*/`)
	indexList   = regexp.MustCompile(`\bgpu[^,]*?\(IDX:([\d,-]+)\)`)
)

// sharedGPUs counts those that Slurm has given out in parts.
func sharedGPUs(used string) (gpus int) {
	for _, item := range sharesInUse.FindAllStringSubmatch(used, -1) {
		gpus += max(len(shareInUse.FindAllString(item[1], -1)), 1)
	}
	return gpus
}

// indexes returns those of a text such as gpu:a100:3(IDX:0-1,3).
func indexes(gres string) (list []int) {
	for _, item := range indexList.FindAllStringSubmatch(gres, -1) {
		numbers, _ := slurmtext.Hosts("[" + item[1] + "]")
		for _, number := range numbers {
			index, _ := strconv.Atoi(number)
			list = append(list, index)
		}
	}
	return list
}

func (n *node) gpus() int { return len(n.taken) }

// open reports whether Slurm would start a job on the node. It wakes one that it has powered down.
func (n *node) open() bool {
	silent := n.Is("NOT_RESPONDING") && !n.Is("POWERED_DOWN", "POWERING_UP")
	return n.Is("IDLE", "MIXED", "ALLOCATED") && !silent && !n.Is("DOWN", "DRAIN", "FAIL", "INVALID_REG", "MAINTENANCE",
		"REBOOT_REQUESTED", "REBOOT_ISSUED", "POWERING_DOWN", "BLOCKED")
}

// pick returns so many free GPUs, the preferred ones first, or nil if there are too few.
func (n *node) pick(count int, preferred []int) (picked []int) {
	for _, index := range slices.Concat(preferred, upTo(n.gpus())) {
		if len(picked) < count && index < n.gpus() && !n.taken[index] && !slices.Contains(picked, index) {
			picked = append(picked, index)
		}
	}
	if len(picked) < count {
		return nil
	}
	slices.Sort(picked)
	return picked
}

func upTo(n int) []int {
	list := make([]int, n)
	for i := range list {
		list[i] = i
	}
	return list
}

// blockUnexplained sets aside the GPUs that Slurm has given to jobs which the snapshot lacks.
func (n *node) blockUnexplained() {
	for ; n.used > 0; n.used-- {
		for _, index := range n.pick(1, indexes(n.GRESUsed)) {
			n.taken[index], n.unavailable[index] = true, true
		}
	}
}

// describe gives the node what is free and what the snapshot's jobs have, so that what is free is exact.
func (n *node) describe() env.Node {
	has := n.free.plus(n.described, 1)
	described := env.Node{Name: n.Name, Type: n.gpuType, GPUs: n.gpus()}
	described.Resources = amounts{min(has.cpus, n.total.cpus), min(has.memory, n.total.memory)}.resources()
	described.Resources[apart] = 1
	open := n.open()
	for index, unavailable := range n.unavailable {
		if unavailable || !open {
			described.Unavailable = append(described.Unavailable, index)
		}
	}
	return described
}

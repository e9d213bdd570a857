package trace

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/roost/roost/env"
	"github.com/roost/roost/internal/slurmtext"
	"github.com/roost/roost/internal/table"
)

const (
	sinfoCommand = "sinfo -N -o '%N|%G'"
	sinfoNodes   = "NodeList|Hostnames|NodeHost|NodeName"
)

func isSinfo(header []string) bool { return hasColumn(header, sinfoNodes) && hasColumn(header, "GRES") }

func (l *nodeList) readSinfo(t *table.Table) error {
	hosts, err := t.Column(strings.Split(sinfoNodes, "|")...)
	if err != nil {
		return err
	}
	resources, err := t.Column("GRES")
	if err != nil {
		return err
	}
	seen := map[string]string{} // sinfo lists a node once for each of its partitions
	for r := range t.Rows() {
		r.Need(hosts, "the names of nodes")
		names, err := slurmtext.Hosts(r.Cell(hosts))
		r.Fail(hosts, err)
		list, err := slurmtext.GPUs(r.Cell(resources))
		r.Fail(resources, err)
		byType := l.wholeGPUs(list)
		for _, name := range names {
			if before, again := seen[name]; again && before == r.Cell(resources) {
				continue
			}
			seen[name] = r.Cell(resources)
			for _, gpuType := range slices.Sorted(maps.Keys(byType)) {
				node := env.Node{Name: name, Type: gpuType, GPUs: byType[gpuType]}
				if len(byType) > 1 {
					node.Name += "-" + gpuType
					l.note("took a node with several types of GPU for one node of each, named NODE-TYPE")
				}
				r.Fail(table.Column{}, l.add(node, r.Line))
			}
		}
		if r.Err() != nil {
			return r.Err()
		}
	}
	t.NoteIgnored("only the nodes' names and GRES are read, so all count as up", hosts, resources)
	return nil
}

// wholeGPUs counts a node's by type.
func (l *nodeList) wholeGPUs(list []slurmtext.GRES) map[string]int {
	shares := map[string]float64{}
	for _, g := range list {
		if g.Kind != "gpu" || g.Count == 0 {
			continue
		}
		gpuType, share := migShare(g.Type)
		if share < 1 {
			l.note("took slices of MIG for the whole GPUs that they add up to")
		}
		if gpuType == "" {
			l.note(`a GRES names no type of GPU, so that is called "gpu" and counts as an average one`)
		}
		shares[cmp.Or(gpuType, "gpu")] += share * float64(g.Count)
	}
	gpus := map[string]int{}
	for gpuType, share := range shares {
		gpus[gpuType] = int(math.Ceil(share - 1e-9)) // seven sevenths are one
	}
	return gpus
}

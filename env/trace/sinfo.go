package trace

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/roost/roost/env"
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
		names, err := expandHosts(r.Cell(hosts))
		r.Fail(hosts, err)
		list, err := readGRES(r.Cell(resources))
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
func (l *nodeList) wholeGPUs(list []gres) map[string]int {
	shares := map[string]float64{}
	for _, g := range list {
		if g.kind != "gpu" || g.count == 0 {
			continue
		}
		gpuType, share := migShare(g.gpuType)
		if share < 1 {
			l.note("took slices of MIG for the whole GPUs that they add up to")
		}
		if gpuType == "" {
			l.note(`a GRES names no type of GPU, so that is called "gpu" and counts as an average one`)
		}
		shares[cmp.Or(gpuType, "gpu")] += share * float64(g.count)
	}
	gpus := map[string]int{}
	for gpuType, share := range shares {
		gpus[gpuType] = int(math.Ceil(share - 1e-9)) // seven sevenths are one
	}
	return gpus
}

var (
	// hostItem matches up to the next comma outside brackets.
	hostItem  = regexp.MustCompile(`(?:[^,\[]|\[[^\]]*\]?)+`)
	hostRange = regexp.MustCompile(`^(\d{1,9})(?:-(\d{1,9}))?$`)
)

// expandHosts spells out one of Slurm's lists of hosts, such as login,gpu[01-04,07].
func expandHosts(list string) (hosts []string, err error) {
	const mostBytes = 16 << 20 // of all names: room for the largest cluster, and a bound on what a typing error takes
	todo, size := hostItem.FindAllString(list, -1), 0
	for ; len(todo) > 0; todo = todo[1:] {
		prefix, rest, ranged := strings.Cut(todo[0], "[")
		if !ranged {
			hosts = append(hosts, strings.TrimSpace(prefix))
			continue
		}
		ranges, suffix, closed := strings.Cut(rest, "]")
		for text := range strings.SplitSeq(ranges, ",") {
			ends := hostRange.FindStringSubmatch(text)
			if ends == nil {
				closed = false
				break
			}
			first, _ := strconv.Atoi(ends[1])
			last, _ := strconv.Atoi(cmp.Or(ends[2], ends[1]))
			closed = closed && first <= last
			for n := first; n <= last && size <= mostBytes; n++ {
				todo = append(todo, fmt.Sprintf("%s%0*d%s", prefix, len(ends[1]), n, suffix))
				size += len(todo[len(todo)-1])
			}
		}
		if !closed {
			return nil, fmt.Errorf("%.40q is not a list of hosts such as gpu[01-04,07]", list)
		}
		if size > mostBytes {
			return nil, fmt.Errorf("%.40q stands for more hosts than a cluster may have", list)
		}
	}
	return hosts, nil
}

package slurmtext

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

var (
	// hostItem matches up to the next comma outside brackets.
	hostItem  = regexp.MustCompile(`(?:[^,\[]|\[[^\]]*\]?)+`)
	hostRange = regexp.MustCompile(`^(\d{1,9})(?:-(\d{1,9}))?$`)
)

// Hosts spells out one of Slurm's lists of hosts, such as login,gpu[01-04,07].
func Hosts(list string) (hosts []string, err error) {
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

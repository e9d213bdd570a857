// Package slurmtext reads the notations that Slurm's commands share, for logs and for a live cluster.
package slurmtext

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

var (
	// gresItem matches gres/gpu:a100=2 and the older gpu:a100:2, but not gres/gpumem.
	// Old databases have the number 7696487 for "gpu".
	gresItem = regexp.MustCompile(`^(?:per_\w+:)?(?:gres[/:])?(gpu|7696487|shard|mps)(?::(.+?))??(?:[=:](-?\d+))?$`)
	// gresPlace matches the sockets or indexes after a count, as in (S:0,1), even if they are cut short.
	gresPlace = regexp.MustCompile(`\([^)]*\)?`)
)

// A GRES is one item of Slurm's lists of generic resources. Its Kind is gpu, shard or mps, and its Type is empty if it names none.
type GRES struct {
	Kind, Type string
	Count      int
}

// GPUs returns the items that are GPUs or parts of them.
func GPUs(cell string) (list []GRES, err error) {
	cell = strings.ToLower(cell)
	if strings.Contains(cell, "(") {
		cell = gresPlace.ReplaceAllString(strings.ReplaceAll(cell, ":(null)", ""), "") // a GPU in use that has no type
	}
	for item := range strings.SplitSeq(cell, ",") {
		if strings.HasPrefix(item, "cpu=") || strings.HasPrefix(item, "mem=") || strings.HasPrefix(item, "node=") || strings.HasPrefix(item, "billing=") {
			continue // most items, without the cost of a match
		}
		parts := gresItem.FindStringSubmatch(strings.TrimSpace(item))
		if parts == nil {
			continue
		}
		n, err := strconv.ParseUint(cmp.Or(parts[3], "1"), 10, 24)
		if err != nil || strings.ContainsAny(parts[2], "=:") {
			return nil, fmt.Errorf("%.40q does not give a count", item)
		}
		list = append(list, GRES{strings.Replace(parts[1], "7696487", "gpu", 1), parts[2], int(n)})
	}
	return list, nil
}

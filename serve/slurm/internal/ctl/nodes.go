package ctl

import (
	"context"
	"fmt"
	"strings"
)

// A Node is one of Slurm's. Memory and disk are in MiB.
type Node struct {
	Name     string `json:"name"`
	State    Words  `json:"state"`
	Flags    Words  `json:"state_flags"` // part of State from 23.02
	Features Words  `json:"active_features"`
	GRES     string `json:"gres"`
	GRESUsed string `json:"gres_used"`

	CPUs       Number `json:"cpus"`
	UsableCPUs Number `json:"effective_cpus"` // from 23.02
	UsedCPUs   Number `json:"alloc_cpus"`
	Threads    Number `json:"threads"` // of one core
	Memory     Number `json:"real_memory"`
	KeptMemory Number `json:"specialized_memory"` // for the system
	UsedMemory Number `json:"alloc_memory"`
	Disk       Number `json:"temporary_disk"`
}

// Is reports whether the node is in any of the states, or has any of them as a flag.
func (n *Node) Is(states ...string) bool { return n.State.Has(states...) || n.Flags.Has(states...) }

// Nodes reads the nodes of a cluster that runs a release of Slurm.
func (c *Client) Nodes(ctx context.Context, release string) (nodes []*Node, err error) {
	read := func(text []byte) (err error) {
		nodes, err = readNodes(text)
		return err
	}
	// scontrol has JSON from 23.02, when sinfo's changed from nodes to groups of them.
	if strings.HasPrefix(release, "22.") {
		err = c.call(ctx, readLimit, nil, read, "sinfo", "--json")
	} else {
		err = c.call(ctx, readLimit, nil, read, "scontrol", "--json", "--all", "show", "nodes")
	}
	return nodes, err
}

func readNodes(text []byte) ([]*Node, error) {
	var answer struct {
		envelope
		Nodes []Node
	}
	if err := decode(text, &answer, &answer.envelope); err != nil {
		return nil, err
	}
	var nodes []*Node
	for i := range answer.Nodes {
		if answer.Nodes[i].Name != "" { // a node that was deleted leaves a blank
			nodes = append(nodes, &answer.Nodes[i])
		}
	}
	if len(nodes) == 0 {
		return nil, fmt.Errorf("%w: it has no nodes, and begins %.60q", ErrNonsense, text)
	}
	return nodes, nil
}

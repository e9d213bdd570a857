package core

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/roost/roost/env"
	"github.com/roost/roost/serve/internal/api"
	"github.com/roost/roost/serve/internal/journal"
	"github.com/roost/roost/serve/internal/shadow"
)

// machinePrefix begins the keys of the stored values that hold machines.
const machinePrefix = "machine/"

// maxSpans bounds the record of a node that keeps failing. Its oldest spans then count as an outage.
const maxSpans = 64

// A machine is a node that the cluster has, or had within a replay's reach.
type machine struct {
	// Node has the most of each resource that it has had for jobs.
	Node env.Node `json:"node"`
	// Usable has the times at which it came into use and went out of it, in turn.
	Usable []float64 `json:"usable"`

	round uint64 // the latest that had it
}

type machines map[string]*machine

func (ms machines) load(log *journal.Journal) error {
	return log.Each(journal.Values, machinePrefix, func(key string, value []byte) error {
		m := new(machine)
		ms[strings.TrimPrefix(key, machinePrefix)] = m
		return json.Unmarshal(value, m)
	})
}

// update takes a round's nodes. With afresh, it forgets what came before.
func (ms machines) update(e *edit, nodes []api.Node, now float64, round uint64, afresh bool) {
	for i := range nodes {
		node := &nodes[i].Node
		m := ms[node.Name]
		if m == nil || afresh {
			m = new(machine)
			ms[node.Name] = m
		}
		m.round = round
		usable := len(node.Unavailable) < node.GPUs
		if described, used := m.describe(node, usable), m.use(usable, now); described || used {
			e.store(journal.Values, machinePrefix+node.Name, m)
		}
	}
	for name, m := range ms {
		switch {
		case m.round == round:
		case !afresh && m.use(false, now):
			e.store(journal.Values, machinePrefix+name, m)
		case afresh || len(m.Usable) == 0 || m.Usable[len(m.Usable)-1] < now-shadow.Window:
			delete(ms, name)
			e.put(journal.Values, machinePrefix+name, nil)
		}
	}
}

// describe reports whether the node has changed. It replaces maps and slices, which others may hold.
func (m *machine) describe(node *env.Node, usable bool) (changed bool) {
	latest := *node
	latest.Resources, latest.UUIDs = m.Node.Resources, nil
	if !usable {
		latest.Unavailable = nil // that is an outage
	}
	for name, amount := range node.Resources {
		if most, known := latest.Resources[name]; amount > most || !known && len(latest.Resources) < api.MaxResources {
			grown := map[string]float64{}
			maps.Copy(grown, latest.Resources)
			grown[name] = amount
			latest.Resources, changed = grown, true
		}
	}
	changed = changed || !sameNode(api.Node{Node: latest}, api.Node{Node: m.Node})
	m.Node = latest
	return changed
}

// use reports whether the machine has come into use, or gone out of it.
func (m *machine) use(usable bool, now float64) (changed bool) {
	if usable == (len(m.Usable)%2 == 1) {
		return false
	}
	m.Usable = append(m.Usable, now)
	if len(m.Usable) > 2*maxSpans {
		m.Usable = slices.Delete(m.Usable, 0, 2)
	}
	return true
}

// between returns the machines in order of name, with their outages.
func (ms machines) between(from, to float64) (all []shadow.Machine) {
	for _, name := range slices.Sorted(maps.Keys(ms)) {
		m := shadow.Machine{Node: ms[name].Node}
		for outage := range slices.Chunk(slices.Concat([]float64{from}, ms[name].Usable, []float64{to}), 2) {
			if len(outage) == 2 && outage[1] > max(outage[0], from) {
				m.Outages = append(m.Outages, env.Outage{Node: name, Down: max(outage[0], from), Up: outage[1]})
			}
		}
		all = append(all, m)
	}
	return all
}

// Cluster returns the nodes of the latest round as they are when all is well: with every GPU
// available, and the most of each resource that they have had for jobs.
func (c *Core) Cluster() []env.Node {
	c.mu.Lock()
	defer c.mu.Unlock()
	nodes := make([]env.Node, len(c.view.nodes))
	for i, node := range c.view.nodes {
		nodes[i], nodes[i].Unavailable = node.Node, nil
		if m := c.view.machines[node.Name]; m != nil {
			nodes[i].Resources = m.Node.Resources
		}
	}
	return nodes
}

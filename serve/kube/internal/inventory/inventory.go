// Package inventory reads the GPUs of a cluster from its nodes and resource slices.
package inventory

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"

	"github.com/roost/roost/env"
)

// ResourceGPU is the resource of NVIDIA's device plugin, and of HAMi.
const ResourceGPU corev1.ResourceName = "nvidia.com/gpu"

// The labels of NVIDIA's GPU feature discovery.
const (
	labelProduct  = "nvidia.com/gpu.product"
	labelMemory   = "nvidia.com/gpu.memory"
	labelReplicas = "nvidia.com/gpu.replicas"
)

// unknownType is the GPU type of a node that does not name its own.
const unknownType = "gpu"

// maxCards keeps one node's wrong count from filling Roost's memory. It allows
// 8 cards of 128 time-sliced replicas each.
const maxCards = 1024

// A Stack is the software that hands a node's GPUs to pods.
type Stack int

// The stacks. Under DevicePlugin the kubelet picks the card, so Roost's indexes
// there only keep count.
const (
	DevicePlugin Stack = iota
	HAMi
	DRA
)

// A Card is one GPU.
type Card struct {
	// ID is the card's UUID, or its index under the device plugin.
	ID string
	// Device is POOL/NAME, by which an allocated claim names the card.
	Device string
	// Lost is set where nothing may start on the card.
	Lost bool
	// Shareable is set where the stack can give the card to two pods.
	Shareable bool

	product string
	memory  float64
}

// A Node is a machine with GPUs.
type Node struct {
	*corev1.Node
	Stack Stack
	Type  string
	// Memory is that of one card in MiB, or 0 if the node does not say.
	Memory float64
	Cards  []Card
	// Missing counts the cards that the device plugin has withdrawn. It does not say which.
	Missing int
	// Plain is set where a pod can ask for its cards as [ResourceGPU].
	Plain bool
	// Sliced is set where its cards are MIG slices, which the device plugin offers as if they were whole.
	Sliced bool

	rack string
}

// A Site is what holds for all nodes.
type Site struct {
	// RackLabel is the key of the node label that names a rack.
	RackLabel string
	// Classes are the cluster's. One may let DRA serve the pods that ask for [ResourceGPU].
	Classes []*resourcev1.DeviceClass
}

// Read returns the nodes that have GPUs, by name, and a fault for each that it had to leave out.
func Read(nodes []*corev1.Node, published []*resourcev1.ResourceSlice, site Site) (found []Node, faults []error) {
	devices := draCards(published)
	extended := slices.ContainsFunc(site.Classes, func(class *resourcev1.DeviceClass) bool {
		return class.Spec.ExtendedResourceName != nil && *class.Spec.ExtendedResourceName == string(ResourceGPU)
	})
	for _, object := range nodes {
		node, err := read(object, devices[object.Name])
		if err == nil && len(node.Cards) == 0 {
			continue
		}
		_, offered := gpuCounts(object)
		node.Plain, node.rack = node.Stack != DRA || extended || offered > 0, object.Labels[site.RackLabel]
		if described := node.Describe(); err == nil {
			err = described.Validate()
		}
		if err != nil {
			faults = append(faults, fmt.Errorf("node %s: %w", object.Name, err))
			continue
		}
		found = append(found, node)
	}
	slices.SortFunc(found, func(a, b Node) int { return strings.Compare(a.Name, b.Name) })
	return found, faults
}

func read(object *corev1.Node, devices []Card) (Node, error) {
	node := Node{Node: object}
	var err error
	switch register := object.Annotations[hamiRegister]; {
	case len(devices) > 0:
		node.Stack, node.Cards = DRA, devices
	case register != "":
		node.Stack = HAMi
		node.Cards, err = hamiCards(register, object.Annotations[hamiCordon])
		if _, offered := gpuCounts(object); offered == 0 {
			node.Missing = len(node.Cards) // the annotation outlives HAMi's plugin
		}
	default:
		node.Cards, node.Missing, err = pluginCards(object)
		node.Sliced = strings.Contains(object.Labels[labelProduct], "-MIG-")
	}
	if err != nil || len(node.Cards) == 0 {
		return node, err
	}
	first := node.Cards[0]
	node.Type, node.Memory = cmp.Or(first.product, unknownType), first.memory
	for i := range node.Cards {
		if card := &node.Cards[i]; card.product != first.product {
			card.Lost = true // Roost knows one type for each node
		} else {
			node.Memory = min(node.Memory, card.memory)
		}
	}
	return node, nil
}

func gpuCounts(node *corev1.Node) (installed, offered int64) {
	capacity, allocatable := node.Status.Capacity[ResourceGPU], node.Status.Allocatable[ResourceGPU]
	return max(capacity.Value(), allocatable.Value()), allocatable.Value()
}

// pluginCards counts each replica of a time-sliced card as a GPU, with its part of the memory.
func pluginCards(node *corev1.Node) (cards []Card, missing int, err error) {
	installed, offered := gpuCounts(node)
	if installed > maxCards {
		return nil, 0, fmt.Errorf("%s: %d is above the limit of %d", ResourceGPU, installed, maxCards)
	}
	memory, _ := strconv.Atoi(node.Labels[labelMemory]) // the labels are optional
	replicas, _ := strconv.Atoi(node.Labels[labelReplicas])
	for i := range int(installed) {
		cards = append(cards, Card{ID: strconv.Itoa(i), product: node.Labels[labelProduct], memory: float64(memory / max(replicas, 1))})
	}
	return cards, int(installed - offered), nil
}

// Describe returns the node as policies see it, with every GPU available.
func (n *Node) Describe() env.Node {
	node := env.Node{Name: n.Name, Type: n.Type, GPUs: len(n.Cards), Memory: n.Memory, Zone: n.Labels[corev1.LabelTopologyZone], Rack: n.rack}
	for i := 0; i < len(n.Cards) && n.Stack != DevicePlugin; i++ {
		node.UUIDs = append(node.UUIDs, n.Cards[i].ID)
	}
	return node
}

// Open reports whether new pods may go to the node: it is ready and not cordoned.
func (n *Node) Open() bool {
	ready := slices.ContainsFunc(n.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
	return ready && !n.Spec.Unschedulable && n.DeletionTimestamp == nil
}

// Index returns the place in Cards of the card with that ID, or -1.
func (n *Node) Index(id string) int {
	return slices.IndexFunc(n.Cards, func(c Card) bool { return c.ID == id })
}

// Among reports whether the names, which are UUIDs or POOL/DEVICE, include the card.
func (c Card) Among(names []string) bool {
	return slices.Contains(names, c.ID) || slices.Contains(names, c.Device)
}

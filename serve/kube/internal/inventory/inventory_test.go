package inventory_test

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"

	"github.com/roost/roost/serve/kube/internal/fixture"
	"github.com/roost/roost/serve/kube/internal/inventory"
)

// describe spells a node's type, memory and cards, with ! after a lost one.
func describe(node *corev1.Node, slices ...*resourcev1.ResourceSlice) string {
	nodes, faults := inventory.Read([]*corev1.Node{node}, slices, inventory.Site{})
	if len(nodes) == 0 {
		return fmt.Sprint(faults)
	}
	words := []string{nodes[0].Type, fmt.Sprint(nodes[0].Memory)}
	for _, card := range nodes[0].Cards {
		words = append(words, card.ID+map[bool]string{true: "!"}[card.Lost])
	}
	return strings.Join(words, " ")
}

func hami(register string) *corev1.Node {
	node := fixture.HAMiNode("n", 2, 1)
	node.Annotations["hami.io/node-nvidia-register"] = register
	return node
}

func TestRead(t *testing.T) {
	sliced := fixture.Node("n", "Tesla-T4-SHARED", 4)
	sliced.Labels["nvidia.com/gpu.memory"], sliced.Labels["nvidia.com/gpu.replicas"] = "15360", "4"
	stale, current := fixture.Slice("n", 4, true), fixture.Slice("n", 3, true)
	current.Spec.Pool.Generation++
	current.Spec.Devices[1].Taints = []resourcev1.DeviceTaint{{Key: "xid", Effect: resourcev1.DeviceTaintEffectNoSchedule}}
	current.Spec.Devices[2].Attributes["type"] = resourcev1.DeviceAttribute{StringValue: new("mig")}

	for want, got := range map[string]string{
		"[]":                                 describe(fixture.Node("n", "", 0)),
		"gpu 0 0 1":                          describe(fixture.Node("n", "", 2)),
		"Tesla-T4-SHARED 3840 0 1 2 3":       describe(sliced),
		"NVIDIA A100 40960 GPU-n-0 GPU-n-1!": describe(fixture.Node("n", "", 0), stale, current),
		"A100 46068 GPU-n-0":                 describe(fixture.HAMiNode("n", 1, 46068)),
		"Tesla V100 32768 a b! c!":           describe(hami("a,10,32768,100,NVIDIA-Tesla V100,0,true:b,10,32768,100,NVIDIA-Tesla V100,0,false,1:c,10,100,100,NVIDIA-T4,0,true:")),

		`[node n: annotation hami.io/node-nvidia-register: "a,10" has fewer than 7 fields]`: describe(hami("a,10")),
		"[node n: nvidia.com/gpu: 1000000 is above the limit of 1024]":                      describe(fixture.Node("n", "", 1000000)),
	} {
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

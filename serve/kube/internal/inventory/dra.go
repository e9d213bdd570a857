package inventory

import (
	"cmp"
	"slices"
	"strings"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// Driver names both NVIDIA's DRA driver and its class of whole GPUs.
const Driver = "gpu.nvidia.com"

// CapacityMemory is the capacity in which the driver states a card's memory.
const CapacityMemory resourcev1.QualifiedName = "memory"

// MiB converts a quantity of bytes.
func MiB(bytes resource.Quantity) float64 { return bytes.AsApproximateFloat64() / (1 << 20) }

// draCards returns the whole GPUs that the driver publishes, by node.
func draCards(published []*resourcev1.ResourceSlice) map[string][]Card {
	published = slices.DeleteFunc(slices.Clone(published), func(s *resourcev1.ResourceSlice) bool {
		return s.Spec.Driver != Driver || s.Spec.NodeName == nil
	})
	newest := map[string]int64{}
	for _, slice := range published {
		newest[slice.Spec.Pool.Name] = max(newest[slice.Spec.Pool.Name], slice.Spec.Pool.Generation)
	}
	cards := map[string][]Card{}
	for _, slice := range published {
		pool, node := slice.Spec.Pool, *slice.Spec.NodeName
		for _, device := range slice.Spec.Devices {
			uuid, kind := attribute(device, "uuid"), cmp.Or(attribute(device, "type"), "gpu")
			if pool.Generation < newest[pool.Name] || uuid == "" || kind != "gpu" {
				continue
			}
			cards[node] = append(cards[node], Card{
				ID: uuid, Device: pool.Name + "/" + device.Name,
				Lost:      slices.ContainsFunc(device.Taints, repels),
				Shareable: device.AllowMultipleAllocations != nil && *device.AllowMultipleAllocations,
				product:   attribute(device, "productName"), memory: MiB(device.Capacity[CapacityMemory].Value),
			})
		}
	}
	for _, list := range cards {
		slices.SortFunc(list, func(a, b Card) int { // gpu-2 comes before gpu-10
			return cmp.Or(len(a.Device)-len(b.Device), strings.Compare(a.Device, b.Device))
		})
	}
	return cards
}

func repels(taint resourcev1.DeviceTaint) bool {
	return taint.Effect == resourcev1.DeviceTaintEffectNoSchedule || taint.Effect == resourcev1.DeviceTaintEffectNoExecute
}

func attribute(device resourcev1.Device, name resourcev1.QualifiedName) string {
	if value := device.Attributes[name].StringValue; value != nil {
		return *value
	}
	return ""
}

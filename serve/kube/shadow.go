package kube

import (
	"k8s.io/apimachinery/pkg/types"

	"github.com/roost/roost/serve/kube/internal/workload"
)

// queueUnbound picks the pods that shadow mode decides on. kube-scheduler binds
// most before any round sees them wait, so a pod that has just been bound is put
// back in the queue for one round, and the two choices are compared.
func (b *backend) queueUnbound() {
	before := b.bound
	b.cluster.Queued = func(pod *workload.Pod) bool {
		return pod.Spec.NodeName == "" || before != nil && !before[pod.UID]
	}
	b.bound = map[types.UID]bool{}
	for _, pod := range b.cluster.Pods {
		if pod.GPUs > 0 && pod.Spec.NodeName != "" {
			b.bound[pod.UID] = true
		}
	}
}

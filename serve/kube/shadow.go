package kube

import (
	"context"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/roost/roost/serve/internal/api"
	"github.com/roost/roost/serve/internal/core"
	"github.com/roost/roost/serve/kube/internal/plan"
	"github.com/roost/roost/serve/kube/internal/workload"
)

// shadow records what Roost would have done. kube-scheduler binds most pods
// before any round sees them wait, so a pod that has just been bound is put
// back in the queue for one round, and the two choices are compared.
type shadow struct {
	core  *core.Core
	bound map[types.UID]bool // as of the last round; nil before the first
}

func (s *shadow) prepare(cluster *plan.Cluster) {
	cluster.Queued = func(pod *workload.Pod) bool {
		return pod.GPUs > 0 && (pod.Spec.NodeName == "" || s.bound != nil && !s.bound[pod.UID])
	}
}

func (s *shadow) finish(_ context.Context, cluster *plan.Cluster, round *plan.Round, record core.Round) error {
	record.Shadow = true
	for _, verdict := range round.Verdicts {
		if comparison, bound := compare(verdict); bound {
			record.Comparisons = append(record.Comparisons, comparison)
		}
	}
	s.bound = map[types.UID]bool{}
	for _, pod := range cluster.Pods {
		if pod.GPUs > 0 && pod.Spec.NodeName != "" {
			s.bound[pod.UID] = true
		}
	}
	return s.core.Record(record)
}

func (s *shadow) failing(context.Context) {}

// compare sets a verdict beside the nodes that kube-scheduler gave the job, if it gave any.
func compare(verdict plan.Verdict) (c api.Comparison, bound bool) {
	var actual, chosen []string
	for _, pod := range verdict.Job.Pods {
		if pod.Spec.NodeName != "" {
			actual = append(actual, pod.Spec.NodeName)
		}
	}
	for _, gpu := range verdict.On {
		node, _, _ := strings.Cut(gpu, ":")
		chosen = append(chosen, node)
	}
	actual, chosen = slices.Compact(slices.Sorted(slices.Values(actual))), slices.Compact(slices.Sorted(slices.Values(chosen)))
	c = api.Comparison{Job: verdict.Job.Name, Roost: verdict.Decision, Actual: api.Outcome{Action: api.Start, On: actual}, Agrees: slices.Equal(actual, chosen)}
	c.Roost.Shadow = true
	return c, len(actual) > 0
}

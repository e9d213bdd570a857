package kube

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/roost/roost/serve/internal/api"
	"github.com/roost/roost/serve/internal/round"
	"github.com/roost/roost/serve/kube/internal/inventory"
	"github.com/roost/roost/serve/kube/internal/plan"
	"github.com/roost/roost/serve/kube/internal/workload"
)

// stallTime is how long a job sits out after the API server has refused its
// release, as a quota on claims may. Its GPUs go to others meanwhile, so it
// is long enough for them to bind, and short enough to notice a raised quota soon.
const stallTime = time.Minute

type stall struct {
	reason string
	until  time.Time
}

// queueGated picks the pods that active mode decides on.
func (b *backend) queueGated() {
	b.cluster.Queued = func(pod *workload.Pod) bool { return pod.GPUs > 0 && workload.Gated(pod.Pod) }
	maps.DeleteFunc(b.stalled, func(_ string, s stall) bool { return b.cluster.Now.After(s.until) })
	b.cluster.Stalled = map[string]string{}
	for job, s := range b.stalled {
		b.cluster.Stalled[job] = s.reason
	}
	b.metrics.countGates(b.cluster.Pods)
}

func (b *backend) Apply(ctx context.Context, decisions []api.Decision) error {
	verdicts, err := b.view.Verdicts(decisions)
	if err != nil {
		return err
	}
	for _, pods := range b.view.Unfinished {
		b.noteFailure(ctx, pods[0], b.release(ctx, pods, "this completes a decision that was interrupted"))
	}
	for _, verdict := range verdicts {
		b.events.ignored(verdict.Job)
		if verdict.Action == api.Start {
			b.noteFailure(ctx, verdict.Job.Pods[0], b.start(ctx, verdict))
		} else {
			b.events.waiting(verdict, b.cluster.Now)
		}
	}
	for _, pod := range b.view.Abandoned {
		freed, err := b.api.keeper().Free(ctx, pod.Pod)
		b.noteFailure(ctx, pod, err)
		if err == nil {
			b.mirror.written[pod.UID] = freed
			b.events.abandoned(pod)
		}
	}
	b.events.displaced(&b.cluster)
	b.events.forgetAllBut(b.cluster.Pods)
	return nil
}

// start writes the decision on every pod of the job, and only then releases them.
func (b *backend) start(ctx context.Context, verdict plan.Verdict) error {
	pods := slices.Clone(verdict.Job.Pods)
	for i, to := range verdict.Placements {
		placed, err := b.api.keeper().Place(ctx, pods[i].Pod, to.Placement, to.Stack == inventory.HAMi)
		if err != nil {
			return err
		}
		b.mirror.written[placed.UID], pods[i] = placed, workload.Read(placed, nil)
	}
	return b.release(ctx, pods, fmt.Sprintf("%s (decided by %s)", verdict.Reason, verdict.Source))
}

// release lets go of pods that carry their placements. Claims come first, as
// they are what may be refused. Once one gate is off there is no way back, so a
// failure then does not stop the rest, and the next round tries it again.
func (b *backend) release(ctx context.Context, pods []*workload.Pod, reason string) error {
	for _, pod := range pods {
		placement, _ := workload.PlacementOf(pod.Pod)
		if err := b.api.keeper().EnsureClaim(ctx, pod.Pod, placement.Cards); refused(err) {
			b.unplace(ctx, pods)
			return err
		} else if err != nil {
			return err
		}
	}
	var failures []error
	for i, pod := range pods {
		placement, _ := workload.PlacementOf(pod.Pod)
		released, err := b.api.keeper().Release(ctx, pod.Pod, placement.Node)
		if err != nil && i == 0 {
			return err
		} else if err != nil {
			failures = append(failures, err)
			continue
		}
		b.mirror.written[pod.UID] = released
		b.metrics.released.Inc()
		b.events.released(pod, placement, reason)
	}
	return errors.Join(failures...)
}

// unplace gives up a decision at once, since its GPUs are kept while it stands.
func (b *backend) unplace(ctx context.Context, pods []*workload.Pod) {
	for _, pod := range pods {
		if unplaced, err := b.api.keeper().Unplace(ctx, pod.Pod); err == nil { // otherwise it soon goes stale
			b.mirror.written[pod.UID] = unplaced
		}
	}
}

// refused reports whether the API server would give the same error again.
func refused(err error) bool {
	return apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err)
}

// noteFailure deals with the error, if any, of a change to a pod's job. A pod that
// was deleted or edited meanwhile is no fault: the next round sees it.
func (b *backend) noteFailure(ctx context.Context, pod *workload.Pod, err error) {
	if err == nil || apierrors.IsNotFound(err) || apierrors.IsConflict(err) {
		return
	}
	round.Warn(ctx, b.log, "a release failed", err)
	if refused(err) {
		b.stalled[pod.JobName()] = stall{"its release was refused: " + err.Error(), time.Now().Add(stallTime)}
	}
}

// FailOpen frees every pod, as the watchdog would if it did not see a live Lease.
func (b *backend) FailOpen(ctx context.Context) error {
	return b.api.keeper().FreeAll(ctx, func(pod *corev1.Pod) {
		b.events.failedOpen(pod, "Roost cannot decide or cannot write its log")
	})
}

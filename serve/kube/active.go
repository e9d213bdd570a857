package kube

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/roost/roost/serve/internal/api"
	"github.com/roost/roost/serve/internal/round"
	"github.com/roost/roost/serve/kube/internal/inventory"
	"github.com/roost/roost/serve/kube/internal/plan"
	"github.com/roost/roost/serve/kube/internal/workload"
)

// stallTime is how long a job sits out after the API server has refused its
// release or its stop, as a quota on claims may the first. Its GPUs go to others meanwhile, so it
// is long enough for them to bind, and short enough to notice a raised quota soon.
const stallTime = time.Minute

const (
	// startsAtOnce is how many jobs are released side by side, which is as many as kube-scheduler has workers.
	startsAtOnce = 16
	// A round that has many jobs to start leaves the rest to the next after startTime, well within its
	// limit. If a pod of higher priority has come meanwhile, it does so after urgentStartTime.
	startTime       = round.Limit / 3
	urgentStartTime = 250 * time.Millisecond
)

type stall struct {
	reason string
	until  time.Time
}

// queueGated picks the pods that active mode decides on.
func (b *backend) queueGated() {
	b.cluster.Queued = func(pod *workload.Pod) bool { return workload.Gated(pod.Pod) }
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
	// 1. Finish what earlier rounds began.
	for _, job := range b.view.Resumable {
		resumed, err := b.api.keeper().Resume(ctx, job)
		if err == nil {
			b.mirror.wrote(resumed)
		} else if !apierrors.IsNotFound(err) {
			round.Warn(ctx, b.log, "a job could not be resumed", err)
		}
	}
	for _, pods := range b.view.Unfinished {
		b.noteFailure(ctx, pods[0], b.release(ctx, pods, "this completes a decision that was interrupted"))
	}

	// 2. Make room, and hand pods over, before any start can take what they need.
	for _, given := range b.view.Abandoned {
		if b.free(ctx, given.Pod) {
			b.events.failedOpen(given.Pod.Pod, given.Why)
		}
	}
	var starts []plan.Verdict
	for _, verdict := range verdicts {
		b.events.ignored(verdict.Job)
		switch {
		case verdict.Action == api.Start:
			starts = append(starts, verdict)
		case verdict.Action == api.Stop:
			b.noteFailure(ctx, verdict.Job.Pods[0], b.stop(ctx, verdict))
		case verdict.HandOver != "":
			for _, pod := range verdict.Job.Pods {
				if b.free(ctx, pod) {
					b.events.handedOver(pod, verdict.HandOver)
				}
			}
		default:
			b.events.waiting(verdict, b.cluster.Now)
		}
	}

	// 3. Start.
	b.startAll(ctx, starts)
	b.events.displaced(&b.cluster)
	b.events.forgetAllBut(b.cluster.Pods)
	return nil
}

// free reports whether the pod is now left to kube-scheduler.
func (b *backend) free(ctx context.Context, pod *workload.Pod) bool {
	freed, err := b.api.keeper().Free(ctx, pod.Pod)
	b.noteFailure(ctx, pod, err)
	if err == nil {
		b.mirror.wrote(freed)
	}
	return err == nil
}

func (b *backend) stop(ctx context.Context, verdict plan.Verdict) error {
	suspended, err := b.api.keeper().Suspend(ctx, verdict.Job.Pods[0].Owner, verdict.Past)
	if err == nil {
		b.mirror.wrote(suspended)
		b.events.stopped(verdict)
	}
	return err
}

func (b *backend) startAll(ctx context.Context, starts []plan.Verdict) {
	var group errgroup.Group
	group.SetLimit(startsAtOnce)
	failures, begun := make([]error, len(starts)), time.Now()
	for i, verdict := range starts {
		if took := time.Since(begun); took > startTime || took > urgentStartTime && b.mirror.outranked(verdict.Job.Priority) {
			break
		}
		group.Go(func() error { failures[i] = b.start(ctx, verdict); return nil })
	}
	_ = group.Wait() // each has its own error
	for i, err := range failures {
		b.noteFailure(ctx, starts[i].Job.Pods[0], err)
	}
}

// start writes the decision on every pod of the job, and only then releases them.
func (b *backend) start(ctx context.Context, verdict plan.Verdict) error {
	pods := slices.Clone(verdict.Job.Pods)
	for i, to := range verdict.Placements {
		placed, err := b.api.keeper().Place(ctx, pods[i].Pod, to.Placement, to.Stack == inventory.HAMi)
		if err != nil {
			return err
		}
		b.mirror.wrote(placed)
		pods[i] = new(*pods[i])
		pods[i].Pod = placed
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
		b.mirror.wrote(released)
		b.metrics.released.Inc()
		b.events.released(pod, placement, reason)
	}
	return errors.Join(failures...)
}

// unplace gives up a decision at once, since its GPUs are kept while it stands.
func (b *backend) unplace(ctx context.Context, pods []*workload.Pod) {
	for _, pod := range pods {
		if unplaced, err := b.api.keeper().Unplace(ctx, pod.Pod); err == nil { // otherwise it soon goes stale
			b.mirror.wrote(unplaced)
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
	round.Warn(ctx, b.log, "a change to a job failed", err)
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

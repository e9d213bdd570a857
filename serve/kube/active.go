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
	"github.com/roost/roost/serve/internal/core"
	"github.com/roost/roost/serve/kube/internal/gate"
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

// A releaser is active mode: it carries out each round.
type releaser struct {
	*controller
	keeper  gate.Keeper
	events  *events
	stalled map[string]stall // by job
}

func newReleaser(c *controller, e *events) *releaser {
	return &releaser{controller: c, keeper: c.api.keeper(), events: e, stalled: map[string]stall{}}
}

func (r *releaser) prepare(cluster *plan.Cluster) {
	cluster.Queued = func(pod *workload.Pod) bool { return pod.GPUs > 0 && workload.Gated(pod.Pod) }
	maps.DeleteFunc(r.stalled, func(_ string, s stall) bool { return cluster.Now.After(s.until) })
	cluster.Stalled = map[string]string{}
	for job, s := range r.stalled {
		cluster.Stalled[job] = s.reason
	}
	r.metrics.countGates(cluster.Pods)
}

// finish acts only once the round is in the log.
func (r *releaser) finish(ctx context.Context, cluster *plan.Cluster, round *plan.Round, record core.Round) error {
	if err := r.core.Record(record); err != nil {
		return err
	}
	for _, pods := range round.Unfinished {
		r.settle(ctx, pods, r.release(ctx, pods, "this completes a decision that was interrupted"))
	}
	for _, verdict := range round.Verdicts {
		r.events.ignored(verdict.Job)
		if verdict.Action == api.Start {
			r.settle(ctx, verdict.Job.Pods, r.start(ctx, verdict))
		} else {
			r.events.waiting(verdict, cluster.Now)
		}
	}
	for _, pod := range round.Abandoned {
		freed, err := r.keeper.Free(ctx, pod.Pod)
		r.settle(ctx, []*workload.Pod{pod}, err)
		if err == nil {
			r.mirror.written[pod.UID] = freed
			r.events.abandoned(pod)
		}
	}
	r.events.displaced(cluster)
	r.events.forgetAllBut(cluster.Pods)
	return nil
}

// start writes the decision on every pod of the job, and only then releases them.
func (r *releaser) start(ctx context.Context, verdict plan.Verdict) error {
	pods := slices.Clone(verdict.Job.Pods)
	for i, seat := range verdict.Seats {
		placed, err := r.keeper.Place(ctx, pods[i].Pod, seat.Placement, seat.Stack == inventory.HAMi)
		if err != nil {
			return err
		}
		r.mirror.written[placed.UID], pods[i] = placed, workload.Read(placed, nil)
	}
	return r.release(ctx, pods, fmt.Sprintf("%s (decided by %s)", verdict.Reason, verdict.Source))
}

// release lets go of pods that carry their placements. Claims come first, as
// they are what may be refused. Once one gate is off there is no way back, so a
// failure then does not stop the rest, and the next round tries it again.
func (r *releaser) release(ctx context.Context, pods []*workload.Pod, reason string) error {
	for _, pod := range pods {
		placement, _ := workload.PlacementOf(pod.Pod)
		if err := r.keeper.EnsureClaim(ctx, pod.Pod, placement.Cards); refused(err) {
			r.unplace(ctx, pods)
			return err
		} else if err != nil {
			return err
		}
	}
	var failures []error
	for i, pod := range pods {
		placement, _ := workload.PlacementOf(pod.Pod)
		released, err := r.keeper.Release(ctx, pod.Pod, placement.Node)
		if err != nil && i == 0 {
			return err
		} else if err != nil {
			failures = append(failures, err)
			continue
		}
		r.mirror.written[pod.UID] = released
		r.metrics.released.Inc()
		r.events.released(pod, placement, reason)
	}
	return errors.Join(failures...)
}

// unplace gives up a decision at once, since its GPUs are kept while it stands.
func (r *releaser) unplace(ctx context.Context, pods []*workload.Pod) {
	for _, pod := range pods {
		if unplaced, err := r.keeper.Unplace(ctx, pod.Pod); err == nil { // otherwise it soon goes stale
			r.mirror.written[pod.UID] = unplaced
		}
	}
}

// refused reports whether the API server would give the same error again.
func refused(err error) bool {
	return apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err)
}

// settle deals with the outcome of a change to a job's pods. A pod that was
// deleted or edited meanwhile is no fault: the next round sees it.
func (r *releaser) settle(ctx context.Context, pods []*workload.Pod, err error) {
	if err == nil || apierrors.IsNotFound(err) || apierrors.IsConflict(err) {
		return
	}
	warn(ctx, r.core.Log(), "a release failed", err)
	if refused(err) {
		r.stalled[pods[0].JobName()] = stall{"its release was refused: " + err.Error(), time.Now().Add(stallTime)}
	}
}

// failing frees every pod, as the watchdog would if it did not see a live Lease.
func (r *releaser) failing(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, roundLimit)
	defer cancel()
	warn(ctx, r.core.Log(), "some pods could not be freed", r.keeper.FreeAll(ctx, func(pod *corev1.Pod) {
		r.events.failedOpen(pod, "Roost cannot decide or cannot write its log")
	}))
}

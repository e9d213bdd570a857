//go:build kube

package kube_test

import (
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/roost/roost/serve/kube/internal/fixture"
)

// Each test here is a fault that operators of other GPU schedulers have reported.

// expectReleased checks how many pods are past the gate once Roost has had time to release more.
func (r *roost) expectReleased(want int) []string {
	r.c.Helper()
	r.c.await("the releases", func() bool { return len(r.c.where(ungated)) >= want })
	r.awaitRounds()
	released := r.c.where(ungated)
	if len(released) != want {
		r.c.Fatalf("the released pods are %v, want %d", released, want)
	}
	return released
}

func TestAPodDeletedBeforeItsBindingFreesItsGPUs(t *testing.T) {
	c := newCluster(t)
	c.addNodes(fixture.Node("n", v100, 1))
	r := c.startActive()
	resume := c.pauseScheduler()
	c.submit("doomed")
	r.expectReleased(1)
	c.submit("next")
	c.expectWaiting("", "next")
	c.remove("doomed")
	r.expectReleased(1)
	resume()
	c.expectBound("next", "n")
	if status := r.job("team/doomed").Status; status != "withdrawn" {
		t.Errorf("the deleted job is %s", status)
	}
}

func TestGPUsOfUnmanagedPodsAreNotFree(t *testing.T) {
	c := newCluster(t)
	c.addNodes(fixture.Node("n", v100, 2))
	c.submit("foreign in=others gpus=2")
	c.awaitBound("foreign")
	c.startActive()
	c.submit("ours")
	c.expectWaiting("", "ours")
	c.finish("foreign")
	c.awaitBound("ours")
}

func TestABurstDoesNotOverfill(t *testing.T) {
	c := newCluster(t)
	c.addNodes(fixture.Node("m", v100, 2), fixture.Node("n", v100, 2))
	r := c.startActive(eager)
	resume := c.pauseScheduler()
	c.submitMany(30, "p duration=1h")
	released := r.expectReleased(4)
	resume()
	for _, name := range released {
		c.expectBound(name, c.pod(name).Annotations["roost/node"])
	}
}

func TestALaggingCacheKeepsALiveReservation(t *testing.T) {
	c := newCluster(t)
	c.addNodes(fixture.Node("n", v100, 1))
	r := c.startActive()
	c.submit("first")
	c.awaitBound("first")
	c.submitMany(2, "p")
	c.expectWaiting("", "p-0", "p-1")

	// From Roost's next change to a pod on, its watches report nothing.
	r.relay.Refuse(func(path, _ string) bool {
		if strings.Contains(path, "/pods/") {
			r.relay.Lagging.Store(true)
		}
		return false
	})
	c.finish("first")
	winner := r.expectReleased(1)[0]
	patches := slices.DeleteFunc(r.relay.Writes(), func(w string) bool { return !strings.Contains(w, "/pods/p-") })
	if len(patches) != 2 || r.job("team/"+winner).Status != "running" {
		t.Errorf("want one placement and one release of a job that stays booked; got %v and %+v", patches, r.job("team/"+winner))
	}
}

func TestNoPodGoesToANodeThatCannotTakeIt(t *testing.T) {
	c := newCluster(t)
	c.addNodes(fixture.Node("cordoned", v100, 2), fixture.Node("restarting", v100, 2), fixture.Node("broken", v100, 2))
	r := c.startActive(eager)
	c.patchNode("cordoned", `{"spec": {"unschedulable": true}}`)
	c.patchNode("restarting", `{"status": {"conditions": [{"type": "Ready", "status": "Unknown"}]}}`, "status")
	c.patchNode("broken", `{"status": {"allocatable": {"nvidia.com/gpu": "1"}}}`, "status")
	r.awaitRounds()
	c.submitMany(3, "p")
	first := r.expectReleased(1)[0]
	c.awaitEvent(first, "Released", "node broken")
	c.patchNode("restarting", `{"status": {"conditions": [{"type": "Ready", "status": "True"}]}}`, "status")
	for _, name := range r.expectReleased(3) {
		if name != first {
			c.expectBound(name, "restarting")
		}
	}
}

func TestTheBooksFollowAPodThatLandsElsewhere(t *testing.T) {
	c := newCluster(t)
	c.addNodes(fixture.Node("m", v100, 1), fixture.Node("n", v100, 1))
	r := c.startActive(eager)
	resume := c.pauseScheduler()
	c.submit("displaced")
	r.expectReleased(1)
	chosen := c.pod("displaced").Annotations["roost/node"]
	other := map[string]string{"m": "n", "n": "m"}[chosen]
	binding := &corev1.Binding{ObjectMeta: metav1.ObjectMeta{Name: "displaced"}, Target: corev1.ObjectReference{Kind: "Node", Name: other}}
	c.check(admin.CoreV1().Pods(managed).Bind(c.ctx, binding, metav1.CreateOptions{}))
	c.awaitEvent("displaced", "Displaced", "on node "+other)
	if on := r.job("team/displaced").On; !slices.Equal(on, []string{other + ":0"}) {
		t.Errorf("the books have it on %v", on)
	}
	resume()
	c.submit("next")
	c.awaitEvent("next", "Released", "node "+chosen)
	c.expectBound("next", chosen)
}

func TestSmallJobsDoNotStarveALargeOne(t *testing.T) {
	c := newCluster(t)
	c.addNodes(fixture.Node("n", v100, 2))
	r := c.startActive(eager, "--max-wait=2s")
	c.awaitBound(c.submitMany(2, "small duration=10m")...)
	c.submit("large gpus=2 duration=10h")
	c.await("the guard", func() bool { r.awaitRounds(); return r.job("team/large").Cause == "reserved" })
	later := c.submitMany(2, "later duration=10m deadline=30m")
	c.finish("small-0")
	c.await("a GPU to be free", func() bool { return r.job("team/small-0").Status == "ended" })
	c.expectWaiting("", later...)
	r.expectReleased(1)
	c.finish("small-1")
	c.awaitBound("large")
}

func TestTwoGangsDoNotEachGetHalf(t *testing.T) {
	c := newCluster(t)
	c.addNodes(fixture.Node("m", v100, 2), fixture.Node("n", v100, 2))
	r := c.startActive()
	for _, member := range []string{"0", "1", "2", "3"} {
		if member == "3" {
			c.expectWaiting("3 of 4 pods", "a-2", "b-2")
		}
		c.submit("a-"+member+" gang=a gang-size=4", "b-"+member+" gang=b gang-size=4")
	}
	for range 2 {
		gang := r.expectReleased(4)
		if gang[0][0] != gang[3][0] {
			t.Fatalf("the released pods are %v", gang)
		}
		c.awaitBound(gang...)
		c.finish(gang...)
	}
}

func TestNothingIsReservedBehindAnotherGate(t *testing.T) {
	c := newCluster(t)
	c.addNodes(fixture.Node("n", v100, 1))
	c.startActive()
	c.submit("held gate=example.com/quota priority=high")
	c.expectWaiting("example.com/quota", "held")
	c.submit("next")
	c.awaitBound("next")
	c.finish("next")
	c.patchPod("held", `{"spec": {"schedulingGates": [{"name": "example.com/quota", "$patch": "delete"}]}}`)
	c.awaitBound("held")
}

// HAMi's own scheduler does not run here, so nothing but Roost guards the card.
func TestACardIsNotGivenMoreThanItsMemory(t *testing.T) {
	c := newCluster(t)
	c.addNodes(fixture.HAMiNode("n", 1, 46068))
	r := c.startActive(packer)
	const (
		long   = " model=A2C duration=10h"
		urgent = " gpumem=2000 model=ResNet-18 duration=1h deadline=3h weight=100" // only sharing meets that
	)
	c.submit("big gpumem=44500" + long)
	r.expectReleased(1)
	c.submit("refused" + urgent)
	c.submitMany(24, "small gpumem=2000"+long)
	c.expectWaiting("has room", "refused", "small-23")
	c.remove("refused")
	c.remove("big")
	c.await("a small job", func() bool { return len(c.where(ungated)) > 0 })
	c.submit("sharer" + urgent)
	for _, name := range r.expectReleased(2) {
		if pin := c.pod(name).Annotations["nvidia.com/use-gpuuuid"]; pin != "GPU-n-0" {
			t.Errorf("%s is pinned to %q", name, pin)
		}
	}
}

func TestAWaitingPodIsToldWhyAndForHowLong(t *testing.T) {
	c := newCluster(t)
	c.addNodes(fixture.Node("n", v100, 1))
	r := c.startActive()
	c.submit("first duration=3h")
	c.awaitBound("first")
	c.submit("second")
	c.expectWaiting("is expected in 3.0 h", "second")
	c.awaitEvent("second", "Waiting", "Has waited")
	if report := r.job("team/second"); report.Status != "waiting" || !strings.Contains(report.Reason, "is expected in") {
		t.Errorf("the job's report is %+v", report)
	}
	if count, age := r.metric("roost_gated_pods"), r.metric("roost_oldest_gate_seconds"); count != 1 || age <= 0 {
		t.Errorf("the metrics show %v gated pods, the oldest for %v s", count, age)
	}
}

//go:build kube

package kube_test

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/roost/roost/serve/kube/internal/fixture"
)

const v100, a100, t4 = "Tesla-V100-SXM2-16GB", "NVIDIA-A100-SXM4-80GB", "Tesla-T4"

func TestMoreDeadlinesAreMetWithRoost(t *testing.T) {
	var without, with int
	t.Run("kube-scheduler alone", func(t *testing.T) { without = deadlinesMet(newCluster(t)) })
	t.Run("with Roost", func(t *testing.T) {
		c := newCluster(t)
		c.startActive(packer)
		with = deadlinesMet(c)
	})
	t.Logf("deadlines met, of 8: %d without Roost, %d with it", without, with)
	if with <= without {
		t.Error("Roost met no more")
	}
}

// deadlinesMet queues four long jobs with time to spare and then four short ones
// with little, and gives them two GPUs. It plays kubelet on a clock of its own,
// which jumps to the next end whenever both GPUs are busy.
func deadlinesMet(c *cluster) (met int) {
	for _, name := range c.submitMany(4, "long duration=8h deadline=24h") {
		c.await(name+" to be queued", func() bool { return len(c.pod(name).Status.Conditions) > 0 })
	}
	for _, name := range c.submitMany(4, "short duration=1h deadline=3h") {
		c.await(name+" to be queued", func() bool { return len(c.pod(name).Status.Conditions) > 0 })
	}
	c.addNodes(fixture.Node("n", v100, 2))
	var now time.Duration
	ends := map[string]time.Duration{}
	annotated := func(name, key string) time.Duration { return must(time.ParseDuration(c.pod(name).Annotations[key])) }
	for left := 8; left > 0; left-- {
		c.await("the GPUs to fill", func() bool { return len(c.where(bound)) == min(left, 2) })
		running := c.where(bound)
		for _, name := range running {
			if ends[name] == 0 {
				ends[name] = now + annotated(name, "roost/duration")
			}
		}
		next := slices.MinFunc(running, func(a, b string) int { return int(ends[a] - ends[b]) })
		c.awaitEvent(next, "Scheduled", "from default-scheduler")
		now = ends[next]
		if now <= annotated(next, "roost/deadline") {
			met++
		}
		c.finish(next)
	}
	return met
}

func TestAPairSharesTheChosenGPUThroughDRA(t *testing.T) {
	c := newCluster(t)
	c.addDRANode("n", 2, true)
	c.addTemplate("part", "12Gi")
	r := c.startActive(packer)
	// Left alone, kube-scheduler would put all three on the first card. A pod with no model may not share.
	c.submit("unknown claim=part duration=10h")
	c.awaitBound("unknown")
	c.submit("first claim=part model=A2C duration=10h deadline=15h weight=100")
	c.awaitBound("first")
	c.submit("second claim=part model=ResNet-18 duration=1h deadline=3h weight=100")
	c.expectBound("second", "n")
	c.awaitEvent("second", "Released", "beside team/first")
	shared := c.pod("first").Annotations["roost/gpus"]
	if other, _ := c.device("unknown"); other == shared {
		t.Errorf("all three pods are on %s", shared)
	}
	for _, name := range []string{"first", "second"} {
		if uuid, request := c.device(name); uuid != shared || uuid != c.pod(name).Annotations["roost/gpus"] || request != "gpu/chosen" {
			t.Errorf("%s got %s through %s, want the chosen %s", name, uuid, request, shared)
		}
	}
	if first, second := r.job("team/first").On, r.job("team/second").On; len(first) != 1 || !slices.Equal(first, second) {
		t.Errorf("the books have the pair on %v and %v", first, second)
	}
}

func TestPodsGoOnlyWhereTheyMay(t *testing.T) {
	c := newCluster(t)
	tainted := fixture.Node("tainted", a100, 4)
	tainted.Spec.Taints = []corev1.Taint{{Key: "reserved", Effect: corev1.TaintEffectNoSchedule}}
	c.addNodes(tainted, fixture.Node("busy", a100, 4), fixture.Node("plain", a100, 4))
	c.submit("web in=others gpus=0 node=busy cpu=15 memory=60Gi")
	c.startActive(eager)
	for line, node := range map[string]string{
		"cpu cpu=4": "plain", "memory memory=8Gi": "plain", "picky select=busy": "busy", "tolerant tolerate=reserved select=tainted": "tainted",
	} {
		name, _, _ := strings.Cut(line, " ")
		c.submit(line)
		c.expectBound(name, node)
		c.awaitEvent(name, "Released", "Sent to node "+node)
	}
	c.submit("intolerant select=tainted", "cpu-only gpus=0", "outside in=others")
	c.expectWaiting("taint reserved", "intolerant")
	c.awaitBound("cpu-only", "outside")
	for _, name := range []string{"cpu-only", "outside"} {
		if pod := c.pod(name); pod.Spec.Affinity != nil || len(pod.Annotations) > 0 {
			t.Errorf("%s was changed: %v", name, pod)
		}
	}
}

func TestAHigherPriorityGoesFirst(t *testing.T) {
	c := newCluster(t)
	c.startActive()
	c.submit("urgent duration=10m deadline=20m weight=100", "important duration=100h priority=high")
	c.expectWaiting("", "urgent", "important")
	c.addNodes(fixture.Node("n", v100, 1))
	c.awaitBound("important")
	c.expectWaiting("", "urgent")
}

func TestBadPodsAreToldAndStopNoOther(t *testing.T) {
	c := newCluster(t)
	c.addNodes(fixture.Node("n", v100, 1))
	r := c.startActive()
	c.submit("huge gpus=64", "uncounted gang=g gang-size=four", "typo deadline=tomorrow duration=-3h", "silent")
	c.awaitEvent("typo", "BadAnnotation", `roost/deadline: "tomorrow"`)
	c.awaitEvent("typo", "BadAnnotation", `roost/duration: "-3h"`)
	c.expectWaiting("does not fit the cluster", "huge")
	c.expectWaiting(`roost/gang-size: "four"`, "uncounted")
	for range 2 {
		c.await("a pod to bind", func() bool { return len(c.where(bound)) == 1 })
		c.finish(c.where(bound)...)
	}
	c.await("both to end", func() bool { return r.job("team/typo").Status == "ended" && r.job("team/silent").Status == "ended" })
}

func TestShadowModeChangesNothing(t *testing.T) {
	c := newCluster(t)
	c.addNodes(fixture.Node("slow", t4, 1), fixture.Node("fast", a100, 1))
	c.patchNode("fast", `{"spec": {"taints": [{"key": "avoid", "effect": "PreferNoSchedule"}]}}`)
	r := c.startShadow(c.TempDir(), eager)

	resume := c.pauseScheduler()
	c.submit("a model=BERT duration=1h deadline=2h weight=bad")
	before := c.pod("a")
	c.await("a decision", func() bool { return len(r.log("decision")) > 0 })
	r.awaitRounds()
	if !reflect.DeepEqual(before, c.pod("a")) {
		t.Errorf("the pod has changed to %v", c.pod("a"))
	}
	resume()
	c.expectBound("a", "slow")
	c.submit("b model=BERT duration=1h deadline=2h")
	c.expectBound("b", "fast")
	c.await("two comparisons", func() bool { return len(r.log("shadow")) == 2 })
	var got []string
	for _, e := range r.log("shadow") {
		got = append(got, fmt.Sprint(e.Job, e.Roost.On, e.Actual.On))
	}
	slices.Sort(got)
	if got[0] != "team/a[fast:0] [slow]" || !strings.HasSuffix(got[1], " [fast]") {
		t.Errorf("the comparisons are %q", got)
	}

	c.finish("a")
	c.await("a to end", func() bool { return r.job("team/a").Status == "ended" })
	trace, file := r.get("/v1/trace"), filepath.Join(t.TempDir(), "seen.csv")
	if !strings.Contains(trace, "team/a") || !strings.Contains(trace, t4) {
		t.Errorf("the trace lacks the run of a on a T4:\n%s", trace)
	}
	c.check(os.WriteFile(file, []byte(trace), 0o600))
	_, err := execute(program, "eval", "--policy", "fifo", "--trace", file, "--cluster", "a100=1x2")
	c.check(err)
	if writes := r.relay.Writes(); len(writes) > 0 {
		t.Errorf("Roost tried to write: %v", writes)
	}
}

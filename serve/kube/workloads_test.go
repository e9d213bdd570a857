//go:build kube

package kube_test

import (
	"encoding/csv"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/roost/roost/serve/kube/internal/fixture"
)

// The tests here run the chart's own policy on what people submit without a thought of Roost.

const (
	h100     = "NVIDIA-H100-80GB-HBM3"
	notebook = " label:hub.jupyter.org/username=someone"
)

func (c *cluster) expectUntouched(names ...string) {
	c.Helper()
	for _, name := range names {
		if pod := c.pod(name); gated(pod) || pod.Spec.Affinity != nil || len(pod.Annotations) > 0 {
			c.Errorf("%s was changed: %v", name, pod)
		}
	}
}

func TestNobodyWaitsForAServiceToEnd(t *testing.T) {
	c := newCluster(t)
	c.addNodes(fixture.Node("fast", h100, 4), fixture.Node("slow", v100, 2))
	c.startActive()
	c.awaitBound(c.deploy(4, "web select=fast")...)
	c.submit("bare")
	c.expectBound("bare", "slow")
	c.expectBound(c.submitJob(1, "limited limit=120")[0], "slow")
}

func TestServicesNotebooksAndOtherSchedulersPodsAreLeftAlone(t *testing.T) {
	c := newCluster(t)
	c.addNodes(fixture.Node("l", v100, 4), fixture.Node("m", v100, 4), fixture.Node("n", v100, 4))
	c.startActive()
	replicas, nodes := c.deploy(3, "web"), map[string]bool{}
	for _, name := range replicas {
		nodes[c.awaitBound(name)] = true
	}
	if len(nodes) != 3 {
		t.Errorf("the replicas are on %v", nodes)
	}
	c.submit("notebook"+notebook, "too-large gpus=8"+notebook, "foreign scheduler=volcano")
	c.awaitBound("notebook")
	c.expectUntouched(append(replicas, "notebook", "too-large", "foreign")...)
}

func TestTheGuardDrainsNoNodeOfAService(t *testing.T) {
	c := newCluster(t)
	c.addNodes(fixture.Node("serving", v100, 8), fixture.Node("training", v100, 8))
	r := c.startActive("--max-wait=1s")
	c.awaitBound(c.deploy(1, "web select=serving")...)
	batch := c.submitMany(2, "batch select=training gpus=2 limit=864000")
	c.awaitBound(batch...)
	c.submit("large gpus=8")
	c.await("the guard", func() bool { r.awaitRounds(); return r.job("team/large").Cause == "reserved" })
	c.awaitEvent("large", "Waiting", "the guard holds training")
	c.submit("small limit=864000")
	c.expectBound("small", "serving")
	c.finish(batch...)
	c.expectBound("large", "training")
}

func TestAHighPriorityPreempts(t *testing.T) {
	c := newCluster(t)
	c.addNodes(fixture.Node("n", v100, 4))
	r := c.startActive()
	victims := c.submitMany(3, "low grace=30")
	c.awaitBound(victims...)
	c.submit("urgent gpus=4 priority=preempting")
	c.await("the preemption", func() bool {
		return len(c.where(func(pod *corev1.Pod) bool { return pod.DeletionTimestamp != nil })) == len(victims)
	})
	c.awaitEvent("urgent", "Freed", "preempted")

	// What the victims leave, one by one, goes to nobody else.
	c.submitMany(30, "queued")
	for i, name := range victims {
		r.expectReleased(len(victims) + 1 - i)
		c.remove(name)
	}
	c.expectBound("urgent", "n")
	r.expectReleased(1)
}

func TestRunTimesAreLearnedFromPodsThatEnd(t *testing.T) {
	c := newCluster(t)
	r := c.startActive()
	c.addNodes(fixture.Node("m", v100, 62), fixture.Node("n", v100, 62))
	const like = " owner=Sweep/tune image=tuner"
	names := c.submitMany(124, "brief"+like)
	c.await("the pods to run", func() bool { return r.metric("roost_jobs_running") == 124 && len(c.where(bound)) == 124 })
	c.finish(names...)
	c.await("the pods to end", func() bool { return r.metric("roost_jobs_running") == 0 })
	c.submit("next" + like + ":v2")
	c.await("the next to start", func() bool { return r.job("team/next").Status == "running" })
	if report := r.get("/v1/jobs/team/next"); !regexp.MustCompile(`runs for about \d+ s .* an estimate`).MatchString(report) {
		t.Errorf("after 124 pods that took seconds, the next is %s", report)
	}
}

// trace returns the rows of /v1/trace by job, and their cells by column.
func (r *roost) trace() map[string]map[string]string {
	rows, jobs := must(csv.NewReader(strings.NewReader(r.get("/v1/trace"))).ReadAll()), map[string]map[string]string{}
	for _, row := range rows[1:] {
		cells := map[string]string{}
		for i, column := range rows[0] {
			cells[column] = row[i]
		}
		jobs[cells["job"]] = cells
	}
	return jobs
}

func TestTheTraceInventsNoRunTime(t *testing.T) {
	for mode, start := range map[string]func(*cluster) *roost{
		"active": func(c *cluster) *roost { return c.startActive(eager) },
		"shadow": func(c *cluster) *roost { return c.startShadow(c.TempDir()) },
	} {
		t.Run(mode, func(t *testing.T) {
			c := newCluster(t)
			c.addNodes(fixture.Node("n", v100, 5))
			r, begun := start(c), time.Now().Truncate(time.Second)
			outcomes := []string{"completed", "failed", "timeout", "cancelled", "running"}
			for _, name := range outcomes {
				c.submit(name + " limit=7200 duration=1h")
			}
			c.awaitBound(outcomes...)
			c.submit("waiting", "withdrawn")
			r.awaitRounds()
			c.remove("withdrawn")
			c.patchNode("n", `{"spec": {"unschedulable": true}}`)
			r.awaitRounds()
			c.finish("completed")
			c.patchPod("failed", `{"status": {"phase": "Failed"}}`, "status")
			c.patchPod("timeout", `{"status": {"phase": "Failed", "reason": "DeadlineExceeded"}}`, "status")
			c.remove("cancelled")
			c.await("all but one to end", func() bool { return r.metric("roost_jobs_running") == 1 })

			trace := r.trace()
			if len(trace) != len(outcomes) {
				t.Errorf("the trace is %v", trace)
			}
			for _, name := range outcomes {
				row := trace["team/"+name]
				start, _ := strconv.ParseFloat(row["start"], 64)
				duration, _ := strconv.ParseFloat(row["duration"], 64)
				measured := start >= float64(begun.Unix()) && duration > 0 && start+duration <= float64(time.Now().Unix()+2)
				if !measured || row["outcome"] != name || row["account"] != managed || row["limit"] != "7200" {
					t.Errorf("the row of %s is %v", name, row)
				}
			}
		})
	}
}

func TestAWaitingPodIsToldOnlyOfItsOwnPool(t *testing.T) {
	c := newCluster(t)
	c.addNodes(fixture.Node("mine", v100, 8), fixture.Node("theirs", v100, 1), fixture.Node("cordoned", v100, 8))
	c.patchNode("cordoned", `{"spec": {"unschedulable": true}}`)
	c.startActive()
	c.submit("hog select=mine cpu=15", "other select=theirs")
	c.awaitBound("hog", "other")
	rivals := c.submitMany(3, "elsewhere select=theirs")
	c.expectWaiting("behind 2 older jobs", rivals[2])
	c.submit("ours select=mine cpu=4")
	c.expectWaiting("too little cpu", "ours")
	if told := c.events(c.pod("ours"), "Waiting"); strings.Contains(told, "unavailable") || strings.Contains(told, "behind") {
		t.Errorf("it is told: %s", told)
	}
}

// Two copies of the workload run at once, each on a node of its own, so that they have the same control plane under the same load.
// Training lasts long against the moment that a start takes, as it does in life; otherwise this would time the control plane.
func TestAMixedWorkloadWaitsLessWithRoost(t *testing.T) {
	c, sides := newCluster(t), []string{unmanaged, managed}
	c.direct = true
	for _, side := range sides {
		c.addNodes(fixture.Node(side, v100, 9))
	}
	c.startActive()
	runTimes := map[string]time.Duration{"eval": time.Second / 5, "train": 15 * time.Second, "urgent": time.Second, "notebook": time.Second}
	succeed := func(pod *corev1.Pod) { // this fails for a pod that was preempted
		_, _ = admin.CoreV1().Pods(pod.Namespace).Patch(c.ctx, pod.Name, types.MergePatchType, []byte(`{"status": {"phase": "Succeeded"}}`), metav1.PatchOptions{}, "status")
	}
	log := c.logWaits(func(pod *corev1.Pod) {
		if kind, _, _ := strings.Cut(pod.Name, "-"); runTimes[kind] > 0 {
			time.AfterFunc(runTimes[kind], func() { succeed(pod) })
		}
	})
	count := 0
	allStarted := func() bool { return len(log.waits()) == count*len(sides) }
	submit := func(pods int, kind, settings string) {
		for range pods {
			for _, side := range sides {
				c.submit(fmt.Sprintf("%s-%d in=%s select=%s image=%s %s", kind, count, side, side, kind, settings))
			}
			count++
		}
	}
	submit(1, "web", "owner=apps/v1/StatefulSet/web")
	submit(4, "eval", "owner=CronWorkflow/eval") // Roost has seen each kind run
	submit(4, "train", "owner=Sweep/train")
	c.await("the first pods to end", func() bool { return len(c.where(func(*corev1.Pod) bool { return true })) == len(sides) })

	// A queue forms while the GPUs are busy.
	submit(8, "earlier", "")
	c.await("the GPUs to fill", allStarted)
	submit(1, "urgent", "priority=preempting")
	c.await("the preemptions", allStarted)
	for range 24 { // in turns, so that no order of arrival favours a side
		submit(1, "train", "owner=Sweep/train")
		submit(1, "eval", "owner=CronWorkflow/eval")
	}
	submit(1, "notebook", notebook)
	for _, pod := range c.pods() {
		if strings.HasPrefix(pod.Name, "earlier") {
			succeed(&pod)
		}
	}
	c.await("every pod to start", allStarted)

	waits, total := log.waits(), map[string]time.Duration{}
	for key, wait := range waits {
		side, name, _ := strings.Cut(key, "/")
		total[side] += wait
		if side == managed && regexp.MustCompile("^(web|notebook|urgent)-").MatchString(name) {
			alone := waits[unmanaged+"/"+name]
			t.Logf("%s waits %.1f s without Roost, and %.1f s with it", name, alone.Seconds(), wait.Seconds())
			if wait > alone+2*time.Second {
				t.Errorf("%s starts over 2 s later", name)
			}
		}
	}
	t.Logf("the mean wait of %d pods is %.1f s without Roost, and %.1f s with it", count, total[unmanaged].Seconds()/float64(count), total[managed].Seconds()/float64(count))
	if total[managed] >= total[unmanaged] {
		t.Error("that is no less")
	}
}

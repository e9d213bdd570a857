//go:build kube

package kube_test

import (
	"strings"
	"syscall"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/roost/roost/serve/kube/internal/fixture"
)

const (
	longJob  = "long duration=100h restart=30s grace=45 label:app=long"
	shortJob = "short duration=2m"
)

func (c *cluster) batchJob(name string) *batchv1.Job {
	return must(admin.BatchV1().Jobs(managed).Get(c.ctx, name, metav1.GetOptions{}))
}

// awaitStop waits for the pods to be told to go, each with its grace period.
func (c *cluster) awaitStop(names ...string) {
	c.Helper()
	for _, name := range names {
		c.await(name+" to be stopped", func() bool { return c.pod(name).DeletionTimestamp != nil })
		if grace := *c.pod(name).DeletionGracePeriodSeconds; grace != 45 {
			c.Errorf("%s has %d s to stop", name, grace)
		}
	}
}

// terminate plays the kubelet of pods that die of the signal to stop.
func (c *cluster) terminate(names ...string) {
	c.Helper()
	for _, name := range names {
		c.patchPod(name, `{"status": {"phase": "Failed"}}`, "status")
		c.remove(name)
	}
}

// expectSuccess lets the stopped Job's new pods run, and checks that it ends as if it had never been stopped.
func (c *cluster) expectSuccess(name string, pods int) {
	c.Helper()
	again := c.awaitPodsOf(name, pods)
	c.awaitBound(again...)
	c.finish(again...)
	c.await(name+" to complete", func() bool { return c.batchJob(name).Status.CompletionTime != nil })
	if job := c.batchJob(name); job.Status.Failed > 0 || *job.Spec.Suspend || job.Labels["roost/suspended"] != "" {
		c.Errorf("the Job is %v", job)
	}
}

func TestALongJobIsStoppedForAShortOneAndSucceeds(t *testing.T) {
	c := newCluster(t)
	c.addNodes(fixture.Node("n", v100, 2))
	r := c.startActive()
	long := c.submitJob(2, longJob)
	c.awaitBound(long...)
	short := c.submitJob(1, shortJob)[0]
	c.awaitStop(long...)
	again := c.awaitPodsOf("long", 2)
	c.expectWaiting("once the stopped pods of team/job/long have left", short)
	r.expectReleased(2) // nothing starts during the grace period

	c.terminate(long...)
	c.awaitBound(short)
	c.expectWaiting("", again...)
	c.finish(short)
	c.expectSuccess("long", 2)
	c.await("its end", func() bool { return r.job("team/job/long").Status == "ended" })
	if row := r.trace()["team/job/long"]; row["outcome"] != "completed" || row["gpus"] != "2" {
		t.Errorf("the trace has %v", row)
	}
}

func TestAJobThatItsOwnerSuspendsDuringAStopStaysSo(t *testing.T) {
	c := newCluster(t)
	c.addNodes(fixture.Node("n", v100, 1))
	r := c.startActive()
	long := c.submitJob(1, longJob)
	c.awaitBound(long...)
	short := c.submitJob(1, shortJob)
	c.awaitStop(long...)
	c.expectWaiting("", c.awaitPodsOf("long", 1)...)
	resume := c.pause(plane.Controllers) // so that a round sees the old pod and the new
	must(admin.BatchV1().Jobs(managed).Patch(c.ctx, "long", types.MergePatchType, []byte(`{"spec": {"suspend": true}}`), metav1.PatchOptions{}))
	r.awaitRounds()
	resume()
	c.awaitPodsOf("long", 0)
	c.terminate(long...)
	c.awaitBound(short...)
	r.awaitRounds()
	if trace := r.trace(); !*c.batchJob("long").Spec.Suspend || len(trace) != 2 {
		t.Errorf("the Job is %v, and the trace %v", c.batchJob("long"), trace)
	}
}

func TestAStopSurvivesRoostsDeath(t *testing.T) {
	for name, takeOver := range map[string]func(*cluster, *roost){
		"by a new leader": func(c *cluster, r *roost) { c.expireLease(); c.serve(activeRelease, r.data).awaitLead() },
		"by the watchdog": func(c *cluster, _ *roost) { c.startWatchdog("--grace=4s") },
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t)
			c.addNodes(fixture.Node("n", v100, 1))
			r := c.startActive()
			r.relay.Refuse(func(_, body string) bool { return strings.Contains(body, `"suspend":false`) })
			long := c.submitJob(1, longJob)[0]
			c.awaitBound(long)
			short := c.submitJob(1, shortJob)[0]
			c.awaitStop(long)
			r.Stop(syscall.SIGKILL)
			c.terminate(long)
			if !*c.batchJob("long").Spec.Suspend {
				t.Fatal("Roost did not die half way")
			}

			// With no Roost to order them either may run first, so the node gains a GPU.
			c.patchNode("n", `{"status": {"capacity": {"nvidia.com/gpu": "2"}, "allocatable": {"nvidia.com/gpu": "2"}}}`, "status")
			takeOver(c, r)
			c.awaitBound(short)
			c.finish(short)
			c.expectSuccess("long", 1)
		})
	}
}

func TestNoStopWithoutConsentOrAgainstABudget(t *testing.T) {
	c := newCluster(t)
	c.addNodes(fixture.Node("n", v100, 2))
	r := c.startActive()
	budgets := admin.PolicyV1().PodDisruptionBudgets(managed)
	must(budgets.Create(c.ctx, &policyv1.PodDisruptionBudget{ObjectMeta: metav1.ObjectMeta{Name: "long"}, Spec: policyv1.PodDisruptionBudgetSpec{
		MinAvailable: new(intstr.FromInt32(1)), Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": "long"}},
	}}, metav1.CreateOptions{}))
	long, longer := c.submitJob(1, longJob)[0], c.submitJob(1, "longer duration=1000h")[0]
	c.awaitBound(long, longer)
	c.patchPod(long, `{"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}}`, "status")
	c.expectWaiting("", c.submitJob(1, shortJob)...)
	r.awaitRounds()
	if writes := strings.Join(r.relay.Writes(), " "); strings.Contains(writes, "/jobs/") {
		t.Fatalf("a Job was changed: %s", writes)
	}
	must(budgets.Patch(c.ctx, "long", types.MergePatchType, []byte(`{"spec": {"minAvailable": 0}}`), metav1.PatchOptions{}))
	c.awaitStop(long)
	if c.pod(longer).DeletionTimestamp != nil {
		t.Error("a Job with no restart time was stopped")
	}
}

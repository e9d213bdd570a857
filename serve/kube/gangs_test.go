//go:build kube

package kube_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/roost/roost/serve/kube/internal/fixture"
)

func (c *cluster) post(path, object string) error {
	return admin.CoreV1().RESTClient().Post().AbsPath(path).SetHeader("Content-Type", "application/json").Body([]byte(object)).Do(c.ctx).Error()
}

// define installs the kind, given as GROUP/VERSION/KIND, of a framework whose controller does not
// run. It returns a function that adds an object.
func (c *cluster) define(kind string) (add func(name, spec string)) {
	c.Helper()
	parts := strings.Split(kind, "/")
	group, version, plural := parts[0], parts[1], strings.ToLower(parts[2])+"s"
	err := c.post("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", fmt.Sprintf(`{"metadata": {"name": "%s.%s"}, "spec": {
		"group": %[2]q, "scope": "Namespaced", "names": {"plural": %[1]q, "kind": %[3]q}, "versions": [{"name": %[4]q, "served": true, "storage": true,
		"schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}}}]}}`, plural, group, parts[2], version))
	if !apierrors.IsAlreadyExists(err) {
		c.check(err)
	}
	path := fmt.Sprintf("/apis/%s/%s/namespaces/%s/%s", group, version, managed, plural)
	return func(name, spec string) {
		c.await("the kind "+kind, func() bool {
			err = c.post(path, fmt.Sprintf(`{"apiVersion": "%s/%s", "kind": %q, "metadata": {"name": %q}, "spec": {%s}}`, group, version, parts[2], name, spec))
			return !apierrors.IsNotFound(err)
		})
		c.check(err)
		c.Cleanup(func() { c.check(admin.CoreV1().RESTClient().Delete().AbsPath(path, name).Do(c.ctx).Error()) })
	}
}

const (
	coscheduling = "scheduling.x-k8s.io/v1alpha1/PodGroup"
	gpuTemplate  = `"template": {"spec": {"containers": [{"resources": {"limits": {"nvidia.com/gpu": 1}}}]}}`
)

// expectOneGangAtATime is for two gangs of three pods on four GPUs. A pod's name begins with its gang's.
func (r *roost) expectOneGangAtATime() {
	r.c.Helper()
	for range 2 {
		gang := r.expectReleased(3)
		if first, _, _ := strings.Cut(gang[0], "-"); !strings.HasPrefix(gang[2], first) {
			r.c.Fatalf("the released pods are %v", gang)
		}
		r.c.awaitBound(gang...)
		r.c.finish(gang...)
	}
}

func TestTheGangsOfFrameworksStartWhole(t *testing.T) {
	// In a pod's settings, NAME stands for its gang's. Each gang has three pods.
	frameworks := []struct{ name, pod, kind, spec string }{
		{"kueue", "label:kueue.x-k8s.io/pod-group-name=NAME kueue.x-k8s.io/pod-group-total-count=3", "", ""},
		{"coscheduling", "label:scheduling.x-k8s.io/pod-group=NAME", coscheduling, `"minMember": 3`},
		{"volcano", "scheduling.k8s.io/group-name=NAME", "scheduling.volcano.sh/v1beta1/PodGroup", `"minMember": 3`},
		{
			"jobset", "label:jobset.sigs.k8s.io/jobset-name=NAME", "jobset.x-k8s.io/v1alpha2/JobSet",
			`"replicatedJobs": [{"name": "workers", "replicas": 3, "template": {"spec": {` + gpuTemplate + `}}}]`,
		},
		{
			"pytorch", "owner=kubeflow.org/v1/PyTorchJob/NAME", "kubeflow.org/v1/PyTorchJob",
			`"pytorchReplicaSpecs": {"Master": {` + gpuTemplate + `}, "Worker": {"replicas": 2, ` + gpuTemplate + `}}`,
		},
		{"ray", "owner=ray.io/v1/RayCluster/NAME", "ray.io/v1/RayCluster", `"workerGroupSpecs": [{"replicas": 3, ` + gpuTemplate + `}]`},
		{
			"lws", "owner=apps/v1/StatefulSet/NAME label:leaderworkerset.sigs.k8s.io/name=NAME leaderworkerset.sigs.k8s.io/size=3 label:leaderworkerset.sigs.k8s.io/worker-index=0",
			"leaderworkerset.x-k8s.io/v1/LeaderWorkerSet", `"startupPolicy": "LeaderCreated"`,
		},
	}
	c, add := newCluster(t), map[string]func(name, spec string){}
	for _, framework := range frameworks { // all at once, as the API server slows the first use of each
		if framework.kind != "" {
			add[framework.kind] = c.define(framework.kind)
		}
	}
	c.addNodes(fixture.Node("m", v100, 2), fixture.Node("n", v100, 2))
	r := c.startActive()
	for _, framework := range frameworks {
		t.Log(framework.name)
		gangs := []string{framework.name + "1", framework.name + "2"}
		for member := range 3 {
			if member == 2 {
				c.expectWaiting("2 of 3 pods", gangs[0]+"-1", gangs[1]+"-1")
			}
			for _, gang := range gangs {
				if member == 0 && framework.kind != "" {
					add[framework.kind](gang, framework.spec)
				}
				c.submit(fmt.Sprint(gang, "-", member, " ", strings.ReplaceAll(framework.pod, "NAME", gang)))
			}
		}
		r.expectOneGangAtATime()
	}

	t.Log("indexed Jobs")
	c.submitJob(3, "indexed1")
	c.submitJob(3, "indexed2")
	r.expectOneGangAtATime()

	t.Log("labels, with no object to give the size")
	c.submitMany(3, "unsized1 scheduling.k8s.io/group-name=unsized1")
	c.submitMany(3, "unsized2 label:jobset.sigs.k8s.io/jobset-name=unsized2")
	r.expectOneGangAtATime()
}

func TestASweepThatCanNeverStartWholeRunsPodByPod(t *testing.T) {
	t.Run("beside a service", func(t *testing.T) {
		c := newCluster(t)
		c.addNodes(fixture.Node("n", v100, 4), fixture.Node("elsewhere", v100, 4))
		r := c.startActive()
		c.awaitBound(c.deploy(2, "web select=n")...)
		talking := c.submitJob(3, "talking select=n deadline=1s subdomain=peers")
		patient := c.submitJob(3, "patient select=n")
		sweep := c.submitJob(3, "sweep select=n deadline=1s")
		c.awaitEvent(sweep[0], "Freed", "services and notebooks leave too few GPUs")
		c.await("two of its pods to bind", func() bool { return len(c.where(bound)) == 4 })
		r.awaitRounds()
		c.expectWaiting("", append(talking, patient...)...)
	})
	t.Run("under a quota", func(t *testing.T) {
		c, accounts := newCluster(t), filepath.Join(t.TempDir(), "accounts.csv")
		c.check(os.WriteFile(accounts, []byte("account,quota\nteam,2\n"), 0o600))
		c.addNodes(fixture.Node("n", v100, 4))
		r := c.startActive("--accounts", accounts)
		c.expectWaiting("quota", c.submitJob(3, "talking subdomain=peers")...)
		sweep := c.submitJob(3, "sweep")
		first := r.expectReleased(2)
		c.awaitBound(first...)
		c.finish(first...)
		c.awaitBound(sweep...)
	})
}

func TestTheReplacementInAGangGoesFirst(t *testing.T) {
	c := newCluster(t)
	for i := range 4 {
		c.addNodes(fixture.Node(fmt.Sprint("n", i), v100, 8))
	}
	r := c.startActive()
	const member = " gpus=8 label:scheduling.x-k8s.io/pod-group=g"
	c.define(coscheduling)("g", `"minMember": 3`)
	lost := c.awaitBound(c.submitMany(3, "gang"+member)...)
	running := c.submitMany(8, "small")
	spare := c.awaitBound(running...)
	c.submitMany(24, "small-queued")

	c.check(admin.CoreV1().Nodes().Delete(c.ctx, lost, metav1.DeleteOptions{}))
	c.remove("gang-2")
	c.submit("gang-again" + member)
	c.expectWaiting("goes first", "gang-again")
	for i, name := range running {
		r.expectReleased(2 + len(running) - i)
		c.finish(name)
	}
	c.expectBound("gang-again", spare)
}

func TestAGangThatOutlivesANodeIsTracedAsItRan(t *testing.T) {
	c := newCluster(t)
	c.addNodes(fixture.Node("l", v100, 4), fixture.Node("m", v100, 4), fixture.Node("n", v100, 4))
	r, job := c.startActive(eager), fixture.Job(2, "ddp gpus=4 grace=300")
	job.Spec.BackoffLimit = new(int32(1))
	must(admin.BatchV1().Jobs(managed).Create(c.ctx, job, metav1.CreateOptions{}))
	pods := c.awaitPodsOf("ddp", 2)
	c.patchNode(c.awaitBound(pods...), `{"status": {"conditions": [{"type": "Ready", "status": "Unknown"}]}}`, "status")
	c.check(admin.CoreV1().Pods(managed).Delete(c.ctx, pods[1], metav1.DeleteOptions{})) // with no kubelet, it stays
	pods = c.awaitPodsOf("ddp", 2)
	c.awaitBound(pods...)
	r.awaitRounds()
	c.finish(pods...)
	c.await("its end", func() bool { return r.job("team/job/ddp").Status == "ended" })
	if row := r.trace()["team/job/ddp"]; row["outcome"] != "completed" || row["gpus"] != "8" {
		t.Errorf("the trace has %v", row)
	}
}

func TestAGangKeepsToOneRackOrElseOneZone(t *testing.T) {
	c := newCluster(t)
	for i, place := range []string{"a1", "b1", "c1", "b2", "c2", "c1"} {
		node := fixture.Node(fmt.Sprint("n", i), v100, 8)
		node.Labels[corev1.LabelTopologyZone], node.Labels["topology.kubernetes.io/rack"] = place[:1], place
		c.addNodes(node)
	}
	c.startActive()
	for i, want := range []string{"n2 n5", "n1 n3", "n0 n4"} {
		pods := c.submitJob(2, fmt.Sprint("gang", i, " gpus=8"))
		first, second := c.awaitBound(pods[0]), c.awaitBound(pods[1])
		if got := min(first, second) + " " + max(first, second); got != want {
			t.Errorf("gang %d is on %s, want %s", i, got, want)
		}
	}
}

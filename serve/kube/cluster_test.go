//go:build kube

package kube_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/roost/roost/serve/kube/internal/controlplane"
	"github.com/roost/roost/serve/kube/internal/fixture"
)

const (
	driver = "gpu.nvidia.com"
	// patience is how long a test waits for what should take a moment.
	patience = 90 * time.Second
)

// A cluster is one test's use of the control plane, which it leaves empty.
type cluster struct {
	testing.TB
	ctx context.Context
	// direct has Roost reach the API server without a relay, whose work would count against it.
	direct bool
}

func newCluster(t testing.TB) *cluster {
	c := &cluster{TB: t, ctx: context.Background()}
	t.Cleanup(c.empty)
	return c
}

func (c *cluster) empty() {
	now, everything := metav1.DeleteOptions{GracePeriodSeconds: new(int64(0))}, metav1.ListOptions{}
	now.PropagationPolicy = new(metav1.DeletePropagationBackground) // there is no garbage collector to wait for
	for _, namespace := range []string{managed, unmanaged} {
		c.check(admin.BatchV1().Jobs(namespace).DeleteCollection(c.ctx, now, everything))
		c.check(admin.AppsV1().ReplicaSets(namespace).DeleteCollection(c.ctx, now, everything))
		c.check(admin.PolicyV1().PodDisruptionBudgets(namespace).DeleteCollection(c.ctx, now, everything))
		c.check(admin.ResourceV1().ResourceClaimTemplates(namespace).DeleteCollection(c.ctx, now, everything))
	}
	c.await("the pods and claims to go", func() bool {
		pods := c.pods()
		c.atOnce(len(pods), func(i int) error {
			_ = admin.CoreV1().Pods(pods[i].Namespace).Delete(c.ctx, pods[i].Name, now) // one that stays is listed again
			return nil
		})
		claims := c.claims()
		for _, claim := range claims {
			c.collect(claim.Name)
		}
		return len(pods)+len(claims) == 0
	})
	c.check(admin.CoreV1().Nodes().DeleteCollection(c.ctx, now, everything))
	c.check(admin.ResourceV1().ResourceSlices().DeleteCollection(c.ctx, now, everything))
	c.check(admin.CoordinationV1().Leases(home).DeleteCollection(c.ctx, now, everything))
}

// collect plays the garbage collector for the claim of a deleted pod. The claim may have gone already.
func (c *cluster) collect(claim string) {
	claims := admin.ResourceV1().ResourceClaims(managed)
	_, _ = claims.Patch(c.ctx, claim, types.MergePatchType, []byte(`{"metadata": {"finalizers": null}}`), metav1.PatchOptions{})
	_ = claims.Delete(c.ctx, claim, metav1.DeleteOptions{})
}

func (c *cluster) check(err error) {
	c.Helper()
	if err != nil {
		c.Fatal(err)
	}
}

// must is check for the error of a call whose value is needed. It panics, as it has no test to fail.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (c *cluster) await(what string, holds func() bool) {
	c.Helper()
	for begun := time.Now(); !holds(); time.Sleep(100 * time.Millisecond) {
		if time.Since(begun) > patience {
			pods := c.pods()
			for _, pod := range pods[:min(len(pods), 12)] {
				c.Logf("pod %s: node %q, gates %v, %v\n%s", pod.Name, pod.Spec.NodeName, pod.Spec.SchedulingGates, pod.Annotations, c.events(&pod, ""))
			}
			c.Fatal("timed out waiting for ", what)
		}
	}
}

func (c *cluster) addNodes(nodes ...*corev1.Node) {
	c.Helper()
	for _, node := range nodes {
		_, err := admin.CoreV1().Nodes().Create(c.ctx, node, metav1.CreateOptions{})
		c.check(err)
	}
}

// addDRANode adds a node whose A100s of 40 GiB are published through DRA.
func (c *cluster) addDRANode(name string, gpus int, shareable bool) {
	c.Helper()
	node := fixture.Node(name, "", 0)
	delete(node.Status.Capacity, "nvidia.com/gpu")
	delete(node.Status.Allocatable, "nvidia.com/gpu")
	c.addNodes(node)
	_, err := admin.ResourceV1().ResourceSlices().Create(c.ctx, fixture.Slice(name, gpus, shareable), metav1.CreateOptions{})
	c.check(err)
}

// addTemplate adds a claim template for one GPU, or for this much memory of one.
func (c *cluster) addTemplate(name, memory string) {
	c.Helper()
	_, err := admin.ResourceV1().ResourceClaimTemplates(managed).Create(c.ctx, fixture.Template(name, memory), metav1.CreateOptions{})
	c.check(err)
}

func (c *cluster) patchNode(name, patch string, subresource ...string) {
	c.Helper()
	_, err := admin.CoreV1().Nodes().Patch(c.ctx, name, types.StrategicMergePatchType, []byte(patch), metav1.PatchOptions{}, subresource...)
	c.check(err)
}

func (c *cluster) patchPod(name, patch string, subresource ...string) {
	c.Helper()
	_, err := admin.CoreV1().Pods(c.pod(name).Namespace).Patch(c.ctx, name, types.StrategicMergePatchType, []byte(patch), metav1.PatchOptions{}, subresource...)
	c.check(err)
}

// submit creates pods, each written as for [fixture.Pod].
func (c *cluster) submit(lines ...string) {
	c.Helper()
	for _, line := range lines {
		pod := fixture.Pod(line)
		_, err := admin.CoreV1().Pods(pod.Namespace).Create(c.ctx, pod, metav1.CreateOptions{})
		c.check(err)
	}
}

// submitMany creates the pods NAME-0, NAME-1 and so on, and returns their names.
func (c *cluster) submitMany(count int, line string) (names []string) {
	c.Helper()
	stem, rest, _ := strings.Cut(line, " ")
	for i := range count {
		names = append(names, fmt.Sprintf("%s-%d", stem, i))
		c.submit(names[i] + " " + rest)
	}
	return names
}

// submitJob creates a Job as for [fixture.Job], and returns the names of its pods.
func (c *cluster) submitJob(pods int, line string) []string {
	c.Helper()
	job := fixture.Job(int32(pods), line)
	must(admin.BatchV1().Jobs(job.Namespace).Create(c.ctx, job, metav1.CreateOptions{}))
	return c.awaitPodsOf(job.Name, pods)
}

// deploy creates a service as for [fixture.ReplicaSet], and returns the names of its pods.
func (c *cluster) deploy(replicas int, line string) []string {
	c.Helper()
	set := fixture.ReplicaSet(int32(replicas), line)
	must(admin.AppsV1().ReplicaSets(set.Namespace).Create(c.ctx, set, metav1.CreateOptions{}))
	return c.awaitPodsOf(set.Name, replicas)
}

// awaitPodsOf waits for a controller to have so many pods that have not been told to go.
func (c *cluster) awaitPodsOf(owner string, count int) (names []string) {
	c.Helper()
	c.await("the pods of "+owner, func() bool {
		names = c.where(func(pod *corev1.Pod) bool {
			return len(pod.OwnerReferences) > 0 && pod.OwnerReferences[0].Name == owner && pod.DeletionTimestamp == nil
		})
		return len(names) == count
	})
	return names
}

// finish plays the kubelet of pods that succeed.
func (c *cluster) finish(names ...string) {
	c.Helper()
	for _, name := range names {
		c.patchPod(name, `{"status": {"phase": "Succeeded"}}`, "status")
	}
}

func (c *cluster) remove(name string) {
	c.Helper()
	c.check(admin.CoreV1().Pods(c.pod(name).Namespace).Delete(c.ctx, name, metav1.DeleteOptions{GracePeriodSeconds: new(int64(0))}))
}

// pauseScheduler keeps released pods unbound until the function that it returns is called.
func (c *cluster) pauseScheduler() (resume func()) { return c.pause(plane.Scheduler) }

func (c *cluster) pause(process *controlplane.Process) (resume func()) {
	process.Signal(syscall.SIGSTOP)
	resume = func() { process.Signal(syscall.SIGCONT) }
	c.Cleanup(resume)
	return resume
}

func (c *cluster) pods() []corev1.Pod {
	return must(admin.CoreV1().Pods("").List(c.ctx, metav1.ListOptions{})).Items
}

func (c *cluster) claims() []resourcev1.ResourceClaim {
	return must(admin.ResourceV1().ResourceClaims("").List(c.ctx, metav1.ListOptions{})).Items
}

func (c *cluster) pod(name string) *corev1.Pod {
	c.Helper()
	found := must(admin.CoreV1().Pods("").List(c.ctx, metav1.ListOptions{FieldSelector: "metadata.name=" + name})).Items
	if len(found) != 1 {
		c.Fatalf("%d pods are named %s", len(found), name)
	}
	return &found[0]
}

// where returns the names of the pods that have not ended and that pass the test.
func (c *cluster) where(test func(*corev1.Pod) bool) (names []string) {
	for _, pod := range c.pods() {
		if pod.Status.Phase != corev1.PodSucceeded && test(&pod) {
			names = append(names, pod.Name)
		}
	}
	return names
}

func gated(pod *corev1.Pod) bool {
	return slices.Contains(pod.Spec.SchedulingGates, corev1.PodSchedulingGate{Name: "roost/queue"})
}

func ungated(pod *corev1.Pod) bool { return !gated(pod) }

func bound(pod *corev1.Pod) bool { return pod.Spec.NodeName != "" }

// awaitBound returns the node of the last of the pods.
func (c *cluster) awaitBound(names ...string) (node string) {
	c.Helper()
	for _, name := range names {
		c.await(name+" to bind", func() bool { node = c.pod(name).Spec.NodeName; return node != "" })
	}
	return node
}

func (c *cluster) expectBound(name, node string) {
	c.Helper()
	if got := c.awaitBound(name); got != node {
		c.Fatalf("%s is bound to %s, want %s", name, got, node)
	}
}

// device returns the card that kube-scheduler gave a pod's claim, and by which of its requests.
func (c *cluster) device(name string) (uuid, request string) {
	c.Helper()
	claim := must(admin.ResourceV1().ResourceClaims(managed).Get(c.ctx, *c.pod(name).Spec.ResourceClaims[0].ResourceClaimName, metav1.GetOptions{}))
	result := claim.Status.Allocation.Devices.Results[0]
	return "GPU-" + result.Pool + strings.TrimPrefix(result.Device, "gpu"), result.Request
}

// events returns a pod's events of one reason, or of all, a line each.
func (c *cluster) events(pod *corev1.Pod, reason string) (text string) {
	for _, e := range must(admin.CoreV1().Events(pod.Namespace).List(c.ctx, metav1.ListOptions{FieldSelector: "involvedObject.uid=" + string(pod.UID)})).Items {
		if reason == "" || e.Reason == reason {
			text += fmt.Sprintf("%s from %s: %s\n", e.Reason, e.ReportingController, e.Message)
		}
	}
	return text
}

func (c *cluster) awaitEvent(name, reason, words string) {
	c.Helper()
	pod := c.pod(name)
	c.await(fmt.Sprintf("an event %s on %s that says %q", reason, name, words), func() bool {
		text := c.events(pod, reason)
		return text != "" && strings.Contains(text, words)
	})
}

// expectWaiting checks that Roost has looked at the pods, has said why they wait, and holds them.
func (c *cluster) expectWaiting(words string, names ...string) {
	c.Helper()
	for _, name := range names {
		c.await(name+" to be judged", func() bool { pod := c.pod(name); return ungated(pod) || c.events(pod, "Waiting") != "" })
		if ungated(c.pod(name)) {
			c.Fatalf("%s was released: %v", name, c.pod(name).Annotations)
		}
		c.awaitEvent(name, "Waiting", words)
	}
}

//go:build kube

package kube_test

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/roost/roost/serve/kube/internal/controlplane"
	"github.com/roost/roost/serve/kube/internal/fixture"
)

func TestPodsAreFreedAfterRoostIsKilled(t *testing.T) {
	c := newCluster(t)
	c.addNodes(fixture.Node("n", v100, 2))
	c.addDRANode("d", 2, false)
	c.addTemplate("whole", "")
	r := c.startActive(eager)
	c.startWatchdog()
	c.submit("plain gpus=2", "claimed-0 claim=whole", "claimed-1 claim=whole")
	running := []string{"plain", "claimed-0", "claimed-1"}
	c.awaitBound(running...)
	c.submit("waiting", "waiting-claim claim=whole")
	c.expectWaiting("", "waiting", "waiting-claim")

	r.Stop(syscall.SIGKILL)
	killed := time.Now()
	c.finish(running...)
	c.submit("new", "new-claim claim=whole")
	c.awaitBound("new", "new-claim")
	c.await("the watchdog", func() bool { return len(c.where(gated)) == 0 })
	took := time.Since(killed)
	t.Logf("every gate was gone %.0f s after the kill", took.Seconds())
	if took > time.Minute {
		t.Error("that is more than the minute promised")
	}
	c.awaitBound("waiting", "waiting-claim")
	c.awaitEvent("waiting", "Freed", "no leader")

	// A new Roost counts the pods that were bound without it.
	c.expireLease()
	c.serve(activeRelease, r.data).awaitLead()
	c.submit("later", "later-claim claim=whole")
	c.expectWaiting("", "later", "later-claim")
}

func TestARestartCompletesAGangAndBooksNoGPUTwice(t *testing.T) {
	c := newCluster(t)
	c.addNodes(fixture.Node("m", v100, 3), fixture.Node("n", v100, 3))
	r := c.startActive(eager)
	resume := c.pauseScheduler()
	c.submitMany(2, "lone")
	r.expectReleased(2)
	r.relay.Refuse(func(path, body string) bool {
		return strings.Contains(body, "schedulingGates") && !strings.HasSuffix(path, "/gang-0")
	})
	gang := c.submitMany(4, "gang gang=g gang-size=4")
	r.expectReleased(3)
	c.submitMany(3, "rival duration=1m deadline=10m priority=high")
	r.Stop(syscall.SIGKILL)

	c.expireLease()
	r = c.serve(activeRelease, r.data).awaitLead()
	released := r.expectReleased(6)
	if want := append(gang, "lone-0", "lone-1"); !slices.Equal(released, want) {
		t.Fatalf("the released pods are %v, want %v", released, want)
	}
	logged := map[string]string{}
	for _, d := range r.log("decision") {
		for _, gpu := range d.On {
			if logged[gpu] != "" {
				t.Errorf("%s was given to %s and to %s", gpu, logged[gpu], d.Job)
			}
			logged[gpu] = d.Job
		}
	}
	resume()
	for _, name := range released {
		node, job := c.awaitBound(name), "team/"+name
		if slices.Contains(gang, name) {
			job = "team/gang/g"
		}
		gpu := node + ":" + c.pod(name).Annotations["roost/gpus"]
		if logged[gpu] != job {
			t.Errorf("%s is on %s, which the log gives to %q", name, gpu, logged[gpu])
		}
		delete(logged, gpu)
	}
}

func TestALeaderIsLeftAloneUntilItHandsOver(t *testing.T) {
	c := newCluster(t)
	c.addNodes(fixture.Node("n", v100, 1))
	leader := c.startActive()
	standby := c.serve(activeRelease, c.TempDir(), "--webhook-listen", fmt.Sprint("127.0.0.1:", must(controlplane.FreePorts(1))[0]))
	const grace = 12 * time.Second // just above the time in which a leader must renew
	watchdog := c.startWatchdog("--grace", grace.String())
	c.submit("first")
	c.awaitBound("first")
	c.submit("second")
	time.Sleep(grace + 3*time.Second)
	c.expectWaiting("", "second")
	if rounds := standby.metric("roost_rounds_total"); rounds != 0 {
		t.Errorf("the standby has run %v rounds", rounds)
	}
	watchdog.Stop(syscall.SIGTERM)
	if status := leader.Stop(syscall.SIGTERM); status != 0 {
		t.Errorf("the leader ended with status %d", status)
	}
	c.finish("first")
	c.awaitEvent("second", "Released", "node n")
}

// limitClaims allows the namespace one claim, and plays the quota controller.
func (c *cluster) limitClaims() {
	const claims = "count/resourceclaims.resource.k8s.io"
	quotas, hard := admin.CoreV1().ResourceQuotas(managed), corev1.ResourceList{claims: resource.MustParse("1")}
	quota := must(quotas.Create(c.ctx, &corev1.ResourceQuota{ObjectMeta: metav1.ObjectMeta{Name: "claims"}, Spec: corev1.ResourceQuotaSpec{Hard: hard}}, metav1.CreateOptions{}))
	c.Cleanup(func() { c.check(quotas.Delete(c.ctx, quota.Name, metav1.DeleteOptions{})) })
	quota.Status = corev1.ResourceQuotaStatus{Hard: hard, Used: corev1.ResourceList{claims: resource.MustParse("0")}}
	must(quotas.UpdateStatus(c.ctx, quota, metav1.UpdateOptions{}))
}

func TestAFullQuotaOfClaimsHoldsOnlyThePodsBeyondIt(t *testing.T) {
	c := newCluster(t)
	c.addDRANode("d", 2, false)
	c.addTemplate("whole", "")
	c.limitClaims()
	r := c.startActive(eager)
	r.relay.Refuse(func(_, body string) bool { return strings.Contains(body, "schedulingGates") })
	c.submit("within claim=whole")
	c.await("its claim", func() bool { return len(c.claims()) == 1 })
	r.awaitRounds()
	r.relay.Refuse(nil)
	c.awaitBound("within")

	c.submit("beyond claim=whole")
	c.expectWaiting("exceeded quota", "beyond")
	if node := c.pod("beyond").Annotations["roost/node"]; node != "" {
		t.Errorf("the refused pod is still placed on %s", node)
	}
}

func TestAPodThatIsUngatedByHandGetsItsClaim(t *testing.T) {
	c := newCluster(t)
	c.addDRANode("d", 1, false)
	c.addTemplate("whole", "")
	c.startActive(eager)
	c.submit("impatient claim=whole gang=g gang-size=2")
	c.expectWaiting("1 of 2", "impatient")
	c.patchPod("impatient", `{"spec": {"schedulingGates": null}}`)
	c.awaitBound("impatient")
	c.awaitEvent("impatient", "Freed", "removed its gate")
}

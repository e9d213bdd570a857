//go:build kube

package kube_test

import (
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/roost/roost/serve/kube/internal/controlplane"
	"github.com/roost/roost/serve/kube/internal/fixture"
)

// Each test here is a point on which Roost must agree with Kubernetes, Kueue, HAMi or NVIDIA's drivers.

const hamiPin = "nvidia.com/use-gpuuuid"

// awaitRelease returns the pod once it is past the gate.
func (c *cluster) awaitRelease(name string) *corev1.Pod {
	c.Helper()
	c.await(name+" to be released", func() bool { return ungated(c.pod(name)) })
	return c.pod(name)
}

func TestHealthReportsAreMatchedByUUID(t *testing.T) {
	c := newCluster(t)
	c.addNodes(fixture.HAMiNode("h", 2, 40000))
	c.addDRANode("d", 2, false)
	c.addTemplate("whole", "")
	r := c.startActive(eager)
	for _, node := range []string{"h", "d"} { // NVML numbers the cards the other way round
		report := fmt.Sprintf(`{"gpus": [{"index": 0, "uuid": "GPU-%s-1", "healthy": true}, {"index": 1, "uuid": "GPU-%[1]s-0", "healthy": false}]}`, node)
		if answer := r.ask(http.MethodPost, "/v1/nodes/"+node+"/report", report); answer != "" {
			t.Fatal(answer)
		}
	}
	c.submit("pinned", "claimed claim=whole")
	c.awaitBound("pinned", "claimed")
	if claimed, _ := c.device("claimed"); claimed != "GPU-d-1" || c.pod("pinned").Annotations[hamiPin] != "GPU-h-1" {
		t.Errorf("the pods got %s and %s", claimed, c.pod("pinned").Annotations[hamiPin])
	}
}

func TestDRAServesPodsThatAskForTheExtendedResource(t *testing.T) {
	c := newCluster(t)
	name := func(resource string) {
		must(admin.ResourceV1().DeviceClasses().Patch(c.ctx, driver, types.MergePatchType, []byte(`{"spec": {"extendedResourceName": `+resource+`}}`), metav1.PatchOptions{}))
	}
	name(`"nvidia.com/gpu"`)
	c.Cleanup(func() { name("null") })
	c.addDRANode("d", 2, false)
	r := c.startActive(eager)
	for _, name := range []string{"first", "second"} { // were the first booked twice, the second would wait
		c.submit(name)
		c.awaitBound(name)
		r.awaitRounds()
	}
	if c.pod("first").Status.ExtendedResourceClaimStatus == nil {
		t.Error("DRA did not serve the pod")
	}
	c.submit("third")
	c.expectWaiting("", "third")
	c.remove("first")
	for _, claim := range c.claims() {
		if claim.OwnerReferences[0].Name == "first" {
			c.collect(claim.Name)
		}
	}
	c.awaitBound("third")
}

func TestAClaimsSettingsNameTheRequestThatWasMet(t *testing.T) {
	c := newCluster(t)
	c.addDRANode("d", 1, false)
	template := fixture.Template("mps", "")
	template.Spec.Spec.Devices.Config = []resourcev1.DeviceClaimConfiguration{{Requests: []string{"gpu"}, DeviceConfiguration: resourcev1.DeviceConfiguration{
		Opaque: &resourcev1.OpaqueDeviceConfiguration{Driver: driver, Parameters: runtime.RawExtension{Raw: []byte(`{"sharing": {"strategy": "MPS"}}`)}},
	}}}
	must(admin.ResourceV1().ResourceClaimTemplates(managed).Create(c.ctx, template, metav1.CreateOptions{}))
	c.startActive()
	c.submit("a claim=mps")
	c.awaitBound("a")
	got := c.claims()[0].Status.Allocation.Devices
	if len(got.Config) != 1 || got.Results[0].Request != "gpu/chosen" || len(got.Config[0].Requests) > 0 && !slices.Contains(got.Config[0].Requests, "gpu/chosen") {
		t.Errorf("the allocation is %+v", got)
	}
}

func TestHAMisPriorityIsNoResourceOfANode(t *testing.T) {
	c := newCluster(t)
	c.addNodes(fixture.HAMiNode("h", 1, 40000))
	c.startActive()
	c.submit("a asks:nvidia.com/priority=1")
	if pin := c.awaitRelease("a").Annotations[hamiPin]; pin != "GPU-h-0" {
		t.Errorf("it is pinned to %q", pin)
	}
}

func TestAPodThatKueueGatesKeepsItsTemplate(t *testing.T) {
	c := newCluster(t)
	c.addDRANode("d", 1, false)
	c.addTemplate("whole", "")
	c.startActive()
	const gate = "kueue.x-k8s.io/admission"
	c.submit("a claim=whole label:kueue.x-k8s.io/queue-name=q gate=" + gate)
	c.expectWaiting(gate, "a")
	if claim := c.pod("a").Spec.ResourceClaims[0]; claim.ResourceClaimTemplateName == nil {
		t.Fatalf("its claim is %+v", claim)
	}
	c.patchPod("a", `{"spec": {"schedulingGates": [{"name": "`+gate+`", "$patch": "delete"}]}}`)
	c.expectBound("a", "d")
}

func TestWhatKueueHasAdmittedIsNotHeldAgain(t *testing.T) {
	c := newCluster(t)
	c.addNodes(fixture.Node("slow", t4, 1), fixture.Node("fast", h100, 1))
	c.startActive()
	c.submit("first select=slow", "soon-done select=fast duration=1m")
	c.awaitBound("first", "soon-done")
	rivals := c.submitMany(3, "short duration=1m select=slow")
	c.submit("admitted duration=100h kueue.x-k8s.io/workload=w")
	c.expectWaiting("", append(rivals, "admitted")...)
	c.finish("first")
	c.expectBound("admitted", "slow")
}

func TestHAMisOwnFiltersAreHonoured(t *testing.T) {
	c := newCluster(t)
	fast, slow := fixture.HAMiNode("fast", 2, 40000), fixture.HAMiNode("slow", 2, 16000)
	const register = "hami.io/node-nvidia-register"
	fast.Annotations["hami.io/device-cordon"], slow.Annotations[register] = "GPU-fast-0", strings.ReplaceAll(slow.Annotations[register], "A100", "Tesla T4")
	c.addNodes(fast, slow)
	c.startActive(eager)
	for _, test := range [][3]string{
		{"wants", "nvidia.com/use-gputype=T4", "GPU-slow-"}, {"refuses", "nvidia.com/nouse-gputype=v100,a100", "GPU-slow-"}, {"any", "", "GPU-fast-1"},
	} {
		c.submit(test[0] + " " + test[1])
		if pin := c.awaitRelease(test[0]).Annotations[hamiPin]; !strings.HasPrefix(pin, test[2]) {
			t.Errorf("a pod with %q is pinned to %q", test[1], pin)
		}
	}
	c.submit("bans nvidia.com/nouse-gpuuuid=GPU-fast-1")
	if pod := c.pod("bans"); gated(pod) || pod.Annotations[hamiPin] != "" {
		t.Errorf("a pod that bans a card is not left to HAMi: %v", pod)
	}
}

func TestNoGPUsAreKeptForAPodThatIsNeverTried(t *testing.T) {
	c := newCluster(t)
	c.addNodes(fixture.Node("n", v100, 1))
	r := c.startActive(eager)
	lacking := fixture.Pod("lacking")
	lacking.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "nic", ResourceClaimName: new("absent")}}
	must(admin.CoreV1().Pods(managed).Create(c.ctx, lacking, metav1.CreateOptions{}))
	c.expectWaiting("the claim absent, which does not exist", "lacking")

	// Whatever else keeps kube-scheduler from trying a pod, its GPUs are kept for a minute, which the test moves on.
	c.pauseScheduler()
	c.submit("untried")
	r.expectReleased(1)
	c.submit("next")
	c.expectWaiting("", "next")
	c.patchPod("untried", fmt.Sprintf(`{"metadata": {"annotations": {"roost/decided-at": %q}}}`, time.Now().Add(-time.Minute).Format(time.RFC3339)))
	c.awaitEvent("untried", "Freed", "did not bind")
	c.awaitRelease("next")
	if node := c.pod("untried").Status.NominatedNodeName; node != "" {
		t.Errorf("kube-scheduler still keeps room for it on %s", node)
	}
}

func TestALeaderWhoseLeaseCallsHangStopsBeforeAnotherBegins(t *testing.T) {
	c := newCluster(t)
	c.addNodes(fixture.Node("n", v100, 1))
	old := c.startActive()
	standby := c.serve(activeRelease, c.TempDir(), "--webhook-listen", fmt.Sprint("127.0.0.1:", must(controlplane.FreePorts(1))[0]))
	old.relay.LeasesHang.Store(true)
	c.await("the standby to lead", func() bool { return standby.metric("roost_leader") == 1 })
	if old.metric("roost_leader") != 0 {
		t.Error("there are two leaders")
	}
}

func TestMIGSlicesAreLeftToKubeScheduler(t *testing.T) {
	c := newCluster(t)
	c.addNodes(fixture.Node("sliced", "A100-SXM4-40GB-MIG-1g.5gb", 7), fixture.Node("whole", v100, 1))
	r := c.startActive()
	c.submit("first")
	c.expectBound("first", "whole")
	c.submit("picky select=sliced", "any")
	for _, name := range []string{"picky", "any"} {
		c.expectBound(name, "sliced")
		c.awaitEvent(name, "Freed", "MIG slices")
	}
	if nodes := r.get("/v1/cluster"); strings.Contains(nodes, "sliced") || !strings.Contains(nodes, "whole") {
		t.Errorf("the cluster is %s", nodes)
	}
}

// No test builds the image, so this one reads its recipe.
func TestTheImageAndShadowModeHaveWhatOperatorsExpect(t *testing.T) {
	c := newCluster(t)
	recipe := string(must(os.ReadFile("../../deploy/Dockerfile")))
	for _, words := range []string{"ca-certificates.crt /etc/ssl/certs/", "mkdir -m 1777 /image/tmp"} {
		if !strings.Contains(recipe, words) {
			t.Errorf("the Dockerfile lacks %q", words)
		}
	}
	server := must(admin.AppsV1().StatefulSets(home).Get(c.ctx, shadowRelease, metav1.GetOptions{})).Spec.Template.Spec.Containers[0]
	if !slices.ContainsFunc(server.VolumeMounts, func(m corev1.VolumeMount) bool { return m.MountPath == "/tmp" && !m.ReadOnly }) {
		t.Error("the server cannot write to /tmp")
	}
	if leaders := c.startShadow(c.TempDir()).metric("roost_leader"); leaders != 1 {
		t.Errorf("roost_leader is %v in shadow mode", leaders)
	}
}

package workload_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/roost/roost/env"
	"github.com/roost/roost/env/profile"
	"github.com/roost/roost/serve/kube/internal/fixture"
	"github.com/roost/roost/serve/kube/internal/workload"
)

func job(settings string) *workload.Job {
	pod := fixture.Pod("a " + settings)
	pod.CreationTimestamp = metav1.Unix(1000, 0)
	return workload.NewJob([]*workload.Pod{workload.Read(pod, nil)}, profile.Builtin(), time.Hour)
}

func TestAnnotationsDescribeTheJob(t *testing.T) {
	for settings, want := range map[string]env.Job{
		"":                                       {WorkUnknown: true, Duration: 3600},
		"model=BERT steps=2e4 weight=2.5":        {Model: "BERT", Steps: 20000, Weight: 2.5},
		"duration=1h30m deadline=2h":             {Duration: 5400, Deadline: 8200},
		"duration=90 measured-on=V100":           {Duration: 90, MeasuredOn: "V100"},
		"deadline=1970-01-01T03:00:00+01:00":     {WorkUnknown: true, Duration: 3600, Deadline: 7200},
		"gpu-memory=12Gi":                        {WorkUnknown: true, Duration: 3600, Memory: 12288},
		"gpu-memory=9000 example.com/steps=many": {WorkUnknown: true, Duration: 3600, Memory: 9000},
	} {
		want.Name, want.Submit, want.GPUs, want.PodGPUs, want.Exclusive = "team/a", 1000, 1, 1, true
		want.Account, want.Title, want.Image, want.Resources = "team", "a", "train", map[string]float64{"pods": 1}
		if got := job(settings); !reflect.DeepEqual(got.Job, want) || len(got.Faults) > 0 {
			t.Errorf("%q gives %+v and %v", settings, got.Job, got.Faults)
		}
	}
}

func TestAPodGivesItsOwnerAndItsLimit(t *testing.T) {
	pod := fixture.Pod("sweep-7-x2k9 in=vision image=registry.example.com:5000/vision/train:v7 user=someone")
	pod.Spec.ActiveDeadlineSeconds = new(int64(7200))
	pod.OwnerReferences = []metav1.OwnerReference{{Name: "other"}, {Name: "sweep-7", Controller: new(true)}}
	got := workload.NewJob([]*workload.Pod{workload.Read(pod, nil)}, profile.Builtin(), time.Hour)
	if got.Account != "vision" || got.Title != "sweep-7" || got.Limit != 7200 || got.Image != "registry.example.com:5000/vision/train" || got.User != "someone" {
		t.Errorf("the job is %+v", got.Job)
	}
}

func TestABadValueIsNamedAndLeavesAValidJob(t *testing.T) {
	for _, settings := range []string{
		"duration=soon", "duration=-1h", "duration=NaN", "duration=1e99", "duration=", "deadline=5000", "deadline=2030-01-31",
		"weight=0", "weight=Inf", "steps=1,000 model=BERT", "steps=10", "steps=10 model=unknown", "steps=10 duration=1h model=BERT",
		"gpu-memory=lots", "gpu-memory=1e999999999", "gpu-memory=12m", "measured-on=v100", "measured-on=abacus duration=1h", "dedline=1h",
		"model=BRET duration=1h", "restart=soon", "restart=30s",
	} {
		key, _, _ := strings.Cut(settings, "=")
		got := job(settings)
		if len(got.Faults) != 1 || !strings.HasPrefix(got.Faults[0].Error(), "roost/"+key+": ") {
			t.Errorf("%q gives the faults %v", settings, got.Faults)
		}
		if err := got.Validate(); err != nil {
			t.Errorf("%q: %v", settings, err)
		}
	}
}

func TestOnlyAPodThatAsksForPartOfAGPUShares(t *testing.T) {
	if got := job("gpumem=2000"); got.Exclusive || got.Memory != 2000 {
		t.Errorf("the job is %+v", got.Job)
	}
}

func TestHAMiNamesTheCardsOfABoundPod(t *testing.T) {
	pod := fixture.Pod("a node=n hami.io/vgpu-devices-allocated=GPU-1,NVIDIA,1024,20:GPU-2,NVIDIA,1024,20:;;")
	if got := fmt.Sprint(workload.Read(pod, nil).Held); got != "[GPU-1 GPU-2]" {
		t.Errorf("it holds %s", got)
	}
}

// Pods outlive an upgrade of Roost, so this spelling must go on being read.
func TestAClaimOfVersion1IsRead(t *testing.T) {
	const stored = `{"name":"roost-1","request":"gpu","count":2,"memory":"12Gi"}`
	pod := fixture.Pod("a gpus=0 claim-v1=" + stored)
	if _, found := workload.ClaimOf(pod); found {
		t.Error("a claim that the pod does not name is taken for its own")
	}
	pod.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "gpu", ResourceClaimName: new("roost-1")}}
	claim, _ := workload.ClaimOf(pod)
	if read := workload.Read(pod, nil); read.GPUs != 2 || read.Part != 12288 {
		t.Errorf("the pod asks for %v MiB on %d GPUs", read.Part, read.GPUs)
	}
	again, err := workload.NewClaim(claim.Spec(nil))
	again.Name = claim.Name
	if text, errText := json.Marshal(again); string(text) != stored || errors.Join(err, errText) != nil {
		t.Errorf("a claim for any GPU asks for %s (%v)", text, err)
	}
}

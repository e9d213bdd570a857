package workload_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/roost/roost/env/profile"
	"github.com/roost/roost/serve/kube/internal/fixture"
	"github.com/roost/roost/serve/kube/internal/workload"
)

// owners have one Job, and one custom object. All are named x.
type owners struct {
	job        *batchv1.Job
	kind, spec string
}

func (o owners) Job(_, _ string) *batchv1.Job { return o.job }

func (o owners) Object(kind schema.GroupResource, _, name string) *workload.Object {
	if kind.String() != o.kind || name != "x" {
		return nil
	}
	spec := strings.NewReplacer("GPU", `"template": {"spec": {"containers": [{"resources": {"limits": {"nvidia.com/gpu": 1}}}]}}`,
		"CPU", `"template": {"spec": {"containers": [{"resources": {"limits": {"nvidia.com/gpu": "0"}}}]}}`).Replace(o.spec)
	return workload.ParseObject([]byte(`{"metadata": {"name": "x"}, "spec": {` + spec + `}}`))
}

// gangOf spells the gang as NAME SIZE, with "endless" after one that is.
func gangOf(pod *corev1.Pod, found owners) string {
	read := workload.Read(pod, nil)
	read.Join(found)
	if read.Gang.Name == "" {
		return ""
	}
	return fmt.Sprint(read.Gang.Name, " ", read.Gang.Size, map[bool]string{true: " endless"}[read.Gang.Endless])
}

func TestEachFrameworksGangIsFound(t *testing.T) {
	const (
		kueue   = "label:kueue.x-k8s.io/pod-group-name=x kueue.x-k8s.io/pod-group-total-count=3"
		jobSet  = "label:jobset.sigs.k8s.io/jobset-name=x label:jobset.sigs.k8s.io/replicatedjob-name=b"
		jobSets = "jobsets.jobset.x-k8s.io"
		parts   = `"replicatedJobs": [{"name": "a", "template": {"spec": {GPU}}}, {"name": "c", "template": {"spec": {CPU}}},
			{"name": "b", "replicas": 2, "template": {"spec": {"parallelism": 3, "completions": 3, GPU}}}]`
		lws = "owner=apps/v1/StatefulSet/x label:leaderworkerset.sigs.k8s.io/name=x label:leaderworkerset.sigs.k8s.io/group-index=1 " +
			"leaderworkerset.sigs.k8s.io/size=4 label:leaderworkerset.sigs.k8s.io/worker-index="
		lwsKind = "leaderworkersets.leaderworkerset.x-k8s.io"
		torch   = `"pytorchReplicaSpecs": {"Master": {GPU}, "Worker": {"replicas": 4, GPU}}`
		mpi     = `"mpiReplicaSpecs": {"Launcher": {GPU}, "Worker": {"replicas": 2, GPU}}`
		ray     = `"headGroupSpec": {CPU}, "workerGroupSpecs": [{"replicas": 3, "minReplicas": 1, "maxReplicas": 5, "numOfHosts": 2, GPU}, {"replicas": 9, CPU}]`
	)
	for _, test := range []struct{ pod, kind, spec, want string }{
		{"", "", "", ""},
		{"gang=g gang-size=2 " + kueue, "", "", "gang/g 2"},
		{kueue, "", "", "podgroup/x 3"},
		{kueue + " kueue.x-k8s.io/pod-group-fast-admission=true", "", "", ""},
		{"label:scheduling.x-k8s.io/pod-group=x", "podgroups.scheduling.x-k8s.io", `"minMember": 5`, "podgroup/x 5"},
		{"scheduling.k8s.io/group-name=x", "podgroups.scheduling.volcano.sh", `"minMember": 5`, "podgroup/x 5"},
		{"scheduling.volcano.sh/group-name=x", "podgroups.scheduling.volcano.sh", `"minMember": 1`, ""},
		{"scheduling.k8s.io/group-name=x", "", "", "podgroup/x 0"},
		{"scheduling.k8s.io/group-name=x owner=apps/v1/ReplicaSet/web", "", "", ""},
		{jobSet, jobSets, parts, "jobset/x 7"},
		{jobSet, jobSets, parts + `, "startupPolicy": {"startupPolicyOrder": "InOrder"}`, "jobset/x/b 6"},
		{jobSet + " alpha.jobset.sigs.k8s.io/exclusive-topology=rack", jobSets, parts, ""},
		{lws + "0", lwsKind, `"startupPolicy": "LeaderCreated"`, "lws/x/1 4 endless"},
		{lws + "0", lwsKind, `"startupPolicy": "LeaderReady"`, "lws/x/1 1 endless"},
		{lws + "2", lwsKind, `"startupPolicy": "LeaderReady"`, "lws/x/1 4 endless"},
		{"owner=kubeflow.org/v1/PyTorchJob/x", "pytorchjobs.kubeflow.org", torch, "pytorchjob/x 5"},
		{"owner=kubeflow.org/v1/PyTorchJob/x", "pytorchjobs.kubeflow.org", torch + `, "elasticPolicy": {"minReplicas": 2}`, "pytorchjob/x 3"},
		{"owner=kubeflow.org/v1/TFJob/x", "tfjobs.kubeflow.org", `"tfReplicaSpecs": {"PS": {"replicas": 2, CPU}, "Worker": {"replicas": 3, GPU}}`, "tfjob/x 3"},
		{"owner=kubeflow.org/v2beta1/MPIJob/x", "mpijobs.kubeflow.org", mpi, "mpijob/x 2"},
		{"owner=kubeflow.org/v2beta1/MPIJob/x label:training.kubeflow.org/job-role=launcher", "mpijobs.kubeflow.org", mpi, ""},
		{"owner=ray.io/v1/RayCluster/x", "rayclusters.ray.io", ray, "raycluster/x 6 endless"},
		{"owner=ray.io/v1/RayCluster/x", "rayclusters.ray.io", ray + `, "enableInTreeAutoscaling": true`, "raycluster/x 2 endless"},
	} {
		if got := gangOf(fixture.Pod("a "+test.pod), owners{kind: test.kind, spec: test.spec}); got != test.want {
			t.Errorf("%s with {%s}: the gang is %q, want %q", test.pod, test.spec, got, test.want)
		}
	}

	native := fixture.Pod("a")
	native.Spec.SchedulingGroup = &corev1.PodSchedulingGroup{PodGroupName: new("x")}
	for policy, want := range map[string]string{`"gang": {"minCount": 4}`: "podgroup/x 4", `"basic": {}`: ""} {
		if got := gangOf(native, owners{kind: "podgroups.scheduling.k8s.io", spec: `"schedulingPolicy": {` + policy + `}`}); got != want {
			t.Errorf("with the policy %s the gang is %q, want %q", policy, got, want)
		}
	}
}

func TestWhichJobsAreGangsAndWhichMayBeStopped(t *testing.T) {
	const restart = "restart=30s"
	for name, test := range map[string]struct {
		settings  string
		change    func(*batchv1.Job)
		gang      string
		stoppable bool
	}{
		"indexed":              {"", func(*batchv1.Job) {}, "job/x 3", false},
		"not indexed":          {"", func(j *batchv1.Job) { j.Spec.CompletionMode = nil }, "", false},
		"in waves":             {restart, func(j *batchv1.Job) { j.Spec.Completions = new(int32(9)) }, "", false},
		"each index by itself": {"", func(j *batchv1.Job) { j.Spec.BackoffLimitPerIndex = new(int32(1)) }, "", false},
		"opted in":             {restart, func(*batchv1.Job) {}, "job/x 3", true},
		"opted in on the Job":  {"", func(j *batchv1.Job) { j.Annotations = map[string]string{"roost/restart": "1m"} }, "job/x 3", true},
		"opted out":            {"restart=never", func(j *batchv1.Job) { j.Spec.CompletionMode = nil }, "", false},
		"of Kueue":             {restart, func(j *batchv1.Job) { j.Labels = map[string]string{"kueue.x-k8s.io/queue-name": "q"} }, "job/x 3", false},
		"of a JobSet": {restart, func(j *batchv1.Job) {
			j.OwnerReferences = []metav1.OwnerReference{{Kind: "JobSet", Controller: new(true)}}
		}, "job/x 3", false},
	} {
		job, pod := fixture.Job(3, "x"), fixture.Pod("a owner=batch/v1/Job/x "+test.settings)
		job.UID = "x"
		test.change(job)
		read := workload.Read(pod, nil)
		read.Join(owners{job: job})
		stoppable := workload.NewJob([]*workload.Pod{read}, profile.Builtin(), time.Hour).Restart != nil
		if gang := gangOf(pod, owners{job: job}); gang != test.gang || stoppable != test.stoppable {
			t.Errorf("%s: the gang is %q, and stoppable is %v", name, gang, stoppable)
		}
	}
}

// Jobs outlive an upgrade of Roost, so this spelling must go on being read.
func TestAPastOfVersion1IsRead(t *testing.T) {
	job := fixture.Job(1, "x")
	job.UID, job.Annotations = "x", map[string]string{workload.PastKey: `{"stops":2,"done":50,"held":70,"start":1000,"uid":"x"}`}
	if past, _ := workload.PastOf(job); past.Stops != 2 || past.Done != 50 || past.Held != 70 || past.Start != 1000 {
		t.Errorf("the past is %+v", past)
	}
	job.UID = "a copy"
	if _, found := workload.PastOf(job); found {
		t.Error("a copy of the Job has its past")
	}
}

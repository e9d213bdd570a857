package plan_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/roost/roost/agent"
	"github.com/roost/roost/env"
	"github.com/roost/roost/env/profile"
	"github.com/roost/roost/serve/internal/api"
	"github.com/roost/roost/serve/internal/decide"
	"github.com/roost/roost/serve/kube/internal/fixture"
	"github.com/roost/roost/serve/kube/internal/inventory"
	"github.com/roost/roost/serve/kube/internal/plan"
	"github.com/roost/roost/serve/kube/internal/workload"
)

var epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

const (
	gated = " gate=" + workload.Gate
	// onM places a pod on the first GPU of node m, at the epoch.
	onM = " roost/node=m roost/gpus=0 decided-at=2030-01-01T00:00:00Z"
)

// A world is a cluster whose pods were all created at the epoch.
type world struct {
	plan.Planner
	rules  env.Rules
	policy env.Policy // FIFO if nil
	nodes  []*corev1.Node
	slices []*resourcev1.ResourceSlice
	claims workload.Claims
	pods   []*corev1.Pod
}

func newWorld(nodes ...*corev1.Node) *world {
	return &world{nodes: nodes, rules: env.Rules{JCTWeight: 0.25, MaxWait: 3600}, Planner: plan.Planner{Profile: profile.Builtin(), UsualDuration: time.Hour, Schedulers: []string{corev1.DefaultSchedulerName}}}
}

func v100(name string, gpus int) *corev1.Node { return fixture.Node(name, "v100", gpus) }

func (w *world) add(lines ...string) *world {
	for _, line := range lines {
		pod := fixture.Pod(line)
		pod.UID, pod.CreationTimestamp = types.UID(pod.Name), metav1.NewTime(epoch)
		if pod.Spec.PriorityClassName != "" {
			pod.Spec.Priority = new(int32(1000))
		}
		w.pods = append(w.pods, pod)
	}
	return w
}

func (w *world) observe(now time.Time) (*plan.View, error) {
	cluster := plan.Cluster{Now: now, Claims: w.claims, Queued: func(p *workload.Pod) bool { return p.GPUs > 0 && workload.Gated(p.Pod) }}
	cluster.Nodes, _ = inventory.Read(w.nodes, w.slices, inventory.Site{})
	for _, pod := range w.pods {
		cluster.Pods = append(cluster.Pods, workload.Read(pod, w.claims))
	}
	return w.Observe(cluster)
}

// An outcome is a view, and what was decided on it.
type outcome struct {
	*plan.View
	Verdicts []plan.Verdict
	state    *env.State // before the decisions
}

// remaining returns the seconds that the running jobs are expected to need.
func (o *outcome) remaining() (seconds float64) {
	for run := range o.state.Running() {
		seconds += o.state.Remaining(run)
	}
	return seconds
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (w *world) plan(t *testing.T, after time.Duration) *outcome {
	t.Helper()
	o := &outcome{View: must(w.observe(epoch.Add(after)))}
	decider := decide.Decider{Name: "test", Failed: func(err error) { t.Error(err) }, Build: func() (env.Policy, error) {
		if w.policy != nil {
			return w.policy, nil
		}
		return agent.New("fifo", agent.Options{})
	}}
	var decisions []api.Decision
	if len(o.Snapshot.Nodes) > 0 {
		o.state = must(env.Restore(o.Snapshot, w.Profile, w.rules))
		decisions = must(decider.Decide(t.Context(), o.state, 0)).Decisions
	}
	for _, blocked := range o.Blocked {
		decisions = append(decisions, api.Decision{Job: blocked.Job.Name, Action: api.Wait, Reason: blocked.Reason})
	}
	o.Verdicts = must(o.View.Verdicts(decisions))
	return o
}

// expect checks the starts, written as JOB@NODE,NODE with a node for each pod.
func (w *world) expect(t *testing.T, after time.Duration, want string) *outcome {
	t.Helper()
	round := w.plan(t, after)
	var starts []string
	for _, v := range round.Verdicts {
		var nodes []string
		for _, to := range v.Placements {
			nodes = append(nodes, to.Node)
		}
		if v.Action == api.Start {
			starts = append(starts, strings.TrimPrefix(v.Job.Name, "team/")+"@"+strings.Join(nodes, ","))
		}
	}
	slices.Sort(starts)
	if strings.Join(starts, " ") != want {
		t.Errorf("after %v the starts are %q, want %q", after, starts, want)
	}
	return round
}

func TestStarts(t *testing.T) {
	const gang, four = " gang=g gang-size=2", " gang=g gang-size=4" + gated
	for _, test := range []struct {
		name  string
		gpus  []int // of the nodes m and n
		pods  []string
		after time.Duration
		want  string
	}{
		{"CPU taken in this round counts", []int{2, 4}, []string{"a cpu=10" + gated, "b cpu=10" + gated, "c cpu=10" + gated}, 0, "a@m b@n"},
		{"a pod that CPU sends elsewhere leaves no node whole", []int{2, 2}, []string{"a cpu=10" + gated, "b cpu=10" + gated, "c gpus=2" + gated}, 0, "a@m b@n"},
		{"a gang is spread for CPU", []int{2, 2}, []string{"a cpu=10" + gang + gated, "b cpu=10" + gang + gated}, 0, "gang/g@m,n"},
		{"a gang that CPU forbids holds nothing", []int{2}, []string{"a cpu=10" + gang + gated, "b cpu=10" + gang + gated, "z" + gated}, 0, "z@m"},
		{"a gang's pods may differ in size", []int{4}, []string{"a gpus=2" + gang + gated, "b" + gang + gated}, 0, "gang/g@m,m"},
		{"and fit only so", []int{3}, []string{"a gpus=2" + gang + gated, "b" + gang + gated}, 0, "gang/g@m,m"},
		{"or only as one needs less CPU", []int{2}, []string{"a cpu=2" + gang + gated, "b cpu=12" + gang + gated}, 0, "gang/g@m,m"},
		{"large pods go beside small ones", []int{2, 2}, []string{"a cpu=14" + four, "b cpu=14" + four, "c cpu=1" + four, "d cpu=1" + four}, 0, "gang/g@m,n,n,m"},
		{"an unmanaged pod's CPU is not on offer", []int{4}, []string{"r node=m cpu=8", "a cpu=8" + gated, "b cpu=1" + gated}, 0, "a@m"},
		{"nor is that of a pod with no GPU", []int{4}, []string{"r node=m gpus=0 cpu=8", "a cpu=5" + gated, "b cpu=5" + gated}, 0, "a@m"},
		{"thousandths of a core add up", []int{4}, []string{"r node=m cpu=15700m duration=9h", "a cpu=100m" + gated, "b cpu=200m" + gated, "c cpu=1m" + gated}, 0, "a@m b@m"},
		{"a replacement does not wait for a whole gang", []int{2}, []string{"a node=m" + onM + gang, "b" + gang + gated}, 0, "gang/g/b@m"},
		{"a lone pod stays on one node", []int{1, 1}, []string{"a gpus=2" + gated}, 0, ""},
		{"a pod on its way keeps its GPU", []int{1}, []string{"a" + onM, "b" + gated}, 50 * time.Second, ""},
		{"a pending pod of others gets room", []int{1}, []string{"a", "b" + gated}, 0, ""},
		{"a lower priority fills in beside one that does not fit", []int{2}, []string{"r node=m duration=9h", "a gpus=2 priority=high" + gated, "b" + gated}, 0, "b@m"},
		{"on a reserved node too, if it ends in time", []int{2}, []string{"r node=m duration=9h", "a gpus=2 priority=high" + gated, "b duration=6h" + gated}, 2 * time.Hour, "b@m"},
		{"but not otherwise", []int{2}, []string{"r node=m duration=9h", "a gpus=2 priority=high" + gated, "b duration=8h" + gated}, 2 * time.Hour, ""},
		{"a half-written decision is made again", []int{2}, []string{"a" + onM + gang + gated, "b" + gang + gated}, 0, "gang/g@m,m"},
		{"so is a stale one", []int{1}, []string{"a" + onM + gated}, time.Minute, "a@m"},
		{"a cluster may have no GPUs", nil, []string{"a" + gated}, 0, ""},
	} {
		t.Run(test.name, func(t *testing.T) {
			w := newWorld().add(test.pods...)
			for i, gpus := range test.gpus {
				w.nodes = append(w.nodes, v100(string(rune('m'+i)), gpus))
			}
			w.expect(t, test.after, test.want)
		})
	}
}

func TestAGangThatNoGroupsDescribeIsLeftToKubeSchedulerIfItFits(t *testing.T) {
	const gang = " gang=g gang-size=3" + gated
	for cpu, fits := range map[string]bool{"1": true, "3": false} {
		v := newWorld(v100("m", 2), v100("n", 1)).add("a cpu=14"+gang, "b cpu=14"+gang, "c cpu="+cpu+gang).expect(t, 0, "").Verdicts[0]
		if (v.HandOver != "") != fits || v.Stuck == fits {
			t.Errorf("with a third pod of %s CPUs, the verdict is %+v", cpu, v)
		}
	}
}

func TestAPodIsHandedOverIfKubeSchedulerWouldPreemptForIt(t *testing.T) {
	for _, test := range []struct {
		pods []string
		want string // the pods handed over
	}{
		{[]string{"r node=m gpus=2", "a priority=high", "b priority=high", "c priority=high", "d"}, "a b"},
		{[]string{"r node=m gpus=0 cpu=16", "a priority=high cpu=1"}, "a"},
		{[]string{"r node=m gpus=2 priority=high", "a priority=high", "b"}, ""},
		{[]string{"r node=m", "s node=m priority=high", "a priority=high gpus=2"}, ""},
		{[]string{"r node=m gpus=2", "a priority=high gate=example.com/quota"}, ""},
		{[]string{"r node=m gpus=2", "a priority=high select=other"}, ""},
	} {
		w := newWorld(v100("m", 2))
		for _, line := range test.pods {
			if !strings.Contains(line, "node=") {
				line += gated
			}
			w.add(line)
		}
		var got []string
		for _, v := range w.expect(t, 0, "").Verdicts {
			if v.HandOver != "" {
				got = append(got, v.Job.Pods[0].Name)
			}
		}
		slices.Sort(got)
		if strings.Join(got, " ") != test.want {
			t.Errorf("%q: %q are handed over, want %q", test.pods, got, test.want)
		}
	}
}

// These take the packer, since FIFO lets no job pass the oldest.
func TestSmallJobsPassOneThatLacksCPUUntilItIsOverdue(t *testing.T) {
	w := newWorld(v100("m", 4)).add("r node=m cpu=8 duration=9h", "a cpu=12"+gated, "b duration=8h"+gated)
	w.policy = must(agent.New("packer", agent.Options{}))
	w.expect(t, 0, "b@m")
	w.expect(t, 2*time.Hour, "")
}

func TestAReplacementDoesNotWaitForItsOwnGangToEnd(t *testing.T) {
	const gang = " gpus=2 duration=1h gang=g gang-size=2"
	w := newWorld(v100("m", 2), v100("n", 2)).add("a node=m"+gang, "r node=n duration=9h", "b"+gang+gated, "small duration=1m"+gated)
	w.policy = must(agent.New("packer", agent.Options{}))
	w.expect(t, 0, "")
}

func TestAnUnevenGangLeavesExactlyTheRestOfItsNodes(t *testing.T) {
	const gang = " duration=9h gang=g gang-size=3"
	w := newWorld(v100("m", 4), v100("n", 4)).add("a cpu=2 node=m"+gang, "b cpu=12 node=m"+gang, "c cpu=1 node=n"+gang,
		"m2 select=m cpu=2"+gated, "m3 select=m cpu=3"+gated, "n15 select=n cpu=15"+gated, "n16 select=n cpu=16"+gated)
	w.policy = must(agent.New("packer", agent.Options{}))
	w.expect(t, 0, "m2@m n15@n")
}

func TestNoPodWaitsForGPUsThatItMayNotUse(t *testing.T) {
	for _, work := range []string{"", " duration=10h"} {
		w := newWorld(fixture.Node("fast", "h100", 2), fixture.Node("slow", "t4", 1)).add("r node=fast gpus=2 duration=1m", "a select=slow"+work+gated)
		w.policy = must(agent.New("packer", agent.Options{}))
		w.expect(t, 0, "a@slow")
	}
}

func TestAPodOfWhichNothingIsKnownTakesASlowGPU(t *testing.T) {
	w := newWorld(fixture.Node("fast", "h100", 2), fixture.Node("slow", "t4", 1)).add("r node=fast gpus=2 duration=1m", "a"+gated)
	w.policy = must(agent.New("agent", agent.DefaultOptions()))
	w.expect(t, 0, "a@slow")
}

func TestAWaitForCPUSaysSo(t *testing.T) {
	v := newWorld(v100("m", 4)).add("r node=m cpu=8 duration=9h", "a cpu=12"+gated).expect(t, 0, "").Verdicts[0]
	if v.Cause != api.NoRoom || v.Stuck || !strings.Contains(v.Reason, "too little cpu") {
		t.Errorf("the verdict is %+v", v)
	}
}

func TestALowerPriorityDoesNotTakeWhatAHigherOneDeclines(t *testing.T) {
	w := newWorld(v100("m", 2), fixture.Node("slow", "t4", 1)).add("r node=m duration=9h", "a priority=high"+gated, "b"+gated, "c"+gated)
	fifo, _ := agent.New("fifo", agent.Options{})
	w.policy = env.PolicyFunc(func(s *env.State) env.Decision {
		if s.Pending()[0].Name == "team/a" {
			return env.Decision{}
		}
		return fifo.Decide(s)
	})
	w.expect(t, 0, "b@slow")
}

func TestRoomIsNotKeptForEver(t *testing.T) {
	w := newWorld(v100("m", 1)).add("foreign", "b"+gated)
	w.expect(t, 0, "")
	w.expect(t, time.Minute, "b@m")

	w = newWorld(v100("m", 1)).add("released"+onM, "b"+gated)
	w.pods[0].Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable}}
	w.expect(t, 30*time.Second, "")
	if round := w.expect(t, 2*time.Minute, "b@m"); len(round.Abandoned) != 1 {
		t.Errorf("%d pods are abandoned, want 1", len(round.Abandoned))
	}

	// kube-scheduler has not tried the released pod. That is no fault while it binds those that were released before.
	w = newWorld(v100("m", 2)).add("earlier node=m"+onM+" roost/gpus=1", "released"+onM, "b"+gated)
	w.expect(t, 2*time.Minute, "b@m")
	w.pods[0].Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionTrue, LastTransitionTime: metav1.NewTime(epoch.Add(100 * time.Second))}}
	w.expect(t, 2*time.Minute, "")
	w.expect(t, 3*time.Minute, "b@m")
}

func TestAGangThatHasBegunIsCompletedHoweverLate(t *testing.T) {
	const gang = " gang=g gang-size=2" + onM
	w := newWorld(v100("m", 2)).add("a node=m"+gang, "b"+gang+" roost/gpus=1"+gated, "c"+gated)
	if round := w.expect(t, time.Hour, ""); len(round.Unfinished) != 1 || round.Unfinished[0][0].Name != "b" {
		t.Errorf("the unfinished pods are %v", round.Unfinished)
	}
}

func TestAReplacementStartsAfterTheRestOfItsGangHasEnded(t *testing.T) {
	const gang = " gang=g gang-size=2"
	for _, test := range []struct {
		owners []types.UID // of the pods that have succeeded
		want   string
	}{
		{[]types.UID{"job"}, "gang/g@m"},
		{[]types.UID{"earlier job"}, ""},
		{[]types.UID{"job", "job"}, ""}, // the queued pod is the first of the next wave
	} {
		w := newWorld(v100("m", 2)).add("queued" + gang + gated)
		w.pods[0].OwnerReferences = []metav1.OwnerReference{{UID: "job", Controller: new(true)}}
		for i, owner := range test.owners {
			pod := w.add(fmt.Sprint("ended", i, " node=m", gang)).pods[i+1]
			pod.Status.Phase, pod.OwnerReferences = corev1.PodSucceeded, []metav1.OwnerReference{{UID: owner, Controller: new(true)}}
		}
		w.expect(t, 0, test.want)
	}
}

func TestRunningWorkIsWhatRemains(t *testing.T) {
	w := newWorld(v100("m", 1)).add("r node=m duration=1000")
	if got := w.plan(t, 400*time.Second).remaining(); math.Abs(got-600) > 0.01 {
		t.Errorf("after 400 s, %v s remain", got)
	}
	for _, elapsed := range []float64{1000, 1400} {
		if got := w.plan(t, time.Duration(elapsed)*time.Second).remaining(); got < 10 || got > 10*elapsed {
			t.Errorf("after %v s the estimate is renewed to %v s more", elapsed, got)
		}
	}
}

func TestADurationIsNotStatedForNodesTooSmallForThePod(t *testing.T) {
	w := newWorld(v100("m", 4), fixture.Node("x", "h100", 2), fixture.Node("y", "h100", 2)).add("r node=m gpus=4 model=BERT duration=1000")
	if got := w.plan(t, 400*time.Second).remaining(); math.Abs(got-600) > 0.01 {
		t.Errorf("%v s remain, want 600", got)
	}
}

func TestACardStaysTakenUntilItsClaimIsFreed(t *testing.T) {
	claim := new(resourcev1.ResourceClaim)
	claim.Status.Allocation = &resourcev1.AllocationResult{Devices: resourcev1.DeviceAllocationResult{
		Results: []resourcev1.DeviceRequestAllocationResult{{Driver: inventory.Driver, Pool: "m", Device: "gpu-1"}},
	}}
	w := newWorld(v100("m", 0))
	w.slices, w.claims = append(w.slices, fixture.Slice("m", 2, true)), workload.Claims{"team/left": claim}
	if got := w.plan(t, 0).Snapshot.Nodes[0].Unavailable; !slices.Equal(got, []int{1}) {
		t.Errorf("the unavailable GPUs are %v", got)
	}
}

// Whatever pods there are, a round succeeds, gives each job one verdict, and overbooks nothing.
func TestNoRoundOverbooks(t *testing.T) {
	starts := 0
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		pick := func(options ...string) string { return " " + options[random.IntN(len(options))] }
		w := newWorld(v100("m", 4), fixture.Node("n", "unheard-of", 2), fixture.HAMiNode("h", 2, 20000))
		w.policy, _ = agent.New("packer", agent.Options{})
		for i := range 5 + random.IntN(10) {
			w.add(fmt.Sprint("p", i) + pick("", "", "gpus=2", "gpus=3", "gpumem=4000", "gpumem=12000") + pick("", "", "cpu=3", "cpu=7", "cpu=20") +
				pick("", "model=A2C", "model=ResNet-18 steps=1e5", "model=GPT-2 duration=2h", "steps=1e18 model=A2C", "duration=1e-300") +
				pick("", "deadline=1h", "priority=high") + pick("", "", "", "", "gang=a gang-size=2", "gang=b gang-size=3") +
				pick(append(slices.Repeat([]string{gated}, 16), "node=m", "node=h", "node=gone", onM)...))
		}
		round := w.plan(t, time.Duration(random.IntN(4800))*time.Second)
		if len(round.Verdicts) != len(round.Snapshot.Pending)+len(round.Blocked) {
			t.Fatalf("seed %d: %d verdicts for %d jobs", seed, len(round.Verdicts), len(round.Snapshot.Pending)+len(round.Blocked))
		}
		gpus, cpu, memory := map[string]int{}, map[string]int64{}, map[string]float64{}
		for _, object := range w.pods {
			if slices.ContainsFunc(round.Abandoned, func(a plan.Abandoned) bool { return a.Pod.Pod == object }) {
				continue
			}
			pod := workload.Read(object, nil)
			node := pod.Spec.NodeName + pod.Annotations["roost/node"]
			gpus[node], cpu[node] = gpus[node]+pod.GPUs, cpu[node]+pod.Requests[corev1.ResourceCPU]
		}
		for _, v := range round.Verdicts {
			for i, to := range v.Placements {
				pod, node := v.Job.Pods[i], to.Node
				starts++
				gpus[node], cpu[node] = gpus[node]+len(to.Cards), cpu[node]+pod.Requests[corev1.ResourceCPU]
				if gpus[node] > map[string]int{"m": 4, "n": 2, "h": 4}[node] || pod.Requests[corev1.ResourceCPU] > 0 && cpu[node] > 16000 {
					t.Fatalf("seed %d: %s overbooks %s", seed, pod.Name, node)
				}
				for _, card := range to.Cards {
					part := pod.Part
					if part == 0 {
						part = 20000
					}
					memory[node+card] += part
					if memory[node+card] > 20000 {
						t.Fatalf("seed %d: %s overfills card %s of %s", seed, pod.Name, card, node)
					}
				}
			}
		}
	}
	if starts < 300 {
		t.Errorf("only %d pods were started", starts)
	}
}

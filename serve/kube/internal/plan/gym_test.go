package plan_test

import (
	"context"
	"fmt"
	"log/slog"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/roost/roost/agent"
	"github.com/roost/roost/env"
	"github.com/roost/roost/serve/internal/api"
	"github.com/roost/roost/serve/internal/core"
	"github.com/roost/roost/serve/internal/journal"
	"github.com/roost/roost/serve/internal/round"
	"github.com/roost/roost/serve/kube/internal/fixture"
	"github.com/roost/roost/serve/kube/internal/plan"
	"github.com/roost/roost/serve/kube/internal/workload"
)

// drawJobs returns a queue that overloads the test's cluster, with three
// priorities, needs for CPU and memory that bind before GPUs do, and gangs.
func drawJobs(seed uint64) (jobs []env.Job) {
	random, submit := rand.New(rand.NewPCG(seed, 0)), workload.Seconds(epoch)
	pick := func(options ...int) int { return options[random.IntN(len(options))] }
	for i := range 40 {
		submit += float64(1 + random.IntN(300))
		job := env.Job{
			Name: fmt.Sprint("team/j", i), Account: "team", Submit: submit, Duration: float64(300 + random.IntN(3000)), Exclusive: true,
			Model: []string{"ResNet-18", "BERT", "A2C"}[random.IntN(3)], Priority: pick(0, 0, 0, 10, 1000), PodGPUs: pick(1, 1, 1, 2, 4),
			Resources: map[string]float64{"cpu": float64(pick(1, 3, 6, 12)), "memory": float64(pick(4, 8, 40) << 30)},
		}
		job.GPUs = job.PodGPUs
		if i%8 == 3 {
			job.Name, job.GPUs = fmt.Sprint("team/gang/j", i), 2*job.PodGPUs
		}
		if i%2 == 0 {
			job.Deadline = submit + 2*job.Duration
		}
		jobs = append(jobs, job)
	}
	return jobs
}

func at(seconds float64) time.Time { return time.UnixMilli(int64(math.Ceil(seconds * 1000))) }

// podsOf writes a job as a user of Kubernetes would.
func podsOf(job *env.Job) (pods []*corev1.Pod) {
	name, count := job.Name[strings.LastIndex(job.Name, "/")+1:], job.GPUs/job.PodGPUs
	settings := fmt.Sprintf(" gpus=%d cpu=%.0f memory=%.0f model=%s duration=%.0f"+gated, job.PodGPUs, job.Resources["cpu"], job.Resources["memory"], job.Model, job.Duration)
	if job.Deadline != 0 {
		settings += " deadline=" + at(job.Deadline).Format(time.RFC3339)
	}
	for i := range count {
		line := name + settings
		if count > 1 {
			line = fmt.Sprintf("%s-%d%s gang=%s gang-size=%d", name, i, settings, name, count)
		}
		pod := fixture.Pod(line)
		pod.CreationTimestamp, pod.Spec.Priority = metav1.NewTime(at(job.Submit)), new(int32(job.Priority))
		pods = append(pods, pod)
	}
	return pods
}

// An obedient cluster binds each pod at once where it is sent.
type obedient struct {
	round.Backend // the methods that one round never calls
	*world
	now     float64
	view    *plan.View
	starts  map[string]string // by job
	sources map[string]int    // of starts
	latest  api.Decision      // of the starts
	short   bool              // some job has waited for CPU or memory
}

func (o *obedient) Observe(context.Context) (round.Observation, error) {
	o.view = must(o.observe(at(o.now)))
	return o.view.Observation, nil
}

func (o *obedient) Departures(jobs []string) map[string]core.Departure {
	left := map[string]core.Departure{}
	for _, job := range jobs {
		left[job] = core.Departure{At: o.now}
	}
	return left
}

func (o *obedient) Apply(_ context.Context, decisions []api.Decision) error {
	for _, v := range must(o.view.Verdicts(decisions)) {
		o.short = o.short || strings.Contains(v.Reason, "too little")
		var gpus []string
		for i, to := range v.Placements {
			pod := v.Job.Pods[i].Pod
			pod.Spec.NodeName, pod.Spec.SchedulingGates = to.Node, nil
			pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionTrue, LastTransitionTime: metav1.NewTime(at(o.now))}}
			for key, value := range to.Annotations() {
				pod.Annotations[key] = value
			}
			for _, card := range to.Cards {
				gpus = append(gpus, to.Node+":"+card)
			}
		}
		if v.Action == api.Start {
			o.starts[v.Job.Name] = start(o.now, gpus)
			o.sources[v.Source]++
			o.latest = v.Decision
		}
	}
	return nil
}

// obey returns a loop, and the cluster to run it on.
func obey(t testing.TB, w *world, policy string) (*round.Loop, *obedient) {
	c := must(core.New(core.Config{
		Policy: policy, Agent: agent.DefaultOptions(), Profile: w.Profile, Rules: w.rules,
		ReportTTL: time.Minute, LogSize: journal.MinSize, Log: slog.New(slog.DiscardHandler),
	}))
	t.Cleanup(func() { c.Close() })
	return round.New(c, false), &obedient{world: w, starts: map[string]string{}, sources: map[string]int{}}
}

func start(now float64, gpus []string) string {
	return fmt.Sprintf("at %.3f s on %v", now-workload.Seconds(epoch), slices.Sorted(slices.Values(gpus)))
}

func TestKubernetesStartsWhatTheGymStarts(t *testing.T) {
	for _, policy := range []string{"fifo", "sjf", "edf", "packer", "agent"} {
		for seed := range uint64(3) {
			t.Run(fmt.Sprint(policy, "-", seed), func(t *testing.T) { sameStarts(t, policy, drawJobs(seed)) })
		}
	}
}

func sameStarts(t *testing.T, policy string, jobs []env.Job) {
	w := newWorld()
	var nodes []env.Node
	for _, name := range []string{"a100-0", "v100-0", "v100-1"} {
		w.nodes = append(w.nodes, fixture.Node(name, name[:4], 4))
		nodes = append(nodes, env.Node{Name: name, Type: name[:4], GPUs: 4, Resources: map[string]float64{"cpu": 16, "memory": 64 << 30}})
	}
	cluster := must(env.NewCluster(nodes, w.Profile))
	gym := must(env.NewGym(cluster, jobs, env.Options{Rules: w.rules}))
	// Kubernetes gets a round at each of the gym's instants.
	var instants []float64
	note, decider := func(s *env.State) { instants = append(instants, s.Now()) }, must(agent.New(policy, agent.DefaultOptions()))
	gym.Watch(note)
	schedule := must(gym.Play(env.PolicyFunc(func(s *env.State) env.Decision {
		note(s)
		return decider.Decide(s)
	}), 0)).Schedule
	ends := map[string]float64{}
	for _, row := range schedule {
		ends[row.Job.Name] = row.End
	}
	loop, kube := obey(t, w, policy)
	for _, kube.now = range slices.Compact(slices.Sorted(slices.Values(instants))) {
		for ; len(jobs) > 0 && jobs[0].Submit <= kube.now; jobs = jobs[1:] {
			w.pods = append(w.pods, podsOf(&jobs[0])...)
		}
		w.pods = slices.DeleteFunc(w.pods, func(pod *corev1.Pod) bool { return ends[workload.Read(pod, nil).JobName()] <= kube.now })
		if err := loop.Round(t.Context(), kube); err != nil {
			t.Fatal(err)
		}
		for _, row := range schedule {
			if want := start(row.Start, cluster.GPUNames(row.On)); row.Start <= kube.now && kube.starts[row.Job.Name] != want {
				t.Fatalf("%s starts %q, and in the gym %s", row.Job.Name, kube.starts[row.Job.Name], want)
			}
		}
	}
	if kube.sources[env.SourceGuard] == 0 || !kube.short {
		t.Errorf("the workload is too easy: starts by source are %v, and a wait for resources is %v", kube.sources, kube.short)
	}
}

func TestPodsAreExpectedToTakeAsLongAsLikeOnesDid(t *testing.T) {
	w := newWorld(v100("m", 1))
	w.UsualDuration = 3 * time.Hour
	loop, kube := obey(t, w, "packer")
	kube.now = workload.Seconds(epoch)
	// run has so many pods of an owner take 5 s each, and returns what was expected of the last.
	run := func(pods int, owner, settings string) float64 {
		for range pods {
			pod := fixture.Pod(fmt.Sprint("p", len(kube.starts), " deadline=100000s", settings, gated))
			pod.CreationTimestamp, pod.OwnerReferences = metav1.NewTime(at(kube.now)), []metav1.OwnerReference{{Name: owner, Controller: new(true)}}
			w.pods = []*corev1.Pod{pod}
			for _, seconds := range []float64{2, 3} {
				if err := loop.Round(t.Context(), kube); err != nil {
					t.Fatal(err)
				}
				kube.now += seconds
			}
		}
		return 100000 - *kube.latest.Slack
	}
	if first := run(1, "sweep", ""); math.Abs(math.Log2(first/w.UsualDuration.Seconds())) > 1 {
		t.Errorf("the first pod is expected to take %v s", first)
	}
	if next := run(100, "sweep", ""); next > 20 {
		t.Errorf("after 100 pods of 5 s, the next is expected to take %v s", next)
	}
	if first, later := run(1, "train", " duration=1h"), run(30, "train", " duration=1h"); first != 3600 || later > 360 {
		t.Errorf("a claim of an hour counts as %v s at first, and as %v s after 30 that were false", first, later)
	}
}

// BenchmarkRound times a round late in a burst on 300 nodes, when 1,700 pods run and 300 are new.
func BenchmarkRound(b *testing.B) {
	w := newWorld()
	for i := range 300 {
		w.nodes = append(w.nodes, fixture.Node(fmt.Sprint("n", i), []string{"v100", "a100", "h100"}[i%3], 8))
	}
	for i := range 1700 {
		w.add(fmt.Sprintf("r%d cpu=1 memory=4Gi node=n%d", i, i/8))
	}
	for i := range 300 {
		w.add(fmt.Sprint("p", i, " cpu=1 memory=4Gi", gated))
	}
	loop, kube := obey(b, w, "agent")
	kube.now = workload.Seconds(epoch)
	for b.Loop() {
		for _, pod := range w.pods[1700:] {
			*pod = *(&world{}).add(pod.Name + " cpu=1 memory=4Gi" + gated).pods[0]
		}
		kube.now++
		if err := loop.Round(b.Context(), kube); err != nil || len(kube.starts) != 300 {
			b.Fatal(len(kube.starts), " pods started: ", err)
		}
	}
}

func TestPodsOfWhichNothingIsKnownFillAnIdleCluster(t *testing.T) {
	for _, types := range [][]string{{"a100"}, {"v100", "a100", "h100"}} {
		w := newWorld()
		w.rules.MaxWait = 24 * 3600
		for i := range 30 {
			w.nodes = append(w.nodes, fixture.Node(fmt.Sprint("n", i), types[i%len(types)], 8))
		}
		loop, kube := obey(t, w, "agent")
		kube.now = workload.Seconds(epoch)
		for i := range 240 {
			w.add(fmt.Sprint("p", i, gated))
			if i%40 < 39 {
				continue
			}
			kube.now++
			if err := loop.Round(t.Context(), kube); err != nil || len(kube.starts) != i+1 {
				t.Fatalf("on %v, %d of %d pods have started (%v)", types, len(kube.starts), i+1, err)
			}
		}
	}
}

package decide

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/roost/roost/agent/packer"
	"github.com/roost/roost/env"
	"github.com/roost/roost/env/trace"
	"github.com/roost/roost/serve/internal/api"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func deciderOf(p env.PolicyFunc) *Decider {
	return &Decider{Name: "mine", Build: func() (env.Policy, error) { return p, nil }, Failed: func(error) {}}
}

func waits(*env.State) env.Decision { return env.Decision{} }

func job(name string, gpus int) env.Job {
	return env.Job{Name: name, Submit: 3000, Model: "ResNet-18", GPUs: gpus, Duration: 600}
}

func running(j env.Job, on ...string) env.RunningJob { return env.RunningJob{Job: j, On: on} }

// state has one node, and a guard that steps in after half an hour.
func state(gpus int, runs []env.RunningJob, pending ...env.Job) *env.State {
	return ruled(env.Rules{JCTWeight: env.DefaultJCTWeight, MaxWait: 1800}, gpus, runs, pending...)
}

func expect(t *testing.T, answer *api.Answer, want ...string) {
	t.Helper()
	decisions := slices.Concat(answer.Decisions, answer.Reslices)
	if len(decisions) != len(want) {
		t.Fatalf("got %+v, want %q", decisions, want)
	}
	for i, d := range decisions {
		got := fmt.Sprintf("%s %s %s %v %s: %s", d.Job, d.Action, d.Source, d.Confidence, d.Cause, d.Reason)
		for part := range strings.SplitSeq(want[i], "…") {
			if !strings.Contains(got, part) {
				t.Errorf("got  %s\nwant %s", got, want[i])
			}
		}
	}
}

func TestAReasonAdmitsAnUnknownModel(t *testing.T) {
	j := env.Job{Name: "a", Submit: 3000, Model: "no such", GPUs: 1, Steps: 500}
	answer := must(deciderOf(packer.New().Decide).Decide(t.Context(), state(8, nil, j), 0))
	expect(t, answer, "a start…the profile lacks its model")
}

func TestThePackerFinishesForAPolicyThatFails(t *testing.T) {
	for why, fail := range map[string]env.PolicyFunc{
		"the policy panicked (oops)":         func(*env.State) env.Decision { panic("oops") },
		"the policy chose an illegal action": func(s *env.State) env.Decision { return startOn(s, 7) },
		"the time limit ran out after 300ms": func(*env.State) env.Decision { time.Sleep(time.Minute); return env.Decision{} },
	} {
		synctest.Test(t, func(t *testing.T) {
			defer time.Sleep(time.Minute) // for the policy to end
			s := state(8, nil, job("a", 1), job("b", 2))
			answer := must(deciderOf(func(s *env.State) env.Decision {
				if s.Active() == 0 {
					return startOn(s, 7)
				}
				return fail(s)
			}).Decide(t.Context(), s, 300*time.Millisecond))
			expect(t, answer, "a start mine 1 : runs for about 10 min on a free a100", "b start fallback 1 : …2 free a100 GPUs; the packer decided, as "+why)
			if s.Active() != 0 || answer.State.Active() != 2 {
				t.Errorf("%d jobs run in the state given, and %d in the answer's", s.Active(), answer.State.Active())
			}
		})
	}
}

func startOn(s *env.State, gpus ...env.GPU) env.Decision {
	return env.Decision{Action: env.Action{Kind: env.Start, Job: s.Pending()[0], On: gpus}}
}

func TestOverrunningPoliciesDoNotPileUp(t *testing.T) {
	entered, release := make(chan bool), make(chan bool)
	defer close(release)
	d := deciderOf(func(*env.State) env.Decision {
		entered <- true
		<-release
		return env.Decision{}
	})
	s := state(8, []env.RunningJob{running(job("a", 1), "n:0")}, job("b", 1))
	for range runtime.GOMAXPROCS(0) {
		ctx, cancel := context.WithCancel(t.Context())
		go func() {
			<-entered
			cancel()
		}()
		if _, err := d.Decide(ctx, s, time.Hour); !errors.Is(err, context.Canceled) {
			t.Fatalf("a cancelled request gave %v", err)
		}
	}
	expect(t, must(d.Decide(t.Context(), s, time.Hour)), "b start fallback 1 : …still busy with earlier requests")
}

func TestTheGuardIsExplained(t *testing.T) {
	overdue := job("big", 2)
	overdue.Submit = 0
	long := job("b", 1)
	long.Duration *= 2 // too long to backfill
	expect(t, must(deciderOf(waits).Decide(t.Context(), state(2, []env.RunningJob{running(job("a", 1), "n:0")}, overdue, long), 0)),
		"big wait guard 1 reserved: has waited 60 min, so the guard holds n for it, expected to have room in 10 min",
		"b wait forced 1 no_room: …the guard holds n for big; behind 1 older job")
	expect(t, must(deciderOf(waits).Decide(t.Context(), state(2, nil, overdue), 0)), "big start guard 1 : …having waited 60 min")
}

// ruled has one node, at the time 3600.
func ruled(rules env.Rules, gpus int, runs []env.RunningJob, pending ...env.Job) *env.State {
	snapshot := env.Snapshot{Now: 3600, Nodes: []env.Node{{Name: "n", Type: "a100", GPUs: gpus}}, Running: runs, Pending: pending}
	return must(env.Restore(snapshot, nil, rules))
}

func lone(name, account string, gpus int, submit, duration float64) env.Job {
	return env.Job{Name: name, Account: account, GPUs: gpus, Submit: submit, Duration: duration, Exclusive: true}
}

func TestAReservationIsForWhenThereIsRoomNotForWhenTheNodeIsEmpty(t *testing.T) {
	runs := []env.RunningJob{running(lone("a", "", 1, 0, 600), "n:0"), running(lone("b", "", 1, 0, 9000), "n:1")}
	answer := must(deciderOf(waits).Decide(t.Context(), state(3, runs, lone("big", "", 2, 0, 600)), 0))
	expect(t, answer, "big wait guard 1 reserved: …expected to have room in 10 min")
	if at := answer.Decisions[0].RoomAt; at != 4200 {
		t.Errorf("room is expected at %v", at)
	}
}

func TestTheGuardsShareIsExplained(t *testing.T) {
	s := ruled(env.Rules{MaxWait: 1800, GuardShare: 0.5}, 4, nil, lone("a", "", 2, 0, 600), lone("b", "", 4, 0, 600))
	expect(t, must(deciderOf(waits).Decide(t.Context(), s, 0)),
		"a start guard", "b wait forced 1 no_room: …it has waited 60 min, but the guard's share of the cluster has too little left")
}

func TestAQuotaIsExplained(t *testing.T) {
	rules := env.Rules{MaxWait: 1800, FairShare: &env.FairShare{Quotas: map[string]int{"x": 2}}}
	s := ruled(rules, 8, []env.RunningJob{running(lone("a", "x", 1, 0, 600), "n:0")}, lone("b", "x", 2, 0, 600), lone("c", "x", 4, 0, 600))
	expect(t, must(deciderOf(waits).Decide(t.Context(), s, 0)),
		`b wait forced 1 quota: needs 2 GPUs and its account's quota has too few GPUs left ("x" holds 1 of 2)`,
		"c wait forced 1 quota: …so it cannot start unless that is raised")
}

func TestAStartSaysWhenItsRunTimeIsAnEstimate(t *testing.T) {
	answer := must(deciderOf(packer.New().Decide).Decide(t.Context(), state(8, nil, lone("a", "x", 1, 3000, 0)), 0))
	expect(t, answer, "a start…runs for about …its run time is an estimate from like jobs, likely between ")
	answer = must(deciderOf(packer.New().Decide).Decide(t.Context(), state(8, nil, lone("a", "x", 1, 3000, 600)), 0))
	if reason := answer.Decisions[0].Reason; reason != "runs for about 10 min on a free a100" {
		t.Errorf("with a claim that is believed, the reason is %q", reason)
	}
}

// big passes its turn. Then small takes their account to its share, so big has another.
func TestAJobThatHasTwoTurnsGetsOneDecision(t *testing.T) {
	big, small := lone("big", "x", 4, 1, 600), lone("small", "x", 2, 2, 600)
	big.Priority = 1
	s := ruled(env.Rules{FairShare: &env.FairShare{}}, 4, []env.RunningJob{running(lone("a", "y", 1, 0, 600), "n:0")}, big, small)
	expect(t, must(deciderOf(packer.New().Decide).Decide(t.Context(), s, 0)), "small start", "big wait")
}

func TestEveryPendingJobGetsOneDecision(t *testing.T) {
	rules := env.Rules{MaxWait: 1800, FairShare: &env.FairShare{Weights: map[string]float64{"x": 2}, Quotas: map[string]int{"y": 3}}}
	for seed := range uint64(200) {
		random, pending := rand.New(rand.NewPCG(seed, 0)), make([]env.Job, 10)
		for i := range pending {
			pending[i] = lone(fmt.Sprint(i), []string{"x", "y", "z"}[random.IntN(3)], 1<<random.IntN(4), float64(1000+250*i), float64(600*random.IntN(3)))
			pending[i].Priority = random.IntN(3)
		}
		var started, waiting []string
		for _, d := range must(deciderOf(packer.New().Decide).Decide(t.Context(), ruled(rules, 8, nil, pending...), 0)).Decisions {
			if d.Action == api.Start {
				started = append(started, d.Job)
			} else {
				waiting = append(waiting, d.Job)
			}
		}
		if all := slices.Sorted(slices.Values(slices.Concat(started, waiting))); strings.Join(all, "") != "0123456789" || !slices.IsSorted(waiting) {
			t.Fatalf("seed %d: %v start and %v wait", seed, started, waiting)
		}
	}
}

func TestSharingAndWaitingAreExplained(t *testing.T) {
	late := job("b", 1)
	late.Deadline = 3900
	s := state(1, []env.RunningJob{running(job("a", 1), "n:0")}, late)
	shares := deciderOf(func(s *env.State) env.Decision { return startOn(s, 0) })
	expect(t, must(shares.Decide(t.Context(), s, 0)), "b start mine 1 : misses its deadline by …on a shared a100, beside a, at …% of its speed alone; no GPU could still meet it")

	answer := must(deciderOf(func(*env.State) env.Decision {
		return env.Decision{Action: env.Action{Until: 3700}, Source: env.SourceNetwork, Confidence: 0.75, Note: "a note", Scores: []float32{1, 2}}
	}).Decide(t.Context(), s, 0))
	expect(t, answer, "b wait network 0.75 held: could start now…expected in 10 min; its deadline can no longer be met; a note")
	if shown := answer.Decisions[0].Alternatives; answer.Wake != 3700 || len(shown) != 2 || !shown[0].Chosen || shown[1].Beside != "a" {
		t.Errorf("wake is %v, and the alternatives are %+v", answer.Wake, shown)
	}
}

func TestAnIdleClusterWithNoRoomWaits(t *testing.T) {
	snapshot := env.Snapshot{Nodes: []env.Node{{Name: "n", Type: "a100", GPUs: 1, Unavailable: []int{0}}}, Pending: []env.Job{job("a", 1)}}
	expect(t, must(deciderOf(waits).Decide(t.Context(), must(env.Restore(snapshot, nil, env.Rules{})), 0)), "a wait forced 1 no_room: …1 GPU unavailable")
}

func TestReslices(t *testing.T) {
	a, b := job("a", 1), job("b", 1)
	a.Sliced, b.Sliced = true, true
	s := state(1, []env.RunningJob{running(a, "n:0"), running(b, "n:0")})
	raiseTo := func(most float64) *Decider {
		return deciderOf(func(s *env.State) env.Decision {
			for run := range s.Running() {
				if run.Job.Name == "a" && run.Share < most {
					return env.Decision{Action: env.Action{Kind: env.Reslice, Job: run.Job, On: []env.GPU{0}, Share: run.Share + 1}}
				}
			}
			return env.Decision{}
		})
	}
	expect(t, must(raiseTo(3).Decide(t.Context(), s, 0)), "a reslice mine 1 : with a share of 3 …beside b, at 75% of")

	var failure error
	endless := raiseTo(1e9)
	endless.Failed = func(err error) { failure = err }
	must(endless.Decide(t.Context(), s, 0))
	if failure == nil || !strings.Contains(failure.Error(), "never came to wait") {
		t.Errorf("a policy that never waits gave %v", failure)
	}
}

// The quick search for room must agree with trying every placement.
func TestForcedMeansNoLegalStart(t *testing.T) {
	nodes := must(env.ParseCluster("v100=3x4,a100=2x4,t4=2x4"))
	causes := map[string]int{}
	for seed := range uint64(4) {
		jobs := must(trace.Generate(trace.Workload{Jobs: 200, Load: 6, Nodes: nodes}, seed))
		for i := range jobs {
			if j := &jobs[i]; j.GPUs == 1 {
				j.Sliced, j.Exclusive, j.Fraction = i%9 == 0, i%9 == 1, map[int]float64{2: 0.3, 3: 0.6}[i%9]
			}
		}
		policy, asked := packer.New(), 0
		must(must(env.NewGym(must(env.NewCluster(nodes, nil)), jobs, env.DefaultOptions())).Play(env.PolicyFunc(func(s *env.State) env.Decision {
			asked++
			if asked%8 == 0 && s.CanWait() {
				for i, d := range must(deciderOf(waits).Decide(t.Context(), s, 0)).Decisions {
					causes[d.Cause]++
					if (d.Source == env.SourceForced) == canStart(s, s.Pending()[i]) && len(s.Candidates()) > 1 {
						t.Fatalf("seed %d: %+v", seed, d)
					}
				}
			}
			return policy.Decide(s)
		}), seed))
	}
	if causes[api.NoRoom] == 0 || causes[api.Held] == 0 || causes[api.Queued] == 0 {
		t.Errorf("some cause never came up: %v", causes)
	}
}

func canStart(s *env.State, r *env.Request) bool {
	for t := range s.Cluster().Types() {
		if s.Place(r, t, r.GPUs) != nil {
			return true
		}
	}
	for run := range s.Running() {
		if s.Check(env.Action{Kind: env.Start, Job: r, On: s.AppendGPUs(nil, run)}) == nil {
			return true
		}
	}
	return false
}

func TestAReasonSpeaksOnlyOfTheJobsOwnNodes(t *testing.T) {
	within := func(name string, nodes ...string) env.Job {
		j := job(name, 1)
		j.Nodes, j.Exclusive = nodes, true
		return j
	}
	service := within("service")
	service.Endless = true
	snapshot := env.Snapshot{
		Now: 3000, Running: []env.RunningJob{running(within("x"), "m:0"), running(within("y"), "n:0"), running(service, "n:1")},
		Nodes:   []env.Node{{Name: "m", Type: "v100", GPUs: 2, Unavailable: []int{1}}, {Name: "n", Type: "v100", GPUs: 2}},
		Pending: []env.Job{within("a", "m"), within("b", "m"), within("c", "n"), within("d")},
	}
	answer := must(deciderOf(waits).Decide(t.Context(), must(env.Restore(snapshot, nil, env.Rules{})), 0))
	expect(t, answer, "a…1 GPU unavailable", "b…behind 1 older", "c…has room; services and notebooks hold 1 GPU", "d…behind 3 older")
	if reason := answer.Decisions[2].Reason; strings.Contains(reason, "older") {
		t.Error(reason)
	}
}

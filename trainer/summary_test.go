package trainer

import (
	"math"
	"reflect"
	"testing"

	"github.com/roost/roost/agent"
	"github.com/roost/roost/env"
	"github.com/roost/roost/internal/schedule"
)

func TestAStoppedJobCountsOnce(t *testing.T) {
	long := &env.Request{ID: 0, Job: env.Job{GPUs: 8, Weight: 1, User: "ann", Account: "lab"}, Ideal: 1000, Due: math.Inf(1)}
	short := &env.Request{ID: 1, Job: env.Job{GPUs: 1, Weight: 1, User: "bob", Account: "shop", Submit: 100}, Ideal: 200, Due: math.Inf(1)}
	run := func(entries ...env.Entry) []outcome { return []outcome{{Result: env.Result{Schedule: entries}}} }
	inOrder := run(env.Entry{Job: long, End: 1000}, env.Entry{Job: short, Start: 1000, End: 1200})
	stopped := run(env.Entry{Job: long, End: 100}, env.Entry{Job: long, Start: 300, End: 1250}, env.Entry{Job: short, Start: 100, End: 300})

	s := summarise("stops", env.Objective{Deadlines: 1, JCT: 1}, stopped, inOrder, inOrder)
	if got, want := [5]float64{float64(s.Jobs), s.MeanWait, s.LongestWait, s.BoundedSlowdown, s.P99JCT}, [5]float64{2, 100, 200, 1.125, 1250}; got != want {
		t.Errorf("the jobs, mean and longest wait, slowdown and p99 JCT are %v, not %v", got, want)
	}
	lost := func(name string) []Waits {
		return []Waits{{Name: name, Jobs: 1, MeanWait: 200, LongestWait: 200, BoundedSlowdown: 1.25, Later: 250}}
	}
	if want := (WorseOff{Jobs: 1, Sizes: lost("5 to 8 GPUs"), Accounts: lost("lab"), Users: lost("ann")}); !reflect.DeepEqual(s.WorseOff, want) {
		t.Errorf("worse off are %+v, not %+v", s.WorseOff, want)
	}
	if want := (Waits{Name: "1 GPU", Jobs: 1, BoundedSlowdown: 1, BaselineWait: 900, Later: -900}); s.BySize[0] != want {
		t.Errorf("the smallest jobs have %+v, not %+v", s.BySize[0], want)
	}
}

func TestScoresOfKnownGuesses(t *testing.T) {
	got := scoreGuesses("some", []guess{{100, 100, 50, 200}, {100, 200, 80, 400}, {100, 50, 10, 90}, {100, 800, 400, 1600}})
	if got.Coverage != 0.5 || got.Above != 0.25 || math.Abs(got.MedianError-2) > 1e-9 || math.Abs(got.MeanLogError-1.25*math.Ln2) > 1e-9 {
		t.Errorf("got %+v", got)
	}
}

func TestAJobKilledAtItsLimitIsWithinEveryRangeThatEndsThere(t *testing.T) {
	for ran, above := range map[float64]float64{3604: 0, 4000: 1} {
		job := &env.Request{Job: env.Job{Duration: ran, Limit: 3600}, Ideal: ran}
		scores := scoreEstimates(schedule.Jobs([]env.Entry{{Job: job, Seen: &env.Request{Ideal: 3600}}}))
		if len(scores) != 2 || scores[0].Above != above || scores[1].Above != above {
			t.Errorf("a job of %v s gives %+v", ran, scores)
		}
	}
}

func TestAJobThatItsLogCutShortScoresNoEstimate(t *testing.T) {
	entry := func(id int, outcome string) env.Entry {
		return env.Entry{Job: &env.Request{ID: id, Job: env.Job{Limit: 3600, Outcome: outcome}, Ideal: 60}, Seen: &env.Request{Ideal: 600}}
	}
	if scores := scoreEstimates(schedule.Jobs([]env.Entry{entry(0, ""), entry(1, "running")})); len(scores) != 2 || scores[0].Jobs != 1 || scores[1].Jobs != 1 {
		t.Errorf("one job that ended and one that still ran give %+v", scores)
	}
	if scores := scoreEstimates(schedule.Jobs([]env.Entry{entry(0, "running")})); scores != nil {
		t.Errorf("a job that still ran gives %+v", scores)
	}
}

func TestHindsightIsBoundedAndSpansAnEpisode(t *testing.T) {
	e := must(GeneratedEpisodes(must(env.NewCluster(must(env.ParseCluster("v100=2x8,k80=2x8")), nil)), 1, env.DefaultOptions(), 1))[0]
	gym, all, inFirstHalf := must(e.Gym()), []agent.Verdict(nil), 0
	policy := hindsight{jobs: len(e.Jobs), verdicts: 10}.watching(must(agent.NewAgent(agent.DefaultOptions())), gym, &all)
	must(gym.Play(env.PolicyFunc(func(s *env.State) env.Decision {
		if s.History().Jobs <= len(e.Jobs)/2 {
			inFirstHalf = len(all)
		}
		return policy.Decide(s)
	}), 1))
	if len(all) > 10 || len(all) < 7 || inFirstHalf > 5 {
		t.Errorf("%d verdicts, %d of them in the first half", len(all), inFirstHalf)
	}
}

package serve

import (
	"context"
	"encoding/json"
	"math"
	"net/http"
	"testing"

	"github.com/roost/roost/env"
	"github.com/roost/roost/serve/internal/api"
)

// A caller sends each answer's history back with its next snapshot.
type caller struct {
	*live
	history *env.History
}

func (c *caller) decide(snapshot env.Snapshot) (answer api.Answer) {
	snapshot.Nodes, snapshot.History = []env.Node{{Name: "n", Type: "v100", GPUs: 2}}, c.history
	text := c.expect(200, "", "POST /v1/decide", string(must(json.Marshal(snapshot))))
	c.history = must(&answer, json.Unmarshal([]byte(text), &answer)).History
	return answer
}

func newCaller(t *testing.T) *caller {
	return &caller{live: start(t, func(c *Config) { c.Policy = "fifo" })}
}

func (c *caller) expectEnds(t *testing.T, ratios ...float64) {
	t.Helper()
	var want env.History
	for _, ratio := range ratios {
		want.Ended(ratio)
	}
	if got := c.history.EstimateError; math.Abs(got-want.EstimateError) > 1e-9 {
		t.Errorf("the error of estimates is %v, want %v from the ends %v", got, want.EstimateError, ratios)
	}
}

func lone(name string, duration float64) env.Job {
	return env.Job{Name: name, GPUs: 1, Duration: duration, Exclusive: true}
}

func TestHistoryIsToldOfEachEndOnce(t *testing.T) {
	c := newCaller(t)
	b := c.decide(env.Snapshot{Pending: []env.Job{lone("a", 100), lone("b", 1200), lone("withdrawn", 50)}}).Decisions[1]
	rest := env.Snapshot{Now: 300, Running: []env.RunningJob{{Job: lone("b", 900), On: b.On}}}
	for range 2 {
		c.decide(rest)
		c.expectEnds(t, 3)
	}
	c.decide(env.Snapshot{Now: 300}) // in the same second
	c.expectEnds(t, 3, 0.25)
	if c.history.LastEnd != 300 {
		t.Errorf("the last end is at %v", c.history.LastEnd)
	}
}

func TestAJobFirstSeenRunningCountsOnlyWithItsElapsedTime(t *testing.T) {
	c := newCaller(t)
	c.decide(env.Snapshot{Now: 1000, Running: []env.RunningJob{
		{Job: lone("whole", 100), On: []string{"n:0"}, Elapsed: 150}, {Job: lone("rest", 1), On: []string{"n:1"}},
	}})
	c.decide(env.Snapshot{Now: 1050})
	c.expectEnds(t, 2)
}

func TestHistoryLosesNoJobAcrossPriorities(t *testing.T) {
	c, jobs := newCaller(t), []env.Job{lone("young", 10), lone("old", 10), lone("late", 10)}
	for i := range jobs {
		jobs[i].GPUs, jobs[i].Submit, jobs[i].Priority = 2, float64(30-10*i), -i
	}
	for _, pending := range [][]env.Job{jobs[:2], jobs, jobs} { // the oldest shows up last, as one that another controller held
		c.decide(env.Snapshot{Now: 40, Pending: pending})
		if c.history.Jobs != len(pending) {
			t.Errorf("the history has %d jobs of %d", c.history.Jobs, len(pending))
		}
	}
}

// The gym knows each job's true work. The server must find the same from
// snapshots alone, also for jobs that share GPUs, and not add it to the gym's own.
func TestTheServerMeasuresWhatTheGymKnows(t *testing.T) {
	for name, passesBack := range map[string]bool{"a caller that passes history back": true, "a replay": false} {
		t.Run(name, func(t *testing.T) {
			s := start(t, func(c *Config) { c.Policy, c.Rules.MaxWait = "packer", 0 })
			route := decideRoute{client: http.DefaultClient, url: s.URL() + "/v1/decide"}
			var last *env.History
			pairs := 0
			p := &remote{ctx: t.Context(), send: func(ctx context.Context, request *api.Request) (*api.Answer, error) {
				want := request.History.EstimateError
				if passesBack {
					request.History = last
				}
				answer := must(route.post(ctx, request))
				last = answer.History
				if math.Abs(last.EstimateError-want) > 1e-6 {
					t.Fatalf("at %v the error of estimates is %v, and the gym's %v", request.Now, last.EstimateError, want)
				}
				for _, d := range answer.Decisions {
					pairs += len(d.Partners)
				}
				return answer, nil
			}}
			must(p.play(generated(80, func(_ []env.Job, o *env.Options) { o.EstimateError = 0.5 }), 1))
			if pairs == 0 || last.EstimateError < 0.2 {
				t.Errorf("there were %d pairs, and the error ended at %v", pairs, last.EstimateError)
			}
		})
	}
}

package round

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/roost/roost/env"
	"github.com/roost/roost/env/profile"
	"github.com/roost/roost/serve/internal/api"
	"github.com/roost/roost/serve/internal/core"
	"github.com/roost/roost/serve/internal/journal"
)

// A fake is a cluster of one node. It notes each call with its time in seconds.
type fake struct {
	*Loop
	seen    Observation
	left    map[string]core.Departure
	changed chan struct{}
	// observe and apply, if set, run within those calls.
	observe func() error
	apply   func([]api.Decision) error

	began time.Time
	mu    sync.Mutex
	calls map[string][]float64
}

func newFake(t *testing.T, shadow bool, pending ...env.Job) *fake {
	c, err := core.New(core.Config{
		Policy: "fifo", Profile: profile.Builtin(), ReportTTL: time.Minute, LogSize: journal.MinSize, Log: slog.New(slog.DiscardHandler),
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { c.Close() })
	f := &fake{Loop: New(c, shadow), changed: make(chan struct{}, 1), began: time.Now(), calls: map[string][]float64{}}
	f.seen.Snapshot = env.Snapshot{Nodes: []env.Node{{Name: "n", Type: "a100", GPUs: 2}}, Pending: pending}
	return f
}

func job(name string) env.Job { return env.Job{Name: name, GPUs: 1, Duration: 100, Exclusive: true} }

func (f *fake) note(call string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.calls[call] = append(f.calls[call], math.Round(time.Since(f.began).Seconds()*10)/10)
}

func (f *fake) Observe(context.Context) (Observation, error) {
	f.note("Observe")
	if f.observe != nil {
		return f.seen, f.observe()
	}
	return f.seen, nil
}

func (f *fake) Apply(_ context.Context, decisions []api.Decision) error {
	f.note("Apply")
	if f.apply != nil {
		return f.apply(decisions)
	}
	return nil
}

func (f *fake) Departures([]string) map[string]core.Departure { return f.left }
func (f *fake) FailOpen(context.Context) error                { f.note("FailOpen"); return nil }
func (f *fake) Changed() <-chan struct{}                      { return f.changed }

func (f *fake) runFor(t *testing.T, length time.Duration) {
	ctx, cancel := context.WithTimeout(t.Context(), length)
	defer cancel()
	f.Run(ctx, f)
}

func (f *fake) once(t *testing.T) {
	t.Helper()
	if err := f.Round(t.Context(), f); err != nil {
		t.Fatal(err)
	}
}

func (f *fake) expect(t *testing.T, call string, times ...float64) {
	t.Helper()
	if !slices.Equal(f.calls[call], times) {
		t.Errorf("%s was called at %v s, want %v", call, f.calls[call], times)
	}
}

func (f *fake) status(name string) string {
	report, err := f.core.Job(name)
	if report == nil {
		return fmt.Sprint("unknown ", err)
	}
	return report.Status
}

func TestEveryWaitingJobGetsADecisionThatIsLoggedFirst(t *testing.T) {
	f := newFake(t, false, job("a"), job("b"), job("c"))
	f.seen.Blocked = []Blocked{{env.Job{Name: "huge", GPUs: 99, Duration: 1}, "no node is that large"}}
	var got []string
	f.apply = func(decisions []api.Decision) error {
		for _, d := range decisions {
			got = append(got, strings.TrimSpace(fmt.Sprintln(d.Job, f.status(d.Job), d.Action, d.Cause)))
		}
		return nil
	}
	f.once(t)
	if want := []string{"a running start", "b running start", "c waiting wait no_room", "huge waiting wait blocked"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAClusterMayHaveNoNodes(t *testing.T) {
	f := newFake(t, false)
	f.seen = Observation{Blocked: []Blocked{{job("a"), "there are no nodes"}}}
	f.once(t)
	if got := f.status("a"); got != api.Waiting || len(f.calls["Apply"]) != 1 {
		t.Errorf("the job is %s after the calls %v", got, f.calls)
	}
}

func TestRoundsFollowChangesAndTheHeartbeat(t *testing.T) {
	for name, test := range map[string]struct {
		length time.Duration // of a round
		want   []float64
	}{
		"a burst makes one round":    {0, []float64{0, 3.1, 8.1}},
		"a long round a long pause":  {500 * time.Millisecond, []float64{0, 3.5, 9}},
		"but never above one second": {2 * time.Second, []float64{0, 4}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := newFake(t, false)
				f.observe = func() error { time.Sleep(test.length); return nil }
				time.AfterFunc(3*time.Second, func() { f.changed <- struct{}{} })
				f.runFor(t, 10*time.Second)
				f.expect(t, "Observe", test.want...)
			})
		})
	}
}

func TestRoundsThatKeepFailingFailOpen(t *testing.T) {
	broken := errors.New("broken")
	for name, breakIt := range map[string]func(*fake){
		"the cluster cannot be read": func(f *fake) { f.observe = func() error { return broken } },
		"it makes no sense":          func(f *fake) { f.seen.Snapshot.Pending[0].GPUs = -1 },
		"the log is closed":          func(f *fake) { f.core.Close() },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := newFake(t, false, job("a"))
				breakIt(f)
				f.runFor(t, 42*time.Second)
				f.expect(t, "FailOpen", 35, 40)
				f.expect(t, "Apply")
			})
		})
	}
}

func TestOneGoodRoundRestartsTheGrace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFake(t, false)
		f.apply = func([]api.Decision) error {
			if time.Since(f.began) == 20*time.Second {
				return nil
			}
			return errors.New("refused")
		}
		f.runFor(t, 57*time.Second)
		f.expect(t, "FailOpen", 55)
		families, _ := f.core.Metrics().Gather()
		rounds := 0.0
		for _, family := range families {
			if family.GetName() == "roost_rounds_total" {
				rounds = family.GetMetric()[0].GetCounter().GetValue()
			}
		}
		if rounds != 1 {
			t.Errorf("%v rounds are counted, want 1", rounds)
		}
	})
}

func TestARoundThatHangsFailsOpenAndAppliesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFake(t, false)
		f.seen.Snapshot.Nodes = nil // so that nothing before Apply looks at the context
		f.observe = func() error { time.Sleep(77 * time.Second); return nil }
		f.runFor(t, 78*time.Second)
		f.expect(t, "FailOpen", 65, 70, 75, 77)
		f.expect(t, "Apply")
	})
}

func TestShadowModeComparesAndChangesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFake(t, true, job("same"), job("other"), job("unplaced"))
		f.seen.Placed = map[string][]string{"same": {"n", "n"}, "other": {"m"}}
		f.once(t)
		state, _, err := f.core.State(false)
		if err != nil || !strings.Contains(string(state), `"compared":2,"agreed":1`) || f.status("same") != api.Waiting {
			t.Errorf("the state is %s (%v)", state, err)
		}
		f.core.Close()
		f.runFor(t, time.Minute)
		f.expect(t, "Apply")
		f.expect(t, "FailOpen")
	})
}

func TestOnlyAnEndThatTheBackEndVouchesForCounts(t *testing.T) {
	f := newFake(t, false, job("ends"), job("vanishes"))
	f.once(t)
	f.seen.Snapshot.Now, f.seen.Snapshot.Pending = 500, nil
	f.left = map[string]core.Departure{"ends": {At: 200}}
	want := env.History{}
	want.Ended(2)
	for range 2 { // the second round must not count it again
		f.once(t)
		if got := f.history.EstimateError; math.Abs(got-want.EstimateError) > 1e-9 {
			t.Errorf("the error of estimates is %v, want %v", got, want.EstimateError)
		}
	}
	if got := f.status("ends") + " " + f.status("vanishes"); got != "ended withdrawn" {
		t.Errorf("the jobs are %s", got)
	}
}

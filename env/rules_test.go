package env_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/roost/roost/env"
	"github.com/roost/roost/env/trace"
)

// table reads jobs from a header and rows, with spaces between them. None shares a GPU.
func table(t *testing.T, rows string) []env.Job {
	t.Helper()
	read, err := trace.Read(strings.NewReader("# Roost trace 2\n"+strings.Join(strings.Fields(rows), "\n")), "jobs", trace.Options{})
	succeed(t, err)
	for i := range read.Jobs {
		read.Jobs[i].Exclusive = true
	}
	return read.Jobs
}

// expectStarts plays the jobs under a policy that starts the shortest that fits.
// want lists JOB@TIME for those that matter.
func expectStarts(t *testing.T, nodes []env.Node, rules env.Rules, rows, want string) {
	t.Helper()
	cluster, err := env.NewCluster(nodes, nil)
	succeed(t, err)
	gym, err := env.NewGym(cluster, table(t, rows), env.Options{Rules: rules})
	succeed(t, err)
	result, err := gym.Play(quickest{}, 1)
	succeed(t, err)
	var got []string
	for _, e := range result.Schedule {
		got = append(got, fmt.Sprintf("%s@%.0f", e.Job.Name, e.Start))
	}
	for start := range strings.FieldsSeq(want) {
		if !slices.Contains(got, start) {
			t.Errorf("the starts are %v, want %s", got, want)
			return
		}
	}
}

// oneNode has 8 CPUs.
func oneNode(gpus int) []env.Node {
	return []env.Node{{Name: "n", Type: "v100", GPUs: gpus, Resources: map[string]float64{"cpu": 8}}}
}

// restored is the state at the time 1000, in which the first job runs on the GPUs named, if any are.
func restored(t *testing.T, nodes []env.Node, rules env.Rules, rows string, on ...string) *env.State {
	t.Helper()
	snapshot := env.Snapshot{Now: 1000, Nodes: nodes, Pending: table(t, rows)}
	if len(on) > 0 {
		snapshot.Running, snapshot.Pending = []env.RunningJob{{Job: snapshot.Pending[0], On: on}}, snapshot.Pending[1:]
	}
	s, err := env.Restore(snapshot, nil, rules)
	succeed(t, err)
	return s
}

func TestCheckDoesNotDependOnNext(t *testing.T) {
	s := restored(t, oneNode(2), env.Rules{MaxWait: 500}, "job,submit,gpus,duration a,0,1,100 gang,1,2,100 long,900,1,5000", "n:0")
	start := env.Action{Kind: env.Start, Job: s.Pending()[1], On: []env.GPU{1}}
	wantError(t, s.Check(start), "reserved")
	s.Next(quickest{})
	wantError(t, s.Check(start), "reserved")
}

func TestAHigherPriorityGoesFirstWhereItFits(t *testing.T) {
	expectStarts(t, oneNode(1), env.Rules{}, "job,submit,gpus,duration,priority low,0,1,10,-1 usual,0,1,20,0 high,0,1,30,5", "high@0 usual@30 low@50")
	expectStarts(t, oneNode(2), env.Rules{}, "job,submit,gpus,duration,priority a,0,1,100,0 high,1,2,10,5 low,2,1,500,0", "low@2 high@502")
}

func TestAPassedTurnKeepsOnlyWhatItsJobsRunBestOn(t *testing.T) {
	nodes := []env.Node{{Name: "fast", Type: "a100", GPUs: 2}, {Name: "slow", Type: "t4", GPUs: 1}}
	s := restored(t, nodes, env.Rules{}, "job,submit,gpus,duration,priority a,0,1,100,0 high,1,1,100,5 low,2,1,100,0", "fast:0")
	if len(s.Pending()) != 1 || s.Pending()[0].Name != "high" || s.Backlog().Others != 1 {
		t.Fatalf("%d jobs have the first turn", len(s.Pending()))
	}
	high, pass := startOn(t, s, "fast:1"), s.Next(env.PolicyFunc(func(*env.State) env.Decision { return env.Decision{} }))
	succeed(t, s.Apply(pass.Action))
	wantError(t, s.Check(high), "not its turn")
	wantError(t, s.Check(startOn(t, s, "fast:1")), "kept for a job that goes first")
	succeed(t, s.Check(startOn(t, s, "slow:0")))
	wantError(t, s.Check(env.Action{Kind: env.Pass}), "no turn follows")
}

func TestResourcesBindBeforeGPUs(t *testing.T) {
	const header = "job,submit,gpus,duration,resources "
	expectStarts(t, oneNode(4), env.Rules{}, header+"a,0,1,100,cpu=5 b,1,1,100,cpu=4 c,2,3,100,cpu=1", "a@0 c@2 b@100")

	// Some job always holds CPUs, though GPUs are free, until the guard reserves the node.
	const rows = header + "a,0,1,100,cpu=1 hungry,1,1,900,cpu=8 b,50,1,100,cpu=1 c,100,1,100,cpu=1 d,150,1,100,cpu=1 brief,160,1,20,cpu=1"
	expectStarts(t, oneNode(4), env.Rules{}, rows, "d@150 hungry@250")
	expectStarts(t, oneNode(4), env.Rules{MaxWait: 120}, rows, "brief@160 hungry@200 d@1100")
}

func TestARefusalNamesItsRule(t *testing.T) {
	const header = "job,submit,gpus,duration,account,priority,resources a,0,1,100,x,0,cpu=6 "
	quota := env.Rules{FairShare: &env.FairShare{Quotas: map[string]int{"x": 1}}}
	for want, c := range map[string]struct {
		rules env.Rules
		rows  string // the last job is asked about
	}{
		"<nil>":                            {quota, "b,900,1,100,y,0,"},
		"nothing that it can use has room": {env.Rules{}, "b,900,2,100,x,0,"},
		"too little cpu left":              {env.Rules{}, "b,900,1,100,x,0,cpu=3"},
		`("x" holds 1 of 1)`:               {quota, "b,900,1,100,x,0,"},
		"reserved for a job":               {env.Rules{MaxWait: 500}, "gang,1,2,100,x,0, b,900,1,101,x,0,"},
		"kept for a job that goes first":   {env.Rules{}, "high,1,1,100,x,5, b,900,1,100,x,0,"},
	} {
		s := restored(t, oneNode(2), c.rules, header+c.rows, "n:0")
		if s.Backlog().Others > 0 {
			succeed(t, s.Apply(env.Action{Kind: env.Pass}))
		}
		got := s.Refusal(s.Pending()[len(s.Pending())-1])
		if !strings.Contains(fmt.Sprint(got), want) || errors.Is(got, env.ErrQuota) != strings.Contains(want, "holds") {
			t.Errorf("the refusal is %q, want %q", got, want)
		}
	}
}

func TestCheckNamesTheNodesThatAJobCannotUse(t *testing.T) {
	nodes := []env.Node{{Name: "n", Type: "v100", GPUs: 2, Unavailable: []int{1}}, {Name: "m", Type: "v100", GPUs: 1}}
	s := restored(t, nodes, env.Rules{}, "job,submit,gpus,duration,nodes a,0,1,100,n")
	wantError(t, s.Check(startOn(t, s, "n:1")), "unavailable")
	wantError(t, s.Check(startOn(t, s, "m:0")), "may not use the node")
}

func TestHistoryCountsAJobThatShowsUpLate(t *testing.T) {
	jobs := table(t, "job,submit,gpus,duration old,10,1,300 young,20,1,100")
	snapshot := env.Snapshot{Now: 30, Nodes: oneNode(1)}
	for i, mean := range []float64{100, 200, 200} {
		snapshot.Pending = jobs[max(1-i, 0):]
		s, err := env.Restore(snapshot, nil, env.Rules{})
		succeed(t, err)
		snapshot.History = s.History()
		if h := s.History(); h.Jobs != len(snapshot.Pending) || h.LastSubmit != 20 {
			t.Errorf("of %d jobs the history is %+v", len(snapshot.Pending), h)
		}
		wantNear(t, "the mean ideal time", s.MeanIdeal(), mean)
	}
}

func TestAReservedNodeIsBackfilledUntilItsTime(t *testing.T) {
	const rows = "job,submit,gpus,duration a,0,1,1000 gang,1,2,5000 fits,200,1,700 exact,900,1,100 over,300,1,101"
	expectStarts(t, oneNode(2), env.Rules{MaxWait: 100, GuardShare: 1}, rows, "fits@200 exact@900 gang@1000 over@6000")
}

func TestAJobOfUnknownLengthBackfillsOnlyIfEvenALongRunFits(t *testing.T) {
	for remaining, fits := range map[float64]bool{1800: false, 7200: true} {
		s, err := env.Restore(env.Snapshot{
			Now: 1000, Nodes: oneNode(2), Running: []env.RunningJob{{Job: timed("a", 1, remaining), On: []string{"n:0"}}},
			Pending: []env.Job{timed("gang", 2, 100), {Name: "b", Submit: 999, GPUs: 1, Limit: 3600, Exclusive: true}},
		}, nil, env.Rules{MaxWait: 500})
		succeed(t, err)
		wantNear(t, "the reservation's time", s.ReservedFrom(), 1000+remaining)
		if err := s.Refusal(s.Pending()[1]); (err == nil) != fits {
			t.Errorf("with a limit of an hour, and %v s to backfill, the refusal is %v", remaining, err)
		}
	}
}

func TestTheGuardKeepsToItsShare(t *testing.T) {
	const rows = "job,submit,gpus,duration full,0,4,200 a,1,1,900 b,2,1,900 c,3,1,900 d,4,1,900 x,199,1,50 y,199,1,50 z,199,1,50"
	for share, want := range map[float64]string{
		1:    "a@200 b@200 c@200 d@200",
		0.5:  "a@200 b@200 x@200 y@200",
		0.01: "a@200 x@200 y@200 z@200", // one always may
	} {
		expectStarts(t, oneNode(4), env.Rules{MaxWait: 100, GuardShare: share}, rows, want)
	}
	expectStarts(t, oneNode(4), env.Rules{MaxWait: 100, GuardShare: 0.25}, "job,submit,gpus,duration full,0,4,200 whole,1,4,900 x,199,1,50", "whole@200")
}

func TestTheGuardReservesNothingThatAQuotaForbids(t *testing.T) {
	rules := env.Rules{MaxWait: 100, FairShare: &env.FairShare{Quotas: map[string]int{"x": 2}}}
	s := restored(t, oneNode(2), rules, "job,submit,gpus,duration,account a,0,1,100,x gang,1,2,100,x", "n:0")
	if job, _ := s.Reservation(); job != nil {
		t.Errorf("nodes are reserved for %s", job.Name)
	}
}

// flood returns rows for so many jobs of one GPU, submitted at 0.
func flood(account string, jobs, duration int) (rows string) {
	for i := range jobs {
		rows += fmt.Sprintf(" %s%d,0,1,%d,%s", account, i, duration, account)
	}
	return rows
}

func TestFairShare(t *testing.T) {
	const header = "job,submit,gpus,duration,account"
	both := header + flood("x", 8, 100) + flood("y", 8, 200) // the policy prefers x's
	for name, c := range map[string]struct {
		shares     *env.FairShare
		rows, want string
	}{
		"off":                  {nil, both, "map[x:8]"},
		"equal shares":         {&env.FairShare{}, both, "map[x:4 y:4]"},
		"weights":              {&env.FairShare{Weights: map[string]float64{"y": 3}}, both, "map[x:2 y:6]"},
		"a quota":              {&env.FairShare{Quotas: map[string]int{"x": 1}}, both, "map[x:1 y:7]"},
		"idle GPUs lent":       {&env.FairShare{}, header + flood("x", 8, 100) + flood("y", 1, 200), "map[x:7 y:1]"},
		"but not past a quota": {&env.FairShare{Quotas: map[string]int{"x": 5}}, header + flood("x", 8, 100), "map[x:5]"},
	} {
		result, err := plainGym(t, "v100=1x8", env.Options{Rules: env.Rules{FairShare: c.shares}}, table(t, c.rows)...).Play(quickest{}, 1)
		succeed(t, err)
		held := map[string]int{}
		for _, e := range result.Schedule {
			if e.Start == 0 {
				held[e.Job.Account]++
			}
		}
		if fmt.Sprint(held) != c.want {
			t.Errorf("%s: at first the accounts hold %v, want %s", name, held, c.want)
		}
	}
}

func TestAPolicyCannotPassAJobThatIsOwedItsShare(t *testing.T) {
	s := restored(t, oneNode(2), env.Rules{FairShare: &env.FairShare{}}, "job,submit,gpus,duration,user a,0,1,100,x b,1,1,100,x c,2,1,100,y", "n:0")
	wantError(t, s.Check(env.Action{Kind: env.Pass}), "below its share")
}

func TestAJobLargerThanItsQuotaIsRefused(t *testing.T) {
	options := env.Options{Rules: env.Rules{FairShare: &env.FairShare{Quotas: map[string]int{"x": 1}}}}
	_, err := gymOn("v100=1x4", options, table(t, "job,submit,gpus,duration,account a,0,2,100,x")...)
	wantError(t, err, `larger than the quota of 1 GPUs of account "x"`)
}

func TestAFloodHidesNoOtherAccountsJob(t *testing.T) {
	rows := "job,submit,gpus,duration,account" + flood("x", 400, 100) + flood("y", 1, 50000) + flood("z", 400, 100)
	for _, shares := range []*env.FairShare{nil, {}} {
		s := plainGym(t, "v100=4x8,a100=4x8,t4=4x8", env.Options{Rules: env.Rules{FairShare: shares}}, table(t, rows)...).Reset(1).State
		if !slices.ContainsFunc(s.Candidates(), func(c env.Candidate) bool { return c.Job != nil && c.Job.Account == "y" }) {
			t.Errorf("with the shares %v, y's job is not a candidate", shares)
		}
	}
}

package plan

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/roost/roost/agent/packer"
	"github.com/roost/roost/env"
	"github.com/roost/roost/env/profile"
	"github.com/roost/roost/serve/internal/api"
	"github.com/roost/roost/serve/internal/decide"
	"github.com/roost/roost/serve/slurm/internal/ctl"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // the command line may still override it
	m.Run()
}

const now = 1000

// cluster has a0 and a1 with four a100 each, and k0 with two k80.
func cluster(jobs ...*ctl.Job) Cluster {
	c := Cluster{Now: now, Config: ctl.Config{CountsMemory: true, CountsCores: true}, Jobs: jobs}
	for _, n := range [][3]string{{"a0", "gpu:a100:4", "ib"}, {"a1", "gpu:a100:4", "big"}, {"k0", "gpu:k80:2", "ib"}} {
		c.Nodes = append(c.Nodes, &ctl.Node{Name: n[0], GRES: n[1], Features: ctl.Words{n[2]}, State: ctl.Words{"IDLE"}, CPUs: 16, Threads: 2, Memory: 16384})
	}
	all := map[string]bool{"a0": true, "a1": true, "k0": true}
	c.Site.Partitions = map[string]*ctl.Partition{"gpu": {Nodes: all, Up: true, Tier: 1}, "off": {Nodes: all, Tier: 1}}
	return c
}

// held returns a job of one GPU, as job_submit.lua leaves it but for a change.
func held(id int, change func(*ctl.Job)) *ctl.Job {
	j := &ctl.Job{
		ID: ctl.Number(id), State: ctl.Words{"PENDING"}, Partitions: ctl.Words{"gpu"}, Batch: true, Requeue: true, Priority: 1,
		Submit: 900, Begin: 1010, Limit: 60, PerNode: "gres/gpu:1", CPUMemory: 512, AdminComment: "roost(in=gpu+off,until=1010)",
	}
	if change != nil {
		change(j)
	}
	return j
}

// play runs a round with the packer, and fails unless a snapshot can hold what was seen.
func play(t rapid.TB, p *Planner, c Cluster) (*View, Orders) {
	p.Profile = profile.Builtin()
	v, err := p.Observe(c)
	if err != nil {
		t.Fatal(err)
	}
	state, err := env.Restore(v.Snapshot, p.Profile, env.Rules{})
	_, errLeaving := decide.Leaving(&v.Snapshot, v.Stopping)
	if err := cmp.Or(err, errLeaving, api.CheckLimits(&v.Snapshot)); err != nil {
		t.Fatal(err)
	}
	decider := decide.Decider{Build: func() (env.Policy, error) { return packer.New(), nil }, Failed: func(err error) { t.Fatal(err) }}
	answer, err := decider.Decide(context.Background(), state, 0)
	if err != nil {
		t.Fatal(err)
	}
	return v, v.Orders(answer.Decisions, c.Now)
}

func TestWhatJobsAskFor(t *testing.T) {
	for want, change := range map[string]func(*ctl.Job){
		"1 by 1 [] map[cpu:2 memory:1]":             nil, // a whole core
		"2 by 2 [] map[cpu:6 memory:8]":             func(j *ctl.Job) { j.PerNode, j.GPUCPUs, j.GPUMemory = "gres:gpu:2", "gres:gpu:3", "gres:gpu:4096" },
		"1 by 1 [] map[cpu:2 memory:16]":            func(j *ctl.Job) { j.CPUMemory = 0 },
		"8 by 4 [] map[cpu:2 memory:1]":             func(j *ctl.Job) { j.PerNode, j.PerJob = "", "gres/gpu:8" },
		"2 by 1 [] map[cpu:4 memory:2 node:1]":      func(j *ctl.Job) { j.MinNodes, j.CPUs = 2, 8 },
		"4 by 4 [a0 a1] map[cpu:16 memory:8]":       func(j *ctl.Job) { j.PerNode, j.Shared = "gres/gpu:A100:1", ctl.Words{"none"} },
		"1 by 1 [k0] map[cpu:2 memory:1]":           func(j *ctl.Job) { j.Features, j.Excluded = "ib", "a[0-1]" },
		"1 by 1 [a1] map[cpu:2 memory:1]":           func(j *ctl.Job) { j.Features = "ib|big&(x|big)" },
		"1 by 1 [a0 k0] map[cpu:2 memory:1]":        func(j *ctl.Job) { j.Limit = 61 },
		"reserved before its time limit":            func(j *ctl.Job) { j.Limit, j.Required = 0, "a1" },
		"several nodes together":                    func(j *ctl.Job) { j.Features = "[ib*1&big*1]" },
		"names some of its nodes":                   func(j *ctl.Job) { j.MinNodes, j.Required = 2, "a0" },
		"do not divide evenly":                      func(j *ctl.Job) { j.PerNode, j.PerJob = "", "gres/gpu:6" },
		"GPUs do not divide":                        func(j *ctl.Job) { j.PerNode, j.PerJob, j.MinNodes, j.MaxNodes = "", "gres/gpu:3", 2, 2 },
		"evenly among nodes":                        func(j *ctl.Job) { j.PerNode, j.PerTask, j.Processes, j.MinNodes = "", "gres/gpu:2", 3, 2 },
		"1 by 1 [a0] map[cpu:2 memory:1]":           func(j *ctl.Job) { j.NodeDisk = 500 },
		"may shorten its time limit":                func(j *ctl.Job) { j.Limit, j.LeastLimit, j.Required = 600, 10, "a1" },
		"can never be met":                          func(j *ctl.Job) { j.Reason = "DependencyNeverSatisfied" },
		"over a limit of its partition":             func(j *ctl.Job) { j.Begin, j.Reason = 990, "PartitionTimeLimit" },
		"more than one kind":                        func(j *ctl.Job) { j.PerNode = "gres/gpu:1,gres/scratch:10" },
		"whole nodes, which differ":                 func(j *ctl.Job) { j.Shared = ctl.Words{"none"} },
		"no node with GPUs suits it":                func(j *ctl.Job) { j.PerNode = "gres/gpu:h100:1" },
		"too little cpu":                            func(j *ctl.Job) { j.CPUs, j.CPUMemory = 17, 1 },
		"it is interactive":                         func(j *ctl.Job) { j.Batch = false },
		"moved to another partition":                func(j *ctl.Job) { j.AdminComment = "roost(in=debug)" },
		"its partition is down":                     func(j *ctl.Job) { j.Partitions = ctl.Words{"off"} },
		"job_submit.lua did not hand it to Roost":   func(j *ctl.Job) { j.AdminComment, j.Comment = "", "roost(in=gpu)" },
		"scontrol cannot rewrite its AdminComment":  func(j *ctl.Job) { j.AdminComment += ",\n" },
		"over a limit of its QOS or account: Assoc": func(j *ctl.Job) { j.Begin, j.Reason = 990, "AssocGrpGRES" },
	} {
		c := cluster(held(1, change))
		c.Nodes[0].Disk = 500
		c.Site.Reservations = []ctl.Reservation{{Nodes: []string{"a1"}, Start: now + 3600, End: now + 7200}}
		v, _ := play(t, new(Planner), c)
		got := ""
		for _, j := range v.Snapshot.Pending {
			got += fmt.Sprint(j.GPUs, " by ", j.PodGPUs, " ", j.Nodes, " ", j.Resources)
		}
		for _, b := range v.Blocked {
			got += b.Reason
		}
		if !strings.Contains(got, want) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestComments(t *testing.T) {
	for comment, want := range map[string]string{
		"try 3; Model=resnet50,restart=2min deadline=1.5d": "resnet50 120 129700 0",
		"deadline=1970-01-02T01:00:00+01:00 restart=never": " +Inf 86400 0",
		"restart=1.500":                           " 1.5 0 0",
		"restart=0s mymodel=x":                    " 0 0 0",
		"restart=90 deadline=now+2hours":          " 90 7300 0",
		"restart=00:02:00 deadline=1-00:00:00":    " 120 86500 0",
		"restart=2:00 deadline=friday model=mine": "mine -1 0 3",
		"restart=-1s deadline=NaNd":               " -1 0 2",
	} {
		job := env.Job{Submit: 100}
		faults := readComment(&job, comment, profile.Builtin())
		if got := fmt.Sprintf("%s %v %.0f %d", job.Model, *cmp.Or(job.Restart, new(env.Restart(-1))), job.Deadline, len(faults)); got != want {
			t.Errorf("%s: got %s, want %s", comment, got, want)
		}
	}
}

// summary leaves out the notes for users.
func summary(changes []ctl.Change) string {
	var lines []string
	for _, c := range changes {
		line := c.Job
		if c.Requeue {
			line += " requeue"
		}
		if c.Nodes != nil {
			line += fmt.Sprint(" nodes ", c.Nodes)
		}
		if c.Begin != 0 {
			line += fmt.Sprint(" begin ", c.Begin)
		}
		if c.AdminComment != nil {
			mark, _, _ := strings.Cut(*c.AdminComment, `):"`)
			line += " " + strings.Replace(mark, "roost(in=gpu+off,", "", 1)
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, "; ")
}

func TestOrders(t *testing.T) {
	marked := func(fields string, begin ctl.Number, pin string) func(*ctl.Job) {
		return func(j *ctl.Job) {
			j.AdminComment, j.Begin, j.Required = "roost(in=gpu+off,since=800,"+fields+")", begin, pin
		}
	}
	for _, c := range []struct {
		name   string
		change func(*ctl.Job)
		closed bool // all the nodes are
		want   string
	}{
		{"a start is marked first", nil, false, "1 since=900,until=1010,released=1000,on=a0; 1 nodes [a0] begin 1000"},
		{"its user's node is no pin", marked("until=1010", 1010, "k0"), false, "1 since=800,until=1010,released=1000; 1 begin 1000"},
		{"a job that Slurm may be starting is not pinned", marked("until=1001", 1001, ""), false, "1 begin 1050 since=800,until=1050"},
		{"a fresh hold costs no call", marked("until=1040", 1040, ""), true, ""},
		{"one that is half over is renewed", marked("until=1025", 1025, ""), true, "1 begin 1050 since=800,until=1050"},
		{"its user's begin time stays", marked("until=1025", 1026, ""), false, "1 since=800"},
		{"a released job has time to start", marked("until=1010,released=990,on=a0", 990, "a0"), false, ""},
		{"but not for ever", marked("until=970,released=950,on=a0", 950, "a0"), false, "1 nodes [] since=800,refused=1000,on=a0"},
		{"nor on a closed node", marked("until=1010,released=990,on=a0", 990, "a0"), true, "1 nodes [] begin 1050 since=800,until=1050,on=a0"},
		{"a pin that was refused is not tried again at once", marked("until=1010,released=998,on=a0", 1010, ""), false, "1 begin 1000 since=800,refused=1000"},
		{
			"nor is one to a node on which the job can never run", func(j *ctl.Job) {
				marked("until=1010,released=998,on=a0", 998, "a0")(j)
				j.Priority, j.Reason = 0, "BadConstraints"
			}, false, "1 nodes [] since=800,refused=1000,on=a0",
		},
		{"a refused job is taken back", marked("refused=930", 930, ""), false, "1 begin 1050 since=800,until=1050"},
		{"a job without whole GPUs is let go", func(j *ctl.Job) { j.PerNode = "gres/shard:1" }, false, "1 begin 1000 since=900"},
		{"a site's words are kept", func(j *ctl.Job) { j.AdminComment = "seen by ops," + j.AdminComment }, true, `1 begin 1050 "seen by ops",since=900,until=1050`},
		{
			"the rest of an array stays one record", func(j *ctl.Job) { j.Array, j.Tasks, j.Throttle = 1, []int{1, 2, 3}, 1 }, false,
			"1_1 since=900,until=1010,released=1000,on=a0; 1_1 nodes [a0] begin 1000; 1_[2-3] begin 1050 since=900,until=1050",
		},
	} {
		seen := cluster(held(1, c.change))
		for _, n := range seen.Nodes {
			n.Flags = map[bool]ctl.Words{true: {"DRAIN"}}[c.closed]
		}
		if _, orders := play(t, new(Planner), seen); summary(orders.Changes) != c.want {
			t.Errorf("%s:\ngot  %s\nwant %s", c.name, summary(orders.Changes), c.want)
		}
	}
}

func TestPinsOfALaterServerAreNotStale(t *testing.T) {
	pinned := func(id, released int) *ctl.Job {
		return held(id, func(j *ctl.Job) {
			j.AdminComment, j.Required = fmt.Sprintf("roost(in=gpu,released=%d,on=a0)", released), "a0"
		})
	}
	changes, _, _ := Undo(ReleasedBy([]*ctl.Job{pinned(1, 990), pinned(2, 991), held(3, nil)}, 990), Pins, now)
	if got := summary(changes); got != "1 nodes []" {
		t.Error(got)
	}
}

func TestGPUsThatRoostCannotSeeAreUnavailable(t *testing.T) {
	c := cluster()
	c.Nodes[0].GRESUsed, c.Nodes[1].GRESUsed, c.Nodes[2].GRESUsed = "gpu:a100:2(IDX:1,3)", "gpu:a100:0(IDX:N/A),shard:a100:5(4/4,1/4,0/4,0/4)", "gpu:(null):1(IDX:1),mps:0"
	v, _ := play(t, new(Planner), c)
	got := ""
	for _, n := range v.Snapshot.Nodes {
		got += fmt.Sprint(n.Unavailable)
	}
	if got != "[1 3][0 1][1]" {
		t.Error(got)
	}
}

func TestShadowModeSeesEveryJob(t *testing.T) {
	ran := func(state string) func(*ctl.Job) {
		return func(j *ctl.Job) { j.State, j.Nodes, j.Begin, j.Start, j.End = ctl.Words{state}, "k0", 900, 990, 995 }
	}
	p := &Planner{Shadow: true}
	for i, c := range []struct {
		jobs []*ctl.Job
		want string // waiting, blocked and running jobs, and placements
	}{
		{[]*ctl.Job{held(1, nil), held(9, ran("COMPLETED"))}, "1 0 0 map[]"},
		{[]*ctl.Job{held(1, ran("FAILED")), held(2, ran("RUNNING")), held(3, ran("COMPLETED"))}, "1 1 0 map[2:[k0]]"},
		{[]*ctl.Job{held(2, ran("RUNNING")), held(3, ran("COMPLETED"))}, "0 0 1 map[]"},
		{[]*ctl.Job{held(2, ran("COMPLETING"))}, "0 0 1 map[]"},
		{[]*ctl.Job{held(2, ran("CANCELLED"))}, "0 0 0 map[]"},
	} {
		v, _ := play(t, p, cluster(c.jobs...))
		if got := fmt.Sprint(len(v.Snapshot.Pending), len(v.Blocked), len(v.Snapshot.Running), v.Placed); got != c.want {
			t.Errorf("round %d: got %s, want %s", i, got, c.want)
		}
	}
}

// Slurm's answers need not agree with each other, as they are of different instants.
func TestNoRecordFailsARoundOrTouchesAnothersJob(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := func(choices ...string) string { return rapid.SampledFrom(choices).Draw(t, "") }
		number := func(choices ...ctl.Number) ctl.Number { return rapid.SampledFrom(choices).Draw(t, "") }
		p := &Planner{Shadow: rapid.Bool().Draw(t, "shadow")}
		for range 3 {
			c, others := cluster(), map[string]bool{}
			c.Nodes[0].GRES = text("gpu:a100:4", "gpu:a100:1,gpu:t4:2", "gpu:2", "gpu:a100_1g.5gb:7", "", "gpu:x:y:z")
			c.Nodes[0].GRESUsed, c.Nodes[0].UsedCPUs = text("", "gpu:9(IDX:0-8)", "gpu:a100:1(IDX:2)"), number(0, 15, 40)
			for id := range rapid.IntRange(0, 6).Draw(t, "jobs") {
				j := held(id+1, nil)
				j.State = ctl.Words(strings.Fields(text("PENDING", "PENDING", "RUNNING", "RUNNING", "COMPLETING", "PENDING COMPLETING", "FAILED", "NOVEL")))
				j.PerNode, j.PerJob = text("gres/gpu:1", "gres/gpu:1", "gres:gpu:k80:2", "gres/gpu:0", ""), text("", "", "gres/gpu:3", "gres/gpu:8", "gres/gpu:16000000")
				j.MinNodes, j.CPUs, j.Limit, j.Start = number(1, 1, 2, -1), number(1, 1, 40, 0), number(60, 0, 1<<40), number(950, 0, 2000)
				j.Nodes, j.Required = text("a0", "k0", "a1,k0", "a[0-1]", "gone", "a[", ""), text("", "", "a0", "a[0-1]")
				j.GRES = strings.Fields(text("", "gpu:a100:1(IDX:0)", "gpu:2(IDX:7-8) gpu:1(IDX:0)", "gpu:1(IDX:0) shard:1"))
				j.Comment = text("", "restart=1s", "restart=1s model=resnet50 deadline=1h", "model=llama-7b", "model=\"\n'é") + text("", strings.Repeat("x", 2000))
				j.Name, j.AdminComment = j.Comment, text(j.AdminComment, j.AdminComment, "", "it's roost(in=gpu,released=995,on=a0,since=1)")
				others[j.Names()[0]], c.Jobs = j.AdminComment == "", append(c.Jobs, j)
			}
			v, orders := play(t, p, c)
			for _, change := range orders.Changes {
				if others[change.Job] || change.Begin > now+holdLength || change.AdminComment != nil && !ctl.OneWord(*change.AdminComment) {
					t.Fatal(summary([]ctl.Change{change}))
				}
			}
			for _, d := range v.Departures([]string{"1", "2", "3"}) {
				if d.Job != nil && d.Job.Validate() != nil {
					t.Fatal(d.Job.Validate())
				}
			}
		}
	})
}

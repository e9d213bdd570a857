//go:build slurm

package slurm_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/roost/roost/env/trace"
	"github.com/roost/roost/serve/internal/api"
)

// Both sides know only the jobs' limits, which are far above their run times. Slurm backfills every 2 s.
func TestMeanWaitIsLowerThanUnderBackfill(t *testing.T) {
	t.Parallel()
	const nodes = "a0:a100:2 a1:a100:2"
	alone, beside := newCluster(t, setup{nodes: nodes, alone: true}), newCluster(t, setup{nodes: nodes})
	server := beside.serve("active")
	var ids []string // the same on both
	for i := range 20 {
		script, flags := "sleep 2", []string{"--time=5"}
		if i%4 == 0 {
			script, flags = "sleep 20", []string{"--time=50", "--gres=gpu:2"}
		}
		alone.submit(script, flags...)
		ids = append(ids, beside.submit(script, flags...))
	}
	meanWait := func(c *cluster) (seconds float64) {
		for _, j := range c.untilState("COMPLETED", ids...) {
			seconds += float64(j.start-j.submit) / float64(len(ids))
		}
		return seconds
	}
	backfill, roost := meanWait(alone), meanWait(beside)
	t.Logf("mean wait: %.1f s under Slurm's backfill, %.1f s with Roost", backfill, roost)
	if roost >= backfill {
		t.Error("Roost's is not lower")
	}
	if released := server.metric("roost_slurm_released_jobs_total"); released < float64(len(ids)) {
		t.Errorf("Roost started only %v jobs", released)
	}
}

func TestStoppedJobResumesOnAnotherTypeAtItsAge(t *testing.T) {
	t.Parallel()
	c := newCluster(t, setup{nodes: "fast:a100:1 slow:k80:1"})
	server := c.serve("active")
	other := c.submit(forever, "--nodelist=fast", "--time=2-0")
	c.untilState("RUNNING", other)
	const comment = "model=resnet50 restart=1s"
	id := c.submit(`trap 'echo SIGTERM >> story; sleep 4; exit' TERM
		echo "run ${SLURM_RESTART_COUNT:-0} on $SLURMD_NODENAME" >> story
		sleep 900 & wait`, "--time=1-0", "--comment", comment)
	first := c.untilState("RUNNING", id)[id]
	c.until("it runs its script", func() bool { return c.read(c.path("story")) != "" })
	server.rounds(2)

	c.run("scancel", other)
	c.until("it has resumed", func() bool { return strings.Count(c.read(c.path("story")), "run") == 2 })
	if story := c.read(c.path("story")); story != "run 0 on slow\nSIGTERM\nrun 1 on fast\n" {
		t.Errorf("the job says:\n%s", story)
	}

	// Slurm has reset its age. Roost keeps it, even across a restart.
	server.Stop(syscall.SIGKILL)
	server = c.serve("active")
	second, report := c.jobs()[id], server.job(id)
	if second.submit <= first.submit || report.Submit != float64(first.submit) {
		t.Errorf("it was submitted at %d; Slurm now says %d, and Roost %.0f", first.submit, second.submit, report.Submit)
	}
	if report.Stops != 1 || report.LastStop == nil || !slices.Equal(report.On, []string{"fast:0"}) || second.comment != comment {
		t.Errorf("Roost has %+v, and Slurm %+v", report, second)
	}
}

func TestOnlyJobsThatAskAreStoppedForOthers(t *testing.T) {
	t.Parallel()
	c := newCluster(t, setup{nodes: "a0:a100:3"})
	c.serve("active")
	silent := c.submit(forever, "--time=9-0")
	fixed := c.submit(forever, "--time=9-0", "--comment=restart=1s", "--no-requeue")
	willing := c.submit(forever, "--time=5-0", "--comment=restart=1s")
	before := c.untilState("RUNNING", silent, fixed, willing)

	c.untilState("COMPLETED", c.submit("true", "--time=5"))
	after := c.untilState("RUNNING", silent, fixed, willing)
	for id, stopped := range map[string]bool{silent: false, fixed: false, willing: true} {
		if (after[id].start > before[id].start) != stopped {
			t.Errorf("job %s started at %d, and then at %d", id, before[id].start, after[id].start)
		}
	}
}

func TestShadowModeChangesNoJob(t *testing.T) {
	t.Parallel()
	c := newCluster(t, setup{nodes: "a0:a100:1", alone: true})
	server := c.serve("shadow")
	ids := []string{c.submit("sleep 6", "--time=10"), c.submit("sleep 12", "--time=300")}
	for range 4 {
		ids = append(ids, c.submit("sleep 1", "--time=2"))
	}
	ids = append(ids, c.submit("exit 3", "--time=2"))
	c.untilState("FAILED", ids[6])
	jobs := c.untilState("COMPLETED", ids[:6]...)
	server.untilEnded(ids[:6]...)

	var replay api.Replay
	c.until("the replay has every job", func() bool {
		return json.Unmarshal([]byte(server.get("/v1/shadow")), &replay) == nil && replay.Jobs == len(ids) && replay.Unfinished == 0
	})
	seen, err := trace.Read(strings.NewReader(server.get("/v1/trace")), "trace", trace.Options{})
	c.must(err)
	waited, outcomes := 0.0, ""
	for _, job := range seen.Jobs {
		actual := jobs[job.Name]
		waited, outcomes = waited+float64(actual.start-actual.submit), outcomes+job.Outcome[:1]
		if job.Duration != float64(max(actual.end-actual.start, 1)) || job.MeasuredOn != "a100" || job.User != c.user {
			t.Errorf("the trace has %+v for %+v", job, actual)
		}
	}
	t.Logf("the jobs waited %.0f s, and would have %.0f s", replay.Actual.Waited, replay.Roost.Waited)
	if outcomes != "ccccccf" || replay.Actual.Waited != waited || replay.Roost.Waited >= waited {
		t.Errorf("they waited %.0f s by Slurm's count, and their outcomes are %s", waited, outcomes)
	}

	// The controller counts the requests of each kind that it has had.
	requests := c.run("sdiag")
	if !strings.Contains(requests, "REQUEST_JOB_INFO") || strings.Contains(requests, "REQUEST_UPDATE") || strings.Contains(requests, "REQUEUE") {
		t.Errorf("the controller had:\n%s", requests)
	}
}

func TestArrayOfAThousandTasks(t *testing.T) {
	t.Parallel()
	c := newCluster(t, setup{nodes: "a0:a100:32 a1:a100:32"})
	c.run("scontrol", "update", "NodeName=a0,a1", "State=DRAIN", "Reason=test")
	server := c.serve("active")
	array := c.submit("echo $SLURM_ARRAY_TASK_ID >> ran", "--array=1-1000")
	var tasks, want []string
	for i := range 1000 {
		tasks, want = append(tasks, fmt.Sprintf("%s_%d", array, i+1)), append(want, fmt.Sprint(i+1))
	}
	c.untilHeld(tasks...)
	if records := strings.Count(c.run("scontrol", "-o", "show", "jobs"), "JobId="); records != 2 { // with ArrayJobId
		t.Errorf("holding the array has split it into %d records", records/2)
	}

	c.run("scontrol", "update", "NodeName=a0,a1", "State=RESUME")
	for done := 0; done < len(tasks); done += 200 {
		c.until("more tasks have run", func() bool { return strings.Count(c.read(c.path("ran")), "\n") >= done+200 })
	}
	c.untilState("COMPLETED", tasks...)
	ran := strings.Fields(c.read(c.path("ran")))
	if !slices.Equal(slices.Sorted(slices.Values(ran)), slices.Sorted(slices.Values(want))) {
		t.Errorf("%d tasks ran, and not each once", len(ran))
	}
	server.untilEnded(tasks...)
	rounds, calls := server.metric("roost_rounds_total"), 0.0
	for _, command := range []string{"squeue", "sinfo", "scontrol"} {
		calls += server.metric(`roost_slurm_call_seconds_count{command="` + command + `"}`)
	}
	released := server.metric("roost_slurm_released_jobs_total")
	t.Logf("Roost started %.0f tasks, with %.0f calls in %.0f rounds", released, calls, rounds)
	if released < 1000 || calls > 5*(rounds+2) {
		t.Error("that is too few tasks, or over five calls a round")
	}
}

func TestAccountsGiveRunTimesAndLimits(t *testing.T) {
	t.Parallel()
	c := newCluster(t, setup{nodes: "a0:a100:4", accounts: true})
	c.run("sacctmgr", "-i", "add", "qos", "small", "MaxTRESPerUser=gres/gpu=1")
	c.run("sacctmgr", "-i", "modify", "user", c.user, "set", "qos+=small")
	for range 12 {
		c.submit("sleep 1", "--partition=plain", "--job-name=quick", "--time=600")
	}
	c.until("sacct has the jobs", func() bool { return strings.Count(c.run("sacct", "-X", "-n", "-o", "State"), "COMPLETED") == 12 })
	server := c.serve("active")
	c.until("Roost has learned", func() bool { return strings.Contains(server.Output(), `"learned run times from sacct" jobs=12`) })

	// With nothing learned, it would be expected to take hours.
	quick := c.submit(forever, "--job-name=quick", "--time=600")
	c.untilState("RUNNING", quick)
	if report := server.job(quick); report.End-report.Submit > 1200 {
		t.Errorf("it is expected to end %.0f s after its submission", report.End-report.Submit)
	}
	c.run("scancel", quick)

	first := c.submit(forever, "--qos=small")
	c.untilState("RUNNING", first)
	second := c.submit("true", "--qos=small")
	c.untilJobs("is over its limit, and not pinned", func(j job) bool {
		return j.pin == "" && strings.Contains(j.adminComment, "QOSMaxGRESPerUser")
	}, second)
	third := c.submit("true", "--qos=small")
	c.untilTold("waits behind job "+second, third)
	c.untilState("COMPLETED", c.submit("true", "--gres=gpu:3"))
	c.run("scancel", first)
	c.untilState("COMPLETED", second, third)
}

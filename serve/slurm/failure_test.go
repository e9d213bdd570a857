//go:build slurm

package slurm_test

import (
	"strings"
	"syscall"
	"testing"
	"time"
)

func (c *cluster) restartController() {
	c.controller.Stop(syscall.SIGTERM)
	c.startController()
	c.until("the controller is back", func() bool { _, err := c.try("squeue"); return err == nil })
}

// jam has Roost pin a job to a free GPU that Slurm keeps for an older job of another partition.
// It returns the job that is in the way of that one, the pinned job, and some that Roost holds.
func (c *cluster) jam() (running, pinned string, held []string) {
	running = c.submit(forever)
	c.untilState("RUNNING", running)
	c.submit("true", "--partition=plain", "--gres=gpu:2")
	pinned = c.submit("true", "--time=60")
	c.untilJobs("is pinned", func(j job) bool { return j.state == "PENDING" && j.pin == "a0" }, pinned)
	array := c.submit("true", "--time=600", "--array=1-2")
	held = []string{c.submit("true", "--time=600"), array + "_1", array + "_2"}
	if j := c.untilHeld(held...)[pinned]; j.pin == "" {
		c.Fatalf("Roost has given up its pin too soon: %+v", j)
	}
	return running, pinned, held
}

func TestKilledRoostFailsOpen(t *testing.T) {
	t.Parallel()
	c := newCluster(t, setup{nodes: "a0:a100:2"})
	server := c.serve("active")
	running, pinned, held := c.jam()

	killed := time.Now().Unix()
	server.Stop(syscall.SIGKILL)
	jobs := c.untilJobs("is free of its pin", func(j job) bool { return j.pin == "" }, pinned)
	for _, id := range held {
		t.Logf("job %s is eligible %d s after the kill", id, jobs[id].begin-killed)
		if jobs[id].begin > killed+60 || jobs[id].pin != "" {
			t.Errorf("job %s: %+v", id, jobs[id])
		}
	}

	// A job that ran at the time still has its pin when Slurm requeues it.
	c.run("scontrol", "requeue", running)
	c.untilJobs("is free of its pin", func(j job) bool { return j.state == "PENDING" && j.pin == "" }, running)
	c.run("scancel", running)
	c.untilState("COMPLETED", append(held, pinned, c.submit("true"))...)
}

func TestPinThatDoesNotTakeIsUndone(t *testing.T) {
	t.Parallel()
	c := newCluster(t, setup{nodes: "a0:a100:2"})
	server := c.serve("active")
	running, pinned, held := c.jam()
	if j := c.untilTold("Slurm did not start it", pinned)[pinned]; j.pin != "" {
		t.Errorf("it is still pinned: %+v", j)
	}
	c.until("that is counted", func() bool { return server.metric("roost_slurm_refusals_total") > 0 })
	c.run("scancel", running)
	c.untilState("COMPLETED", append(held, pinned)...)
}

func TestUnholdUndoesEveryHoldAndPin(t *testing.T) {
	t.Parallel()
	c := newCluster(t, setup{nodes: "a0:a100:2"})
	server := c.serve("active")
	own := c.submit("true", "--begin=now+1hour", "--nodelist=a0")
	running, pinned, held := c.jam()

	server.Signal(syscall.SIGSTOP) // so that nothing but the command can have freed them
	if said := c.run("roost", "unhold"); !strings.HasPrefix(said, "jobs freed: 5\nrunning jobs that keep their pin: 1") {
		t.Errorf("it said: %s", said)
	}
	jobs := c.jobs()
	for _, id := range append(held, pinned) {
		if j := jobs[id]; j.begin > time.Now().Unix() || j.pin != "" || strings.Contains(j.adminComment, "roost") {
			t.Errorf("job %s: %+v", id, j)
		}
	}
	if j := jobs[own]; j.pin != "a0" || j.begin < time.Now().Add(30*time.Minute).Unix() {
		t.Errorf("its user's own node and time are gone: %+v", j)
	}

	waiter := c.daemon("unhold", "roost", "unhold", "--wait")
	c.until("it waits for the running job", func() bool { return strings.Contains(waiter.Output(), "keep their pin") })
	c.run("scontrol", "requeue", running)
	c.untilJobs("is free of its pin", func(j job) bool { return j.state == "PENDING" && j.pin == "" }, running)
	c.until("it has ended", waiter.Ended)
}

func TestDrainedNodeLosesNothing(t *testing.T) {
	t.Parallel()
	c := newCluster(t, setup{nodes: "fast:a100:2 slow:k80:1"})
	server := c.serve("active")
	first := c.submit(forever)
	if j := c.untilState("RUNNING", first)[first]; j.nodes != "fast" {
		t.Fatalf("the first job: %+v", j)
	}
	c.run("scontrol", "update", "NodeName=fast", "State=DRAIN", "Reason=test")
	small, large := c.submit("true"), c.submit("true", "--gres=gpu:2")
	c.untilHeld(large)
	if jobs := c.untilState("COMPLETED", small); jobs[small].nodes != "slow" || jobs[first].state != "RUNNING" || jobs[large].pin != "" {
		t.Errorf("the queue: %+v", jobs)
	}

	// A job that Slurm requeues comes back with Roost's pin, to a node that it can no longer get.
	c.run("scontrol", "requeue", first)
	c.untilJobs("is free of its pin", func(j job) bool { return j.state == "PENDING" && j.pin == "" }, first)
	c.run("scontrol", "update", "JobId="+first, "StartTime=now")
	c.untilJobs("runs on the other node", func(j job) bool { return j.state == "RUNNING" && j.nodes == "slow" }, first)

	c.run("scontrol", "update", "NodeName=fast", "State=RESUME")
	server.untilEnded(small, large)
}

func TestControllerThatHangsAndRestartsLosesNothing(t *testing.T) {
	t.Parallel()
	c := newCluster(t, setup{nodes: "a0:a100:1"})
	server := c.serve("active")
	first := c.submit("until [ -e go ]; do sleep 1; done; echo $SLURM_JOB_ID >> ran")
	c.untilState("RUNNING", first)
	ids := []string{first, c.submit("echo $SLURM_JOB_ID >> ran", "--time=600"), c.submit("echo $SLURM_JOB_ID >> ran", "--time=5")}
	before := c.untilHeld(ids[1:]...)

	for _, outage := range []struct {
		begin, end func()
		message    string
	}{
		{func() { c.controller.Signal(syscall.SIGSTOP) }, func() { c.controller.Signal(syscall.SIGCONT) }, "timed out"},
		{func() { c.controller.Stop(syscall.SIGTERM) }, c.startController, "Unable to contact slurm controller"},
	} {
		outage.begin()
		c.until("Roost says "+outage.message, func() bool {
			return server.metric("roost_slurm_up") == 0 && strings.Contains(server.Output(), outage.message)
		})
		outage.end()
		server.rounds(2)
		c.untilHeld(ids[1:]...)
	}

	c.write("go", "")
	server.untilEnded(ids...)
	if ran := c.read(c.path("ran")); ran != "1\n3\n2\n" {
		t.Errorf("the jobs ran in the order %q", ran)
	}
	for _, id := range ids {
		if report := server.job(id); report.Submit != float64(before[id].submit) || report.Stops > 0 {
			t.Errorf("Roost has %+v for %+v", report, before[id])
		}
	}
	failures := func(cause string) float64 {
		return server.metric(`roost_slurm_call_failures_total{cause="` + cause + `"}`)
	}
	if server.metric("roost_slurm_up") != 1 || failures("slow") == 0 || failures("error") == 0 {
		t.Errorf("the metrics:\n%s", server.get("/metrics"))
	}
}

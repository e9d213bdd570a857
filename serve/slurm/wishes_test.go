//go:build slurm

package slurm_test

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"
)

func TestJobsRunWhereTheyAskedTo(t *testing.T) {
	t.Parallel()
	c := newCluster(t, setup{nodes: "a0:a100:2 a1:a100:2 k0:k80:2 h0:h100:2"})
	c.run("scontrol", "create", "reservation", "ReservationName=soon", "StartTime=now+30minutes", "Duration=60", "Nodes=h0", "Users="+c.user)
	server := c.serve("active")
	want := map[string]string{}
	for flags, nodes := range map[string]string{
		"--time=10":                      "h0", // the fastest, and it ends before the reservation
		"--time=60 --exclude=a0,k0":      "a1",
		"--constraint=(k80|h100)&k80":    "k0",
		"--gres=gpu:k80:2":               "k0",
		"--nodelist=k0":                  "k0",
		"--time=60 --nodes=2":            "a[0-1]",
		"--time=60 --gres=none --gpus=4": "a[0-1]",
		"--exclusive --exclude=a0,a1,h0": "k0",
	} {
		id := c.submit("sleep 1", strings.Fields(flags)...)
		want[id] = nodes
		if flags == "--time=10" {
			c.untilState("COMPLETED", id)
		}
	}
	for id, nodes := range want {
		if j := c.untilState("COMPLETED", id)[id]; j.nodes != nodes || !strings.Contains(j.adminComment, "sent to") {
			t.Errorf("job %s should have been sent to %s: %+v", id, nodes, j)
		}
	}
	if refused := server.metric("roost_slurm_refusals_total"); refused > 0 {
		t.Errorf("Slurm refused %v of Roost's choices", refused)
	}
}

func TestJobsRunWhenTheyAskedTo(t *testing.T) {
	t.Parallel()
	c := newCluster(t, setup{nodes: "a0:any:8"})
	server := c.serve("active")
	first := c.submit(forever, "--cpus-per-task=20", "--mem=5000")
	c.untilState("RUNNING", first)
	cpus, memory := c.submit("true", "--cpus-per-task=20"), c.submit("true", "--mem=5000")
	after, held := c.submit("true", "--dependency=afterany:"+first), c.submit("true", "--hold")
	later, delayed := c.submit("true", "--begin=now+1hour"), c.submit("true", "--cpus-per-task=20")
	for id, text := range map[string]string{cpus: "too little cpu", memory: "too little memory", after: "dependency", held: "on hold", later: "begin time", delayed: "cpu"} {
		if j := c.untilTold(text, id)[id]; j.state != "PENDING" || j.pin != "" {
			t.Errorf("job %s: %+v", id, j)
		}
	}

	// A begin time that its user sets later replaces Roost's hold.
	c.run("scontrol", "update", "JobId="+delayed, "StartTime=now+30")
	begin := c.jobs()[delayed].begin
	array := c.submit("sleep 2", "--array=1-5:2%1")
	c.run("scancel", first)
	jobs := c.untilState("COMPLETED", cpus, memory, after, delayed, array+"_1", array+"_3", array+"_5")
	if jobs[held].reason != "JobHeldUser" || jobs[later].begin < time.Now().Add(30*time.Minute).Unix() || jobs[delayed].start < begin {
		t.Errorf("held: %+v\nlater: %+v\ndelayed to %d: %+v", jobs[held], jobs[later], begin, jobs[delayed])
	}
	if jobs[array+"_3"].start < jobs[array+"_1"].end || !strings.Contains(jobs[after].adminComment, "sent to") {
		t.Errorf("the queue: %+v", jobs)
	}
	c.run("scontrol", "release", held)
	c.untilState("COMPLETED", held)
	if refused := server.metric("roost_slurm_refusals_total"); refused > 0 {
		t.Errorf("Slurm refused %v of Roost's choices", refused)
	}
}

func TestSomeJobsAreLeftToSlurm(t *testing.T) {
	t.Parallel()
	c := newCluster(t, setup{nodes: "a0:a100:2"})
	c.write("due.sh", "#!/bin/sh\n#SBATCH --gres=gpu:1 --time=1 --deadline=now+10minutes\n")
	c.run("salloc", "--no-shell", "--gres=gpu:1")
	c.submit("true", "--partition=plain")
	c.submit("true", "--gres=none")
	c.run("sbatch", "--output=/dev/null", "due.sh")
	for id, j := range c.untilState("COMPLETED", "2", "3", "4") {
		if strings.Contains(j.adminComment, "roost") {
			t.Errorf("job %s was held: %+v", id, j)
		}
	}

	// Only cli_filter.lua sees a deadline on the command line. This job has less time to spare than a hold lasts.
	conf := c.read(c.path("slurm.conf"))
	c.write("slurm.conf", conf+"CliFilterPlugins=lua\n")
	c.write("cli_filter.lua", c.read("../../deploy/slurm/cli_filter.lua"))
	urgent, usual := c.submit("true", "--time=1", "--deadline=now+74"), c.submit("true")
	later := c.submit("true", "--deadline=now+2hours", "--begin=now+1hour")
	jobs := c.jobs()
	if j := jobs[urgent]; strings.Contains(j.adminComment, "roost") || j.begin < j.submit || j.begin > time.Now().Unix() {
		t.Errorf("the job with a deadline was held: %+v", j)
	}
	if !strings.Contains(jobs[usual].adminComment, "until=") || jobs[later].begin < time.Now().Add(30*time.Minute).Unix() {
		t.Errorf("the filter has changed other jobs: %+v", jobs)
	}
	c.write("slurm.conf", conf)

	// Without the filter, Roost ends the hold.
	c.serve("active")
	other := c.submit(forever)
	c.untilState("RUNNING", other)
	due, odd := c.submit("true", "--time=1", "--deadline=now+5minutes"), c.submit("true", "--prefer=a100")
	for id, text := range map[string]string{due: "--deadline", odd: "prefers"} {
		if j := c.untilTold(text, id)[id]; j.begin > time.Now().Unix() {
			t.Errorf("job %s is still held: %+v", id, j)
		}
	}
	c.run("scancel", other)
	c.untilState("COMPLETED", due, odd)
}

// Roost knows neither a partition's limits nor a node's sockets, and learns of both from Slurm.
func TestJobsThatSlurmTurnsDownAreLeftToIt(t *testing.T) {
	t.Parallel()
	c := newCluster(t, setup{nodes: "fast:a100:1 slow:k80:2"})
	c.run("scontrol", "update", "PartitionName=gpu", "MaxTime=60")
	c.serve("active")
	wide := c.submit("true", "--sockets-per-node=8") // a node has one for each CPU
	if j := c.untilState("COMPLETED", wide)[wide]; j.nodes != "slow" || !strings.Contains(j.adminComment, "did not start it") {
		t.Errorf("the job that only one node suits: %+v", j)
	}

	long := c.submit("true", "--time=61")
	if j := c.untilTold("over a limit of its partition", long)[long]; j.pin != "" {
		t.Errorf("the job that is too long: %+v", j)
	}
	c.run("scontrol", "update", "JobId="+long, "TimeLimit=60")
	c.untilState("COMPLETED", long)
}

// The site's own job_submit.lua calls Roost's, and has a comment of its own.
func TestTextsStayAsTheyWereWritten(t *testing.T) {
	t.Parallel()
	c := newCluster(t, setup{nodes: "a0:a100:1"})
	c.write("roost.lua", c.read(c.path("job_submit.lua")))
	c.write("job_submit.lua", fmt.Sprintf(`dofile(%q)
		function slurm_job_submit(job_desc, part_list, submit_uid)
			job_desc.admin_comment = '{"site":"a b"}'
			roost_hold(job_desc, part_list, {"plain"})
			return slurm.SUCCESS
		end`, c.path("roost.lua")))
	c.restartController()
	server := c.serve("active")
	first := c.submit(forever, "--partition=plain")
	c.untilState("RUNNING", first)

	name := "$(touch " + c.path("touched") + ") é\"'"
	comment := "it's \"mine\"; model=`touch${IFS}" + c.path("touched") + "` restart=\"soon\"Priority=0 deadline=2h"
	id := c.submit("true", "--partition=plain", "--job-name", name, "--comment", comment)
	j := c.untilHeld(id)[id]
	if j.comment != comment || !strings.HasPrefix(j.adminComment, `{"site":"a b"},roost(`) || !strings.Contains(j.adminComment, "restart=soonPriority=0 is ignored") {
		t.Errorf("the job: %+v", j)
	}
	if report := server.job(id); report.Request.Title != name || report.Deadline != report.Submit+7200 || !strings.Contains(j.adminComment, report.Reason[:12]) {
		t.Errorf("Roost has %+v, and its user sees %s", report, j.adminComment)
	}
	c.run("scancel", first)
	c.untilState("COMPLETED", id)
	if _, err := os.Stat(c.path("touched")); err == nil {
		t.Error("a user's text has reached a shell")
	}
}

//go:build workers

package fleet

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/roost/roost/agent"
	"github.com/roost/roost/env"
	"github.com/roost/roost/env/trace"
	"github.com/roost/roost/models"
)

// The puzzles are four jobs at once for one GPU. Shortest first has JCTs that add up
// to twice the ideal times. In one puzzle the longest job is urgent and goes first,
// which makes that 2.6 times.
const bestCost = (0.25*(2.0-1) + 0.25*(2.6-1)) / 2

// beyondTheQueue is more updates than can have been sent before some event.
const beyondTheQueue = queueLength + 10

func TestItLearnsFromWorkersAlone(t *testing.T) {
	t.Parallel()
	untrained, cost := agent.NewNetwork(must(models.New(len(agent.Features()), 32, 1))), 0.0
	cluster := must(env.NewCluster(must(env.ParseCluster("v100=1x1")), nil))
	for _, puzzle := range must(trace.Load("testdata/puzzles", trace.Options{})) {
		cost += must(must(env.NewGym(cluster, puzzle.Jobs, env.DefaultOptions())).Play(untrained, 1)).Cost / 2
	}
	t.Logf("the untrained network costs %.4f, and the best schedules %.4f", cost, bestCost)
	if cost < bestCost+0.01 {
		t.Fatal("there is nothing to learn")
	}
	for _, algo := range []string{"a3c", "dqn"} {
		t.Run(algo, func(t *testing.T) {
			t.Parallel()
			server := startServer(t, jetStream)
			workers := []*process{server.worker(), server.worker("--workers", "2")}
			for _, worker := range workers {
				worker.says("waiting")
			}
			learner := server.learner("--algo", algo, "--steps", "100000")
			learner.exits(0, "0 messages that were refused")
			if p := learner.progress(); math.Abs(p.ValidCost-bestCost) > 1e-9 || p.Steps < 100_000 {
				t.Errorf("it ends with %+v, and the best cost is %.4f", p, bestCost)
			}
			for _, worker := range workers {
				worker.exits(0, "is complete")
			}
			server.worker("--nats-wait", "1s").exits(0, "complete before this worker started")
		})
	}
}

func TestItSurvivesKilledAndFrozenWorkers(t *testing.T) {
	t.Parallel()
	server := startServer(t, jetStream)
	learner, first, run := server.learner(), server.worker(), server.observe()
	run.advances(t, 10)
	first.kill()

	frozen := server.worker()
	run.advances(t, beyondTheQueue)
	frozen.signal(syscall.SIGSTOP)
	last := server.worker()
	run.advances(t, beyondTheQueue)
	last.signal(syscall.SIGTERM)
	last.exits(1, "interrupted")
	frozen.signal(syscall.SIGCONT)
	run.advances(t, beyondTheQueue)

	learner.signal(os.Interrupt)
	learner.exits(0, "Saved")
}

func TestItSurvivesARestartOfTheServer(t *testing.T) {
	t.Parallel()
	server := startServer(t, jetStream)
	learner, worker, run := server.learner(), server.worker(), server.observe()
	run.advances(t, 10)
	before := run.updates()
	server.kill()
	learner.says("lost the NATS server")
	worker.says("lost the NATS server")
	server.restart()
	run.advances(t, 10)

	worker.kill()
	server.worker() // needs the episodes, which the server had lost
	run.advances(t, beyondTheQueue)
	learner.signal(os.Interrupt)
	learner.exits(0, "Saved")
	if after := learner.progress().Updates; after < before+10+beyondTheQueue {
		t.Errorf("there were %d updates before the restart, and %d at the end", before, after)
	}
}

func TestWorkersFollowAResumedLearner(t *testing.T) {
	t.Parallel()
	server := startServer(t, jetStream)
	first, worker, run := server.learner(), server.worker(), server.observe()
	run.advances(t, 10)
	first.signal(os.Interrupt)
	first.exits(0, "Saved")
	worker.says("waiting up to 2m0s for it to resume")
	before := first.progress()

	killed := server.learner("--resume", "--out", first.checkpoint())
	run.advances(t, 10)
	killed.kill()

	server.learner("--resume", "--out", first.checkpoint(), "--steps", "5000").exits(0, "Saved")
	worker.exits(0, "is complete")
	if after := first.progress(); after.Updates <= before.Updates || after.Steps < before.Steps+5000 {
		t.Errorf("the run went from %+v to %+v", before, after)
	}
	if joins := strings.Count(worker.output(), "joined"); joins != 3 {
		t.Errorf("the worker joined %d learners, not 3", joins)
	}
}

func TestAWorkerOfTheWrongVersionIsRefused(t *testing.T) {
	t.Parallel()
	server := startServer(t, jetStream)
	bucket := must((&Hub{connection: server.observe()}).openBucket(t.Context()))
	for reason, a := range map[string]announcement{
		"wrong version: the learner speaks protocol 2 and this worker protocol 1": {Protocol: 2, Features: agent.Features()},
		"wrong version: the learner's network reads other features":               {Protocol: protocol, Features: append(agent.Features(), "moon_phase")},
	} {
		worker := server.worker()
		worker.says("waiting")
		a.State = running
		must(bucket.Put(t.Context(), runKey, must(json.Marshal(a))))
		worker.exits(1, reason)
	}
}

func TestBadMessagesDoNoHarm(t *testing.T) {
	t.Parallel()
	server := startServer(t, jetStream)
	learner, run := server.learner(), server.observe()
	learner.says("open to workers")
	c := run.codec()
	sent := 0
	for _, messages := range spoiltUpdates(c) {
		for _, data := range messages {
			must(run.js.Publish(t.Context(), run.subject(), data))
			sent++
		}
	}
	learner.says("refused an update: wrong version: it is in protocol 2, not 1")
	bucket := must(run.js.KeyValue(t.Context(), run.bucket()))
	must(bucket.PutString(t.Context(), weightsKey, "not weights"))
	must(bucket.PutString(t.Context(), runKey, "not a run"))

	server.worker()
	run.advances(t, 10)
	learner.signal(os.Interrupt)
	learner.exits(0, fmt.Sprintf("and %d messages that were refused", sent))
	if p := learner.progress(); p.Steps <= 0 || p.Steps > maxSteps {
		t.Errorf("the run counts %d steps", p.Steps)
	}
}

func TestStaleWorkIsBounded(t *testing.T) {
	t.Parallel()
	server := startServer(t, jetStream)
	learner, run := server.learner(), server.observe()
	learner.says("open to workers")
	c := run.codec()
	queued := func() uint64 { return must(run.js.Stream(t.Context(), run.queue())).CachedInfo().State.Msgs }
	send := func() error {
		_, err := run.js.Publish(t.Context(), run.subject(), c.encodeUpdate(c.newUpdate()))
		return err
	}

	// All are taken at the first weights, so those after the 257th are too old.
	for range 300 {
		eventually(t, "room in the queue", func() bool { return send() == nil })
	}
	eventually(t, "an empty queue", func() bool { return queued() == 0 })
	learner.signal(os.Interrupt)
	learner.exits(0, "workers sent 300 updates")
	rows := strings.Fields(string(must(os.ReadFile(filepath.Join(learner.cmd.Dir, "policy.metrics.csv")))))
	if last := strings.Split(rows[len(rows)-1], ","); last[1] != "257" || last[3] != "43" {
		t.Errorf("%s updates were applied and %s dropped", last[1], last[3])
	}

	learner = server.learner()
	learner.says("open to workers")
	learner.kill()
	for range queueLength {
		if err := send(); err != nil {
			t.Fatal(err)
		}
	}
	if err := send(); err == nil || queued() != queueLength {
		t.Errorf("with no learner, the queue grows to %d", queued())
	}
}

func TestRunsShareAServerByName(t *testing.T) {
	t.Parallel()
	server := startServer(t, jetStream)
	learner := server.learner()
	learner.says("open to workers")
	server.learner().exits(1, `another learner has the run "default"`)

	worker := server.worker("--nats-run", "other")
	worker.says("waiting")
	server.learner("--nats-run", "other", "--steps", "2000").exits(0, "Saved")
	worker.exits(0, "is complete")
	learner.signal(os.Interrupt)
	learner.exits(1, "workers sent 0 updates")
}

func TestTheLearnerPutsBackWhatTheServerLoses(t *testing.T) {
	t.Parallel()
	server := startServer(t, jetStream)
	server.learner().says("open to workers")
	run := server.observe()
	for _, stream := range []string{run.queue(), "OBJ_" + run.bucket(), "KV_" + run.bucket()} {
		eventually(t, stream, func() bool { return run.js.DeleteStream(t.Context(), stream) == nil })
		eventually(t, stream+" to be back", func() bool { _, err := run.js.Stream(t.Context(), stream); return err == nil })
	}
	server.worker()
	run.advances(t, 10)
}

func TestNothingHangs(t *testing.T) {
	t.Run("the server is lost for good", func(t *testing.T) {
		t.Parallel()
		server := startServer(t, jetStream)
		learner := server.learner("--nats-wait", "2s", "--workers", "1")
		learner.says("open to workers")
		worker := server.worker("--nats-wait", "6s")
		learner.says("the first update from a worker")
		server.kill()
		learner.exits(1, "unreachable for 2s")
		worker.exits(1, "unreachable for 6s")

		server.learner().exits(1, "cannot connect to the NATS server at 127.0.0.1:")
		server.worker().exits(1, "cannot connect to the NATS server at 127.0.0.1:")
	})
	t.Run("the server is frozen", func(t *testing.T) {
		t.Parallel()
		server := startServer(t, jetStream)
		waiting := server.worker("--nats-wait", "4s")
		waiting.says("waiting")
		server.signal(syscall.SIGSTOP)
		server.worker().exits(1, "cannot connect")
		waiting.exits(1, "has not answered for 4s")
	})
	t.Run("the server is unsuitable", func(t *testing.T) {
		t.Parallel()
		startServer(t, "").learner().exits(1, "offers no JetStream")
		startServer(t, jetStream).learner("--hidden", "512").exits(1, "raise its max_payload")
		startServer(t, "jetstream { store_dir: store, max_memory_store: 100 }").learner().exits(1, "cannot hold the run")
		const noWeights = `no_auth_user: ann, authorization { users: [{user: ann, password: a, permissions: {publish: {deny: "$KV.*.weights"}}}] }`
		startServer(t, jetStream+noWeights).learner().exits(1, "cannot hold the run")
	})
	t.Run("nobody comes", func(t *testing.T) {
		t.Parallel()
		server := startServer(t, jetStream)
		server.worker("--nats-wait", "1s").exits(1, "no learner has been heard")
		server.learner("--nats-wait", "1s").exits(1, "no worker has sent an update")
		server.learner("--time", "1s").exits(1, "nothing was learnt")
	})
}

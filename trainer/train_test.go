package trainer

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/roost/roost/agent"
	"github.com/roost/roost/agent/packer"
	"github.com/roost/roost/checkpoints"
	"github.com/roost/roost/env"
	"github.com/roost/roost/env/trace"
	"github.com/roost/roost/models"
	"github.com/roost/roost/trainer/internal/rl"
)

// smallProblems are four jobs at once for one GPU. The longest is urgent in half
// of them, so neither shortest first nor longest first is best.
func smallProblems() (episodes []Episode) {
	cluster := must(env.NewCluster(must(env.ParseCluster("v100=1x1")), nil))
	random := rand.New(rand.NewPCG(1, 1))
	for e := range 8 {
		var jobs []env.Job
		for i, rank := range random.Perm(4) {
			job := env.Job{Name: fmt.Sprint(i), GPUs: 1, Duration: []float64{100, 200, 300, 400}[rank]}
			if rank == 3 && e%2 == 0 {
				job.Deadline = 450
			}
			jobs = append(jobs, job)
		}
		episodes = append(episodes, Episode{Cluster: cluster, Jobs: jobs, Options: env.DefaultOptions()})
	}
	return episodes
}

// Shortest first has JCTs of 100, 300, 600 and 1000 against ideal times that add
// up to 1000. The urgent job first gives 400, 500, 700 and 1000, and saves 1/4.
const bestSmallCost = (0.25*(2.0-1) + 0.25*(2.6-1)) / 2

func smallConfig() Config {
	c := DefaultConfig()
	c.Train, c.Valid, c.Workers, c.Steps, c.WarmStart = smallProblems(), smallProblems(), 1, 40_000, 0
	return c
}

func TestEachAlgorithmFindsTheBestSchedule(t *testing.T) {
	for _, algo := range []string{rl.A3C, rl.DQN} {
		for _, textbook := range []bool{false, true} {
			c := smallConfig()
			c.Algo, c.Textbook = algo, textbook
			curve := must(Train(t.Context(), c)).Curve
			if last := curve[len(curve)-1].ValidCost; math.Abs(last-bestSmallCost) > 1e-9 {
				t.Errorf("%s (textbook: %v) ends at %.4f, and the best is %.4f", algo, textbook, last, bestSmallCost)
			}
		}
	}
}

func TestSeveralWorkersLearnTogether(t *testing.T) {
	c := smallConfig()
	c.Workers = 4
	if cost := must(Train(t.Context(), c)).Checkpoint.Progress.ValidCost; math.Abs(cost-bestSmallCost) > 1e-9 {
		t.Errorf("the best cost is %.4f, not %.4f", cost, bestSmallCost)
	}
}

func TestOneWorkerRepeatsExactly(t *testing.T) {
	c := smallConfig()
	c.Steps, c.WarmStart = 10_000, 10
	first, second := must(Train(t.Context(), c)).Checkpoint, must(Train(t.Context(), c)).Checkpoint
	if !slices.Equal(first.Latest.Params(), second.Latest.Params()) || !slices.Equal(first.Net.Params(), second.Net.Params()) {
		t.Error("two runs of one seed differ")
	}
}

func TestANetworkFarBehindThePackerIsNotTrusted(t *testing.T) {
	c, cluster := DefaultConfig(), must(env.NewCluster(must(env.ParseCluster(trace.DefaultCluster)), nil))
	c.Train, c.Workers, c.Steps, c.WarmStart = must(GeneratedEpisodes(cluster, 3, env.DefaultOptions(), 1)), 1, 500, 0
	c.Valid = c.Train
	training := must(Train(t.Context(), c))
	if !training.FarBehind() {
		t.Fatalf("after %d steps the network costs only %v", c.Steps, training.Checkpoint.Progress.ValidCost)
	}
	options := agent.DefaultOptions()
	options.Checkpoint = training.Checkpoint
	for _, e := range c.Valid {
		gym := must(e.Gym())
		if got, want := must(gym.Play(must(agent.NewAgent(options)), 1)).Cost, must(gym.Play(packer.New(), 1)).Cost; got != want {
			t.Errorf("the agent costs %v, and the packer %v", got, want)
		}
	}
}

// cancelOnWrite stands for a user who presses Ctrl-C on seeing the first progress.
type cancelOnWrite context.CancelFunc

func (cancel cancelOnWrite) Write(p []byte) (int, error) {
	cancel()
	return len(p), nil
}

func TestAnInterruptedRunIsSavedAndResumes(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	c := smallConfig()
	c.Out, c.Metrics = filepath.Join(t.TempDir(), "policy"), filepath.Join(t.TempDir(), "metrics")
	c.Steps, c.Progress = 800_000, cancelOnWrite(cancel)
	first := must(Train(ctx, c))
	saved := must(checkpoints.Load(c.Out))
	if p := saved.Progress; p.Steps == 0 || p.Steps >= c.Steps || saved.Calibration == nil {
		t.Fatalf("saved %+v, with calibration %v", p, saved.Calibration)
	}

	c.Init, c.Resume, c.Steps, c.Progress = saved, true, 5000, nil
	second := must(Train(t.Context(), c))
	if p := must(checkpoints.Load(c.Out)).Progress; p.Steps < saved.Progress.Steps+5000 || p.ValidCost > saved.Progress.ValidCost {
		t.Errorf("%+v resumed to %+v", saved.Progress, p)
	}
	if got, want := second.VsPacker.Mean, second.Checkpoint.Progress.ValidCost-second.PackerCost; math.Abs(got-want) > 1e-9 || second.Earlier != saved.Progress {
		t.Errorf("it differs from the packer by %v, not %v, and came with %+v", got, want, second.Earlier)
	}
	if rows, want := strings.Count(string(must(os.ReadFile(c.Metrics))), "\n"), 1+len(first.Curve)+len(second.Curve); rows != want {
		t.Errorf("the metrics file has %d lines, not %d", rows, want)
	}
}

func TestARunKeepsTheFeaturesOfItsCheckpoint(t *testing.T) {
	c, names := smallConfig(), []string{"slack", "loses", "job_savable", "start", "ideal", "added_cost"}
	c.Init = &checkpoints.Checkpoint{Net: must(models.New(len(names), 32, 1)), Features: names}
	c.Out = filepath.Join(t.TempDir(), "policy")
	for _, c.Resume = range []bool{false, true} {
		before := c.Init.Progress.Updates
		must(Train(t.Context(), c))
		c.Init = must(checkpoints.Load(c.Out))
		if p := c.Init.Progress; !slices.Equal(c.Init.Features, names) || p.Updates <= before || math.Abs(p.ValidCost-bestSmallCost) > 1e-9 {
			t.Errorf("resume %v: the features are %v after %+v", c.Resume, c.Init.Features, p)
		}
		if cal, start := c.Init.Calibration, slices.Index(names, "start"); cal.Low[start] < 0 || cal.High[start] != 1 {
			t.Errorf("resume %v: the flag start ranges from %v to %v", c.Resume, cal.Low[start], cal.High[start])
		}
	}
}

func TestStaleGradientsAreDropped(t *testing.T) {
	c := smallConfig()
	net := must(models.New(4, 32, 1))
	l := newLearner(&c, net, budget{started: time.Now(), steps: 1000, before: checkpoints.Progress{Updates: 1000}})
	low, high := rl.EmptyRanges(net.Inputs())
	update := rl.Update{Gradient: slices.Repeat([]float32{1}, len(net.Params())), Low: low, High: high}
	for _, update.Version = range []int64{1000 - maxStaleness - 1, 1000 - maxStaleness} {
		if err := l.Push(t.Context(), &update); err != nil {
			t.Fatal(err)
		}
	}
	if r := l.report(); r.dropped != 1 || r.progress.Updates != 1001 {
		t.Errorf("%d dropped, %d updates", r.dropped, r.progress.Updates)
	}
}

func TestEpisodesWithoutAChoiceAreRefused(t *testing.T) {
	c := smallConfig()
	c.Train = []Episode{{Cluster: c.Train[0].Cluster, Jobs: c.Train[0].Jobs[:1], Options: env.DefaultOptions()}}
	if _, err := Train(t.Context(), c); err == nil || !strings.Contains(err.Error(), "nothing to learn") {
		t.Errorf("got %v", err)
	}
}

func TestOnlyAResumedRunFinishesTheWarmStart(t *testing.T) {
	c := smallConfig()
	c.Steps, c.WarmStart = 500, 400
	c.Init = must(Train(t.Context(), c)).Checkpoint
	for resume, want := range map[bool]int{true: 400 - int(c.Init.Progress.Updates), false: 0} {
		c.Resume = resume
		if left := must(newRun(t.Context(), c)).learner.imitateUntil; left != want {
			t.Errorf("with Resume %v, %d updates imitate, not %d", resume, left, want)
		}
	}
}

func TestARunInterruptedBeforeItLearnsSavesNothing(t *testing.T) {
	c := smallConfig()
	c.Out = filepath.Join(t.TempDir(), "policy")
	r := must(newRun(t.Context(), c))
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := r.learn(ctx); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	if _, err := os.Stat(c.Out); err == nil {
		t.Error("an untrained network was saved")
	}
}

func TestARunThatTimesOutBeforeItLearnsSavesNothing(t *testing.T) {
	c := smallConfig()
	c.Out, c.Steps, c.Time = filepath.Join(t.TempDir(), "policy"), 0, time.Millisecond
	r := must(newRun(t.Context(), c))
	r.config.Workers = 0 // as when none joins
	if err := r.learn(t.Context()); err == nil || !strings.Contains(err.Error(), "nothing was learnt") {
		t.Errorf("got %v", err)
	}
	if _, err := os.Stat(c.Out); err == nil {
		t.Error("an untrained network was saved")
	}
}

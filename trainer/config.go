package trainer

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"runtime"
	"strconv"
	"time"

	"github.com/roost/roost/agent"
	"github.com/roost/roost/checkpoints"
	"github.com/roost/roost/env"
	"github.com/roost/roost/models"
	"github.com/roost/roost/trainer/internal/rl"
)

// maxWorkers bounds the workers of one process. It is above any machine's cores, and refuses a slip of
// the keyboard before each worker takes memory for its replay buffer.
const maxWorkers = 4096

// A Config describes a training run. Start from [DefaultConfig].
type Config struct {
	// Algo is "a3c" or "dqn".
	Algo string
	// Textbook learns from rewards alone, in place of branched rollouts. It is
	// there for comparison, and learns a weaker policy.
	Textbook bool
	// WarmStart is how many updates imitate the packer first; 0 for none. It does
	// not apply to a network from Init, though Resume finishes that run's own.
	WarmStart int
	// Architecture is one of [models.Architectures]; empty for the default. A network
	// from Init keeps its own.
	Architecture string
	// Hidden is the width of the hidden layers, a multiple of 32. A network from
	// Init keeps its own.
	Hidden int
	// LearningRate is Adam's at the start, above 0. It falls in a line to zero.
	LearningRate float64

	// Time is how long to learn and then calibrate. With Init, 0 only calibrates.
	Time time.Duration
	// Steps, if above 0, ends the run after so many gym steps in place of Time.
	// With one worker, a seed then repeats exactly.
	Steps int64
	// Workers is how many play in this process. One for each core is a good value.
	// With NATS it may be 0.
	Workers int
	Seed    uint64
	// NATS, if its URL is set, lets workers on other machines join through [Work].
	NATS NATS

	// Train are the episodes to learn from. Valid pick the best network and
	// calibrate its confidence. Neither may be empty.
	Train, Valid []Episode
	// Unseen, if set, has jobs that play no part in training, on which it ends with a [Verdict].
	Unseen *Episode
	// Init, if set, is the checkpoint to start from.
	Init *checkpoints.Checkpoint
	// Resume continues Init's own run: from its last weights, not its best, with
	// its optimiser's state, and counting on from its progress.
	Resume bool

	// Out, if set, is the file that always holds the best checkpoint so far.
	Out string
	// Metrics, if set, is a CSV file that gets a row for each [Point].
	Metrics string
	// TensorBoard, if set, is a folder that gets the same as TensorBoard events.
	TensorBoard string
	// Progress, if set, gets a progress bar, or lines if it is not a terminal.
	Progress io.Writer
}

// DefaultConfig returns the settings with which Roost's figures were measured.
func DefaultConfig() Config {
	return Config{
		Algo: rl.A3C, WarmStart: 400, Architecture: models.MLP, Hidden: 32, LearningRate: 0.001,
		Time: 5 * time.Minute, Workers: runtime.GOMAXPROCS(0), Seed: 1,
		NATS: NATS{Run: "default", Wait: 2 * time.Minute},
	}
}

func (c *Config) validate() error {
	switch {
	case c.Algo != rl.A3C && c.Algo != rl.DQN:
		return fmt.Errorf("algo: %q is neither %s nor %s", c.Algo, rl.A3C, rl.DQN)
	case c.WarmStart < 0:
		return fmt.Errorf("warm-start: %d is below 0", c.WarmStart)
	case !(c.LearningRate > 0 && c.LearningRate <= 1):
		return fmt.Errorf("learning-rate: %v is not above 0 and at most 1", c.LearningRate)
	case c.Steps < 0:
		return fmt.Errorf("steps: %d is below 0", c.Steps)
	case c.Time < 0 || c.onlyCalibrates() && c.Init == nil:
		return fmt.Errorf("time: %v leaves none to train in", c.Time)
	case c.Workers < 0 || c.Workers > maxWorkers || c.Workers == 0 && c.NATS.URL == "":
		return fmt.Errorf("workers: %d is not between 1 and %d (0 needs --nats)", c.Workers, maxWorkers)
	case len(c.Train) == 0 || len(c.Valid) == 0:
		return errors.New("training needs episodes to learn from, and others to validate on")
	case c.Resume && c.Init == nil:
		return errors.New("resume: there is no checkpoint to continue")
	case c.Resume && c.Init.Training["algo"] != c.Algo:
		return fmt.Errorf("resume: the checkpoint was trained with --algo %s, not %s", c.Init.Training["algo"], c.Algo)
	case c.Init != nil:
		return agent.Check(c.Init)
	}
	return nil
}

func (c *Config) onlyCalibrates() bool { return c.Time == 0 && c.Steps == 0 }

// fineTunes reports whether the run, or the one that it resumes, began with a trained network.
func (c *Config) fineTunes() bool {
	return c.Init != nil && (!c.Resume || c.Init.Training["fine_tuned"] == "true")
}

// settings are what a checkpoint records of its training.
func (c *Config) settings() map[string]string {
	settings := map[string]string{
		"algo":           c.Algo,
		"textbook":       strconv.FormatBool(c.Textbook),
		"fine_tuned":     strconv.FormatBool(c.fineTunes()),
		"warm_start":     strconv.Itoa(c.WarmStart),
		"architecture":   c.Architecture,
		"hidden":         strconv.Itoa(c.Hidden),
		"learning_rate":  strconv.FormatFloat(c.LearningRate, 'g', -1, 64),
		"time":           c.Time.String(),
		"steps":          strconv.FormatInt(c.Steps, 10),
		"workers":        strconv.Itoa(c.Workers),
		"seed":           strconv.FormatUint(c.Seed, 10),
		"train_episodes": strconv.Itoa(len(c.Train)),
		"valid_episodes": strconv.Itoa(len(c.Valid)),
	}
	maps.Copy(settings, gymSettings(c.Train[0].Options))
	return settings
}

// gymSettings are the rules under which a network learns, spelt as their flags take them.
func gymSettings(o env.Options) map[string]string {
	settings := map[string]string{
		"run_times":   "known",
		"max_wait":    asDuration(o.MaxWait),
		"guard_share": strconv.FormatFloat(cmp.Or(o.GuardShare, env.DefaultGuardShare), 'g', -1, 64),
		"fair_share":  strconv.FormatBool(o.FairShare != nil),
	}
	if o.HiddenRunTimes {
		settings["run_times"] = "hidden"
	}
	if o.Restart.Allowed() {
		settings["restart"] = asDuration(float64(*o.Restart))
	}
	if f := o.Failures; f != nil && f.Every > 0 {
		settings["fail_every"], settings["repair"], settings["save_every"] = asDuration(f.Every), asDuration(f.Repair), asDuration(f.SaveEvery)
	}
	if f := o.FairShare; f != nil && len(f.Weights)+len(f.Quotas) > 0 {
		accounts, _ := json.Marshal(f) // the gym has checked that the weights are finite
		settings["accounts"] = string(accounts)
	}
	return settings
}

func asDuration(seconds float64) string {
	return time.Duration(seconds * float64(time.Second)).String()
}

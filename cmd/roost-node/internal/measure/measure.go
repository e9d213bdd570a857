// Package measure builds a profile by running training commands briefly, alone
// and in pairs, and reading their progress and the GPUs' memory.
package measure

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/roost/roost/cmd/roost-node/internal/gpu"
	"github.com/roost/roost/env/profile"
)

// idleShare is the most of its memory or time that a GPU may use and count as idle. It lets the driver
// and a desktop pass; more would let another job skew the measurement.
const idleShare = 0.05

// A Job is a model's name and the shell command that trains it.
type Job struct{ Model, Command string }

// ParseJob reads MODEL=COMMAND.
func ParseJob(text string) (Job, error) {
	model, command, _ := strings.Cut(text, "=")
	job := Job{strings.TrimSpace(model), strings.TrimSpace(command)}
	if job.Model == "" || job.Command == "" {
		return job, fmt.Errorf("--job: %q is not MODEL=COMMAND, as in 'bert=python train.py'", text)
	}
	return job, nil
}

// Config says what to measure.
type Config struct {
	Jobs []Job
	// Sizes are the GPU counts at which each job runs alone.
	Sizes []int
	// Pairs also runs every two jobs together on one GPU, and each with itself.
	Pairs bool
	// Devices are the indices of the GPUs to use. None means idle ones.
	Devices []int
	// Type names the GPU type in the profile. Empty means the driver's name.
	Type string
	// Progress finds the step counter in a line of output, in any of its groups.
	Progress *regexp.Regexp
	// WarmUp passes between a run's first progress and its measurement, which
	// lasts for Duration. Patience bounds each wait for progress.
	WarmUp, Duration, Patience time.Duration
}

func (c *Config) validate() error {
	switch {
	case len(c.Jobs) == 0:
		return errors.New("--job: give at least one, as in --job 'bert=python train.py'")
	case len(c.Sizes) == 0 || slices.Min(c.Sizes) < 1:
		return errors.New("--gpus: give counts of 1 or more")
	case c.Pairs && !slices.Contains(c.Sizes, 1):
		return errors.New("--gpus: pairs are measured against one GPU alone, so include 1, or give --pairs=false")
	case c.Progress.NumSubexp() == 0:
		return errors.New(`--progress: it needs a group for the counter, as in 'step (\d+)'`)
	case c.WarmUp < 0 || c.Duration < time.Millisecond || c.Patience <= 0:
		return errors.New("--duration and --patience must be above 0, and --warm-up at least 0")
	}
	// The profile's own rules on names and repeats are best met before any run.
	var trial profile.Table
	for _, job := range c.Jobs {
		for _, size := range c.Sizes {
			trial.Speeds = append(trial.Speeds, profile.Speed{Model: job.Model, Type: cmp.Or(c.Type, "GPU"), GPUs: size})
		}
	}
	if _, err := profile.New(trial); err != nil {
		return fmt.Errorf("--job, --gpus and --gpu-type would give a bad profile: %w", err)
	}
	return nil
}

// choose returns enough GPUs of one type for the largest size.
func (c *Config) choose(all []gpu.Status) ([]gpu.Status, error) {
	var usable []gpu.Status
	for i, index := range c.Devices {
		switch {
		case index < 0 || index >= len(all):
			return nil, fmt.Errorf("--devices: %d is not between 0 and %d", index, len(all)-1)
		case slices.Contains(c.Devices[:i], index):
			return nil, fmt.Errorf("--devices: %d is given twice", index)
		case !all[index].Healthy:
			return nil, fmt.Errorf("--devices: GPU %d is sick: %s", index, all[index].Problem)
		}
		usable = append(usable, all[index])
	}
	if len(c.Devices) == 0 {
		usable = slices.DeleteFunc(slices.Clone(all), func(g gpu.Status) bool {
			return !g.Healthy || g.MemoryUsed > idleShare*g.MemoryTotal || g.Utilisation != nil && *g.Utilisation > idleShare
		})
	}
	need, byType := slices.Max(c.Sizes), map[string][]gpu.Status{}
	for _, g := range usable {
		byType[g.Type] = append(byType[g.Type], g)
		if len(byType[g.Type]) == need {
			return byType[g.Type], nil
		}
	}
	if len(c.Devices) > 0 {
		return nil, fmt.Errorf("--devices: it names fewer than %d GPUs of one type", need)
	}
	return nil, fmt.Errorf("too few GPUs of one type are healthy and idle for a job on %d; --devices takes busy ones too", need)
}

// A survey is one series of runs.
type survey struct {
	*Config
	driver gpu.Driver
	log    io.Writer
	gpus   []gpu.Status
	table  profile.Table
	// alone is each model's speed on one GPU.
	alone map[string]float64
}

// Run makes the measurements, and logs each. With an error it still returns
// those that were finished.
func Run(ctx context.Context, c Config, driver gpu.Driver, log io.Writer) (profile.Table, error) {
	if err := c.validate(); err != nil {
		return profile.Table{}, err
	}
	all, err := driver.Read()
	if err != nil {
		return profile.Table{}, err
	}
	s := survey{Config: &c, driver: driver, log: log, alone: map[string]float64{}}
	s.gpus, err = c.choose(all)
	if err != nil {
		return profile.Table{}, err
	}
	c.Type = strings.ToLower(cmp.Or(c.Type, s.gpus[0].Type))
	s.table.Capacity, s.table.Memory = map[string]float64{c.Type: s.gpus[0].MemoryTotal}, map[string]float64{}
	err = s.measureAll(ctx)
	return s.table, err
}

func (s *survey) measureAll(ctx context.Context) error {
	runs := len(s.Jobs) * len(s.Sizes)
	if s.Pairs {
		runs += len(s.Jobs) * (len(s.Jobs) + 1) / 2
	}
	fmt.Fprintf(s.log, "runs to make on %s: %d, of at least %v each\n", s.Type, runs, s.WarmUp+s.Duration)
	for _, size := range s.Sizes {
		for _, job := range s.Jobs {
			if err := s.measureAlone(ctx, job, size); err != nil {
				return err
			}
		}
	}
	if !s.Pairs {
		return nil
	}
	for i, a := range s.Jobs {
		for _, b := range s.Jobs[i:] {
			if err := s.measurePair(ctx, a, b); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *survey) measureAlone(ctx context.Context, job Job, size int) error {
	r := run{driver: s.driver, gpus: s.gpus[:size]}
	rates, err := r.measure(ctx, s.Config, job)
	if err != nil {
		return err
	}
	// Each printed step is one step of every worker, and a profile adds them up.
	speed := rounded(rates[0] * float64(size))
	s.table.Speeds = append(s.table.Speeds, profile.Speed{Model: job.Model, Type: s.Type, GPUs: size, Steps: speed})
	s.table.Memory[job.Model] = max(s.table.Memory[job.Model], r.memory)
	if size == 1 {
		s.alone[job.Model] = speed
	}
	fmt.Fprintf(s.log, "%s on %d × %s: %v steps/s, %v MiB\n", job.Model, size, s.Type, speed, r.memory)
	if r.memory == 0 {
		fmt.Fprintf(s.log, "warning: %s was not seen to use GPU memory; did it run on the CPU?\n", job.Model)
	}
	return nil
}

func (s *survey) measurePair(ctx context.Context, a, b Job) error {
	r := run{driver: s.driver, gpus: s.gpus[:1]}
	rates, err := r.measure(ctx, s.Config, a, b)
	pair := profile.Pair{A: a.Model, B: b.Model, Type: s.Type, GPUs: 1}
	switch _, crashed := errors.AsType[crash](err); {
	case crashed:
		fmt.Fprintf(s.log, "%s beside %s cannot share a GPU: %v\n", a.Model, b.Model, err)
	case err != nil:
		return err
	default:
		if a == b {
			rates[0] = (rates[0] + rates[1]) / 2
			rates[1] = rates[0]
		}
		pair.SpeedA, pair.SpeedB = rounded(min(1, rates[0]/s.alone[a.Model])), rounded(min(1, rates[1]/s.alone[b.Model]))
		fmt.Fprintf(s.log, "%s beside %s: %.2f and %.2f of their speeds alone\n", a.Model, b.Model, pair.SpeedA, pair.SpeedB)
	}
	s.table.Pairs = append(s.table.Pairs, pair)
	return nil
}

// rounded keeps four figures, which is more than a brief run can tell.
func rounded(x float64) float64 {
	short, _ := strconv.ParseFloat(strconv.FormatFloat(x, 'g', 4, 64), 64) // what was just formatted parses
	return short
}

package measure

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"time"

	"github.com/roost/roost/cmd/roost-node/internal/gpu"
)

const (
	// pollInterval is how often a run looks at its processes and their memory: often enough to see a brief
	// peak, and seldom enough not to slow what is measured.
	pollInterval = 50 * time.Millisecond
	// gracePeriod is how long a command has between SIGTERM and SIGKILL: time to free its GPU, but not to
	// hold up each of many runs.
	gracePeriod = 5 * time.Second
)

// A process is a job's running command.
type process struct {
	job   Job
	meter *meter
	// ended is closed once the command has exited, with the result in err.
	ended chan struct{}
	err   error
}

// A crash is a command that failed, as it does when it runs out of memory.
type crash struct{ error }

// A run is one or two jobs on the same GPUs.
type run struct {
	driver    gpu.Driver
	gpus      []gpu.Status
	processes []*process
	// memory is the most that was seen in use on any of the GPUs, beyond what
	// they held before the first run, in MiB. NVML's figures for single processes
	// would not do: inside a container their ids are not ours.
	memory float64
}

// measure runs the jobs together and returns each one's printed steps per second.
func (r *run) measure(ctx context.Context, c *Config, jobs ...Job) ([]float64, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer func() {
		cancel()
		for _, p := range r.processes {
			<-p.ended
		}
	}()
	for _, job := range jobs {
		if err := r.launch(ctx, job, &meter{pattern: c.Progress, now: time.Now}); err != nil {
			return nil, err
		}
	}
	if err := r.watch(ctx, 0, c.Patience, (*meter).progressed); err != nil {
		return nil, err
	}
	if err := r.watch(ctx, c.WarmUp, c.Patience, (*meter).progressed); err != nil {
		return nil, err
	}
	for _, p := range r.processes {
		p.meter.start()
	}
	// Lines that arrive in one burst, from a buffer, span too little time to count.
	covered := func(m *meter) bool { _, span := m.rate(); return span >= c.Duration/2 }
	if err := r.watch(ctx, c.Duration, c.Patience, covered); err != nil {
		return nil, err
	}
	rates := make([]float64, len(jobs))
	for i, p := range r.processes {
		rates[i], _ = p.meter.rate()
	}
	return rates, nil
}

func (r *run) launch(ctx context.Context, job Job, output *meter) error {
	var uuids []string
	for _, g := range r.gpus {
		uuids = append(uuids, g.UUID) // CUDA and NVML may number the GPUs differently
	}
	cmd := exec.CommandContext(ctx, "sh", "-c", job.Command)
	cmd.Env = append(os.Environ(), "PYTHONUNBUFFERED=1", "CUDA_VISIBLE_DEVICES="+strings.Join(uuids, ","),
		"ROOST_JOB_GPUS="+strconv.Itoa(len(r.gpus)), "ROOST_JOB_SLOT="+strconv.Itoa(len(r.processes)))
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = output, output, gracePeriod
	inOwnGroup(cmd)
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("starting %q: %w", job.Model, err)
	}
	p := &process{job: job, meter: output, ended: make(chan struct{})}
	r.processes = append(r.processes, p)
	go func() {
		p.err = cmd.Wait()
		killGroup(cmd)
		close(p.ended)
	}()
	return nil
}

// watch follows the run for at least the given time, and for up to patience
// longer until every process is ready.
func (r *run) watch(ctx context.Context, least, patience time.Duration, ready func(*meter) bool) error {
	ticker := time.NewTicker(pollInterval)
	defer ticker.Stop()
	for began := time.Now(); ; <-ticker.C {
		err := r.check()
		if ctx.Err() != nil { // before err, since stopping a command looks like a crash
			return errors.New("interrupted")
		}
		if err != nil {
			return err
		}
		var behind *process
		for _, p := range r.processes {
			if !ready(p.meter) {
				behind = p
			}
		}
		switch waited := time.Since(began); {
		case behind == nil && waited >= least:
			return nil
		case behind != nil && waited-least >= patience:
			return fmt.Errorf("%q printed no rising step counter that matches --progress within the --patience of %v%s",
				behind.job.Model, patience, behind.meter.lastWords())
		}
	}
}

// check samples memory, and fails if a process has ended or a GPU has fallen sick.
func (r *run) check() error {
	now, err := r.driver.Read()
	if err != nil {
		return err
	}
	for _, before := range r.gpus {
		if before.Index >= len(now) {
			return fmt.Errorf("GPU %d has vanished", before.Index)
		}
		g := now[before.Index]
		if !g.Healthy {
			return fmt.Errorf("GPU %d has fallen sick: %s", g.Index, g.Problem)
		}
		r.memory = max(r.memory, g.MemoryUsed-before.MemoryUsed)
	}
	for _, p := range r.processes {
		select {
		case <-p.ended:
			if _, failed := errors.AsType[*exec.ExitError](p.err); failed {
				return crash{fmt.Errorf("%q failed with %w%s", p.job.Model, p.err, p.meter.lastWords())}
			}
			return fmt.Errorf("%q ended before its measurement did; let it train for longer, and in the foreground%s",
				p.job.Model, p.meter.lastWords())
		default:
		}
	}
	return nil
}

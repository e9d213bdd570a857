//go:build unix

package measure

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/roost/roost/cmd/roost-node/internal/gpu"
	"github.com/roost/roost/env/profile"
)

// The test binary is also the training command.
func TestMain(m *testing.M) {
	if model := os.Getenv("TRAIN"); model != "" {
		train(model, os.Getenv("RESIDENTS"))
		return
	}
	os.Exit(m.Run())
}

// train keeps a file in a folder that stands for the GPU's memory. It does 1,000
// steps a second by the clock, however busy the machine is, and a tenth of that
// in company. Two jobs called "large" do not fit.
func train(model, folder string) {
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, syscall.SIGTERM)
	own := filepath.Join(folder, model+os.Getenv("ROOST_JOB_SLOT"))
	if err := os.WriteFile(own, nil, 0o600); err != nil {
		panic(err)
	}
	defer os.Remove(own)
	for steps, last := 0.0, time.Now(); len(stop) == 0; time.Sleep(5 * time.Millisecond) {
		residents, _ := filepath.Glob(folder + "/*")
		if large, _ := filepath.Glob(folder + "/large*"); len(large) > 1 {
			os.Remove(own)
			panic("CUDA out of memory")
		}
		speed, now := 1000.0, time.Now()
		if len(residents) > 1 {
			speed /= 10
		}
		steps, last = steps+speed*now.Sub(last).Seconds(), now
		fmt.Println("step", int(steps))
	}
}

// A machine has a busy GPU and two idle ones, on which each resident takes 3,000 MiB.
type machine struct{ folder string }

func (machine) Close() error { return nil }

func (m machine) Read() ([]gpu.Status, error) {
	residents, err := os.ReadDir(m.folder)
	gpus := make([]gpu.Status, 3)
	for i := range gpus {
		gpus[i] = gpu.Status{Index: i, UUID: fmt.Sprint("GPU-", i), Type: "Tesla T4", Healthy: true,
			MemoryTotal: 15360, MemoryUsed: 100 + 3000*float64(len(residents))}
	}
	gpus[0].MemoryUsed = 9000
	return gpus, err
}

func quick(jobs ...Job) Config {
	return Config{Jobs: jobs, Sizes: []int{1}, Progress: regexp.MustCompile(DefaultProgress),
		WarmUp: 50 * time.Millisecond, Duration: 300 * time.Millisecond, Patience: time.Minute}
}

func TestProfileOfRealProcesses(t *testing.T) {
	m := machine{t.TempDir()}
	t.Setenv("RESIDENTS", m.folder)
	t.Setenv("TRAINER", os.Args[0])
	onIdleGPUs := `case $ROOST_JOB_GPUS:$CUDA_VISIBLE_DEVICES in 1:GPU-1|2:GPU-1,GPU-2) ;; *) exit 9;; esac; `
	c := quick(Job{"small", onIdleGPUs + `TRAIN=small "$TRAINER"`}, Job{"large", `TRAIN=large "$TRAINER"`})
	c.Sizes, c.Pairs = []int{1, 2}, true
	var log strings.Builder
	table, err := Run(t.Context(), c, m, &log)
	if err != nil {
		t.Fatal(err)
	}
	p, err := profile.New(table)
	if err != nil {
		t.Fatal(err)
	}
	if one, two := p.Speed("small", "t4", 1, false), p.Speed("small", "t4", 2, false); one < 400 || one > 2500 || two < 800 || two > 5000 {
		t.Errorf("speeds %v and %v, want about 1,000 and 2,000", one, two)
	}
	if p.Memory("small") != 3000 || p.Capacity("t4") != 15360 {
		t.Errorf("%v of %v MiB", p.Memory("small"), p.Capacity("t4"))
	}
	for _, partner := range p.Models() {
		if a, b := p.Pair("small", partner, "t4", 1); min(a, b) <= 0 || max(a, b) > 0.6 {
			t.Errorf("beside %s: speeds %v and %v, want about 0.1", partner, a, b)
		}
	}
	if a, _ := p.WithPredictedPairs().Pair("large", "large", "t4", 1); a != 0 || !strings.Contains(log.String(), "cannot share") {
		t.Errorf("a pair that crashed runs at %v; log:\n%s", a, &log)
	}
	if left, _ := os.ReadDir(m.folder); len(left) > 0 {
		t.Errorf("%v still run", left)
	}
}

func TestWhatCannotBeMeasuredIsExplained(t *testing.T) {
	command := func(text string) func(*Config) { return func(c *Config) { c.Jobs[0].Command = text } }
	for want, change := range map[string]func(*Config){
		`"m" failed with exit status 3; its output ended with` + "\n    \"no module\"": command("printf 'no module' >&2; exit 3"),

		"ended before its measurement":  command("echo step 1"),
		"no rising step counter":        func(c *Config) { c.Jobs[0].Command, c.Patience = "exec sleep 60", time.Millisecond },
		"too few GPUs":                  func(c *Config) { c.Sizes = []int{3} },
		"--devices: 3 is not between":   func(c *Config) { c.Devices = []int{3} },
		"--devices: 1 is given twice":   func(c *Config) { c.Devices = []int{1, 1} },
		`"m" on 1 × GPU is given twice`: func(c *Config) { c.Jobs = append(c.Jobs, c.Jobs[0]) },
		"include 1":                     func(c *Config) { c.Sizes, c.Pairs = []int{2}, true },
		"needs a group":                 func(c *Config) { c.Progress = regexp.MustCompile("step") },
	} {
		c := quick(Job{"m", "true"})
		change(&c)
		if _, err := Run(t.Context(), c, machine{t.TempDir()}, io.Discard); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// A grandchild that ignores SIGTERM holds a pipe open, which ends only when it does.
func TestAnInterruptLeavesNoProcess(t *testing.T) {
	pipe := filepath.Join(t.TempDir(), "pipe")
	if err := syscall.Mkfifo(pipe, 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PIPE", pipe)
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	result := make(chan error, 1)
	go func() {
		_, err := Run(ctx, quick(Job{"m", `(trap '' TERM; exec >"$PIPE" 2>&1; sleep 20; echo survived) & wait`}), machine{t.TempDir()}, io.Discard)
		result <- err
	}()
	held, err := os.Open(pipe)
	if err != nil {
		t.Fatal(err)
	}
	defer held.Close()
	interrupt()
	if err := <-result; err == nil || err.Error() != "interrupted" {
		t.Errorf("got %v", err)
	}
	if said, err := io.ReadAll(held); err != nil || len(said) > 0 {
		t.Errorf("the grandchild says %q; error: %v", said, err)
	}
}

func TestSaveAddsToAProfile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "profile.yaml")
	for _, run := range []struct {
		gpuType       string
		speed, memory float64
	}{{"t4", 1, 900}, {"a100", 5, 1000}, {"t4", 2, 800}} {
		if err := Save(path, profile.Table{
			Speeds: []profile.Speed{{Model: "m", Type: run.gpuType, GPUs: 1, Steps: run.speed}},
			Pairs:  []profile.Pair{{A: "m", B: "m", Type: run.gpuType, GPUs: 1, SpeedA: run.speed / 10, SpeedB: run.speed / 10}},
			Memory: map[string]float64{"m": run.memory},
		}); err != nil {
			t.Fatal(err)
		}
	}
	p, err := profile.Load(path)
	if err != nil {
		t.Fatal(err)
	}
	if shared, _ := p.Pair("m", "m", "t4", 1); shared != 0.2 || p.Speed("m", "t4", 1, false) != 2 || p.Speed("m", "a100", 1, false) != 5 || p.Memory("m") != 1000 {
		t.Errorf("got %+v", p.Table())
	}
}

func TestOtherFilesAreNotOverwritten(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	for _, text := range []string{"my notes", `{"t4": {"('m', 1)": {"null": 1}}}`} {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if CheckOutput(path) == nil {
			t.Errorf("%q would be overwritten", text)
		}
	}
	if CheckOutput(filepath.Join(t.TempDir(), "absent", "profile.yaml")) == nil {
		t.Error("a missing folder is found only after the runs")
	}
}

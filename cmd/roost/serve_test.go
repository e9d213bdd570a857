//go:build unix

package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/roost/roost/internal/shareddata"
)

// TestServeProcess is the program that startServe runs.
func TestServeProcess(t *testing.T) {
	args := os.Getenv("SERVE_TEST_ARGS")
	if args == "" {
		t.Skip("it runs only as another test's child")
	}
	os.Args = strings.Split(args, "\n")
	main()
}

type serveProcess struct {
	*exec.Cmd
	t   *testing.T
	log *bufio.Scanner
	url string
}

func startServe(t *testing.T, args ...string) *serveProcess {
	p := &serveProcess{Cmd: exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestServeProcess$"), t: t}
	p.Env = append(os.Environ(), "SERVE_TEST_ARGS=roost\nserve\n--listen=127.0.0.1:0\n"+strings.Join(args, "\n"))
	stderr, err := p.StderrPipe()
	if err == nil {
		err = p.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = p.Wait() })
	p.log = bufio.NewScanner(stderr)
	var serving struct{ URL string }
	if err := json.Unmarshal(p.await("serving"), &serving); err != nil {
		t.Fatal(err)
	}
	p.url = serving.URL
	return p
}

func (p *serveProcess) await(message string) []byte {
	p.t.Helper()
	if !p.log.Scan() || !strings.Contains(p.log.Text(), message) {
		p.t.Fatalf("the server logged %q, want %q", p.log.Text(), message)
	}
	return p.log.Bytes()
}

func (p *serveProcess) signal(s syscall.Signal) {
	if err := p.Process.Signal(s); err != nil {
		p.t.Error(err)
	}
}

func succeeded(response *http.Response, err error) bool {
	if err != nil {
		return false
	}
	defer response.Body.Close()
	_, err = io.Copy(io.Discard, response.Body)
	return err == nil && response.StatusCode == http.StatusOK
}

func TestServeKeepsEveryAnswerThroughAKill(t *testing.T) {
	data := t.TempDir()
	p := startServe(t, "--data", data, "--policy", "packer")
	var answered sync.Map
	var callers sync.WaitGroup
	for caller := range 4 {
		callers.Go(func() {
			for i := 0; ; i++ {
				job := fmt.Sprintf("j%d-%d", caller, i)
				body := `{"now":0,"nodes":[{"name":"n","gpu_type":"t4","gpus":1}],"pending":[{"job":"` + job + `","gpus":1,"duration":9}]}`
				if !succeeded(http.Post(p.url+"/v1/decide", "application/json", strings.NewReader(body))) { //nolint:bodyclose // succeeded does
					return
				}
				answered.Store(job, true)
				if caller == 0 && i == 20 {
					p.signal(syscall.SIGKILL)
				}
			}
		})
	}
	callers.Wait()
	if _, killed := answered.Load("j0-20"); !killed {
		t.Fatal("the server failed before it was killed")
	}
	p = startServe(t, "--data", data)
	for job := range answered.Range {
		if !succeeded(http.Get(fmt.Sprint(p.url, "/v1/jobs/", job))) { //nolint:bodyclose // succeeded does
			t.Errorf("%s was answered, and is not in the log", job)
		}
	}
}

func TestReplayWithStopsAndFailuresIsEval(t *testing.T) {
	dir, p := t.TempDir(), startServe(t, "--policy=packer", "--max-wait=1h")
	jobs := "job,submit,gpus,duration,user\n"
	for i := range 30 {
		jobs += fmt.Sprintf("j%d,%d,%d,%d,u%d\n", i, 400*i, 1<<(i%3), 300+i*i*37%9000, i%4)
	}
	path := filepath.Join(dir, "jobs.csv")
	if err := os.WriteFile(path, []byte(jobs), 0o600); err != nil {
		t.Fatal(err)
	}
	workload := []string{"--trace", path, "--cluster=v100=3x4", "--max-wait=1h", "--restart=2m", "--fail-every=4h", "--run-times=hidden"}
	var printed strings.Builder
	for _, args := range [][]string{
		{"replay", "--server", p.url, "--schedule", filepath.Join(dir, "replayed.csv")},
		{"eval", "--policy=packer", "--schedule", dir},
	} {
		root := rootCommand()
		root.SetArgs(append(args, workload...))
		root.SetOut(&printed)
		root.SetErr(io.Discard)
		if err := root.ExecuteContext(t.Context()); err != nil {
			t.Fatal(err)
		}
	}
	if !regexp.MustCompile(`stops: [1-9]\d* by the server, [1-9]\d* by nodes`).MatchString(printed.String()) {
		t.Errorf("the replay printed %s", &printed)
	}
	replayed, _ := os.ReadFile(filepath.Join(dir, "replayed.csv"))
	evaluated, err := os.ReadFile(filepath.Join(dir, "packer", "jobs.csv"))
	if err != nil || string(replayed) != string(evaluated) {
		t.Errorf("the replay's schedule is not that of eval (%v)", err)
	}
}

func TestServeReloadsReplaysAndStops(t *testing.T) {
	dir := t.TempDir()
	checkpoint := filepath.Join(dir, "policy.safetensors")
	good, err := os.ReadFile(filepath.Join(shareddata.Root(t), "checkpoints", "default.safetensors"))
	if err != nil {
		t.Fatal(err)
	}
	save := func(content []byte) {
		if err := os.WriteFile(checkpoint, content, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	execute := func(args ...string) error {
		root := rootCommand()
		root.SetArgs(args)
		root.SetOut(io.Discard)
		root.SetErr(io.Discard)
		return root.ExecuteContext(t.Context())
	}
	save(good[:100])
	if err := execute("serve", "--listen=127.0.0.1:0", "--checkpoint", checkpoint); err == nil || !strings.Contains(err.Error(), checkpoint) {
		t.Fatalf("a bad checkpoint at start gave %v", err)
	}

	save(good)
	p := startServe(t, "--checkpoint", checkpoint, "--max-wait=0", "--time-limit=1ns", "--token=secret")
	p.signal(syscall.SIGHUP)
	p.await("reloaded")
	save(good[:100])
	p.signal(syscall.SIGHUP)
	p.await("keeping the old one")

	for _, args := range [][]string{
		{"replay", "--server", p.url, "--token=secret", "--schedule", filepath.Join(dir, "replayed.csv")},
		{"eval", "--policy=agent", "--episodes=1", "--schedule", dir},
	} {
		if err := execute(args...); err != nil {
			t.Fatal(err)
		}
	}
	replayed, _ := os.ReadFile(filepath.Join(dir, "replayed.csv"))
	evaluated, err := os.ReadFile(filepath.Join(dir, "agent", "generated-000.csv"))
	if err != nil || string(replayed) != string(evaluated) {
		t.Errorf("the replay's schedule is not that of eval (%v)", err)
	}

	p.signal(syscall.SIGTERM)
	p.await("stopped")
	if err := p.Wait(); err != nil {
		t.Errorf("the server ended with %v", err)
	}
}

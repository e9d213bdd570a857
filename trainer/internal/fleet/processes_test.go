//go:build workers

package fleet

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/roost/roost/checkpoints"
	"github.com/roost/roost/models"
)

// patience bounds every wait. It is far more than any needs, even on a busy machine.
const patience = 2 * time.Minute

var root = must(filepath.Abs("../../.."))

var roost = sync.OnceValue(func() string {
	build := exec.Command("go", "build", "-o", "bin/roost", "./cmd/roost")
	build.Dir = root
	if output, err := build.CombinedOutput(); err != nil {
		panic(fmt.Sprintf("building roost: %v\n%s", err, output))
	}
	return filepath.Join(root, "bin/roost")
})

func eventually(t testing.TB, what string, happened func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !happened(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// A process is killed when its test ends, and its output is shown if that failed.
type process struct {
	t      testing.TB
	cmd    *exec.Cmd
	log    string
	exited chan struct{}
}

func start(t testing.TB, program string, args ...string) *process {
	p := &process{t: t, cmd: exec.Command(program, args...), exited: make(chan struct{})}
	p.cmd.Dir = t.TempDir()
	p.log = filepath.Join(p.cmd.Dir, "output")
	output := must(os.Create(p.log))
	defer output.Close()
	p.cmd.Stdout, p.cmd.Stderr = output, output
	if err := p.cmd.Start(); err != nil {
		t.Fatal(err)
	}
	go func() {
		_ = p.cmd.Wait() // ProcessState has the outcome
		close(p.exited)
	}()
	t.Cleanup(func() {
		p.kill()
		if t.Failed() {
			t.Logf("%s %s:\n%s", filepath.Base(program), strings.Join(args, " "), p.output())
		}
	})
	return p
}

func (p *process) output() string       { return string(must(os.ReadFile(p.log))) }
func (p *process) signal(sig os.Signal) { _ = p.cmd.Process.Signal(sig) } // it may have exited

func (p *process) kill() {
	p.signal(os.Kill)
	<-p.exited
}

func (p *process) running() bool {
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

func (p *process) says(text string) {
	p.t.Helper()
	eventually(p.t, fmt.Sprintf("%q", text), func() bool { return !p.running() || strings.Contains(p.output(), text) })
	if !strings.Contains(p.output(), text) {
		p.t.Fatalf("a process exited without saying %q", text)
	}
}

// exits waits for a status, and checks the last words.
func (p *process) exits(status int, text string) {
	p.t.Helper()
	eventually(p.t, "a process to exit", func() bool { return !p.running() })
	if got := p.cmd.ProcessState.ExitCode(); got != status {
		p.t.Fatalf("a process exited with status %d, not %d", got, status)
	}
	p.says(text)
	lines := strings.Split(strings.TrimSpace(p.output()), "\n")
	p.t.Log(lines[len(lines)-1])
}

// A natsServer is a real one, on a loopback port of its own choice.
type natsServer struct {
	*process
	url, monitor string
	config       string
}

func startServer(t testing.TB, config string) *natsServer {
	s := &natsServer{config: config}
	s.listen(t, "127.0.0.1:-1")
	return s
}

const jetStream = "jetstream { store_dir: store }\n"

func (s *natsServer) listen(t testing.TB, address string) {
	program, err := exec.LookPath("nats-server")
	if err != nil {
		program = filepath.Join(root, ".tools/bin/nats-server") // from .ci/install-nats
	}
	dir := t.TempDir()
	config := write(t, "nats.conf", fmt.Sprintf("listen: %q\nhttp: \"127.0.0.1:-1\"\nports_file_dir: %q\n%s", address, dir, s.config))
	s.process = start(t, program, "--config", config)
	var ports struct{ Nats, Monitoring []string }
	s.says("Server is ready")
	eventually(t, "the server's ports", func() bool {
		files := must(filepath.Glob(filepath.Join(dir, "*.ports")))
		return len(files) == 1 && json.Unmarshal(must(os.ReadFile(files[0])), &ports) == nil
	})
	s.url, s.monitor = ports.Nats[0], ports.Monitoring[0]
}

// restart brings up a server that remembers nothing, on the same port.
func (s *natsServer) restart() { s.listen(s.t, must(hosts(s.url))) }

func write(t testing.TB, name, text string) string {
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func (s *natsServer) worker(args ...string) *process {
	return start(s.t, roost(), slices.Concat([]string{"worker", "--nats", s.url, "--workers", "1"}, args)...)
}

// learner starts one with no workers of its own and no warm start, so that all
// it learns comes through the server. Later arguments override earlier ones.
func (s *natsServer) learner(args ...string) *process {
	puzzles := must(filepath.Abs("testdata/puzzles"))
	return start(s.t, roost(), slices.Concat([]string{
		"train", "--nats", s.url, "--workers", "0", "--warm-start", "0", "--time", "1h",
		"--trace", puzzles, "--valid", puzzles, "--cluster", "v100=1x1",
	}, args)...)
}

func (p *process) checkpoint() string { return filepath.Join(p.cmd.Dir, "policy.safetensors") }

func (p *process) progress() checkpoints.Progress {
	return must(checkpoints.Load(p.checkpoint())).Progress
}

// observe returns a connection through which a test sees what is on the server.
func (s *natsServer) observe() *connection {
	c := must(dial(context.Background(), Server{URL: s.url, Run: "default", Wait: patience}, "test", log.New(io.Discard, "", 0)))
	s.t.Cleanup(c.nats.Close)
	return c
}

// codec returns that of the announced run.
func (c *connection) codec() codec {
	a := parseAnnouncement(must(c.readRun(context.Background())))
	return codec{a.ID, len(must(models.New(len(a.Features), a.Settings.Hidden, 1)).Params()), len(a.Features)}
}

// updates returns how many the learner has applied, or -1 if no weights are on the server.
func (c *connection) updates() int64 {
	bucket, err := c.js.KeyValue(context.Background(), c.bucket())
	if err != nil {
		return -1
	}
	var header struct {
		Envelope envelope
		Weights  weightsHeader
	}
	entry, err := bucket.Get(context.Background(), weightsKey)
	if err != nil || binary.Read(bytes.NewReader(entry.Value()), binary.LittleEndian, &header) != nil {
		return -1
	}
	return header.Weights.Version
}

// advances waits for the learner to apply so many more updates.
func (c *connection) advances(t testing.TB, updates int64) {
	t.Helper()
	var from int64
	eventually(t, "weights", func() bool { from = c.updates(); return from >= 0 })
	eventually(t, fmt.Sprint(updates, " more updates"), func() bool { return c.updates() >= from+updates })
}

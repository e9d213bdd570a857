package main

import (
	"context"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/roost/roost/cmd/roost-node/internal/gpu"
	"github.com/roost/roost/env/profile"
)

type machine []gpu.Status

func (m machine) Read() ([]gpu.Status, error) { return m, nil }
func (machine) Close() error                  { return nil }

var t4 = gpu.Status{UUID: "GPU-a", Type: "Tesla T4", MemoryUsed: 12, MemoryTotal: 15360, Healthy: true}

func (m machine) run(ctx context.Context, args ...string) (stdout, stderr string, err error) {
	var out, log strings.Builder
	root := newRoot(func() (gpu.Driver, error) { return m, nil })
	root.SetArgs(args)
	root.SetOut(&out)
	root.SetErr(&log)
	err = root.ExecuteContext(ctx)
	return out.String(), log.String(), err
}

func file(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestInventory(t *testing.T) {
	mixed := machine{t4, {Index: 1, Type: "NVIDIA A10G", MemoryTotal: 23028, Problem: "MIG is on"}}
	if _, _, err := mixed.run(t.Context(), "inventory", "--node", "n"); err == nil || !strings.Contains(err.Error(), "--gpu-type") {
		t.Errorf("two types give %v", err)
	}
	out, log, err := mixed.run(t.Context(), "inventory", "--node", "n", "--gpu-type", "t4")
	if err != nil || out != "node,gpu_type,gpus,gpu_memory\nn,t4,2,15360\n" || !strings.Contains(log, "MIG is on") {
		t.Errorf("got %q, %q, %v", out, log, err)
	}
}

func TestAFlagBeatsAVariableWhichBeatsTheFile(t *testing.T) {
	check := func(want string, args ...string) {
		t.Helper()
		if out, _, err := (machine{t4}).run(t.Context(), append(args, "inventory")...); err != nil || !strings.Contains(out, "\n"+want+",Tesla T4,") {
			t.Errorf("got %q, %v; want the node %s", out, err, want)
		}
	}
	t.Setenv("ROOST_CONFIG", file(t, "node: file\ninterval: 1m\n"))
	t.Setenv("ROOST_UNKNOWN", "ignored")
	check("file")
	t.Setenv("ROOST_NODE", "variable")
	check("variable")
	check("flag", "--node=flag")
}

func TestBadSettings(t *testing.T) {
	for want, args := range map[string][]string{
		`unknown key "nod"`:       {"inventory", "--config", file(t, "nod: n")},
		"not a list":              {"inventory", "--config", file(t, "node: [a, b]")},
		"put it in quotes":        {"profile", "--config", file(t, "job:\n- m=echo step: 1")},
		`"soon" for "--interval"`: {"report", "--config", file(t, "interval: soon")},
		`--node: "=1+1"`:          {"inventory", "--node", "=1+1"},
		"must start with a":       {"inventory", "--node", "n", "--gpu-type", "=1+1"},
		"--server: give a URL":    {"report", "--node", "n"},
		"MODEL=COMMAND":           {"profile", "--job", "python train.py"},
		"--job: give at least":    {"profile"},
	} {
		if _, _, err := (machine{t4}).run(t.Context(), args...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v gives %v, want %q", args, err, want)
		}
	}
}

func TestEveryCommandNeedsADriver(t *testing.T) {
	absent := errors.New("no driver")
	for _, command := range []string{"inventory", "profile", "report"} {
		root := newRoot(func() (gpu.Driver, error) { return nil, absent })
		root.SetArgs([]string{command})
		if err := root.Execute(); !errors.Is(err, absent) {
			t.Errorf("%s gives %v", command, err)
		}
	}
}

func TestProfileKeepsWhatItFinished(t *testing.T) {
	config := file(t, `
warm-up: 0s
duration: 100ms
job:
  - good=i=0; while true; do i=$((i+1)); echo step $i; sleep 0.01; done
  - bad=exit 1
`)
	out, _, err := machine{t4}.run(t.Context(), "profile", "--config", config)
	if err == nil || !strings.Contains(err.Error(), `"bad" failed`) {
		t.Errorf("got %v", err)
	}
	if p, err := profile.Read(strings.NewReader(out)); err != nil || !p.Knows("good") || p.Knows("bad") {
		t.Errorf("%v in\n%s", err, out)
	}
}

func TestReportOverTLS(t *testing.T) {
	requests := make(chan string, 2)
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		requests <- fmt.Sprintln(r.Method, r.URL, r.Header.Get("Authorization"), string(body))
		w.WriteHeader(http.StatusNoContent)
	}))
	defer server.Close()
	args := []string{"report", "--once", "--node", "n.1", "--server", server.URL + "/roost/", "--token-file", file(t, "word\r\n")}
	if _, _, err := (machine{t4}).run(t.Context(), args...); err == nil || !strings.Contains(err.Error(), "certificate") {
		t.Errorf("an unknown authority gives %v", err)
	}
	authority := file(t, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
	if _, _, err := (machine{t4}).run(t.Context(), append(args, "--ca-file", authority)...); err != nil {
		t.Fatal(err)
	}
	want := `POST /roost/v1/nodes/n.1/report Bearer word {"gpus":[{"index":0,"uuid":"GPU-a","memory_used":12,"memory_total":15360,"healthy":true,"problem":""}]}` + "\n"
	if got := <-requests; got != want {
		t.Errorf("got  %swant %s", got, want)
	}
}

func TestReportOutlastsRefusals(t *testing.T) {
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	var count atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch count.Add(1) {
		case 1, 2:
			http.Error(w, `{"error": "no such node"}`, http.StatusNotFound)
		case 3:
			http.Redirect(w, r, "/login", http.StatusFound)
		case 4:
			w.WriteHeader(http.StatusNoContent)
		default:
			stop()
		}
	}))
	defer server.Close()
	_, log, err := machine{t4}.run(ctx, "report", "--node", "n", "--server", server.URL, "--interval", "1ms")
	want := `the server refused the report with status 404: "no such node"; trying again every 1ms
the server answered the report with status 302, not 204; trying again every 1ms
reporting as n
`
	if err != nil || log != want {
		t.Errorf("got %v and the log\n%s", err, log)
	}
}

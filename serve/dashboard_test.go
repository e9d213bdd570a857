package serve

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/roost/roost/env"
	"github.com/roost/roost/serve/internal/journal"
)

func TestDashboardNeedsNoTokenAndHoldsNoData(t *testing.T) {
	s := start(t, func(c *Config) { c.Token = "open-sesame" })
	s.expect(200, "team/small", "POST /v1/decide", snapshot("10", old, small), "Authorization", "Bearer open-sesame")
	page := s.expect(200, `"needs_token":true`, "GET /", "")
	if strings.Contains(page, "open-sesame") || strings.Contains(page, "team/small") {
		t.Error("the page holds the token or a job")
	}
	s.expect(404, "no such route", "GET /dashboard", "")
}

func TestDemoPlaysAndLeavesARealLogAlone(t *testing.T) {
	data := t.TempDir()
	s := start(t, func(c *Config) { c.Data = data })
	s.answer(snapshot("10", old, small))
	s.stop()
	path := filepath.Join(data, journal.FileName)
	before := must(os.ReadFile(path))

	s = start(t, func(c *Config) { c.Demo, c.Data = true, data })
	for began := time.Now(); ; time.Sleep(20 * time.Millisecond) {
		if _, text := s.call("GET /v1/jobs/j0", ""); strings.Contains(text, `"action":"start"`) {
			break
		} else if time.Since(began) > time.Minute {
			t.Fatalf("the first job never started: %s", text)
		}
	}
	s.stop()
	if !slices.Equal(must(os.ReadFile(path)), before) {
		t.Error("the demo changed the log")
	}
}

func TestGrafanaAsksForMetricsThatExist(t *testing.T) {
	board, err := os.ReadFile("../deploy/grafana/roost.json")
	if err != nil || !json.Valid(board) {
		t.Fatalf("the dashboard is not JSON: %v", err)
	}
	s := start(t, func(c *Config) { c.Rules.FairShare = &env.FairShare{Quotas: map[string]int{"c": 1}} })
	wasteful().watch(s, 1000)
	s.awaitReplay(1000)
	metrics := s.expect(200, `roost_reloads_total{outcome="failed"} 0`, "GET /metrics", "")
	for _, ratio := range regexp.MustCompile(` / .*`).FindAllString(string(board), -1) {
		if !strings.Contains(ratio, " > 0)") {
			t.Errorf("a panel shows NaN while this is zero: %s", ratio)
		}
	}
	ofKubernetes := []string{"roost_gated_pods", "roost_oldest_gate_seconds"}
	for _, name := range regexp.MustCompile(`roost_\w+`).FindAllString(string(board), -1) {
		if strings.HasPrefix(name, "roost_slurm_") {
			continue // serve/slurm checks those
		}
		if !slices.Contains(ofKubernetes, name) && !strings.Contains(metrics, "\n"+name+" ") && !strings.Contains(metrics, "\n"+name+"{") {
			t.Errorf("/metrics has no %s", name)
		}
	}
}

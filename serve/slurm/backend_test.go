//go:build unix

package slurm

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/roost/roost/env"
	"github.com/roost/roost/serve"
	"github.com/roost/roost/serve/internal/round"
)

// standIns puts scripts on PATH that answer as a release of Slurm does, and returns a function that replaces one.
func standIns(t *testing.T, release string) (replace func(command, script string)) {
	dir := t.TempDir()
	t.Setenv("PATH", dir+string(os.PathListSeparator)+os.Getenv("PATH"))
	replace = func(command, script string) {
		if err := os.WriteFile(filepath.Join(dir, command), []byte("#!/bin/sh\n"+script), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	fromSinfo, fromScontrol := `echo '{"sinfo": []}'`, "cat testdata/"+release+"/nodes.json"
	if release == "22.05" {
		fromSinfo, fromScontrol = fromScontrol, "exit 1"
	}
	replace("squeue", "cat testdata/"+release+"/jobs.json")
	replace("sinfo", fromSinfo)
	replace("sacct", "echo Slurm accounting storage is disabled >&2; exit 1")
	replace("scontrol", `case "$*" in
		*config) printf 'SelectType = select/cons_tres\nSelectTypeParameters = CR_CORE_MEMORY\n';;
		*partitions) echo 'PartitionName=gpu AllocNodes=ALL Nodes=g[01-02],h01 PriorityTier=1 State=UP TRES=cpu=96,node=3';;
		*reservations) echo No reservations in the system;;
		*nodes) `+fromScontrol+`;;
		*) echo 'Access/permission denied for job 2' >&2; exit 1;;
	esac`)
	return replace
}

func newTestBackend(t *testing.T, active bool) (*backend, *round.Loop) {
	config := serve.DefaultConfig()
	config.Log = slog.New(slog.DiscardHandler)
	server, err := serve.New(config)
	if err != nil {
		t.Fatal(err)
	}
	core := server.Core() //nolint:staticcheck // as in Run
	b := newBackend(t.Context(), core, Config{Active: active, Poll: time.Second})
	t.Cleanup(func() {
		b.studying.Wait()
		server.Close()
	})
	return b, round.New(core, !active)
}

// metric returns a counter or a gauge that has at most one label.
func metric(b *backend, name, label string) (value float64) {
	families, _ := b.core.Metrics().Gather()
	for _, family := range families {
		for _, m := range family.GetMetric() {
			if family.GetName() == name && (label == "" || m.GetLabel()[0].GetValue() == label) {
				value += m.GetCounter().GetValue() + m.GetGauge().GetValue()
			}
		}
	}
	return value
}

func TestEveryReleaseIsReadAlike(t *testing.T) {
	const want = `node g01 4 a100 unavailable [] map[cpu:32 memory:256 node:1]
node g02 4 a100 unavailable [0] map[cpu:30 memory:254 node:1]
node h01 2 h100 unavailable [0 1] map[cpu:32 memory:256 node:1]
runs 1 at 1: 4 GPUs by 2 [] limit 5400 map[cpu:4 memory:4] u1 lab train resnet50 from 10 on [g01:0 g01:2 g02:2 g02:3]
runs 3_0 at 4: 1 GPUs by 1 [] limit 5400 map[cpu:4 memory:4] u1 lab train  from 20 on [g01:1]
waits 2 at 2: 2 GPUs by 2 [h100] limit 0 map[cpu:4 memory:64] u1 lab train  for [h01]
waits 3_1 at 3: 2 GPUs by 2 [] limit 5400 map[cpu:4 memory:4] u1 lab train  for [g01 g02]
waits 7 at 7: 1 GPUs by 1 [] limit 5400 map[cpu:4 memory:4] u1 lab train  for []
blocked 3_2 at 3: 2 GPUs by 2 [] limit 5400 map[cpu:4 memory:4] u1 lab train : waits its turn, as its array runs at most 2 tasks at once
blocked 5 at 5: 4 GPUs by 4 [a100] limit 5400 map[cpu:32 memory:32] u1 lab train : waits for a dependency
stopping [{7 []}]
left 6 at 5430: timeout after 5400 s on h100 from 30
`
	const origin = 1700000000
	describe := func(j env.Job) string {
		return fmt.Sprintf("%s at %.0f: %d GPUs by %d %v limit %.0f %v %s %s %s %s", j.Name, j.Submit-origin, j.GPUs, j.PodGPUs, j.Types, j.Limit, j.Resources, j.User, j.Account, j.Title, j.Model)
	}
	for _, release := range []string{"22.05", "23.02", "23.11", "26.05"} {
		t.Run(release, func(t *testing.T) {
			standIns(t, release)
			b, loop := newTestBackend(t, false)
			seen, err := b.Observe(t.Context())
			if err != nil {
				t.Fatal(err)
			}
			got := new(strings.Builder)
			for _, n := range seen.Snapshot.Nodes {
				fmt.Fprintln(got, "node", n.Name, n.GPUs, n.Type, "unavailable", n.Unavailable, n.Resources)
			}
			for _, j := range seen.Snapshot.Running {
				fmt.Fprintln(got, "runs", describe(j.Job), "from", *j.Start-origin, "on", j.On)
			}
			for _, j := range seen.Snapshot.Pending {
				fmt.Fprintln(got, "waits", describe(j), "for", j.Nodes)
			}
			for _, j := range seen.Blocked {
				fmt.Fprintln(got, "blocked", describe(j.Job)+":", j.Reason)
			}
			fmt.Fprintln(got, "stopping", seen.Stopping)
			for name, d := range b.Departures([]string{"6", "99"}) {
				fmt.Fprintf(got, "left %s at %.0f: %s after %.0f s on %s from %.0f\n", name, d.At-origin, d.Job.Outcome, d.Job.Duration, d.Job.MeasuredOn, *d.Job.Start-origin)
			}
			if got.String() != want {
				t.Errorf("got:\n%swant:\n%s", got, want)
			}
			if err := loop.Round(t.Context(), b); err != nil {
				t.Error(err)
			}
		})
	}
}

func TestBadAnswersFailOneRound(t *testing.T) {
	replace := standIns(t, "23.11")
	b, loop := newTestBackend(t, false)
	for _, c := range []struct{ script, message, cause string }{
		{"echo '<html>'", `squeue: its answer cannot be read: invalid character '<' looking for beginning of value; it begins "<html>\n"`, "nonsense"},
		{"head -c 900 testdata/23.11/jobs.json", "unexpected end of JSON input", "nonsense"},
		{"true", "unexpected end of JSON input", "nonsense"},
		{"echo {}", "it has no list of jobs", "nonsense"},
		{`echo '{"jobs": [{"job_id": "x"}, {}]}'`, "cannot be read: job 0", "nonsense"},
		{`echo '{"jobs": [{}]}'`, "it lacks job_id", "nonsense"},
		{`echo '{"jobs": [], "errors": [{"error": "Unable to contact slurm controller"}]}'`, "squeue: Unable to contact", "error"},
		{"echo Socket timed out >&2; exit 1", "squeue: Socket timed out", "slow"},
		{"exec sleep 600", "squeue: Slurm's controller did not answer in time", "slow"},
	} {
		replace("squeue", c.script)
		ctx, before := t.Context(), metric(b, "roost_slurm_call_failures_total", c.cause)
		var err error
		if strings.Contains(c.script, "sleep") {
			ctx, cancel := context.WithTimeout(ctx, 100*time.Millisecond)
			_, err = b.slurm.Queue(ctx)
			cancel()
		} else {
			err = loop.Round(ctx, b)
		}
		failures := metric(b, "roost_slurm_call_failures_total", c.cause) - before
		if err == nil || !strings.Contains(err.Error(), c.message) || failures != 1 || metric(b, "roost_slurm_up", "") != 0 {
			t.Errorf("%s: %v, and %v failures", c.script, err, failures)
		}
	}
	replace("squeue", "cat testdata/23.11/jobs.json")
	if err := loop.Round(t.Context(), b); err != nil || metric(b, "roost_slurm_up", "") != 1 {
		t.Errorf("once it is back: %v", err)
	}
}

func TestGrafanaDrawsEveryMetric(t *testing.T) {
	standIns(t, "23.11")
	b, loop := newTestBackend(t, false)
	board, err := os.ReadFile("../../deploy/grafana/roost.json")
	if err := errors.Join(err, loop.Round(t.Context(), b)); err != nil {
		t.Fatal(err)
	}
	var served []string
	families, _ := b.core.Metrics().Gather()
	for _, family := range families {
		if strings.HasPrefix(family.GetName(), "roost_slurm_") {
			served = append(served, family.GetName())
		}
	}
	drawn := regexp.MustCompile(`roost_slurm_\w+`).FindAllString(strings.ReplaceAll(string(board), "_bucket", ""), -1)
	drawn = slices.Compact(slices.Sorted(slices.Values(drawn)))
	if len(served) == 0 || !slices.Equal(drawn, served) {
		t.Errorf("it draws %v, and the server has %v", drawn, served)
	}
}

func TestActiveModeSaysWhatRightsItLacks(t *testing.T) {
	replace := standIns(t, "23.11")
	replace("squeue", `sed 's/"job_id": 2,/& "admin_comment": "roost(in=gpu)",/' testdata/23.11/jobs.json`)
	b, loop := newTestBackend(t, true)
	if err := loop.Round(t.Context(), b); err == nil || !strings.Contains(err.Error(), "Roost must run as SlurmUser") {
		t.Error(err)
	}
}

func TestAccountingIsStudiedOnce(t *testing.T) {
	replace := standIns(t, "23.11")
	calls := filepath.Join(t.TempDir(), "calls")
	replace("sacct", `echo >> `+calls+`
		echo 'JobID|User|Account|Submit|Start|End|ElapsedRaw|TimelimitRaw|State|Comment|AllocTRES|JobName'
		for id in $(seq 30); do echo "$id|u1|lab|1690000000|1690000000|1690000060|60|90|COMPLETED||gres/gpu=1,gres/gpu:a100=1|train"; done`)
	b, _ := newTestBackend(t, false)
	nodes := []env.Node{{Name: "n", Type: "a100", GPUs: 1}}
	expected := func() float64 {
		job := env.Job{Name: "j", GPUs: 1, User: "u1", Account: "lab", Title: "train", Limit: 5400}
		answer, err := b.core.Decide(t.Context(), env.Snapshot{Nodes: nodes, Pending: []env.Job{job}}, 0)
		if err != nil {
			t.Fatal(err)
		}
		for run := range answer.State.Running() {
			return run.End
		}
		return 0
	}
	before := expected()
	b.studyAccounting(t.Context(), nodes)
	b.studyAccounting(t.Context(), nodes)
	made, _ := os.ReadFile(calls)
	if after := expected(); before < 600 || after < 30 || after > 120 || len(made) != 1 {
		t.Errorf("a job of a minute is expected to take %.0f s, and %.0f s after %d calls of sacct", before, after, len(made))
	}
}

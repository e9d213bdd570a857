//go:build browser

package serve

import (
	"encoding/json"
	"fmt"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/roost/roost/checkpoints"
	"github.com/roost/roost/env"
	"github.com/roost/roost/internal/charts/browsertest"
	"github.com/roost/roost/internal/human"
	"github.com/roost/roost/serve/internal/api"
	"github.com/roost/roost/serve/internal/core"
)

// expectQueue checks that the page has so many rows, each of which says what /v1/jobs does of
// a decision made now, and that it counts as at risk just those that it marks.
func (s *live) expectQueue(tab *browsertest.Tab, now float64, jobs int) {
	s.t.Helper()
	const cells = `[...document.querySelectorAll("#queue tr")].map(tr => [tr.querySelector("button"), ...tr.querySelectorAll("td")].map(e => e.textContent))`
	var got, want []string
	for began := time.Now(); len(got) != jobs || !slices.Equal(got, want); time.Sleep(100 * time.Millisecond) {
		if time.Since(began) > 30*time.Second {
			wrong := slices.DeleteFunc(slices.Clone(got), func(row string) bool { return slices.Contains(want, row) })
			s.t.Fatalf("at %v the page has %d rows, of which these differ from the server's: %q", now, len(got), wrong)
		}
		got, want = nil, nil
		for _, row := range browsertest.Eval[[][]string](tab, cells) {
			var job api.JobReport
			if err := json.Unmarshal([]byte(s.expect(200, "", "GET /v1/jobs/"+url.PathEscape(row[0]), "")), &job); err != nil || job.DecidedAt != now {
				s.t.Fatalf("%s was decided at %v, not at %v (%v)", row[0], job.DecidedAt, now, err)
			}
			slack, why := "no deadline", strings.ReplaceAll(job.Cause, "_", " ")+job.Reason
			if job.Slack != nil && *job.Slack < 0 {
				slack = "! " + human.Duration(-*job.Slack) + " late"
			} else if job.Slack != nil {
				slack = human.Duration(*job.Slack)
			}
			if job.AtRisk {
				why = "at risk" + why
			}
			got = append(got, strings.Join(row, " | "))
			want = append(want, strings.Join([]string{job.Job.Job, fmt.Sprint(job.GPUs), human.Duration(now - job.Submit), slack, why}, " | "))
		}
	}
	marked := len(tab.Texts("#queue .risk"))
	tab.WaitText("#trends", fmt.Sprintf("%dwaiting, %d at risk", jobs, marked))
	s.expect(200, fmt.Sprintf("roost_deadlines_at_risk %d\n", marked), "GET /metrics", "")
}

func TestBrowserQueueIsThatOfTheServer(t *testing.T) {
	data, pending := t.TempDir(), append(sweep(62), mine)
	s := start(t, func(c *Config) { c.Data = data })
	tab := browsertest.Open(t, s.URL())
	for _, at := range [][2]int{{1000, 1200}, {1050, 36000}, {15000, 22050}} {
		s.answer(hogged(at[0], at[1], pending...))
		s.expectQueue(tab, float64(at[0]), len(pending))
	}
	// This snapshot makes no event at all.
	before, _ := s.core.Journal().Last()
	s.answer(hogged(15300, 21750, pending...))
	if after, _ := s.core.Journal().Last(); after != before {
		t.Fatalf("the snapshot made %d events", after-before)
	}
	s.expectQueue(tab, 15300, len(pending))
	tab.WaitText("#clock", "day 1, 04:15")

	tab.ExpectFailedRequests()
	s.stop()
	tab.WaitText("#status", "Stale since")
	address := s.listener.Addr().String()
	s = start(t, func(c *Config) { c.Data, c.Listen = data, address })
	tab.WaitText("#status", "Live")
	s.expectQueue(tab, 15300, len(pending))
	tab.Do(chromedp.Reload())
	s.expectQueue(tab, 15300, len(pending))
	tab.WaitText("#clock", "day 1, 04:15")
}

func TestBrowserShowsThatAJobWasWithdrawn(t *testing.T) {
	s := start(t, nil)
	s.answer(hogged(1000, 1200, mine))
	tab := browsertest.Open(t, s.URL())
	tab.WaitText("#decisions li", "mine waits")
	tab.WaitText("#decisions li", "day 1, 00:16:40")
	tab.Do(click("#queue tr"))
	tab.WaitText("#details", "expected in 20 min")
	s.answer(hogged(1050, 36000, mine))
	tab.WaitText("#details", "expected in 10.0 h")
	s.answer(hogged(1100, 35950))
	tab.WaitText("#details", "Statuswithdrawn")
	tab.WaitText("#details", "Latest decision: waited")
	tab.WaitText("#decisions li", "mine waited, now withdrawn")
}

func TestBrowserSaysWhenTheQueueIsStale(t *testing.T) {
	s := start(t, func(c *Config) { c.MaxRequests = 1 })
	s.answer(hogged(1000, 1200, mine))
	tab := browsertest.Open(t, s.URL())
	tab.ExpectFailedRequests()
	tab.WaitCount("#queue tr", 1)
	s.requests <- struct{}{}
	tab.WaitText("#status", "The queue is stale")
	<-s.requests
	tab.WaitText("#status", "Live")
}

func TestBrowserGivesOneConfidence(t *testing.T) {
	s := start(t, nil)
	wait := api.Decision{Job: "a", Action: api.Wait, Source: env.SourceFallback, Confidence: 0.389, Reason: "the network's confidence of 0.38 is below 0.40"}
	seen := env.Snapshot{Nodes: []env.Node{{Name: "n", Type: "a100", GPUs: 1}}, Pending: []env.Job{{Name: "a", GPUs: 1}}}
	if err := s.core.Record(core.Round{Snapshot: seen, Decisions: []api.Decision{wait}}); err != nil {
		t.Fatal(err)
	}
	browsertest.Open(t, s.URL()).WaitText("#decisions li", "38% confidence")
}

// onTop is true of an element whose middle can be seen and pointed at.
const onTop = `(e => { const r = e.getBoundingClientRect(); return e.contains(document.elementFromPoint(r.x + r.width / 2, r.y + r.height / 2)); })`

func TestBrowserLeavesRoomToReadAndToSearch(t *testing.T) {
	s := start(t, func(c *Config) { c.Rules.FairShare = &env.FairShare{Quotas: map[string]int{"team-1": 1}} })
	s.answer(hogged(15000, 22050, sweep(40)...))
	tab := browsertest.Open(t, s.URL())
	tab.WaitText("#accounts tr", "team-1"+"0"+"0.25"+"1"+"0"+"13"+"13"+"4.2 h")
	for _, width := range []int64{390, 1280} {
		tab.Do(chromedp.EmulateViewport(width, 720))
		tab.WaitCount("#queue tr", 40)
		tab.Wait(`document.documentElement.scrollWidth <= innerWidth`)
		tab.Wait(`[...document.querySelectorAll("#queue td")].every(td => td.getBoundingClientRect().right <= innerWidth)`)
		tab.Shoot(fmt.Sprint("dashboard-", width))
		tab.Do(focus(`#queue button[tabindex="0"]`), chromedp.KeyEvent(kb.End))
		for range 20 {
			tab.Do(chromedp.KeyEvent(kb.ArrowUp))
			tab.Wait(onTop + "(document.activeElement)")
		}
	}
	tab.Wait(`(document.getElementById("waiting").scrollIntoView(), [...document.querySelectorAll("#queue tr")].filter(` + onTop + `).length >= 8)`)

	tab.Do(click("#find"), chromedp.MouseEvent("mouseMoved", 1100, 500))
	tab.Wait(`document.querySelector("#decisions:hover")`)
	s.answer(hogged(15100, 21950, append(sweep(40), mine)...))
	tab.WaitText("#resume", "Paused: 1 new")
	tab.Wait(onTop + `(document.getElementById("kind"))`)
	tab.Do(chromedp.KeyEvent("sweep-39"))
	tab.WaitCount("#decisions li", 1)
	tab.WaitCount("#queue tr", 1)
}

func TestBrowserShowsTheReplayAndACandidate(t *testing.T) {
	candidate := filepath.Join(t.TempDir(), "next.safetensors")
	if err := must(checkpoints.Default()).Save(candidate); err != nil {
		t.Fatal(err)
	}
	s := start(t, func(c *Config) { c.Policy, c.CandidateFile = "fifo", candidate })
	tab := browsertest.Open(t, s.URL())
	wasteful().watch(s, 1000)
	r := s.awaitReplay(1000)
	tab.WaitText(".top .badge", "candidate: next.safetensors "+r.Candidate.Checkpoint.ID)
	tab.WaitText("#verdict", "100 s lesswaiting (17%)")
	tab.WaitText("#sides tr", "Waiting in all10 min8 min"+human.Duration(r.Candidate.Waited))
	tab.WaitText("#sides tr", "b15 min▼ 3 min")
	tab.WaitText("#caveats", "never ending in the replay: 1 job")
	for _, width := range []int64{390, 1280} {
		tab.Do(chromedp.EmulateViewport(width, 720))
		tab.Wait(`document.documentElement.scrollWidth <= innerWidth`)
		tab.Shoot(fmt.Sprint("dashboard-replay-", width))
	}
}

//go:build browser

package serve

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/roost/roost/env"
	"github.com/roost/roost/env/trace"
	"github.com/roost/roost/internal/charts/browsertest"
	"github.com/roost/roost/serve/internal/api"
	"github.com/roost/roost/serve/internal/core"
)

func TestMain(m *testing.M) { browsertest.Main(m) }

func click(selector string) chromedp.Action[chromedp.Void] {
	return chromedp.Click(chromedp.CSS(selector))
}

func focus(selector string) chromedp.Action[chromedp.Void] {
	return chromedp.Focus(chromedp.CSS(selector))
}

// submit has one job decided on an idle node.
func (s *live) submit(now int, job string) {
	s.t.Helper()
	s.answer(snapshot(strconv.Itoa(now), "", fmt.Sprintf(`{"job":%q,"submit":%d,"gpus":1,"duration":60}`, job, now)))
}

// expectFeed checks that the page lists just the decisions of the log, each once and in order.
func (s *live) expectFeed(tab *browsertest.Tab) {
	s.t.Helper()
	var want []uint64
	if _, err := s.core.Journal().Events(0, func(event []byte) bool {
		var header api.Header
		if err := json.Unmarshal(event, &header); err == nil && header.Type == api.EventDecision {
			want = slices.Insert(want, 0, header.Seq)
		}
		return true
	}); err != nil || len(want) == 0 {
		s.t.Fatalf("the log has %d decisions: %v", len(want), err)
	}
	const listed = `[...document.querySelectorAll("#decisions li")].map(li => Number(li.dataset.seq))`
	tab.Wait(fmt.Sprintf("%s.includes(%d) && %[1]s.includes(%[3]d)", listed, want[0], want[len(want)-1]))
	if got := browsertest.Eval[[]uint64](tab, listed); !slices.Equal(got, want) {
		s.t.Errorf("the page lists the decisions %v, and the log %v", got, want)
	}
}

func TestBrowserShowsLiveDecisions(t *testing.T) {
	s := start(t, nil)
	tab := browsertest.Open(t, s.URL())
	tab.WaitText("#welcome", "No cluster yet")
	tab.WaitText("#status", "Live")
	tab.Shoot("dashboard-empty")

	s.answer(snapshot("10", old, large+","+small))
	tab.WaitText("#decisions li", "team/small starts on n:1")
	tab.WaitText("#decisions li", "meets its deadline by 31 min on a free a100packer100% confidence")
	tab.WaitText("#queue td.number", "68 min")
	tab.WaitText("#queue td", "no roomneeds 2 GPUs")
	tab.WaitCount(`.gpu[aria-label="n:1, a100, in use; team/small"]`, 1)
	tab.WaitText("#trends", "2 of 2 GPUs")
	s.expectFeed(tab)

	tab.Do(click("#decisions li:last-child"))
	tab.WaitText("#details tbody tr:has(.chosen)", "Start team/small on 1 GPU of n")
	tab.WaitText("#details tbody tr", "Start nothing")
	tab.Shoot("dashboard-details")
	tab.Do(click("#close"))

	// The small job ends in time, and the large one's slack falls with no event of its own.
	s.answer(snapshot("610", old, large))
	tab.WaitText("#queue td.number", "58 min")
	tab.WaitText("#trends", "100.0%1 of 1")
	tab.WaitCount(".gpu.free", 1)

	tab.Do(chromedp.SendKeys(chromedp.CSS("#find"), "nobody"))
	tab.WaitText("#queue-rest", "No waiting job matches")
	tab.WaitCount(".gpu.dim", 2)
}

func TestBrowserShowsStops(t *testing.T) {
	s := start(t, nil)
	tab := browsertest.Open(t, s.URL())
	tab.WaitText("#status", "Live")
	s.answer(snapshot("0", "", long+"}"))
	s.answer(snapshot("1000", longRun, urgent+"}"))
	tab.WaitText("#decisions li", "long stops on n:0–1")
	tab.WaitText("#decisions li", "urgent starts on n:0–1, after the stop of long")
	tab.WaitCount(`.gpu[aria-label="n:1, a100, in use; urgent"]`, 1)
	s.expectFeed(tab)

	// It has waited since its stop, not since it was submitted.
	s.answer(snapshot("1300", `{"job":"urgent","submit":1000,"gpus":2,"duration":400,"deadline":2000,"on":["n:0","n:1"]}`, long+"}"))
	tab.WaitText("#queue td.number", "5 min")
	tab.WaitText("#queue .badge", "1 stop")
	tab.Do(focus(".timeline"), chromedp.KeyEvent(kb.ArrowRight))
	tab.WaitText("#timeline .readout", "long: 2 GPUs of n, from day 1, 00:00 for 17 min")
	tab.Shoot("dashboard-stops")
	tab.Do(click("#queue tr"))
	tab.WaitText("#details", "makes room for urgent, which then ends 23.7 h sooner")
	tab.Do(click("#close"))

	tab.Do(click("h1"), focus("#kind"), chromedp.KeyEvent(kb.ArrowDown+kb.ArrowDown))
	tab.WaitCount("#decisions li", 1)
	tab.Do(click("#decisions li"))
	tab.WaitText("#details tbody tr:has(.chosen)", "Start urgent on 2 GPUs of n, in place of long")
	tab.Shoot("dashboard-stop-details")
}

func TestBrowserOpenedLateWorksByKeyboard(t *testing.T) {
	s := start(t, nil)
	s.submit(1, "gone")
	s.answer(snapshot("10", old, large+","+small))
	tab := browsertest.Open(t, s.URL())
	s.expectFeed(tab)

	tab.Do(focus("#theme"), chromedp.KeyEvent(kb.Enter))
	tab.Wait(`getComputedStyle(document.body).colorScheme === "dark"`)
	tab.Do(chromedp.KeyEvent(kb.Tab + kb.ArrowRight))
	tab.WaitText("#gpu-readout", "n:1 · a100, in use · team/small, 10 min left")

	tab.Do(chromedp.KeyEvent(kb.Tab + kb.Enter))
	tab.WaitText("#details", "Latest decision: waits")
	tab.Do(chromedp.KeyEvent(kb.Escape))
	tab.WaitCount("#details", 0)

	tab.Do(chromedp.KeyEvent(kb.Tab + kb.Tab + kb.ArrowRight))
	tab.WaitText("#timeline .readout", "gone: 1 GPU of n, from day 1, 00:00 for 9 s")

	tab.Do(chromedp.KeyEvent(kb.Tab + kb.Tab + kb.ArrowDown))
	s.submit(20, "later")
	tab.WaitText("#resume", "Paused: 1 new")
	tab.Do(chromedp.KeyEvent(kb.Enter))
	tab.WaitText("#details-title", "team/small starts")
}

func TestBrowserResumesAfterARestart(t *testing.T) {
	data := t.TempDir()
	first := start(t, func(c *Config) { c.Data = data })
	address := first.listener.Addr().String()
	tab := browsertest.Open(t, first.URL())
	tab.WaitText("#status", "Live")
	first.submit(1, "before")
	first.expectFeed(tab)

	tab.ExpectFailedRequests()
	first.stop()
	tab.WaitText("#status", "Stale since")
	tab.WaitText("#stale", "out of date")
	tab.Shoot("dashboard-stale")

	// The log grows where the page cannot see it.
	elsewhere := start(t, func(c *Config) { c.Data = data })
	for i := range 5 {
		elsewhere.submit(10+i, fmt.Sprint("missed-", i))
	}
	elsewhere.stop()
	second := start(t, func(c *Config) { c.Data, c.Listen = data, address })
	second.submit(20, "after")
	second.expectFeed(tab)
	tab.WaitText("#status", "Live")
	if banners := tab.Texts(".banner"); len(banners) > 0 {
		t.Errorf("the page resumed, yet says %q", banners)
	}

	// Another log, which has passed the page's seq, is not taken for the same.
	data = t.TempDir()
	elsewhere = start(t, func(c *Config) { c.Data = data })
	for i := range 20 {
		elsewhere.submit(100+i, fmt.Sprint("other-", i))
	}
	elsewhere.stop()
	second.stop()
	third := start(t, func(c *Config) { c.Data, c.Listen = data, address })
	tab.WaitText("#gap", "began again")
	third.expectFeed(tab)
}

func TestBrowserShowsNamesAsText(t *testing.T) {
	const markup = "<img src=x onerror=alert(1)>"
	s := start(t, nil)
	tab := browsertest.Open(t, s.URL())
	s.answer(strings.ReplaceAll(`{"now":1,"nodes":[{"name":"<b>n</b>","gpu_type":"<u>t</u>","gpus":1}],"pending":[
		{"job":"@","model":"@","submit":0,"gpus":1,"duration":60},{"job":"@2","submit":1,"gpus":1,"duration":6000}]}`, "@", markup))
	expectText := func(selector string) {
		t.Helper()
		tab.WaitText(selector, markup)
		tab.Wait(`!document.querySelector("img, u, .node b")`)
	}
	expectText("#decisions")
	expectText("#queue")
	tab.Do(focus(".timeline"), chromedp.KeyEvent(kb.ArrowRight))
	expectText("#timeline .readout")
	for _, opener := range []string{".gpu", "#queue tr", "#decisions li:last-child"} {
		tab.Do(click(opener))
		expectText("#details")
		tab.Do(click("#close"))
	}
}

func TestBrowserAsksForTheToken(t *testing.T) {
	const token = "sésame ouvre-toi/+?"
	s := start(t, func(c *Config) { c.Token = token })
	s.expect(200, "", "POST /v1/decide", snapshot("10", old, small), "Authorization", "Bearer "+token)
	tab := browsertest.Open(t, s.URL())
	tab.WaitText("#login", "needs its token")

	tab.ExpectFailedRequests()
	tab.Do(chromedp.KeyEvent("wrong" + kb.Enter))
	tab.WaitText("#refusal", "refused")
	tab.Shoot("dashboard-token")
	tab.Do(chromedp.SetValue(chromedp.CSS("#token"), token), chromedp.KeyEvent(kb.Enter))
	tab.WaitText("#decisions", "team/small")

	tab.Do(chromedp.Reload())
	tab.Do(click(`.gpu[data-gpu="n:1"]`), click("#details-body button"))
	tab.WaitText("#details", "Latest decision: starts on n:1")
	if url := browsertest.Eval[string](tab, "location.href"); url != s.URL()+"/" {
		t.Errorf("the address became %s", url)
	}
}

func TestBrowserSuggestsAReplayWithTheToken(t *testing.T) {
	s := start(t, func(c *Config) { c.Token = "open-sesame" })
	tab := browsertest.Open(t, s.URL())
	tab.WaitText("#login", "needs its token")
	tab.Do(chromedp.KeyEvent("open-sesame" + kb.Enter))
	tab.WaitText("#replay", "roost replay --server "+s.URL()+" --speed 600 --token-file FILE")
}

func TestBrowserAgesTheQueueOfARealCluster(t *testing.T) {
	s := start(t, nil)
	now := time.Now().Unix()
	s.answer(snapshot(fmt.Sprint(now), old, fmt.Sprintf(`{"job":"large","submit":%d,"gpus":2,"duration":900}`, now)))
	tab := browsertest.Open(t, s.URL())
	tab.WaitText("#queue", "large")
	tab.Wait(`document.querySelector("#queue td:nth-child(3)").textContent !== "0 s"`)
}

func TestBrowserAgesAClusterThatWasQuietBeforeThePageOpened(t *testing.T) {
	data, then := t.TempDir(), time.Now().Add(-3*time.Hour)
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(then))
		config := DefaultConfig()
		config.Listen, config.Data = "127.0.0.1:0", data
		s, err := New(config)
		if err != nil {
			t.Fatal(err)
		}
		now := float64(then.Unix())
		snapshot := env.Snapshot{Now: now, Nodes: []env.Node{{Name: "n", Type: "a100", GPUs: 1}}, Pending: []env.Job{{Name: "a", Submit: now, GPUs: 1}}}
		wait := api.Decision{Job: "a", Action: api.Wait, Cause: api.Held, Reason: "room is expected in 5 min"}
		if err := errors.Join(s.core.Record(core.Round{Snapshot: snapshot, Decisions: []api.Decision{wait}}), s.Close()); err != nil {
			t.Fatal(err)
		}
	})
	tab := browsertest.Open(t, start(t, func(c *Config) { c.Data = data }).URL())
	tab.WaitText("#queue td.number", "3.0 h")
	tab.WaitText("#queue td", "(as of 3.0 h ago)")
	tab.WaitText("#clock", "no change for 3.0 h")
}

func TestBrowserShowsShadowsSharingAndSickGPUs(t *testing.T) {
	s := start(t, nil)
	would := api.Decision{Job: "b", Action: api.Start, On: []string{"n:1"}, Source: env.SourceNetwork, Confidence: 0.8, Reason: "n has room"}
	job := func(name string) env.Job { return env.Job{Name: name, GPUs: 1, Duration: 60, Deadline: 500} }
	overdue := job("overdue")
	overdue.Deadline = 50
	if err := s.core.Record(core.Round{
		Shadow: true, Decisions: []api.Decision{would},
		Snapshot: env.Snapshot{
			Now: 100, Pending: []env.Job{job("b")},
			Nodes:   []env.Node{{Name: "n", Type: "a100", GPUs: 3, Unavailable: []int{2}}, {Name: "m", Type: "t4", GPUs: 1}},
			Running: []env.RunningJob{{Job: job("a"), On: []string{"m:0"}}, {Job: overdue, On: []string{"m:0"}}},
		},
		Comparisons: []api.Comparison{{Job: "a", Roost: would, Actual: api.Outcome{Action: api.Start, On: []string{"m"}}}},
	}); err != nil {
		t.Fatal(err)
	}
	tab := browsertest.Open(t, s.URL())
	tab.WaitText(".top .badge", "Shadow mode")
	tab.WaitText("#comparisons tr", "astarted on n:1started on m≠ differs")
	tab.WaitText("#agreement", "0 of 1 job")
	tab.WaitText("#decisions li", "b would start on n:1")
	tab.WaitText(".gpu.shared", "! overdue")
	tab.WaitText("#trends", "1waiting, 0 at risk; 1 running late")
	tab.WaitText(".gpu.barred", "×")
	tab.Shoot("dashboard-shadow")
}

func TestBrowserTellsLongNamesApart(t *testing.T) {
	s := start(t, nil)
	const one, other = "ip-10-0-1-17.eu-west-1.compute.internal", "ip-10-0-2-17.eu-west-1.compute.internal"
	if err := s.core.Record(core.Round{Snapshot: env.Snapshot{
		Nodes:   []env.Node{{Name: one, Type: "t4", GPUs: 24}, {Name: other, Type: "a100", GPUs: 24}},
		Running: []env.RunningJob{{Job: env.Job{Name: "vision/finetune-resnet-sweep-17", GPUs: 1}, On: []string{one + ":0"}}},
	}}); err != nil {
		t.Fatal(err)
	}
	tab := browsertest.Open(t, s.URL())
	tab.WaitText(".gpu", "sweep-17")
	tab.Wait(`(() => {
		const name = document.querySelector(".gpu bdi").getBoundingClientRect(), cell = document.querySelector(".gpu").getBoundingClientRect();
		return cell.width >= 90 && name.left < cell.left && name.right <= cell.right;
	})()`)

	tab.Wait(`(window.painted = new Set(), CanvasRenderingContext2D.prototype.fillText = text => painted.add(text))`)
	tab.Do(click("#theme"))
	tab.Wait(`painted.has("ip-10-0-1-17") && painted.has("ip-10-0-2-17")`)

	// A search for a type that is no part of the nodes' names keeps their jobs.
	tab.Do(chromedp.SendKeys(chromedp.CSS("#find"), "t4"))
	tab.WaitCount(".gpu.dim", 24)
	tab.Do(focus(".timeline"), chromedp.KeyEvent(kb.ArrowRight))
	tab.WaitText("#timeline .readout", "sweep-17")
}

func TestBrowserRunsTheDocumentedClient(t *testing.T) {
	page, err := os.ReadFile("../docs/api.md")
	if err != nil {
		t.Fatal(err)
	}
	_, client, _ := strings.Cut(string(page), "```js")
	client, _, _ = strings.Cut(client, "```")
	s := start(t, nil)
	tab := browsertest.Open(t, s.URL())
	client = strings.NewReplacer(DefaultConfig().Listen, s.listener.Addr().String(), "console.log(", "heard.push(", "const socket =", "const socket = window.socket =").Replace(client)
	tab.Wait("(() => { window.heard = [];" + client + "return true; })()")
	tab.Wait("socket.readyState === WebSocket.OPEN")
	s.submit(1, "first")
	tab.Wait(`heard[0] === "first" && heard[1] === "start"`)
}

func TestBrowserShowsTheDemo(t *testing.T) {
	s := start(t, func(c *Config) { c.Demo, c.Policy = true, "agent" })
	tab := browsertest.Open(t, s.URL())
	tab.WaitText(".top .badge", "Demo")
	tab.WaitCount(".gpu", 48)
	tab.Wait(`document.querySelector(".gpu.running") && document.querySelectorAll("#decisions li").length > 20`)
	tab.Shoot("dashboard-demo")
}

func TestBrowserKeepsUpWithAThousandGPUs(t *testing.T) {
	s := start(t, nil)
	tab := browsertest.Open(t, s.URL())
	nodes, err := env.ParseCluster("h100=25x8,a100=50x8,v100=50x8")
	if err != nil {
		t.Fatal(err)
	}
	jobs, err := trace.Generate(trace.Workload{Jobs: 1200, Load: 3, Nodes: nodes}, 1)
	if err != nil {
		t.Fatal(err)
	}
	// All jobs come in a few large snapshots, each of which keeps what the last one started.
	request := api.Request{Snapshot: env.Snapshot{Nodes: nodes}}
	for batch := range slices.Chunk(jobs, 200) {
		request.Now, request.Pending = batch[len(batch)-1].Submit, append(request.Pending, batch...)
		body, _ := json.Marshal(request)
		for _, d := range s.answer(string(body)).Decisions {
			if i := slices.IndexFunc(request.Pending, func(j env.Job) bool { return j.Name == d.Job }); d.Action == api.Start {
				request.Running = append(request.Running, env.RunningJob{Job: request.Pending[i], On: d.On})
				request.Pending = slices.Delete(request.Pending, i, i+1)
			}
		}
	}
	busy := map[string]bool{}
	for _, job := range request.Running {
		for _, gpu := range job.On {
			busy[gpu] = true
		}
	}
	caughtUp := func() {
		tab.Wait(fmt.Sprintf(`/of 1000 GPUs %d jobs.*\D%dwaiting/.test(document.getElementById("trends").textContent.replaceAll(",", ""))`,
			len(request.Running), len(request.Pending)))
	}
	caughtUp()
	tab.WaitCount(".gpu", 1000)
	tab.WaitCount(".gpu.running, .gpu.shared", len(busy))
	tab.WaitCount("#decisions li", 100)
	tab.WaitText(".gpu.shared.late", "2!")
	tab.Shoot("dashboard-large")

	// What keeps it smooth: a job that ends touches its own cells and no others.
	tab.Wait(`(window.touched = new Set(), new MutationObserver(changes => changes.forEach(c => touched.add(c.target.closest(".gpu"))))
		.observe(document.getElementById("gpus"), {subtree: true, childList: true, attributes: true}), true)`)
	ended := request.Running[0]
	request.Running = request.Running[1:]
	if err := s.core.Record(core.Round{Snapshot: request.Snapshot}); err != nil {
		t.Fatal(err)
	}
	caughtUp()
	if got := browsertest.Eval[[]string](tab, `[...touched].filter(Boolean).map(cell => cell.dataset.gpu).sort()`); !slices.Equal(got, slices.Sorted(slices.Values(ended.On))) {
		t.Errorf("the end of a job on %v redrew %v", ended.On, got)
	}
}

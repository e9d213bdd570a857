//go:build browser

package report

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/roost/roost/env"
	"github.com/roost/roost/env/trace"
	"github.com/roost/roost/internal/charts/browsertest"
	"github.com/roost/roost/internal/human"
	"github.com/roost/roost/trainer"
)

func TestMain(m *testing.M) { browsertest.Main(m) }

// pixels counts those of the first canvas of a selector that have a colour of the theme.
func pixels(selector, colour string) string {
	return fmt.Sprintf(`(() => {
		const canvas = document.querySelector(%q), copy = new OffscreenCanvas(canvas.width, canvas.height).getContext("2d");
		copy.drawImage(canvas, 0, 0);
		const hex = getComputedStyle(document.body).getPropertyValue("--%s").trim().slice(1) + "ff";
		const all = new DataView(copy.getImageData(0, 0, canvas.width, canvas.height).data.buffer);
		let n = 0;
		for (let i = 0; i < all.byteLength; i += 4) n += all.getUint32(i) === parseInt(hex, 16);
		return n;
	})()`, selector, colour)
}

func TestBrowserShowsAnEvaluation(t *testing.T) {
	episodes, err := trainer.GeneratedEpisodes(clusterOf(t, trace.DefaultCluster), 3, env.DefaultOptions(), 1)
	if err != nil {
		t.Fatal(err)
	}
	e := evaluate(t, episodes, "agent", "packer", "fifo")
	tab := browsertest.Open(t, "file://"+saved(t, e, "The jobs are drawn."))
	tab.WaitText("main", "600 jobs in 3 episodes")
	tab.WaitText("main", "The jobs are drawn.")
	for _, s := range e.Results {
		tab.WaitText("#comparison tr", fmt.Sprintf("%s%.3f", s.Policy, s.Cost))
		tab.WaitText("#comparison tr", s.Policy+human.Percent(s.Deadlines-s.Late, s.Deadlines)+human.Duration(s.MeanJCT))
		tab.WaitText("#spread tr", human.Duration(s.P99JCT))
	}
	tab.WaitCount(".whisker", 2)
	// fifo loses by so much that it is off the scale, which leaves the agent's interval most of the plot.
	tab.WaitCount(".beyond", 1)
	tab.Wait(`parseFloat(document.querySelector(".whisker").style.width) > 25`)
	tab.WaitCount("#stops", 0)
	tab.WaitText("#sizes th", "1 GPU")
	tab.WaitCount("#confidence .scrolls tbody tr", len(e.Results[0].Confidence))
	tab.WaitCount(".timeline", 3)
	for _, theme := range []string{"dark", "light"} {
		tab.SetTheme(theme)
		tab.Wait(pixels("#spread canvas", "line-0") + " > 100")
		tab.Wait(pixels("figure:last-child canvas", "late-fill") + " > 100")
	}
	tab.Shoot("report")

	// All timelines zoom together.
	tab.Do(chromedp.Focus(chromedp.CSS(".timeline")), chromedp.KeyEvent("0"))
	tab.WaitCount(".readout:empty", 3)
	tab.Do(chromedp.KeyEvent("+"))
	tab.WaitText("figure:last-child .readout", "Zoomed in")
}

func TestBrowserSaysWhoWouldBeWorseOffThanInALog(t *testing.T) {
	// Each week, the log ran the large job first, and sjf puts it behind the small one.
	const markup = "<img src=x>"
	var jobs []env.Job
	for week := range 6 {
		at := float64(week) * 7 * 86400
		jobs = append(jobs,
			env.Job{Name: fmt.Sprint("large", week), Submit: at, Start: new(at), GPUs: 4, Duration: 3600, Limit: 7200, User: "ann", Account: markup},
			env.Job{Name: fmt.Sprint("small", week), Submit: at, Start: new(at + 3600), GPUs: 1, Duration: 600, Limit: 1200, User: "bob", Account: "shop"})
	}
	log := trainer.Episode{Name: "log", Cluster: clusterOf(t, "v100=1x4"), Jobs: jobs, Options: env.DefaultOptions()}
	log.Options.HiddenRunTimes = true
	e := evaluate(t, []trainer.Episode{log}, "sjf", "backfill", "logged")
	e.Results[1].VsBaseline.Mean = -1e-9
	tab := browsertest.Open(t, "file://"+saved(t, e))
	tab.WaitText(".verdict", "It beats logged, at 95% confidence")
	tab.WaitText(".caveats", "logged waits include outages")
	tab.WaitText("#comparison", "over the log's 6 weeks")
	tab.WaitText("#comparison tr", "backfill0.214+0.000")
	tab.WaitText("#comparison tr", "logged–65 min30 min60 min4.0")
	tab.WaitText("#waits tr", "1 GPU60 s0 s60 min60 min60 min60 min")
	tab.WaitText("#waits tr", markup+"610 min10 min0 s0 s0 s0 s")
	tab.WaitText("#worse tr", "sjf50.0%1 of 21 of 21 of 2")
	tab.WaitText("#worse details[open] tr", "user ann6+10 min10 min0 s")
	tab.WaitText("#estimates tr", fmt.Sprintf("learned12×%.2f", e.Results[0].Estimates[0].MedianError))
	tab.WaitText("#estimates tr", "limit12×2.000.69100.0%0.0%")
	tab.WaitCount(".timeline", 2)
	tab.WaitCount("img", 0)
	tab.Shoot("report-log")

	tab = browsertest.Open(t, "file://"+saved(t, evaluate(t, []trainer.Episode{log}, "logged")))
	tab.WaitText("#waits", "shop")
	tab.WaitCount("#schedules, #worse, #estimates", 0)
}

func TestBrowserShowsStopsAndFailures(t *testing.T) {
	// The packer stops the long job for the urgent one, and later the node fails under it.
	options := env.DefaultOptions()
	options.Restart = new(env.Restart(360))
	options.Failures = &env.Failures{Outages: []env.Outage{{Node: "v100-0", Down: 18000, Up: 21600}}, SaveEvery: 36000}
	jobs := []env.Job{{Name: "long", GPUs: 1, Duration: 72000}, {Name: "urgent", GPUs: 1, Submit: 3600, Duration: 360, Deadline: 4000}}
	e := evaluate(t, []trainer.Episode{{Name: "two", Cluster: clusterOf(t, "v100=1x1"), Jobs: jobs, Options: options}}, "packer", "fifo")
	tab := browsertest.Open(t, "file://"+saved(t, e))
	tab.WaitText("main", "2 jobs in 1 episode")
	tab.WaitText("main", "at 6 min for each restart. Nodes went down by a list of 1 outage.")
	tab.WaitText("#stops tr", "packer10.50110.2 GPU-h (0.8%)3.8 GPU-h (15.8%)")
	tab.WaitText("#stops tr", "fifo00.00010.1 GPU-h (0.4%)5.0 GPU-h (19.8%)")
	tab.WaitText("#schedules", "a bar for each stretch")
	tab.Do(chromedp.Focus(chromedp.CSS(".timeline")))
	for _, stretch := range []string{"00:00 for 60 min, until it was stopped", "urgent: 1 GPU", "01:06 for 3.9 h, until its node failed", "06:00 for 19.1 h"} {
		tab.Do(chromedp.KeyEvent(kb.ArrowRight))
		tab.WaitText(".readout", stretch)
	}
	tab.Shoot("report-stops")
}

func TestBrowserShowsNamesAsText(t *testing.T) {
	const markup = "</script><img src=x onerror=alert(1)>"
	e := fifo(t, env.Job{Name: markup, GPUs: 2, Duration: 600})
	e.Episodes[0].Name = markup
	tab := browsertest.Open(t, "file://"+saved(t, e, markup))
	tab.WaitText("#schedules h2", markup)
	tab.WaitText("#confidence", "Only the agent")
	tab.Shoot("report-one-job")
	tab.Do(chromedp.Focus(chromedp.CSS(".timeline")), chromedp.KeyEvent(kb.ArrowRight))
	tab.WaitText(".readout", markup+": 2 GPUs of v100-0, from day 1, 00:00 for 10 min")
	tab.WaitCount("img", 0)
	tab.Wait(pixels(".timeline canvas", "late-fill") + " === 0")
	if text := tab.Texts("main")[0]; strings.Contains(text, "NaN") || strings.Contains(text, "undefined") {
		t.Errorf("a figure is missing from:\n%s", text)
	}
}

func TestBrowserShowsAThousandGPUs(t *testing.T) {
	cluster := clusterOf(t, "h100=25x8,a100=50x8,v100=50x8")
	jobs, err := trace.Generate(trace.Workload{Jobs: 3000, Load: 1.5, Nodes: cluster.Nodes()}, 1)
	if err != nil {
		t.Fatal(err)
	}
	e := evaluate(t, []trainer.Episode{{Name: "large", Cluster: cluster, Jobs: jobs, Options: env.DefaultOptions()}}, "packer", "fifo")
	tab := browsertest.Open(t, "file://"+saved(t, e))
	tab.WaitText("#schedules", "first 2,000 of its 3,000 jobs")
	tab.Wait(pixels(".timeline canvas", "running-fill") + " > 100")
	tab.Shoot("report-large")
}

func TestBrowserShowsALearningCurve(t *testing.T) {
	training := &trainer.Training{PackerCost: 0.4, VsPacker: trainer.Difference{Mean: -0.05, Interval: &[2]float64{-0.08, -0.02}}}
	costs := []float64{2, 0.45, 0.38, 0.41, 0.35}
	for i, cost := range costs {
		training.Curve = append(training.Curve, trainer.Point{Seconds: 60 * float64(i), Updates: 1000 * int64(i), ValidCost: cost, BestCost: slices.Min(costs[:i+1])})
	}
	path := filepath.Join(t.TempDir(), "curve.html")
	if err := SaveTraining(path, training); err != nil {
		t.Fatal(err)
	}
	tab := browsertest.Open(t, "file://"+path)
	tab.WaitText(".verdict", "0.3500, and the packer's 0.4000. The difference, −0.0500 (95% interval −0.0800 to −0.0200), shows it to be better.")
	tab.WaitText("body", "This run trained for 4 min and 4,000 updates.")
	tab.Wait(pixels("#curve canvas", "line-0") + " > 100 && " + pixels("#curve canvas", "line-1") + " > 100")
	tab.Shoot("report-training")

	calibrated := &trainer.Training{
		PackerCost: 0.4, VsPacker: trainer.Difference{Mean: 0.003, Interval: &[2]float64{-0.01, 0.016}},
		Curve: []trainer.Point{{Seconds: 3420.5, Updates: 9000, ValidCost: 0.403, BestCost: 0.403}},
	}
	calibrated.Earlier.Seconds, calibrated.Earlier.Updates = 3420, 9000
	if err := SaveTraining(path, calibrated); err != nil {
		t.Fatal(err)
	}
	tab.Do(chromedp.Reload())
	tab.WaitText(".verdict", "+0.0030 (95% interval −0.0100 to +0.0160), is not clear.")
	tab.WaitText("body", "This run did not train it; it came with 57 min and 9,000 updates.")

	if err := SaveTraining(path, &trainer.Training{PackerCost: 0.4}); err != nil {
		t.Fatal(err)
	}
	tab.Do(chromedp.Reload())
	tab.WaitText("#curve", "too short for a curve")
}

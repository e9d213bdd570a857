//go:build kube && browser

package kube_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/roost/roost/internal/charts/browsertest"
	"github.com/roost/roost/internal/human"
	"github.com/roost/roost/serve/internal/api"
	"github.com/roost/roost/serve/kube/internal/fixture"
)

func TestBrowserFollowsShadowModeFromPodsToThePage(t *testing.T) {
	c := newCluster(t)
	c.addNodes(fixture.Node("n", a100, 2))
	r := c.startShadow(c.TempDir())
	browsertest.Start(t)
	tab := browsertest.Open(t, "http://"+r.address)
	tab.WaitText("#login", "needs its token")
	tab.Do(chromedp.KeyEvent(r.token + kb.Enter))
	tab.WaitText(".top .badge", "Shadow mode")
	tab.WaitText(".top .badge", "policy: agent, shipped")

	// The cluster's own scheduler leaves a pod waiting beside an idle GPU, which Roost would not.
	const delay = 8 * time.Second
	resume := c.pauseScheduler()
	c.submit("late")
	tab.WaitText("#queue tr", "team/late")
	tab.WaitText("#accounts tr", managed)
	time.Sleep(delay)
	resume()
	c.submit("lasts in=" + unmanaged)
	c.awaitBound("late", "lasts")
	tab.WaitCount(".gpu.running", 2)
	tab.WaitText("#comparisons tr", "team/late")
	c.finish("late")

	var replay api.Replay
	c.await("a replay in which one job has ended", func() bool {
		return json.Unmarshal([]byte(r.get("/v1/shadow")), &replay) == nil && replay.Jobs == 2 && replay.Unfinished == 1 && r.job("team/late").Status == "ended"
	})
	saved := r.metric(`roost_shadow_wait_saved_seconds{scheduler="roost"}`)
	if saved < (delay-time.Second).Seconds() || replay.Roost.Lose > 0 || replay.Gainers[0].Name != "team/late" {
		t.Errorf("%v s are saved, in %+v", saved, replay)
	}
	tab.WaitText("#verdict", human.Duration(saved)+" less")
	tab.WaitText("#sides tr:has(.good)", "team/late")
	tab.Shoot("dashboard-kubernetes")

	// What the server saw is enough to evaluate on.
	trace, dir := r.get("/v1/trace"), t.TempDir()
	if strings.Count(trace, ",completed") != 1 || strings.Count(trace, ",running") != 1 || strings.Contains(trace, ",3600,") {
		t.Errorf("the trace is\n%s", trace)
	}
	c.check(os.WriteFile(filepath.Join(dir, "seen.csv"), []byte(trace), 0o600))
	c.check(os.WriteFile(filepath.Join(dir, "cluster.json"), []byte(r.get("/v1/cluster")), 0o600))
	_, err := execute(program, "eval", "--policy", "logged,agent", "--run-times", "hidden", "--trace", filepath.Join(dir, "seen.csv"), "--cluster", filepath.Join(dir, "cluster.json"))
	c.check(err)
}

//go:build kube

package kube_test

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/roost/roost/serve/internal/api"
	"github.com/roost/roost/serve/kube/internal/fixture"
)

// This test takes the steps of docs/shadow.md.
func TestFromShadowModeToAFineTunedPolicyAndBack(t *testing.T) {
	c, dir := newCluster(t), t.TempDir()
	save := func(name string, content []byte) string {
		c.check(os.WriteFile(filepath.Join(dir, name), content, 0o600))
		return filepath.Join(dir, name)
	}
	c.addNodes(fixture.Node("m", v100, 4), fixture.Node("n", a100, 4))
	r := c.startShadow(c.TempDir())
	const jobs = 32
	c.submitMany(jobs, "p")
	for range jobs / 8 {
		c.await("the GPUs to fill", func() bool { return len(c.where(bound)) == 8 })
		r.awaitRounds()
		c.finish(c.where(bound)...)
	}
	var replay api.Replay
	awaitReplay := func(what string, holds func() bool) {
		c.await(what, func() bool {
			replay = api.Replay{}
			return json.Unmarshal([]byte(r.get("/v1/shadow")), &replay) == nil && replay.Roost != nil && holds()
		})
	}
	awaitReplay("a replay of every job", func() bool { return replay.Jobs+replay.Earlier == jobs && replay.Unfinished == 0 })
	if waited := r.metric(`roost_shadow_wait_seconds{scheduler="actual"}`); waited <= 0 || replay.Accounts[0].Name != managed || replay.Roost.Checkpoint.Name != "shipped" {
		t.Errorf("the jobs waited %v s, in %+v", waited, replay)
	}

	next := filepath.Join(dir, "next.safetensors")
	_, err := execute(program, "train", "--trace", save("seen.csv", []byte(r.get("/v1/trace"))), "--cluster", save("cluster.json", []byte(r.get("/v1/cluster"))),
		"--run-times", "hidden", "--max-wait", "24h", "--init", "shipped", "--out", next, "--time", "1s")
	c.check(err)
	old, tuned := must(os.ReadFile("../../checkpoints/default.safetensors")), must(os.ReadFile(next))
	oldID, tunedID := replay.Roost.Checkpoint.ID, fmt.Sprintf("%x", sha256.Sum256(tuned))[:12]

	r.Stop(syscall.SIGTERM)
	r = c.startShadow(r.data, "--checkpoint", save("active.safetensors", old), "--candidate", next)
	awaitReplay("the candidate's score", func() bool { return replay.Jobs+replay.Earlier == jobs && replay.Candidate != nil })
	if replay.Candidate.Checkpoint.ID != tunedID || replay.Roost.Checkpoint.ID != oldID || oldID == tunedID {
		t.Errorf("the replay scores %v beside %v", replay.Candidate.Checkpoint, replay.Roost.Checkpoint)
	}
	for _, id := range []string{tunedID, oldID} {
		save("active.safetensors", map[string][]byte{tunedID: tuned, oldID: old}[id])
		info := fmt.Sprintf(`roost_policy_info{checkpoint="active.safetensors",id=%q,policy="agent",role="active"} 1`, id)
		c.await(info, func() bool { return strings.Contains(r.get("/metrics"), info) })
		awaitReplay("its replay", func() bool { return replay.Roost.Checkpoint.ID == id })
	}
}

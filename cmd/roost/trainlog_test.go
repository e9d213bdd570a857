package main

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/roost/roost/checkpoints"
)

func TestTrainingOnOneLogIsAsServedAndEndsWithAVerdict(t *testing.T) {
	dir, random, log := t.TempDir(), rand.New(rand.NewPCG(1, 1)), "job,submit,gpus,duration,user,limit\n"
	for i := range 1000 {
		user := random.IntN(4)
		log += fmt.Sprintf("%d,%d,1,%.0f,u%d,86400\n", i, 300*i, 1+random.ExpFloat64()*float64(1+user*user)*250, user)
	}
	path, out := filepath.Join(dir, "log.csv"), filepath.Join(dir, "p.safetensors")
	if err := os.WriteFile(path, []byte(log), 0o600); err != nil {
		t.Fatal(err)
	}
	for flags, want := range map[string]string{"--init shipped": "hidden 24h0m0s", "--run-times known --max-wait 0": "known 0s"} {
		var said bytes.Buffer
		cmd := trainCommand()
		cmd.SetOut(&said)
		cmd.SetErr(&said)
		cmd.SetArgs(append(strings.Fields(flags), "--trace", path, "--out", out, "--cluster", "v100=1x4", "--steps", "3000", "--workers", "1"))
		if err := cmd.ExecuteContext(t.Context()); err != nil {
			t.Fatal(err)
		}
		c, err := checkpoints.Load(out)
		if err != nil {
			t.Fatal(err)
		}
		if got := c.Training["run_times"] + " " + c.Training["max_wait"]; got != want {
			t.Errorf("%s: trained with %s", flags, got)
		}
		const interval = `, at [\d.]+: \S+ \(\S+ to \S+\).\n`
		verdict := `first 600 jobs(?s:.*)On the last 200 jobs.*\n.* (started from|shipped agent)` + interval + `.* the packer` + interval + `.* backfill` + interval + `$`
		if !regexp.MustCompile(verdict).Match(said.Bytes()) {
			t.Errorf("%s: it said:\n%s", flags, &said)
		}
	}
}

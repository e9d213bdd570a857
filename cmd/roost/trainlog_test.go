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

// writeLog saves a log of so many jobs and then the further rows, and names a checkpoint beside it.
func writeLog(t *testing.T, jobs int, further string) (path, out string) {
	t.Helper()
	dir, random, log := t.TempDir(), rand.New(rand.NewPCG(1, 1)), "job,submit,gpus,duration,user,limit\n"
	for i := range jobs {
		user := random.IntN(4)
		log += fmt.Sprintf("%d,%d,1,%.0f,u%d,86400\n", i, 300*i, 1+random.ExpFloat64()*float64(1+user*user)*250, user)
	}
	path, out = filepath.Join(dir, "log.csv"), filepath.Join(dir, "p.safetensors")
	if err := os.WriteFile(path, []byte(log+further), 0o600); err != nil {
		t.Fatal(err)
	}
	return path, out
}

func trainBriefly(t *testing.T, path, out string, flags ...string) (said string, err error) {
	t.Helper()
	var text bytes.Buffer
	cmd := trainCommand()
	cmd.SetOut(&text)
	cmd.SetErr(&text)
	cmd.SetArgs(append([]string{"--trace", path, "--out", out, "--cluster", "v100=1x4", "--steps", "3000", "--workers", "1"}, flags...))
	err = cmd.ExecuteContext(t.Context())
	return text.String(), err
}

func TestTrainingOnOneLogIsAsServedAndEndsWithAVerdict(t *testing.T) {
	path, out := writeLog(t, 1000, "")
	for flags, want := range map[string]string{"--init shipped": "hidden 24h0m0s", "--run-times known --max-wait 0": "known 0s"} {
		said, err := trainBriefly(t, path, out, strings.Fields(flags)...)
		if err != nil {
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
		if !regexp.MustCompile(verdict).MatchString(said) {
			t.Errorf("%s: it said:\n%s", flags, said)
		}
	}
}

func TestABadJobAtTheEndOfALogIsFoundBeforeTraining(t *testing.T) {
	path, out := writeLog(t, 1000, "huge,400000,64,60,u0,86400\n")
	if _, err := trainBriefly(t, path, out); err == nil || !strings.Contains(err.Error(), `log.csv:1002: job "huge"`) {
		t.Errorf("got the error %v", err)
	}
	if _, err := os.Stat(out); err == nil {
		t.Error("it trained first")
	}
}

func TestResumingOnALogSaysThatRunTimesStayKnown(t *testing.T) {
	path, out := writeLog(t, 1000, "")
	for _, runTimes := range []string{"known", "hidden"} {
		if _, err := trainBriefly(t, path, out, "--run-times", runTimes, "--steps", "300"); err != nil {
			t.Fatal(err)
		}
		said, err := trainBriefly(t, path, out, "--resume", "--steps", "300")
		if err != nil || strings.Contains(said, "had --run-times known") != (runTimes == "known") {
			t.Errorf("%s: %v; it said:\n%s", runTimes, err, said)
		}
	}
}

func TestTrainingSaysWhatItsVerdictLacks(t *testing.T) {
	long, out := writeLog(t, 1000, "")
	earlier, _ := writeLog(t, 700, "")
	for _, c := range []struct {
		trace, valid, note string
		want               bool
	}{
		{earlier, "", "too few jobs for a verdict", true},
		{long, long, "will flatter", true},
		{long, earlier, "will flatter", false},
	} {
		said, err := trainBriefly(t, c.trace, out, "--valid", c.valid, "--init", "shipped", "--steps", "0", "--time", "0")
		if err != nil || strings.Contains(said, c.note) != c.want {
			t.Errorf("%+v: %v; it said:\n%s", c, err, said)
		}
	}
}

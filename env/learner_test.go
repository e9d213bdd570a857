package env_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"os"
	"testing"

	"github.com/roost/roost/env"
)

var update = flag.Bool("update", false, "write the stored run times anew, which a released version must not need")

// A pupil is a learner, with what a server would have stored of it.
type pupil struct {
	*env.Learner
	t     *testing.T
	saved map[string][]byte
	now   float64
}

func newPupil(t *testing.T, saved map[string][]byte) *pupil {
	learner, err := env.NewLearner(saved)
	succeed(t, err)
	return &pupil{Learner: learner, t: t, saved: saved}
}

// look shows the learner a snapshot of one node, on which the running jobs have a GPU each.
func (p *pupil) look(running []env.Job, pending ...env.Job) *env.State {
	snapshot := env.Snapshot{Now: p.now, Nodes: oneNode(max(len(running), 1)), Pending: pending}
	for i, job := range running {
		job.Start = &job.Submit
		snapshot.Running = append(snapshot.Running, env.RunningJob{Job: job, On: []string{fmt.Sprint("n:", i)}})
	}
	s, err := p.Restore(snapshot, nil, env.Rules{}, nil)
	succeed(p.t, err)
	p.Follow(s)
	p.save()
	return s
}

func (p *pupil) save() {
	for key, value := range p.Changes() {
		p.saved[key] = value
		if value == nil {
			delete(p.saved, key)
		}
	}
}

// teach runs so many jobs at once, for seconds.
func (p *pupil) teach(jobs int, seconds float64, user func(int) string) {
	running := make([]env.Job, jobs)
	for i := range running {
		running[i] = env.Job{Name: fmt.Sprint(i), Submit: p.now, GPUs: 1, User: user(i)}
	}
	p.look(running)
	p.now += seconds
	p.look(nil)
}

func (p *pupil) expects(job env.Job) float64 {
	job.Name, job.Submit, job.GPUs = "asked", p.now, 1
	return p.look(nil, job).Pending()[0].Ideal
}

func TestRunTimesOfVersion1(t *testing.T) {
	const path = "testdata/learned-v1.json"
	if *update {
		p := newPupil(t, map[string][]byte{})
		p.teach(20, 30, func(int) string { return "quick" })
		p.teach(20, 30000, func(int) string { return "slow" })
		p.look([]env.Job{{Name: "unfinished", Submit: p.now, GPUs: 1, User: "third"}})
		text, err := json.MarshalIndent(p.saved, "", "\t")
		succeed(t, err)
		succeed(t, os.WriteFile(path, append(text, '\n'), 0o600))
	}
	text, err := os.ReadFile(path)
	succeed(t, err)
	var saved map[string][]byte
	succeed(t, json.Unmarshal(text, &saved))
	p := newPupil(t, saved)
	p.now = 30030 + 3e6 // when the unfinished job is found gone
	for user, want := range map[string]float64{"quick": 30, "slow": 30000, "third": 3e6} {
		if got := p.expects(env.Job{User: user}); got < want/10 || got > want*10 {
			t.Errorf("the jobs of %s took %v s, and the next is expected to take %v s", user, want, got)
		}
	}
}

func TestWhatCannotBeLoadedIsNamed(t *testing.T) {
	for key, want := range map[string]string{"2/group/0": "later version", "1/group/0": "damaged", "1/job/a": "learned run times"} {
		_, err := env.NewLearner(map[string][]byte{key: []byte("?")})
		wantError(t, err, want)
	}
}

// What is saved is all that a learner holds, so this bounds its memory too.
func TestALearnerStopsGrowing(t *testing.T) {
	p, most := newPupil(t, map[string][]byte{}), 0
	for round := range 16 {
		p.teach(500, 60, func(i int) string { return fmt.Sprint(round, "/", i) })
		if round < 8 {
			most = max(most, len(p.saved))
		}
	}
	bytes := 0
	for key, value := range p.saved {
		bytes += len(key) + len(value)
	}
	if len(p.saved) > most*5/4 || bytes > 2<<20 {
		t.Errorf("it saves %d values in %d bytes for 8,000 users, and at most %d for 4,000", len(p.saved), bytes, most)
	}
	again := newPupil(t, maps.Clone(p.saved))
	again.now = p.now
	if job := (env.Job{User: "15/7"}); again.expects(job) != p.expects(job) || p.expects(job) > 600 {
		t.Errorf("it expects %v s, and once loaded %v s", p.expects(job), again.expects(job))
	}
}

func TestARefusedSnapshotAndAClockPutBackTeachNothing(t *testing.T) {
	p := newPupil(t, map[string][]byte{})
	first := p.expects(env.Job{})
	p.now = 1000
	p.look([]env.Job{{Name: "a", Submit: 990, GPUs: 1}})
	_, err := p.Restore(env.Snapshot{Now: 1010, Nodes: oneNode(1), Pending: []env.Job{timed("b", 2, 1)}}, nil, env.Rules{}, nil)
	wantError(t, err, "pending[0].gpus")
	p.now = 995
	if got := p.expects(env.Job{}); got != first || len(p.saved) > 0 {
		t.Errorf("it expected %v s, and now %v s, with %d values saved", first, got, len(p.saved))
	}
}

func TestAZeroOrAbsurdLimitCountsAsNone(t *testing.T) {
	p := newPupil(t, map[string][]byte{})
	none := p.expects(env.Job{Limit: 0})
	for _, limit := range []float64{1e-9, 1, 365 * 86400, 1e300} {
		if got := p.expects(env.Job{Limit: limit}); got != none {
			t.Errorf("with a limit of %v s a job is expected to take %v s, and with none %v s", limit, got, none)
		}
	}
	if got := p.expects(env.Job{Limit: 120}); got > 120 || none < 600 || none > 86400 {
		t.Errorf("with a limit of 120 s a job is expected to take %v s, and with none %v s", got, none)
	}
}

func TestALimitKillsNothing(t *testing.T) {
	jobs := table(t, "job,submit,gpus,duration,limit over,0,1,90000,60 next,1,1,10,0 last,80000,1,10,1e300")
	result, err := plainGym(t, "v100=1x1", env.Options{HiddenRunTimes: true, Rules: env.Rules{MaxWait: 100}}, jobs...).Play(quickest{}, 1)
	succeed(t, err)
	wantNear(t, "the end of the job that passes its limit", result.Schedule[0].End, 90000)
	wantNear(t, "the last end", result.Schedule[2].End, 90020)
}

package estimate

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
)

// expect returns what is believed of a waiting job, in seconds, while others like it run at some ages.
func expect(m *Memory, t Traits, running ...float64) Belief {
	var groups Groups
	var f Forecast
	group := groups.Add(t)
	f.Begin(&groups, m)
	for _, age := range running {
		f.Running(group, age/t.Scale())
	}
	b := f.Belief(group)
	return Belief{Time: b.Time * t.Scale(), Low: b.Low * t.Scale(), High: b.High * t.Scale()}
}

func taught(t Traits, jobs int, seconds float64) *Memory {
	m := new(Memory)
	for range jobs {
		m.Learn(t, seconds)
	}
	return m
}

func near(t *testing.T, what string, got, want float64) {
	t.Helper()
	if got < want/1.5 || got > want*1.5 {
		t.Errorf("%s: %.4g, want about %.4g", what, got, want)
	}
}

func TestWhatIsBelieved(t *testing.T) {
	ann, bob := Traits{User: "ann", GPUs: 1}, Traits{User: "bob", GPUs: 1}
	near(t, "with nothing known", expect(new(Memory), ann).Time, usualRunTime)
	near(t, "with a guess", expect(new(Memory), Traits{Guess: 100}).Time, 100)
	m := taught(ann, 20, 90)
	for range 20 {
		m.Learn(bob, 50000)
	}
	near(t, "a user of short jobs", expect(m, ann).Time, 90)
	near(t, "a user of long jobs", expect(m, bob).Time, 50000)
	for range 40 {
		m.Learn(ann, 7000)
	}
	near(t, "after a change of habit", expect(m, ann).Time, 7000)
	tenth := taught(Traits{User: "ann", Limit: 1000}, 20, 100)
	near(t, "under a new limit", expect(tenth, Traits{User: "ann", Limit: 80000}).Time, 8000)
}

func TestJobsThatStillRunAreEvidence(t *testing.T) {
	job := Traits{User: "ann"}
	m := taught(job, 3, 60)
	running := make([]float64, 30)
	for i := range running {
		running[i] = 20000
	}
	if before, after := expect(m, job).Time, expect(m, job, running...).Time; after < 20*before {
		t.Errorf("30 jobs that have run for hours raise the estimate only from %v to %v s", before, after)
	}
}

func TestAJobThatWasCutShortCountsAsLongerThanItWasSeen(t *testing.T) {
	cutShort := func(m *Memory, job Traits, seconds float64) float64 {
		for range 30 {
			m.LearnAtLeast(job, seconds)
		}
		return expect(m, job).Time
	}
	job, claimed := Traits{User: "ann"}, Traits{User: "ann", Claim: 60}
	near(t, "long jobs, after some were seen for a minute", cutShort(taught(job, 20, 50000), job, 60), 50000)
	if got := cutShort(taught(job, 3, 60), job, 20000); got < 20000 {
		t.Errorf("after 30 jobs that were seen for 20000 s, %v s are expected", got)
	}
	if got := cutShort(new(Memory), claimed, 30); got != 60 {
		t.Errorf("a claim of 60 s that none has outlived counts as %v s", got)
	}
	if got := cutShort(new(Memory), claimed, 3000); got < 2000 {
		t.Errorf("a claim of 60 s that 30 jobs have far outlived counts as %v s", got)
	}
}

func TestAClaimIsTrustedAsFarAsItsUsersCameTrue(t *testing.T) {
	honest, liar := Traits{User: "ann", Claim: 777}, Traits{User: "bob", Claim: 60}
	m := taught(honest, 10, 777)
	for range 30 {
		m.Learn(liar, 3000)
	}
	if b := expect(m, honest); b != (Belief{Time: 777, Low: 777, High: 777}) {
		t.Errorf("an honest claim of 777 s is taken as %v", b)
	}
	near(t, "a false claim", expect(m, liar).Time, 3000)
}

func TestTheIntervalCoversFourJobsInFive(t *testing.T) {
	random, job, m := rand.New(rand.NewPCG(1, 1)), Traits{User: "ann"}, new(Memory)
	const jobs = 2000
	covered := 0.0
	for range jobs {
		seconds := 1000 * math.Exp(2*random.NormFloat64())
		if b := expect(m, job); b.Low <= seconds && seconds <= b.High {
			covered += 1.0 / jobs
		}
		m.Learn(job, seconds)
	}
	if math.Abs(covered-0.8) > 0.08 {
		t.Errorf("it covers %.2f", covered)
	}
}

func TestARunningJobAlwaysHasTimeLeft(t *testing.T) {
	for _, job := range []Traits{{}, {Limit: 3600}, {User: "ann", Claim: 3600}} {
		p := job.prior()
		for age := 1e-7; age < 1e4; age *= 1.07 {
			if b := believe(&p, age, day); !(b.PerEnd > 0) || b.Low <= age || b.Low > b.Time || b.High < b.Time || job.Limit > 0 && age < 1 && b.High > 1 {
				t.Fatalf("%+v at age %v: %+v", job, age, b)
			}
		}
	}
}

func TestMemoryIsBoundedAndCanBeSaved(t *testing.T) {
	saved, m := map[Key][]byte{}, new(Memory)
	m.Changed = func(key Key) { saved[key] = m.Save(key) }
	regular := Traits{User: "regular"}
	for i := range maxGroups {
		m.Learn(Traits{User: fmt.Sprint(i)}, 50000)
		m.Learn(regular, 90)
	}
	loaded := new(Memory)
	for _, group := range saved {
		if group != nil && loaded.Load(group) != nil {
			t.Fatal("a saved group does not load")
		}
	}
	if len(m.records) > maxGroups || len(loaded.records) != len(m.records) || expect(loaded, regular) != expect(m, regular) {
		t.Errorf("%d groups are held and %d loaded", len(m.records), len(loaded.records))
	}
	near(t, "a regular user", expect(m, regular).Time, 90)
	if loaded.Load([]byte("short")) == nil {
		t.Error("a damaged group loads")
	}
}

package progress

import (
	"fmt"
	"testing"
)

func TestWorkFollowsItsSpeed(t *testing.T) {
	w := Begin(100, 64)
	expect := func(when string, now, remaining, end float64) {
		t.Helper()
		if w.Remaining(now) != remaining || w.Reaches(w.Total) != end {
			t.Errorf("%s, %v s remain and it ends at %v; want %v and %v", when, w.Remaining(now), w.Reaches(w.Total), remaining, end)
		}
	}
	w.Credit(8)
	w.SetSpeed(100, 1)
	expect("with 8 s of credit", 100, 56, 156)
	w.SetSpeed(124, 0.5)
	expect("at half speed", 140, 24, 188)
	w.Rescale(4)
	expect("in another unit", 140, 24, 188)
	expect("past its end", 999, 0, 188)
	if w.Speed() != 0.5 || w.Done(188) != 0.25 {
		t.Errorf("its speed is %v, and it ends after %v units", w.Speed(), w.Done(188))
	}
}

func TestALogKeepsEveryStretch(t *testing.T) {
	var log Log[int]
	log.Reset(2)
	on := []int{4, 5}
	log.Start(1, 0, on)
	log.Latest(1).End, on[0] = 10, 6
	log.Start(0, 10, on[:1])
	log.Start(1, 20, on)
	clone := log.Clone()
	log.Latest(1).End = 99
	log.Reset(1)
	log.Start(0, 0, []int{7, 8, 9})
	if got := fmt.Sprint(clone.ByJob(), log.ByJob()); got != "[{0 10 0 [6] false} {1 0 10 [4 5] false} {1 20 0 [6 5] false}] [{0 0 0 [7 8 9] false}]" {
		t.Errorf("the clone and the log hold %s", got)
	}
}

package measure

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"
)

// rateOf prints each piece one second after the last.
func rateOf(pieces ...string) float64 {
	now := time.Unix(1, 0)
	m := meter{pattern: regexp.MustCompile(DefaultProgress), now: func() time.Time { return now }}
	m.start()
	for _, piece := range pieces {
		now = now.Add(time.Second)
		fmt.Fprint(&m, piece)
	}
	rate, _ := m.rate()
	return rate
}

func TestRate(t *testing.T) {
	for why, pieces := range map[string][]string{
		"plain":                {"step 10\n", "step 20\n", "step 30\n"},
		"among other numbers":  {"epoch 1 global_step=10 loss 3\n", "epoch 1 global_step=20 loss 2\n"},
		"a dictionary":         {"{'loss': 1, 'step': 10}\n", "{'loss': 1, 'step': 20}\n"},
		"thousands":            {"Iteration: 995, loss 1\n", "Iteration: 1,005, loss 1\n"},
		"a progress bar":       {" 1%| | 10/900 [00:01<01:29, 9.9it/s]\r", " 2%| | 20/900 [00:02<01:28, 9.9it/s]\r"},
		"a line in two writes": {"step 10\nste", "p 20\r\n"},
		"a new epoch":          {"step 80\n", "step 90\n", "step 3\n", "step 13\n"},
		"a lagging worker":     {"step 100\nstep 99\n", "step 100\n", "step 120\nstep 119\n"},
		"other words":          {"step 10\nmax_steps=9000\nstep_time: 500\n", "step 20\n"},
		"an endless line":      {"step 10\n", strings.Repeat("x", 1<<20) + "\nstep 20\n"},
	} {
		if got := rateOf(pieces...); got != 10 {
			t.Errorf("%s: %v steps/s, want 10", why, got)
		}
	}
	if got := rateOf("step 1\nstep 2\nstep 3\n"); got != 0 {
		t.Errorf("one burst gives %v steps/s", got)
	}
}

func TestWarmUpIsNotCounted(t *testing.T) {
	now := time.Unix(1, 0)
	m := meter{pattern: regexp.MustCompile(DefaultProgress), now: func() time.Time { return now }}
	for _, counter := range []int{1, 2, 3, 13} {
		now = now.Add(time.Second)
		if counter == 3 {
			m.start()
		}
		fmt.Fprintln(&m, "step", counter)
	}
	if rate, span := m.rate(); rate != 10 || span != time.Second {
		t.Errorf("%v steps/s over %v", rate, span)
	}
}

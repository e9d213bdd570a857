package events

import (
	"fmt"
	"math"
	"strings"
	"testing"
)

// drain empties a queue, and lists its events as "s0@1" for a submission and "e0@1" for an end.
func drain(q *Queue) string {
	var all []string
	for now := q.Next(math.Inf(1)); !math.IsInf(now, 1); now = q.Next(math.Inf(1)) {
		for e, due := q.Pop(now); due; e, due = q.Pop(now) {
			all = append(all, fmt.Sprintf("%s%d@%v", map[Kind]string{End: "e", Submit: "s"}[e.Kind], e.ID, now))
		}
	}
	return strings.Join(all, " ")
}

func TestOrder(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*Queue)
		want   string
	}{
		"ends come first, by their order":      {func(q *Queue) { q.SetEnd(0, 5, 9); q.SetEnd(1, 5, 2) }, "s0@1 e1@5 e0@5 s1@5"},
		"a submission sets an instant's time":  {func(q *Queue) { q.SetEnd(0, 5-Instant/2, 0); q.SetEnd(1, 5+Instant/2, 0) }, "s0@1 e0@5 e1@5 s1@5"},
		"an end that is cancelled never comes": {func(q *Queue) { q.SetEnd(3, 2, 0); q.CancelEnd(3); q.SetEnd(3, 7, 0) }, "s0@1 s1@5 e3@7"},
		"arrivals can be limited":              {func(q *Queue) { q.LimitArrivals(1) }, "s0@1"},
	} {
		var q, copied Queue
		q.Reset([]float64{1, 5})
		c.change(&q)
		copied.CopyFrom(&q)
		if got, again := drain(&q), drain(&copied); got != c.want || again != c.want {
			t.Errorf("%s: got %q and in a copy %q, want %q", name, got, again, c.want)
		}
	}
}

func TestAWakeUpOnlyStopsTheClock(t *testing.T) {
	var q Queue
	q.Reset([]float64{5})
	if _, due := q.Pop(q.Next(3)); due || q.Next(3) != 3 || q.Next(9) != 5 || q.Arrivals() != 1 {
		t.Errorf("a wake-up at 3 gives the time %v, and an event: %v", q.Next(3), due)
	}
}

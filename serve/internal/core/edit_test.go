package core

import (
	"encoding/json"
	"math"
	"testing"

	"github.com/roost/roost/serve/internal/api"
)

func TestAnEventThatJSONCannotHoldLeavesNoGap(t *testing.T) {
	const events, every = 1000, 300
	c := open(t, "")
	before, _ := c.Journal().Last()
	err := c.write(func(e *edit) {
		for i := range events {
			if i%every == 0 {
				e.emit(api.EventTotals, api.Totals{Utilisation: math.NaN()})
			}
			e.emit(api.EventTotals, api.Totals{Ended: i})
		}
	})
	if err == nil {
		t.Error("nothing says that events were left out")
	}
	seen := 0
	last := must(c.Journal().Events(before, func(text []byte) bool {
		var event struct {
			api.Header
			api.Totals
		}
		if err := json.Unmarshal(text, &event); err != nil || event.Ended != seen || event.Seq != before+1+uint64(seen) {
			t.Fatalf("event %d is %s: %v", seen, text, err)
		}
		seen++
		return true
	}))
	if seen != events || c.seq != last {
		t.Errorf("the log has %d events up to %d, and the next would follow %d", seen, last, c.seq)
	}
}

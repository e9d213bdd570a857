package decide

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/roost/roost/env"
)

// A slowPolicy works until it is told to give up, and then waits.
type slowPolicy struct{ ctx context.Context }

func (p *slowPolicy) GiveUpWith(ctx context.Context) { p.ctx = ctx }

func (p *slowPolicy) Decide(*env.State) env.Decision {
	<-p.ctx.Done()
	return env.Decision{}
}

func TestAPolicyThatGivesUpLeavesNoWorkBehind(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := &Decider{Build: func() (env.Policy, error) { return new(slowPolicy), nil }, Failed: func(error) {}}
		answer := must(d.Decide(t.Context(), state(2, nil, job("a", 1), job("b", 1)), time.Second))
		synctest.Wait()
		if n := d.overrunning.Load(); n != 0 || answer.Decisions[0].Source != env.SourceFallback {
			t.Errorf("%d policies are still at work, after the answer %+v", n, answer)
		}
	})
}

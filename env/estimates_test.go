package env_test

import (
	"fmt"
	"testing"

	"github.com/roost/roost/env"
)

func TestAJobThatItsLogCutShortIsNotLearnedAsAShortOne(t *testing.T) {
	expectedAfter := func(outcome string) float64 {
		jobs := make([]env.Job, 50)
		for i := range jobs {
			jobs[i] = env.Job{Name: fmt.Sprint(i), Submit: float64(i) * 60000, GPUs: 1, User: "u", Duration: 50000}
			if i >= 20 {
				jobs[i].Duration, jobs[i].Outcome = 60, outcome
			}
		}
		result, err := plainGym(t, "v100=1x1", env.Options{HiddenRunTimes: true}, jobs...).Play(quickest{}, 1)
		succeed(t, err)
		return result.Schedule[49].Seen.Ideal
	}
	if cutShort, ended := expectedAfter("running"), expectedAfter("completed"); cutShort < 30000 || ended > 1000 {
		t.Errorf("jobs took 50000 s; after more were seen for a minute %v s are expected, and after they ended in one %v s", cutShort, ended)
	}
}

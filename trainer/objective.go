package trainer

import (
	"errors"
	"strings"
)

// CheckObjective refuses episodes whose cost is zero for every schedule of every one of them,
// since no policy is then better than another.
func CheckObjective(episodes []Episode) error {
	for _, e := range episodes {
		if o := e.Options.Objective(); o.JCT > 0 || o.Slowdown > 0 {
			return nil
		}
		if gym, err := e.Gym(); err != nil || !gym.Indifferent() {
			return err
		}
	}
	if len(episodes) == 0 {
		return nil
	}
	var causes []string
	o := episodes[0].Options.Objective()
	if o.Deadlines+o.Tardiness > 0 {
		causes = append(causes, "no job has a deadline")
	}
	if o.Energy > 0 {
		causes = append(causes, "each job takes the same energy wherever it runs")
	}
	return errors.New("the cost is zero for every schedule, as " + strings.Join(causes, " and ") + "; give --jct-weight or --slowdown-weight a value above 0")
}

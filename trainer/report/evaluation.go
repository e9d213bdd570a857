package report

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"gonum.org/v1/gonum/stat"

	"github.com/roost/roost/env"
	"github.com/roost/roost/internal/human"
	"github.com/roost/roost/internal/schedule"
	"github.com/roost/roost/trainer"
)

// SaveEvaluation writes the report of an evaluation, as [trainer.Evaluate]
// returned it. The notes head the page, and should say where the jobs came from.
func SaveEvaluation(path string, e *trainer.Evaluation, notes ...string) error {
	if len(e.Episodes) == 0 || len(e.Results) == 0 || slices.ContainsFunc(e.Results, func(s trainer.Summary) bool { return len(s.Runs) != len(e.Episodes) }) {
		return errors.New("report: the evaluation lacks its episodes or its runs")
	}
	shown := typicalEpisode(e.Results[0].Runs)
	page := evaluationPage{
		Notes:         slices.Concat(notes, setting(e.Episodes[shown])),
		Caveats:       e.Notes,
		Baseline:      e.Baseline,
		Objective:     e.Episodes[shown].Options.Objective(),
		ModelledWatts: e.ModelledWatts,
		Episode:       newEpisode(e, shown),
	}
	for _, s := range e.Results {
		page.Policies = append(page.Policies, policy{
			Summary: withFewOwners(s), Percentiles: percentiles(s.Runs),
			Accounts: tally{len(s.WorseOff.Accounts), len(s.ByAccount)}, Users: tally{len(s.WorseOff.Users), len(s.ByUser)},
			ByGPUs: bySize(s.Runs, schedule.SizeClass), ByTime: bySize(s.Runs, timeClass),
			Schedule: newTimeline(s.Runs[shown], len(page.Episode.Jobs)),
		})
	}
	return save(path, "Roost: policies compared", "evaluation.js", page)
}

// An evaluationPage holds summaries and one bounded episode, so its size does
// not grow with the number of jobs. web/evaluation.js reads it.
type evaluationPage struct {
	Notes         []string      `json:"notes"`
	Caveats       []string      `json:"caveats,omitempty"`
	Baseline      string        `json:"baseline"`
	Objective     env.Objective `json:"objective"`
	ModelledWatts bool          `json:"modelled_watts"`
	Episode       episode       `json:"episode"`
	Policies      []policy      `json:"policies"`
}

type policy struct {
	trainer.Summary
	Accounts tally `json:"accounts"`
	Users    tally `json:"users"`
	// Percentiles has the JCT at 0, 1, … 100 per cent of all jobs.
	Percentiles []float32 `json:"percentiles"`
	ByGPUs      []class   `json:"by_gpus"`
	ByTime      []class   `json:"by_time"`
	Schedule    *timeline `json:"schedule,omitempty"`
}

// A tally counts the owners that are worse off, out of all.
type tally struct {
	Worse int `json:"worse"`
	All   int `json:"all"`
}

// withFewOwners cuts the lists of accounts and users to what a reader takes in.
func withFewOwners(s trainer.Summary) trainer.Summary {
	const accounts, losers = 20, 10
	first := func(groups []trainer.Waits, n int) []trainer.Waits { return groups[:min(len(groups), n)] }
	s.ByAccount, s.ByUser = first(s.ByAccount, accounts), nil
	s.WorseOff.Accounts, s.WorseOff.Users = first(s.WorseOff.Accounts, losers), first(s.WorseOff.Users, losers)
	return s
}

// setting says what a reader must know before believing the figures.
func setting(e trainer.Episode) []string {
	types := make([]string, e.Cluster.Types())
	for t := range types {
		types[t] = fmt.Sprintf("%d %s", e.Cluster.TypeGPUs(t), e.Cluster.TypeName(t))
	}
	notes := []string{fmt.Sprintf("Policies are simulated, on these GPUs: %s.", strings.Join(types, ", "))}
	if e.Cluster.Profile().Modelled() {
		notes = append(notes, "The profile's speeds are modelled, not measured.")
	}
	if e.Options.HiddenRunTimes {
		notes = append(notes, "Run times were hidden until each job had ended.")
	} else {
		notes = append(notes, "Policies were told run times in advance.")
	}
	if sigma := e.Options.EstimateError; sigma > 0 {
		notes = append(notes, fmt.Sprintf("Policies saw wrong estimates of work (log-normal, sigma %g).", sigma))
	}
	if e.Options.MaxWait > 0 {
		notes = append(notes, "The starvation guard stepped in after "+human.Duration(e.Options.MaxWait)+".")
	}
	if restart := e.Options.Restart; restart.Allowed() {
		notes = append(notes, "A job that gives no restart time of its own could be stopped, at "+human.Duration(float64(*restart))+" for each restart.")
	}
	return append(notes, failureNotes(e.Options.Failures)...)
}

func failureNotes(f *env.Failures) (notes []string) {
	if f == nil {
		return nil
	}
	if len(f.Outages) > 0 {
		notes = append(notes, fmt.Sprintf("Nodes went down by a list of %s.", human.Count(len(f.Outages), "outage")))
	}
	if f.Every > 0 {
		notes = append(notes, fmt.Sprintf("Failures were drawn: each node had one in %s on average, for %s.", human.Duration(f.Every), human.Duration(f.Repair)))
	}
	if f.SaveEvery == 0 {
		return append(notes, "A failure lost no work.")
	}
	return append(notes, "Jobs saved their work every "+human.Duration(f.SaveEvery)+".")
}

func percentiles(runs []env.Result) []float32 {
	var jcts []float64
	for _, run := range runs {
		for _, job := range schedule.Jobs(run.Schedule) {
			jcts = append(jcts, job.JCT())
		}
	}
	slices.Sort(jcts)
	at := make([]float32, 101)
	for p := range at {
		at[p] = float32(stat.Quantile(float64(p)/100, stat.Empirical, jcts, nil))
	}
	return at
}

// typicalEpisode returns the one of median cost, so that no policy is flattered.
func typicalEpisode(runs []env.Result) int {
	order := make([]int, len(runs))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(runs[a].Cost, runs[b].Cost) })
	return order[len(order)/2]
}

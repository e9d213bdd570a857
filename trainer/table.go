package trainer

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/roost/roost/agent/packer"
	"github.com/roost/roost/env"
	"github.com/roost/roost/internal/human"
)

type column struct {
	title string
	cell  func(Summary) string
	// wanted, if set, leaves the column out unless some policy has a use for it.
	wanted func(Summary) bool
}

var columns = []column{
	{title: "policy", cell: func(s Summary) string { return s.Policy }},
	{title: "deadlines met", cell: func(s Summary) string { return human.Percent(s.Deadlines-s.Late, s.Deadlines) }},
	{title: "mean JCT", cell: func(s Summary) string { return human.Duration(s.MeanJCT) }},
	{
		title: "weighted JCT", cell: func(s Summary) string { return human.Duration(s.WeightedJCT) },
		wanted: func(s Summary) bool { return human.Duration(s.WeightedJCT) != human.Duration(s.MeanJCT) },
	},
	{title: "p99 JCT", cell: func(s Summary) string { return human.Duration(s.P99JCT) }},
	{title: "longest wait", cell: func(s Summary) string { return human.Duration(s.LongestWait) }},
	{
		title: "to accuracy", cell: toAccuracy,
		wanted: func(s Summary) bool { return s.Searches > 0 },
	},
	{title: "utilisation", cell: func(s Summary) string { return fmt.Sprintf("%.1f%%", 100*s.Utilisation) }},
	{title: "fairness", cell: func(s Summary) string { return fmt.Sprintf("%.2f", s.Fairness) }},
	{title: "cost", cell: func(s Summary) string { return human.Cost(s.Cost) }},
	{title: "vs packer (95% interval)", cell: versusPacker},
}

func toAccuracy(s Summary) string {
	if s.Searches == 0 {
		return "-"
	}
	return human.Duration(s.TimeToAccuracy)
}

func versusPacker(s Summary) string {
	if s.Policy == packer.Name {
		return "-"
	}
	return s.VsPacker.text()
}

func (d Difference) text() string {
	if d.Interval == nil {
		return human.Signed(d.Mean) + " (one short episode: no interval)"
	}
	return fmt.Sprintf("%s (%s, %s)", human.Signed(d.Mean), human.Signed(d.Interval[0]), human.Signed(d.Interval[1]))
}

// WriteTable prints the evaluation for people to read.
func (e *Evaluation) WriteTable(w io.Writer) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	writeColumns(table, e.Results, columns)
	first := e.Results[0]
	fmt.Fprintf(table, "\nEpisodes: %d. Jobs: %d, of which %d have a deadline. Lower cost is better.\n", first.Episodes, first.Jobs, first.Deadlines)
	if o := e.Objective; o != env.DefaultObjective() && o != (env.Objective{}) {
		fmt.Fprintf(table, "Weights of the cost: deadlines %v, JCT %v, slowdown %v, tardiness %v, energy %v.\n", o.Deadlines, o.JCT, o.Slowdown, o.Tardiness, o.Energy)
	}
	if weeks := first.VsPacker.Weeks; weeks > 0 {
		fmt.Fprintf(table, "Intervals are from the log's %d weeks. They allow for a week that inherits a queue, but not for slower change.\n", weeks)
	}
	e.writeStops(table)
	e.writeWaits(table)
	e.writeWorseOff(table)
	if i := slices.IndexFunc(e.Results, func(s Summary) bool { return s.Estimates != nil }); i >= 0 {
		writeEstimates(table, e.Results[i])
	}
	for _, s := range e.Results {
		if s.Policy == "agent" || s.Fallbacks > 0 || len(s.Confidence) > 0 {
			writeConfidence(table, s)
		}
	}
	return table.Flush()
}

// writeColumns prints a row for each policy.
func writeColumns(w io.Writer, results []Summary, columns []column) {
	rows := make([][]string, 1+len(results))
	for _, c := range columns {
		if c.wanted == nil || slices.ContainsFunc(results, c.wanted) {
			rows[0] = append(rows[0], c.title)
			for i, s := range results {
				rows[1+i] = append(rows[1+i], c.cell(s))
			}
		}
	}
	for _, row := range rows {
		fmt.Fprintln(w, strings.Join(row, "\t"))
	}
}

func writeEstimates(w io.Writer, s Summary) {
	fmt.Fprintf(w, "\nEstimates of run time, as jobs started under %s. A learned range should cover 80%%; a limit's is all below it.\n\n", s.Policy)
	fmt.Fprint(w, "estimate\tjobs\tmedian error\tmean log error\tcoverage\tran longer\n")
	for _, score := range s.Estimates {
		fmt.Fprintf(w, "%s\t%d\tx%.2f\t%.2f\t%.1f%%\t%.1f%%\n", score.Source, score.Jobs, score.MedianError, score.MeanLogError, 100*score.Coverage, 100*score.Above)
	}
}

func writeConfidence(w io.Writer, s Summary) {
	name := s.Policy
	if name == "agent" {
		name = "The agent"
	}
	fmt.Fprintf(w, "\n%s fell back to the packer in %d of %d decisions (%s).\n", name, s.Fallbacks, s.Decisions, human.Percent(s.Fallbacks, s.Decisions))
	if len(s.Confidence) == 0 {
		return
	}
	fmt.Fprint(w, "Where the two differed, was the network's choice no worse?\n\nconfidence\tdecisions\tpredicted\tobserved\n")
	for _, bin := range s.Confidence {
		fmt.Fprintf(w, "%.1f to %.1f\t%d\t%.2f\t%.2f\n", bin.From, bin.To, bin.Decisions, bin.Predicted, bin.Observed)
	}
}

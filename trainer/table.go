package trainer

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/roost/roost/agent/packer"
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
		title: "to accuracy", cell: func(s Summary) string { return human.Duration(s.TimeToAccuracy) },
		wanted: func(s Summary) bool { return s.Searches > 0 },
	},
	{title: "utilisation", cell: func(s Summary) string { return fmt.Sprintf("%.1f%%", 100*s.Utilisation) }},
	{title: "fairness", cell: func(s Summary) string { return fmt.Sprintf("%.2f", s.Fairness) }},
	{title: "cost", cell: func(s Summary) string { return fmt.Sprintf("%.3f", s.Cost) }},
	{title: "vs packer (95% interval)", cell: versusPacker},
}

func versusPacker(s Summary) string {
	switch d := s.VsPacker; {
	case s.Policy == packer.Name:
		return "-"
	case d.Interval == nil:
		return fmt.Sprintf("%+.3f (one episode: no interval)", d.Mean)
	default:
		return fmt.Sprintf("%+.3f (%+.3f, %+.3f)", d.Mean, d.Interval[0], d.Interval[1])
	}
}

// WriteTable prints the evaluation for people to read.
func (e *Evaluation) WriteTable(w io.Writer) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	rows := make([][]string, 1+len(e.Results))
	for _, c := range columns {
		if c.wanted == nil || slices.ContainsFunc(e.Results, c.wanted) {
			rows[0] = append(rows[0], c.title)
			for i, s := range e.Results {
				rows[1+i] = append(rows[1+i], c.cell(s))
			}
		}
	}
	for _, row := range rows {
		fmt.Fprintln(table, strings.Join(row, "\t"))
	}
	first := e.Results[0]
	fmt.Fprintf(table, "\nEpisodes: %d. Jobs: %d, of which %d have a deadline. Lower cost is better.\n", first.Episodes, first.Jobs, first.Deadlines)
	for _, s := range e.Results {
		if s.Policy == "agent" {
			writeConfidence(table, s)
		}
	}
	return table.Flush()
}

func writeConfidence(w io.Writer, s Summary) {
	fmt.Fprintf(w, "\nThe agent fell back to the packer in %d of %d decisions (%s).\n", s.Fallbacks, s.Decisions, human.Percent(s.Fallbacks, s.Decisions))
	if len(s.Confidence) == 0 {
		return
	}
	fmt.Fprint(w, "Where the two differed, was the network's choice no worse?\n\nconfidence\tdecisions\tpredicted\tobserved\n")
	for _, bin := range s.Confidence {
		fmt.Fprintf(w, "%.1f to %.1f\t%d\t%.2f\t%.2f\n", bin.From, bin.To, bin.Decisions, bin.Predicted, bin.Observed)
	}
}

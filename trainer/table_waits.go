package trainer

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/roost/roost/agent/packer"
	"github.com/roost/roost/internal/human"
)

// These keep the output to about a screen however many accounts there are. The JSON has them all.
const (
	accountsShown = 5
	losersShown   = 3
	// Roost's own two come first by default.
	policiesDetailed = 2
)

const joulesPerKWh = 3.6e6

// owner spells a name from a log so that no character of it acts on the terminal.
func owner(w Waits) string {
	if w.Name == "" {
		return "(none)"
	}
	return fmt.Sprintf("%.24q", w.Name)
}

func size(w Waits) string { return w.Name }

// writeWaits prints a column for each policy.
func (e *Evaluation) writeWaits(w io.Writer) {
	row := func(title string, jobs any, cell func(Summary) string) {
		fmt.Fprintf(w, "%s\t%v", title, jobs)
		for _, s := range e.Results {
			fmt.Fprint(w, "\t", cell(s))
		}
		fmt.Fprintln(w)
	}
	first := e.Results[0]
	fmt.Fprintln(w)
	row("", "jobs", func(s Summary) string { return s.Policy })
	row("bounded slowdown", first.Jobs, func(s Summary) string { return fmt.Sprintf("%.1f", s.BoundedSlowdown) })
	if first.Deadlines > 0 {
		row("mean tardiness", first.Jobs, func(s Summary) string { return human.Duration(s.MeanTardiness) })
	}
	energy := "kWh an episode"
	if e.ModelledWatts {
		energy += ", modelled"
	}
	row(energy, first.Jobs, func(s Summary) string { return fmt.Sprintf("%.1f", s.Energy/joulesPerKWh) })
	row("mean wait", first.Jobs, func(s Summary) string { return human.Duration(s.MeanWait) })
	for _, group := range first.BySize {
		row("  "+size(group), group.Jobs, func(s Summary) string { return meanWaitOf(s.BySize, group.Name) })
	}
	for _, group := range first.ByAccount[:min(len(first.ByAccount), accountsShown)] {
		row("  account "+owner(group), group.Jobs, func(s Summary) string { return meanWaitOf(s.ByAccount, group.Name) })
	}
	if more := len(first.ByAccount) - accountsShown; more > 0 {
		fmt.Fprintf(w, "  and %d with fewer jobs; see --report or --json\n", more)
	}
}

func meanWaitOf(groups []Waits, name string) string {
	if i := slices.IndexFunc(groups, func(w Waits) bool { return w.Name == name }); i >= 0 {
		return human.Duration(groups[i].MeanWait)
	}
	return "-"
}

func (e *Evaluation) writeWorseOff(w io.Writer) {
	others := slices.DeleteFunc(slices.Clone(e.Results), func(s Summary) bool { return s.Policy == e.Baseline })
	if e.Baseline == "" || len(others) == 0 {
		return
	}
	outOf := func(title string, groups func(Summary) (lost, all []Waits)) column {
		return column{
			title: title,
			cell: func(s Summary) string {
				lost, all := groups(s)
				return fmt.Sprintf("%d of %d", len(lost), len(all))
			},
			wanted: func(s Summary) bool { _, all := groups(s); return len(all) > 0 },
		}
	}
	fmt.Fprintf(w, "\nWho would be worse off than under %s, with jobs that end over a minute later on average:\n\n", e.Baseline)
	writeColumns(w, others, []column{
		{cell: func(s Summary) string { return "  " + s.Policy }},
		{title: "jobs", cell: func(s Summary) string { return human.Percent(s.WorseOff.Jobs, s.Jobs) }},
		outOf("sizes", func(s Summary) (lost, all []Waits) { return s.WorseOff.Sizes, s.BySize }),
		outOf("accounts", func(s Summary) (lost, all []Waits) { return s.WorseOff.Accounts, s.ByAccount }),
		outOf("users", func(s Summary) (lost, all []Waits) { return s.WorseOff.Users, s.ByUser }),
		{
			title: "cost vs " + e.Baseline + " (95% interval)", cell: func(s Summary) string { return s.VsBaseline.text() },
			wanted: func(Summary) bool { return e.Baseline != packer.Name },
		},
	})
	for _, s := range others[:min(len(others), policiesDetailed)] {
		lines := losersLine("sizes", s.WorseOff.Sizes, size) + losersLine("accounts", s.WorseOff.Accounts, owner) + losersLine("users", s.WorseOff.Users, owner)
		if lines != "" {
			fmt.Fprintf(w, "\nThose who lose most under %s:\n%s", s.Policy, lines)
		}
	}
}

func losersLine(title string, groups []Waits, name func(Waits) string) string {
	var cells []string
	for _, w := range groups[:min(len(groups), losersShown)] {
		cells = append(cells, fmt.Sprintf("%s +%s (%s)", name(w), human.Duration(w.Later), human.Count(w.Jobs, "job")))
	}
	if len(cells) == 0 {
		return ""
	}
	return "  " + title + "\t" + strings.Join(cells, ", ") + "\n"
}

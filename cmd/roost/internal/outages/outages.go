// Package outages reads the file that says when nodes go down and come back.
package outages

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/roost/roost/env"
	"github.com/roost/roost/internal/table"
	"github.com/roost/roost/internal/textfile"
)

// The names of each column. The last of each are those of `sacctmgr show event`.
var (
	nodeTitles = []string{"node", "host", "nodename"}
	downTitles = []string{"down", "start", "timestart"}
	upTitles   = []string{"up", "end", "timeend"}
)

// Bare numbers that are more likely dates than seconds, as in a trace.
const (
	epochFrom            = 1e9              // seconds from 1970 to 2001
	serialFrom, serialTo = 40_000.0, 55_000 // a spreadsheet's days, from 2009 to 2050
)

// A File is a table of outages, with its times as they were written.
type File struct {
	// Notes say what was passed over.
	Notes []string

	path    string
	outages []env.Outage
	lines   []int
	dated   bool // whether the times count from 1970
	serial  bool // whether they all look like dates that a spreadsheet shows as days
}

// Load reads a table with the columns node, down and up. An empty up means never.
func Load(path string, locale table.Locale) (*File, error) {
	t, err := open(path, locale)
	if err != nil {
		return nil, err
	}
	var columns [3]table.Column
	for i, titles := range [][]string{nodeTitles, downTitles, upTitles} {
		columns[i], err = t.Column(titles...)
		if err != nil {
			return nil, err
		}
	}
	f := &File{path: path, serial: t.Len() > 0}
	for r := range t.Rows() {
		f.add(r, columns[0], columns[1], columns[2])
		if r.Err() != nil {
			return nil, r.Err()
		}
	}
	t.NoteIgnored("only node, down and up are read", columns[:]...)
	for _, note := range t.Notes {
		f.Notes = append(f.Notes, path+": "+note)
	}
	if len(f.outages) == 0 {
		f.Notes = append(f.Notes, path+": the table has no outages")
	}
	return f, nil
}

func open(path string, locale table.Locale) (*table.Table, error) {
	text, err := textfile.Open(path)
	if err != nil {
		return nil, fmt.Errorf("outages: %w", err)
	}
	defer text.Close()
	file, err := table.Read(text, path, locale)
	if err != nil {
		return nil, err
	}
	header, err := file.Find(func(line table.Line) bool {
		return line.Has(nodeTitles...) && line.Has(downTitles...) && line.Has(upTitles...)
	})
	if errors.Is(err, table.ErrNoHeader) {
		err = fmt.Errorf("%s: not a table of outages: no header has the columns node, down and up", path)
	}
	if err != nil {
		return nil, err
	}
	return file.Below(header)
}

func (f *File) add(r *table.Row, node, down, up table.Column) {
	o := env.Outage{Node: r.Label(node), Up: math.Inf(1)}
	if o.Node == "" {
		r.Fail(node, errors.New("the row names no node"))
	}
	if r.Missing(down) {
		r.Fail(down, errors.New("the row does not say when the node goes down"))
	}
	o.Down, f.dated = f.time(r, down, len(f.outages) == 0)
	if !r.Missing(up) && !r.Endless(up) {
		o.Up, _ = f.time(r, up, false)
	}
	if o.Up < o.Down {
		r.Fail(up, fmt.Errorf("%.40q is before the node goes down; up is a point in time, not a length", r.Cell(up)))
	}
	f.outages, f.lines = append(f.outages, o), append(f.lines, r.Line)
}

// time reads a point in time, which must be of the same kind as the file's first.
func (f *File) time(r *table.Row, c table.Column, first bool) (seconds float64, dated bool) {
	seconds, dated = r.Time(c)
	if !dated && c.Unit == 0 && seconds > env.MaxTime && seconds < 4*env.MaxTime {
		seconds /= 1000 // only milliseconds from 1970 are this large
	}
	dated = dated || seconds >= epochFrom
	f.serial = f.serial && c.Unit == 0 && seconds >= serialFrom && seconds <= serialTo
	if math.Abs(seconds) > env.MaxTime {
		r.Fail(c, fmt.Errorf("%.40q is out of range", r.Cell(c)))
	}
	if !first && dated != f.dated {
		r.Fail(c, fmt.Errorf("at %.40q the file mixes dates with plain seconds; write every point in time in one way", r.Cell(c)))
	}
	return seconds, dated
}

// On returns the outages on the clock of some jobs, which are in order of submission.
// Origin is the date that their time 0 stands for, in seconds from 1970, or else 0.
func (f *File) On(cluster *env.Cluster, jobs []env.Job, origin float64) ([]env.Outage, error) {
	switch datedJobs := origin != 0 || jobs[0].Submit >= epochFrom; {
	case f.serial && datedJobs:
		return nil, fmt.Errorf(`%s:%d: %v may be seconds or a spreadsheet's serial date; save the cells as dates, or title the column "down (s)"`,
			f.path, f.lines[0], f.outages[0].Down)
	case f.dated && !datedJobs:
		return nil, fmt.Errorf("%s:%d: the outages have dates and the jobs have none; give seconds on the jobs' clock", f.path, f.lines[0])
	}
	nodes, known := cluster.Nodes(), map[string]bool{}
	for _, node := range nodes {
		known[node.Name] = true
	}
	outages := slices.Clone(f.outages)
	for i := range outages {
		o := &outages[i]
		if !known[o.Node] {
			return nil, fmt.Errorf("%s:%d: the cluster has no node %.60q; its nodes have names such as %q", f.path, f.lines[i], o.Node, nodes[0].Name)
		}
		if f.dated {
			o.Down, o.Up = o.Down-origin, o.Up-origin
		}
	}
	return outages, nil
}

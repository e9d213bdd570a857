package plan

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/roost/roost/internal/slurmtext"
	"github.com/roost/roost/serve/slurm/internal/ctl"
)

// A mark is Roost's part of a job's AdminComment, which users can read and not write:
//
//	roost(in=gpu,since=1700000000,until=1700000050):"waits for 2 free GPUs"
//
// It is all that Roost must remember of a job, so it outlives Roost and a restart of the
// controller. deploy/slurm/job_submit.lua writes the first. Times count from 1970, and 0 is none.
type mark struct {
	// in are the partitions that the job opted in with.
	in []string
	// since is its first submission, which a requeue would erase.
	since int64
	// until is the begin time that Roost gave it. Any other is its user's, or Slurm's.
	until int64
	// released is when Roost told Slurm to start it, and refused when Roost gave up waiting for that.
	released, refused int64
	// on are the nodes that Roost pinned it to. Any other list of required nodes is its user's.
	on []string
	// note tells its user why it waits.
	note string
	// others is what else the comment says.
	others string
}

var markPattern = regexp.MustCompile(`,?\broost\(([\w=,.+-]*)\)(?::"([^"]*)")?`)

// readMark returns nil for a job that is not Roost's.
func readMark(job *ctl.Job) *mark {
	at := markPattern.FindStringSubmatchIndex(job.AdminComment)
	if at == nil {
		return nil
	}
	parts := markPattern.FindStringSubmatch(job.AdminComment)
	m := &mark{note: parts[2], others: strings.TrimPrefix(job.AdminComment[:at[0]]+job.AdminComment[at[1]:], ",")}
	for field := range strings.SplitSeq(parts[1], ",") {
		key, value, _ := strings.Cut(field, "=")
		if i := slices.IndexFunc(m.times(), func(t namedTime) bool { return t.key == key }); i >= 0 {
			*m.times()[i].at, _ = strconv.ParseInt(value, 10, 40)
		} else if key == "in" {
			m.in = strings.Split(value, "+")
		} else if key == "on" {
			m.on = strings.Split(value, "+")
		}
	}
	return m
}

type namedTime struct {
	key string
	at  *int64
}

func (m *mark) times() []namedTime {
	return []namedTime{{"since", &m.since}, {"until", &m.until}, {"released", &m.released}, {"refused", &m.refused}}
}

// pins reports whether the nodes that the job requires are Roost's choice.
func (m *mark) pins(job *ctl.Job) bool {
	if m == nil || len(m.on) == 0 {
		return false
	}
	required, _ := slurmtext.Hosts(job.Required)
	return slices.Equal(slices.Sorted(slices.Values(required)), slices.Sorted(slices.Values(m.on)))
}

// holds reports whether the job's begin time is Roost's.
func (m *mark) holds(job *ctl.Job) bool {
	return m != nil && m.until != 0 && m.until == int64(job.Begin)
}

// unfit matches what a note may not hold. A note may quote a user's text.
var unfit = regexp.MustCompile(`[^\w ,.:;=()%/+-]`)

func asNote(text string) string {
	const longest = 400
	text = unfit.ReplaceAllString(strings.NewReplacer(`"`, "", "'", "").Replace(text), "?")
	return text[:min(len(text), longest)]
}

// comment returns the job's whole AdminComment, or nil if scontrol could not carry the rest of that.
func (m *mark) comment() *string {
	fields := []string{"in=" + strings.Join(m.in, "+")}
	for _, t := range m.times() {
		if *t.at != 0 {
			fields = append(fields, fmt.Sprintf("%s=%d", t.key, *t.at))
		}
	}
	if len(m.on) > 0 {
		fields = append(fields, "on="+strings.Join(m.on, "+"))
	}
	return m.withOthers(fmt.Sprintf(`roost(%s):"%s"`, strings.Join(fields, ","), asNote(m.note)))
}

// withOthers puts what else the comment says before a text, in quotes if it has spaces.
func (m *mark) withOthers(text string) *string {
	for _, others := range []string{m.others, `"` + m.others + `"`} {
		if others != "" && text != "" {
			others += ","
		}
		if ctl.OneWord(others + text) {
			return new(others + text)
		}
	}
	return nil
}

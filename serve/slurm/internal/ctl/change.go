package ctl

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"time"
)

// A Change is one command about a job.
type Change struct {
	// Job is a name or a selector.
	Job string
	// Requeue ends the job's run, and puts it back in the queue. The other fields then count for nothing.
	Requeue bool
	// Begin, unless it is 0, is the time before which Slurm must not start the job.
	Begin int64
	// Nodes, unless nil, are those that the job must have. An empty list frees it.
	Nodes []string
	// AdminComment, unless nil, replaces the job's. It must pass [OneWord].
	AdminComment *string
}

// OneWord reports whether scontrol takes a text as it is, at the end of a line. It splits lines at
// spaces outside quotes, keeps the quotes, and takes all but printable ASCII for editing keys.
func OneWord(text string) bool {
	const longest = 1500 // with a selector, that fits in its 4,096 bytes
	double, single := false, false
	for _, r := range text {
		double, single = double != (r == '"'), single != (r == '\'')
		if r < ' ' || r > '~' || r == ' ' && !double && !single {
			return false
		}
	}
	return len(text) <= longest
}

var plainName = regexp.MustCompile(`^[\w.,\[\]-]*$`)

func (c *Change) line() (string, error) {
	nodes := strings.Join(c.Nodes, ",")
	if c.Job == "" || !plainName.MatchString(c.Job+nodes) || c.AdminComment != nil && !OneWord(*c.AdminComment) {
		return "", fmt.Errorf("job %.40q: a name or the comment is not fit for scontrol", c.Job)
	}
	if c.Requeue {
		return "requeue " + c.Job + "\n", nil
	}
	line := "update JobId=" + c.Job
	if c.Nodes != nil {
		line += " ReqNodeList=" + nodes
	}
	if c.Begin != 0 {
		line += " StartTime=" + time.Unix(c.Begin, 0).UTC().Format("2006-01-02T15:04:05")
	}
	if c.AdminComment != nil {
		line += " AdminComment=" + *c.AdminComment
	}
	return line + "\n", nil
}

var (
	// overtaken matches the refusal of a job that has started or left since the queue was read.
	overtaken = regexp.MustCompile(`(?i)no longer pending|invalid job id|already (finished|completing)`)
	denied    = regexp.MustCompile(`(?i)permission denied|invalid user id`)
	// aboutJob matches the refusal of one job. Any other message is about them all.
	aboutJob    = regexp.MustCompile(`for job \d|^\d[\d_,\[\]-]*: `)
	unreachable = regexp.MustCompile(`(?i)contact slurm controller|timed out|zero bytes|communication|standby`)
)

// Change makes changes in order, with one scontrol. It returns what Slurm refused of single jobs.
func (c *Client) Change(ctx context.Context, changes []Change) (refused []error, err error) {
	if len(changes) == 0 {
		return nil, nil
	}
	// From a file, scontrol gets every line whole, and finishes even if Roost is killed.
	script, err := os.CreateTemp("", "roost-scontrol-")
	if err != nil {
		return nil, err
	}
	defer script.Close()
	_ = os.Remove(script.Name())
	var text strings.Builder
	for i := range changes {
		line, err := changes[i].line()
		if err != nil {
			refused = append(refused, err)
		}
		text.WriteString(line)
	}
	if _, err := script.WriteAt([]byte(text.String()), 0); err != nil {
		return nil, err
	}
	began := time.Now()
	err = new(Client).call(ctx, time.Minute, script, func([]byte) error { return nil }, "scontrol")
	if f, exited := errors.AsType[*failure](err); exited && f.stderr != "" {
		var more []error
		more, err = sortRefusals(f.stderr)
		refused = append(refused, more...)
	}
	if c.Called != nil {
		c.Called("scontrol", time.Since(began), err)
	}
	return refused, err
}

func sortRefusals(stderr string) (refused []error, err error) {
	for line := range strings.Lines(stderr) {
		line = strings.TrimSpace(line)
		switch {
		case line == "", overtaken.MatchString(line):
		case denied.MatchString(line):
			return nil, fmt.Errorf("scontrol: %.200s; to change jobs, Roost must run as SlurmUser, root or a user with AdminLevel=Admin", line)
		case unreachable.MatchString(line), !aboutJob.MatchString(line):
			return nil, fmt.Errorf("scontrol: %.200s", line)
		default:
			refused = append(refused, fmt.Errorf("%.200s", line))
		}
	}
	return refused, nil
}

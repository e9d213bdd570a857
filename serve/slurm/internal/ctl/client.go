// Package ctl talks to Slurm's controller through Slurm's own commands, and hides how their
// output differs between versions. It runs no shell.
package ctl

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"
)

// The ways in which a call fails.
var (
	ErrSlow     = errors.New("Slurm's controller did not answer in time") //nolint:staticcheck // a name
	ErrNonsense = errors.New("its answer cannot be read")
)

// readLimit is twice Slurm's usual MessageTimeout, so that Slurm mostly names the cause itself.
const readLimit = 20 * time.Second

// A Client finds the commands on PATH, and they find the cluster, as by SLURM_CONF.
// The zero value works, and is safe for concurrent use.
type Client struct {
	// Called, if not nil, is told of every call.
	Called func(command string, took time.Duration, err error)
}

// Check reports whether the commands are there.
func (c *Client) Check() error {
	for _, command := range []string{"squeue", "sinfo", "scontrol"} {
		if _, err := exec.LookPath(command); err != nil {
			return fmt.Errorf("slurm: %w; run Roost on a machine that has Slurm's commands", err)
		}
	}
	return nil
}

// environment is this process's, without what would change the commands' output or meaning.
func environment() []string {
	kept := slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return slices.ContainsFunc([]string{"SQUEUE_", "SINFO_", "SCONTROL_", "SACCT_", "SLURM_JOB"}, func(prefix string) bool {
			return strings.HasPrefix(variable, prefix)
		})
	})
	// Without SLURM_BITSTR_LEN, a long list of an array's tasks is cut short.
	return append(kept, "TZ=UTC", "LC_ALL=C", "SLURM_TIME_FORMAT=%s", "SLURM_BITSTR_LEN=0", "INPUTRC="+os.DevNull, "TERM=dumb")
}

// A failure is a command's exit with an error.
type failure struct {
	cause  error
	stderr string
}

func (f *failure) Unwrap() error { return f.cause }

func (f *failure) Error() string {
	return fmt.Sprintf("%.400s", cmp.Or(strings.Join(strings.Fields(f.stderr), " "), f.cause.Error()))
}

// call runs a command, and gives read its output. An error begins with the command's name.
func (c *Client) call(ctx context.Context, limit time.Duration, input io.Reader, read func([]byte) error, command string, args ...string) error {
	limited, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(limited, command, args...)
	cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = environment(), input, &stdout, &stderr, time.Second
	began := time.Now()
	err := cmd.Run()
	switch {
	case errors.Is(ctx.Err(), context.Canceled):
		return ctx.Err()
	case limited.Err() != nil:
		err = fmt.Errorf("%w (%v)", ErrSlow, time.Since(began).Round(time.Second))
	case err != nil && strings.Contains(stderr.String(), "timed out"):
		err = &failure{ErrSlow, stderr.String()}
	case err != nil:
		err = &failure{err, stderr.String()}
	default:
		err = read(stdout.Bytes())
	}
	if c.Called != nil {
		c.Called(command, time.Since(began), err)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", command, err)
	}
	return nil
}

// An envelope is what all of Slurm's JSON has.
type envelope struct {
	Meta   struct{ Slurm struct{ Release string } }
	Errors []struct{ Error, Description string }
}

// decode reads JSON into an answer, of which e is a part. When the controller is down, some
// versions exit with success and an empty list, and only the envelope tells.
func decode(text []byte, answer any, e *envelope) error {
	if err := json.Unmarshal(text, answer); err != nil {
		return fmt.Errorf("%w: %w; it begins %.60q", ErrNonsense, err, text)
	}
	if len(e.Errors) > 0 {
		return fmt.Errorf("%.200s", strings.TrimSpace(e.Errors[0].Error+" "+e.Errors[0].Description))
	}
	return nil
}

// Accounting gives read the table of the jobs that have run in so many days.
func (c *Client) Accounting(ctx context.Context, days int, read func([]byte) error) error {
	const limit = 5 * time.Minute // a large site's database takes minutes
	return c.call(ctx, limit, nil, read, "sacct", "-a", "-X", "-D", "-P", "-S", fmt.Sprintf("now-%ddays", days),
		"-o", "JobID,User,Account,Submit,Start,End,ElapsedRaw,TimelimitRaw,State,Comment,AllocTRES,JobName")
}

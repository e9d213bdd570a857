package trainer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/roost/roost/agent"
	"github.com/roost/roost/agent/packer"
	"github.com/roost/roost/checkpoints"
	"github.com/roost/roost/env"
	"github.com/roost/roost/internal/logged"
)

// A Contender is one row of an evaluation. With only a Name, it is the built-in policy of that name.
type Contender struct {
	Name string

	// New makes a policy of your own. It is called for each episode, from several goroutines.
	New func() env.Policy
	// Play, in place of New, plays the gym of one episode to its end, as [env.Gym.Play] does with that seed.
	Play func(ctx context.Context, gym *env.Gym, episode int, seed uint64) (env.Result, error)

	// Policy, in place of those, names a built-in policy. It uses Checkpoint, if that is set.
	Policy     string
	Checkpoint *checkpoints.Checkpoint

	// Objective, unless it is zero, is the one that the contender is shown. The episode's still scores it.
	Objective env.Objective
}

// builtin returns the name of the built-in policy, or "".
func (c *Contender) builtin() string {
	if c.New != nil || c.Play != nil {
		return ""
	}
	return cmp.Or(c.Policy, c.Name)
}

func (c *Contender) options(o agent.Options) agent.Options {
	o.Checkpoint = cmp.Or(c.Checkpoint, o.Checkpoint)
	return o
}

func (c *Contender) check(o agent.Options) (err error) {
	switch builtin := c.builtin(); {
	case builtin != "" && c.Name != "" && (builtin != logged.Name || c.Name != builtin):
		_, err = agent.New(builtin, c.options(o))
	case strings.TrimSpace(c.Name) == "" || strings.ContainsFunc(c.Name, unicode.IsControl):
		return fmt.Errorf("policy: %q is no name for one", c.Name)
	}
	if c.Name != c.builtin() && (c.Name == logged.Name || slices.Contains(agent.Names(), c.Name)) {
		return fmt.Errorf("policy: %q is the name of a built-in one; give yours another", c.Name)
	}
	return err
}

// toPlay checks the contenders, and returns those that must be simulated.
func toPlay(contenders []Contender, o agent.Options) (played []Contender, err error) {
	if len(contenders) == 0 {
		return nil, errors.New("policy: name at least one")
	}
	names := namesOf(contenders)
	for i, c := range contenders {
		if slices.Index(names, c.Name) != i {
			return nil, fmt.Errorf("policy: %q is named twice", c.Name)
		}
		if err := c.check(o); err != nil {
			return nil, err
		}
		if c.Name != logged.Name {
			played = append(played, c)
		}
	}
	if !slices.Contains(names, packer.Name) {
		played = append(played, Contender{Name: packer.Name})
	}
	return played, nil
}

func namesOf(contenders []Contender) (names []string) {
	for _, c := range contenders {
		names = append(names, c.Name)
	}
	return names
}

// play plays the i-th episode, whose gym it leaves as it is.
func (c *Contender) play(ctx context.Context, episodes []Episode, i int, own *env.Gym, o agent.Options) (out outcome, err error) {
	e, seed := episodes[i], EpisodeSeed(o.Seed, i)
	options := e.optionsFor(c.builtin())
	if c.Objective != (env.Objective{}) {
		options.SetObjective(c.Objective)
	}
	gym, err := e.gymWith(options, own)
	if err != nil {
		return out, err
	}
	switch {
	case c.Play != nil:
		out.Result, err = c.Play(ctx, gym, i, seed)
		if err == nil && out.Jobs != len(e.Jobs) {
			err = fmt.Errorf("its result is of %d jobs, and the episode has %d", out.Jobs, len(e.Jobs))
		}
	case c.New != nil:
		out.Result, err = playUntilCancelled(ctx, gym, c.New(), seed)
	default:
		out, err = play(ctx, gym, shareOf(evaluationVerdicts, episodes, i), c.builtin(), c.options(o), seed)
	}
	out.Cost, out.hidden = e.Options.Objective().Cost(out.Terms), options.HiddenRunTimes
	return out, err
}

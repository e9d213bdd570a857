// Package bridge lets another process play the gym, many environments to a
// message. The Python package is its client; docs/python.md describes the protocol.
package bridge

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/roost/roost/agent"
	"github.com/roost/roost/agent/packer"
	"github.com/roost/roost/checkpoints"
	"github.com/roost/roost/env"
	"github.com/roost/roost/internal/rawstate"
	"github.com/roost/roost/trainer"
)

// Serve writes a greeting to out, then answers the requests from in until that
// ends. A bad request ends it with an error. The seed is that of an evaluation:
// the greeting tells the client how to reset each episode as that would.
//
// If the context ends first, Serve returns at once, and leaves a read pending
// until the caller closes in.
func Serve(ctx context.Context, in io.Reader, out io.Writer, episodes []trainer.Episode, seed uint64) error {
	return ServeWith(ctx, in, out, episodes, Options{Seed: seed})
}

// Options configure [ServeWith].
type Options struct {
	// Seed is as for [Serve].
	Seed uint64
	// RawState adds the jobs, nodes, GPUs and candidates to each reply, as arrays. These have rows
	// for MaxJobs jobs; zero stands for twice the GPUs, and at least 128.
	RawState bool
	MaxJobs  int
	// AllFeatures sends [agent.AllFeatures] in place of the standard ones.
	AllFeatures bool
}

// ServeWith is [Serve] with more options.
func ServeWith(ctx context.Context, in io.Reader, out io.Writer, episodes []trainer.Episode, o Options) error {
	if err := rawstate.CheckJobs(o.MaxJobs); err != nil {
		return err
	}
	ended := make(chan error, 1)
	go func() { ended <- serve(bufio.NewReader(in), out, episodes, o) }()
	select {
	case err := <-ended:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func serve(in io.Reader, out io.Writer, episodes []trainer.Episode, o Options) error {
	if len(episodes) == 0 {
		return errors.New("there are no episodes")
	}
	var encoder agent.Encoder
	features, encode := agent.Features(), encoder.Encode
	if o.AllFeatures {
		features, encode = agent.AllFeatures(), encoder.EncodeAll
	}
	hello := greeting{
		Protocol: version, Verbs: verbs, Features: features, MaxCandidates: env.MaxCandidates,
		JCTWeight: episodes[0].Options.JCTWeight, Objective: checkpoints.ObjectiveOf(episodes[0].Options.Objective()),
	}
	var answer reply
	if o.RawState {
		answer.raw = newRawStates(episodes, o.MaxJobs)
		hello.Arrays = answer.raw.layout
	}
	s := server{environments: map[uint32]*environment{}, encode: encode, packer: packer.New(), idle: make([]float32, len(features))}
	for i, episode := range episodes {
		gym, err := episode.Gym()
		if err != nil {
			return err
		}
		s.gyms = append(s.gyms, gym)
		hello.Episodes = append(hello.Episodes, episodeEntry{episode.Name, trainer.EpisodeSeed(o.Seed, i)})
	}
	if err := json.NewEncoder(out).Encode(hello); err != nil {
		return err
	}
	return s.answer(in, out, &answer)
}

type server struct {
	gyms         []*env.Gym // by episode; never played, only cloned
	environments map[uint32]*environment
	encode       func(*env.State) []float32
	packer       *packer.Packer
	idle         []float32 // the one candidate of an episode that leaves no choice
}

func (s *server) answer(in io.Reader, out io.Writer, answer *reply) error {
	for {
		commands, err := readRequest(in)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		answer.clear()
		for _, c := range commands {
			reward, err := s.obey(c)
			if err != nil {
				return fmt.Errorf("environment %d: %w", c.environment, err)
			}
			e := s.environments[c.environment]
			answer.add(s.observe(e, reward))
			switch {
			case c.verb == verbDescribe:
				err = answer.addLine(e.describe())
			case c.verb == verbResult:
				err = answer.addLine(e.result())
			case answer.raw != nil:
				answer.raw.add(e)
			}
			if err != nil {
				return err
			}
		}
		if err := answer.writeTo(out); err != nil {
			return err
		}
	}
}

func (s *server) obey(c command) (reward float64, err error) {
	e := s.environments[c.environment]
	switch {
	case c.verb >= verbs:
		return 0, fmt.Errorf("verb %d is not between 0 and %d", c.verb, verbs-1)
	case c.verb == verbReset:
		return 0, s.reset(c)
	case c.verb >= verbDescribe && e != nil:
		return 0, nil
	case e == nil || e.over:
		return 0, errors.New("the episode is over, or was never reset")
	}
	wait, err := c.wait()
	if err != nil {
		return 0, err
	}
	return e.step(c.argument, wait, s.packer)
}

func (s *server) reset(c command) error {
	if c.environment >= maxEnvironments {
		return fmt.Errorf("there can be at most %d environments", maxEnvironments)
	}
	if uint64(c.argument) >= uint64(len(s.gyms)) {
		return fmt.Errorf("episode %d is not between 0 and %d", c.argument, len(s.gyms)-1)
	}
	gym := s.gyms[c.argument].Clone()
	first := gym.Reset(c.seed)
	s.environments[c.environment] = &environment{gym: gym, last: first, owed: first.Reward}
	return nil
}

func (s *server) observe(e *environment, reward float64) (outcome, []float32) {
	o := outcome{reward: reward, cost: e.gym.Cost(), terminated: e.over && e.last.Terminated, truncated: e.over && e.last.Truncated}
	switch {
	case o.terminated:
		return o, nil
	case e.idle():
		o.candidates = 1
		return o, s.idle
	}
	state := e.last.State
	o.candidates = len(state.Candidates())
	o.packer, _ = s.packer.Choose(state)
	return o, s.encode(state)
}

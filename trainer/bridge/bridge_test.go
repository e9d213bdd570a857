package bridge

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"errors"
	"io"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/roost/roost/agent"
	"github.com/roost/roost/agent/packer"
	"github.com/roost/roost/env"
	"github.com/roost/roost/env/profile"
	"github.com/roost/roost/env/trace"
	"github.com/roost/roost/trainer"
)

// The messages of version 1, spelt out apart from the code that reads and writes them.
type (
	wireCommand struct {
		Environment, Verb, Argument uint32
		Seed                        uint64
	}
	wireOutcome struct {
		Reward, Cost          float64
		Candidates, Packer    uint16
		Terminated, Truncated bool
	}
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func request(commands ...wireCommand) []byte {
	return must(binary.Append(order.AppendUint32(nil, uint32(len(commands))), order, commands))
}

func twoEpisodes() []trainer.Episode {
	options := env.DefaultOptions()
	options.EstimateError, options.Restart, options.Failures = 0.3, new(env.Restart(120)), &env.Failures{Every: 1e6, Repair: 600}
	cluster := must(env.NewCluster(must(trace.LoadCluster(trace.DefaultCluster)), profile.Builtin()))
	return must(trainer.GeneratedEpisodes(cluster, 2, options, 1))
}

func TestServePlaysAsTheGymDoes(t *testing.T) {
	episodes := twoEpisodes()
	gym, heuristic := must(episodes[1].Gym()), packer.New()
	var encoder agent.Encoder
	var want []byte
	expect := func(step env.Step, reward float64) {
		o := wireOutcome{Reward: reward, Cost: gym.Cost(), Terminated: step.Terminated}
		var rows []float32
		if !step.Done() {
			best, _ := heuristic.Choose(step.State)
			o.Candidates, o.Packer, rows = uint16(len(step.State.Candidates())), uint16(best), encoder.Encode(step.State)
		}
		want = must(binary.Append(want, order, []wireOutcome{o, o}))
		want = must(binary.Append(want, order, slices.Concat(rows, rows)))
	}

	in := request(wireCommand{0, 0, 1, 9}, wireCommand{7, 0, 1, 9})
	step := gym.Reset(9)
	expect(step, 0)
	total := 0.0
	for action, owed := uint32(0), step.Reward; !step.Done(); action, owed = action+5, 0 {
		candidates := step.State.Candidates()
		choice := action % uint32(len(candidates))
		in = append(in, request(wireCommand{0, 1, action, 0}, wireCommand{7, 1, choice, 0})...)
		move := step.State.Action(&candidates[choice])
		if move.Kind == env.Wait {
			move.Until = heuristic.Decide(step.State).Until
		}
		step = must(gym.Step(move))
		expect(step, owed+step.Reward)
		total += owed + step.Reward
	}
	if cost := must(gym.Result()).Cost; math.Abs(total+cost) > 1e-6 {
		t.Errorf("the rewards add up to %v, and the cost is %v", total, cost)
	}

	var out bytes.Buffer
	if err := Serve(t.Context(), bytes.NewReader(in), &out, episodes, 3); err != nil {
		t.Fatal(err)
	}
	var hello greeting
	if err := json.Unmarshal(must(out.ReadBytes('\n')), &hello); err != nil {
		t.Fatal(err)
	}
	if hello.Protocol != 1 || !slices.Equal(hello.Features, agent.Features()) || hello.Episodes[1].Seed != trainer.EpisodeSeed(3, 1) {
		t.Errorf("the greeting is %+v", hello)
	}
	if !bytes.Equal(out.Bytes(), want) {
		t.Errorf("the %d bytes of the replies differ from the gym's %d", out.Len(), len(want))
	}
}

func TestServeRefusesBadRequests(t *testing.T) {
	episodes := twoEpisodes()
	for _, c := range []struct {
		in   []byte
		want string
	}{
		{request(wireCommand{3, 1, 0, 0}), "environment 3: the episode is over, or was never reset"},
		{request(wireCommand{0, 0, 2, 0}), "episode 2 is not between 0 and 1"},
		{request(wireCommand{0, 5, 0, 0}), "verb 5"},
		{request(wireCommand{3, 3, 0, 0}), "never reset"},
		{request(wireCommand{0, 0, 0, 0}, wireCommand{0, 2, 0, math.Float64bits(math.NaN())}), "wait: NaN is not above 0"},
		{request(wireCommand{maxEnvironments, 0, 0, 0}), "at most 65536 environments"},
		{[]byte("help\n"), "the input is binary"},
		{must(hex.DecodeString("0100")), "middle of a request"},
		{must(hex.DecodeString("01000000")), "middle of a request"},
		{must(hex.DecodeString("0100000000")), "middle of a request"},
	} {
		if err := Serve(t.Context(), bytes.NewReader(c.in), io.Discard, episodes, 1); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%x: got %v, want %q", c.in, err, c.want)
		}
	}
}

func TestServeEndsWithItsContext(t *testing.T) {
	in, silent := io.Pipe()
	defer silent.Close()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := Serve(ctx, in, io.Discard, twoEpisodes(), 1); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

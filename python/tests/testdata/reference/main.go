// Reference plays an episode at random in the Go gym, without the bridge, and
// prints each step as JSON for the Python tests to compare with.
package main

import (
	"encoding/json"
	"flag"
	"log"
	"math/rand/v2"
	"os"
	"slices"

	"github.com/roost/roost/agent"
	"github.com/roost/roost/agent/packer"
	"github.com/roost/roost/checkpoints"
	"github.com/roost/roost/env"
	"github.com/roost/roost/env/profile"
	"github.com/roost/roost/env/trace"
	"github.com/roost/roost/trainer"
)

type decision struct {
	Rows   []float32 `json:"rows"`
	Scores []float32 `json:"scores"`
	Value  float32   `json:"value"`
	Action int       `json:"action"`
	Reward float64   `json:"reward"`
}

func main() {
	options := env.DefaultOptions()
	flag.Float64Var(&options.EstimateError, "estimate-error", 0, "as in roost eval")
	seed := flag.Uint64("seed", 1, "as in roost eval")
	episode := flag.Int("episode", 0, "which generated episode to play")
	checkpoint := flag.String("checkpoint", "", "the network that scores the candidates")
	flag.Parse()

	cluster := must(env.NewCluster(must(trace.LoadCluster(trace.DefaultCluster)), profile.Builtin()))
	gym := must(must(trainer.GeneratedEpisodes(cluster, *episode+1, options, *seed))[*episode].Gym())
	network := agent.NewNetwork(must(checkpoints.Load(*checkpoint)).Net)
	random := rand.New(rand.NewPCG(*seed, 0))

	step := gym.Reset(trainer.EpisodeSeed(*seed, *episode))
	resetReward := step.Reward
	var decisions []decision
	for !step.Done() {
		rating := network.Rate(step.State)
		d := decision{slices.Clone(rating.Rows), slices.Clone(rating.Scores), rating.Value, random.IntN(len(rating.Scores)), 0}
		action := step.State.Action(&step.State.Candidates()[d.Action])
		if action.Kind == env.Wait {
			action.Until = packer.New().Decide(step.State).Until
		}
		step = must(gym.Step(action))
		d.Reward = step.Reward
		decisions = append(decisions, d)
	}
	must(os.Stdout.Write(must(json.Marshal(map[string]any{
		"reset_reward": resetReward, "decisions": decisions, "cost": must(gym.Result()).Cost,
	}))))
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

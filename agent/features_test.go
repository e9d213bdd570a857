package agent_test

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/roost/roost/agent"
	"github.com/roost/roost/checkpoints"
	"github.com/roost/roost/env"
	"github.com/roost/roost/models"
)

func TestTheStandardFeaturesNeverChange(t *testing.T) {
	if sum := fmt.Sprintf("%.8x", sha256.Sum256([]byte(strings.Join(agent.Features(), " ")))); sum != "e3680348adfbccbf" {
		t.Errorf("the list's sum is %s; a new feature belongs only in featureNames", sum)
	}
}

// A program may run a network on the encoder's rows itself, and one that names nothing reads those.
func TestABareNetworkReadsTheStandardFeatures(t *testing.T) {
	net := must(models.New(len(agent.Features()), 32, 1))
	network := agent.NewNetwork(net)
	var encoder agent.Encoder
	must(generated(1, env.DefaultOptions()).Play(env.PolicyFunc(func(s *env.State) env.Decision {
		d, scores := network.Decide(s), make([]float32, len(s.Candidates()))
		net.Forward(encoder.Encode(s), scores)
		if !slices.Equal(d.Scores, scores) {
			t.Fatalf("the policy scores %v, and the network %v", d.Scores, scores)
		}
		return d
	}), 1))
}

func TestACheckpointReadsTheFeaturesThatItNames(t *testing.T) {
	names := []string{"added_cost", "start", "free", "slack"}
	built := &checkpoints.Checkpoint{Net: must(models.New(len(names), 32, 1)), Features: names}
	stored := must(checkpoints.Decode(must(built.Encode())))
	policies := []env.Policy{agent.NewNetwork(stored.Net), must(agent.New("network", agent.Options{Checkpoint: built}))}

	// The last feature has a range that no job is in.
	ranges := must(checkpoints.Decode(must(built.Encode())))
	ranges.Calibration = agent.Calibrate(nil, []float32{-9, -9, -9, 50}, []float32{9, 9, 9, 51})
	wary := must(agent.NewAgent(agent.Options{Checkpoint: ranges, MinConfidence: 0.4}))

	var encoder agent.Encoder
	standard := agent.Features()
	must(generated(1, env.DefaultOptions()).Play(env.PolicyFunc(func(s *env.State) env.Decision {
		var rows []float32
		for row := range slices.Chunk(encoder.Encode(s), len(standard)) {
			for _, name := range names {
				rows = append(rows, row[slices.Index(standard, name)])
			}
		}
		want := make([]float32, len(s.Candidates()))
		built.Net.Forward(rows, want)
		for i, policy := range policies {
			if got := policy.Decide(s).Scores; !slices.Equal(got, want) {
				t.Fatalf("policy %d scores %v, want %v", i, got, want)
			}
		}
		d := wary.Decide(s)
		if !strings.Contains(d.Note, "the feature slack is far") {
			t.Fatalf("the agent's note is %q", d.Note)
		}
		return d
	}), 1))
}

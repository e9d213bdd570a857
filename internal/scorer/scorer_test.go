package scorer_test

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/roost/roost/agent"
	"github.com/roost/roost/checkpoints"
	"github.com/roost/roost/env"
	"github.com/roost/roost/env/trace"
	"github.com/roost/roost/internal/scorer"
	"github.com/roost/roost/models"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func TestColumnsArePickedByName(t *testing.T) {
	offered, rows := strings.Fields("a b c d"), []float32{1, 2, 3, 4, 5, 6, 7, 8}
	for wanted, want := range map[string][]float32{
		"a b c d": rows,
		"a b c":   {1, 2, 3, 5, 6, 7},
		"c d a b": {3, 4, 1, 2, 7, 8, 5, 6},
		"d b":     {4, 2, 8, 6},
	} {
		if got := must(scorer.Select(strings.Fields(wanted), offered)).Pick(rows); !slices.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", wanted, got, want)
		}
	}
}

func TestANetworkNeedsAllItsFeatures(t *testing.T) {
	unnamed := must(models.New(2, 32, 1))
	for want, net := range map[string]*models.Net{
		`feature 1 is "moon_phase"`: must(unnamed.WithFeatures([]string{"a", "moon_phase"})),
		"no feature is named":       unnamed,
	} {
		if _, err := scorer.New(net, []string{"a", "b"}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

// An offer is what an encoder gives at each decision of one episode.
type offer struct {
	features  []string
	decisions [][]float32
}

// offers returns what the network's own encoder gave, and what a later one would with
// features added first, in the middle and last. Those are NaN, which spoils any score that reads them.
func offers(net *models.Net) (own, later offer) {
	own.features = net.Features()
	later.features = slices.Concat([]string{"first"}, own.features[:20], []string{"middle"}, own.features[20:], []string{"last"})
	added, network := []float32{float32(math.NaN())}, agent.NewNetwork(net)
	cluster := must(env.NewCluster(must(env.ParseCluster(trace.DefaultCluster)), nil))
	gym := must(env.NewGym(cluster, must(trace.Generate(trace.Workload{}, 1)), env.DefaultOptions()))
	must(gym.Play(env.PolicyFunc(func(s *env.State) env.Decision {
		rows := slices.Clone(network.Rate(s).Rows)
		var wider []float32
		for row := range slices.Chunk(rows, net.Inputs()) {
			wider = append(wider, slices.Concat(added, row[:20], added, row[20:], added)...)
		}
		own.decisions, later.decisions = append(own.decisions, rows), append(later.decisions, wider)
		return network.Decide(s)
	}), 1))
	return own, later
}

// score appends each decision's scores and value to out.
func (o offer) score(s *scorer.Scorer, out []float32) []float32 {
	var buffer [env.MaxCandidates]float32
	for _, rows := range o.decisions {
		scores := buffer[:len(rows)/len(o.features)]
		_, value := s.Score(rows, scores)
		out = append(append(out, scores...), value)
	}
	return out
}

func TestAddedFeaturesLeaveAStoredNetworkAsItWas(t *testing.T) {
	net := must(checkpoints.Shipped()).Net
	own, later := offers(net)
	s := must(scorer.New(net, later.features))
	want, got := own.score(must(scorer.New(net, own.features)), nil), later.score(s, nil)
	if len(want) == 0 || !slices.Equal(got, want) {
		t.Errorf("the %d scores and values changed", len(want))
	}
	if n := testing.AllocsPerRun(3, func() { later.score(s, got[:0]) }); n != 0 {
		t.Errorf("an episode allocates %v times", n)
	}
}

// The ratio of the two times is the price of picking.
func BenchmarkScore(b *testing.B) {
	net := must(checkpoints.Shipped()).Net
	own, later := offers(net)
	for name, o := range map[string]offer{"own features": own, "added features": later} {
		b.Run(name, func(b *testing.B) {
			s := must(scorer.New(net, o.features))
			var out []float32
			for b.Loop() {
				out = o.score(s, out[:0])
			}
		})
	}
}

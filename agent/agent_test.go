package agent_test

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/roost/roost/agent"
	"github.com/roost/roost/agent/packer"
	"github.com/roost/roost/checkpoints"
	"github.com/roost/roost/env"
	"github.com/roost/roost/env/trace"
)

// shipped returns default options with a copy of the shipped policy, to spoil at will.
func shipped() agent.Options {
	o := agent.DefaultOptions()
	o.Checkpoint = must(checkpoints.Decode(must(must(checkpoints.Default()).Encode())))
	return o
}

func TestTheShippedAgentBeatsThePacker(t *testing.T) {
	for _, sigma := range []float64{0, 0.5} {
		options, costs := env.DefaultOptions(), map[string]float64{}
		options.EstimateError = sigma
		for seed := range uint64(20) {
			for _, name := range []string{"agent", "packer"} {
				costs[name] += must(generated(seed, options).Play(must(agent.New(name, agent.DefaultOptions())), seed)).Cost
			}
		}
		if costs["agent"] >= costs["packer"] {
			t.Errorf("with an estimate error of %v the costs are %v", sigma, costs)
		}
	}
}

func TestTheShippedAgentBeatsThePackerOnAThousandGPUs(t *testing.T) {
	cluster := must(env.NewCluster(must(env.ParseCluster("a100=64x8,v100=64x8")), nil))
	jobs := must(trace.Generate(trace.Workload{Jobs: 6000, Load: 1.3, Nodes: cluster.Nodes()}, 1))
	gym, quick := must(env.NewGym(cluster, jobs, env.DefaultOptions())), agent.DefaultOptions()
	quick.LookAhead = 0
	if ours, theirs := must(gym.Play(must(agent.NewAgent(quick)), 1)).Cost, must(gym.Play(packer.New(), 1)).Cost; ours >= theirs {
		t.Errorf("the agent costs %v, and the packer %v", ours, theirs)
	}
}

func TestThePackerDecidesWhereTheNetworkIsInDoubt(t *testing.T) {
	for why, spoil := range map[string]func(*agent.Options){
		"is not a number": func(o *agent.Options) {
			o.MinConfidence = 0 // even so
			for i := range o.Checkpoint.Net.Params() {
				o.Checkpoint.Net.Params()[i] = float32(math.NaN())
			}
		},
		"the feature free is far from any seen": func(o *agent.Options) {
			o.Checkpoint.Calibration.Low[0], o.Checkpoint.Calibration.High[0] = 10, 11
		},
		"never calibrated": func(o *agent.Options) { o.Checkpoint.Calibration = nil },
		"is below 1.00":    func(o *agent.Options) { o.MinConfidence = 1 },
	} {
		t.Run(why, func(t *testing.T) {
			o := shipped()
			spoil(&o)
			a, gym, fallbacks := must(agent.NewAgent(o)), generated(1, env.DefaultOptions()), 0
			got := must(gym.Play(env.PolicyFunc(func(s *env.State) env.Decision {
				d := a.Decide(s)
				if d.Source == env.SourceFallback {
					fallbacks++
					if !strings.Contains(d.Note, why) || d.Confidence >= 1 {
						t.Fatalf("a fallback at confidence %v says %q", d.Confidence, d.Note)
					}
				}
				return d
			}), 1))
			if want := must(gym.Play(packer.New(), 1)); got.Cost != want.Cost || fallbacks == 0 {
				t.Errorf("%d fallbacks gave the cost %v; the packer's is %v", fallbacks, got.Cost, want.Cost)
			}
		})
	}
}

func TestThePackerDecidesWhatTheNetworkWasNotTrainedOn(t *testing.T) {
	hidden, stopping := env.DefaultOptions(), env.DefaultOptions()
	hidden.HiddenRunTimes, stopping.Restart = true, new(env.Restart(120))
	first := agent.DefaultOptions()
	first.Checkpoint = must(checkpoints.Shipped())
	for _, options := range []env.Options{hidden, stopping} {
		gym := generated(1, options)
		if got := must(gym.Play(must(agent.NewAgent(agent.DefaultOptions())), 1)); got.Fallbacks > got.Decisions/5 {
			t.Errorf("the default policy left %d of %d decisions to the packer", got.Fallbacks, got.Decisions)
		}
		got, want := must(gym.Play(must(agent.NewAgent(first)), 1)), must(gym.Play(packer.New(), 1))
		if got.Cost != want.Cost || got.Fallbacks < got.Decisions*99/100 {
			t.Errorf("%d fallbacks in %d decisions gave the cost %v; the packer's is %v", got.Fallbacks, got.Decisions, got.Cost, want.Cost)
		}
	}
	first.Checkpoint.Training["run_times"] = "hidden"
	if got := must(generated(1, hidden).Play(must(agent.NewAgent(first)), 1)); got.Fallbacks > got.Decisions*99/100 {
		t.Error("a network that was trained on hidden run times decides nothing")
	}
}

func TestLookAheadAloneDepartsFromTheNetwork(t *testing.T) {
	gym := generated(2, env.DefaultOptions())
	network := must(gym.Play(must(agent.New("network", agent.DefaultOptions())), 1)).Cost
	for _, budget := range []int{0, 600} {
		o := agent.DefaultOptions()
		o.MinConfidence, o.LookAhead = 0, budget
		if cost := must(gym.Play(must(agent.NewAgent(o)), 1)).Cost; (cost == network) != (budget == 0) {
			t.Errorf("with a budget of %d the agent costs %v, and the network %v", budget, cost, network)
		}
	}
}

// verdicts takes many episodes, since those of one episode share their luck.
func verdicts(o agent.Options, firstSeed uint64) (all []agent.Verdict) {
	for seed := firstSeed; seed < firstSeed+20; seed++ {
		gym := generated(seed, env.DefaultOptions())
		must(gym.Play(must(agent.NewAgent(o)).Watch(gym, func(v agent.Verdict) { all = append(all, v) }), seed))
	}
	return all
}

func TestHindsightChangesNoDecision(t *testing.T) {
	a, gym, reported := must(agent.NewAgent(agent.DefaultOptions())), generated(3, env.DefaultOptions()), 0
	watched := must(gym.Play(a.Watch(gym, func(agent.Verdict) { reported++ }), 1)).Cost
	if plain := must(gym.Play(a, 1)).Cost; watched != plain || reported == 0 {
		t.Errorf("with %d verdicts the cost is %v, and without them %v", reported, watched, plain)
	}
}

func TestCalibrationPredictsOtherEpisodes(t *testing.T) {
	o := shipped()
	ranges := o.Checkpoint.Calibration
	o.MinConfidence, o.Checkpoint.Calibration = 0, nil
	o.Checkpoint.Calibration = agent.Calibrate(verdicts(o, 1), ranges.Low, ranges.High)

	others := verdicts(o, 21)
	slices.SortFunc(others, func(a, b agent.Verdict) int { return cmp.Compare(a.Confidence, b.Confidence) })
	var rates []float64
	for half := range slices.Chunk(others, (len(others)+1)/2) {
		predicted, observed := 0.0, 0.0
		for _, v := range half {
			predicted += v.Confidence / float64(len(half))
			if v.NoWorse() {
				observed += 1 / float64(len(half))
			}
		}
		if math.Abs(predicted-observed) > 0.1 { // from one set of episodes to the next, the gap varies by about 0.03
			t.Errorf("of %d choices, %.2f were to be no worse, and %.2f were", len(half), predicted, observed)
		}
		t.Logf("predicted %.3f, observed %.3f", predicted, observed)
		rates = append(rates, observed)
	}
	if rates[1] < rates[0]+0.05 {
		t.Errorf("the less confident half was right %.2f of the time, and the other only %.2f", rates[0], rates[1])
	}
}

func TestACheckpointWithOtherFeaturesIsRefused(t *testing.T) {
	o := shipped()
	o.Checkpoint.Features[3] = "moon_phase"
	for _, name := range []string{"agent", "network"} {
		if _, err := agent.New(name, o); err == nil || !strings.Contains(err.Error(), `feature 3 is "moon_phase"`) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestFeaturesHaveNoUnits(t *testing.T) {
	cluster := must(env.NewCluster(must(env.ParseCluster(trace.DefaultCluster)), nil))
	features := func(stretch float64) (rows []float32) {
		jobs := must(trace.Generate(trace.Workload{Jobs: 60, Load: 2}, 1))
		for i := range jobs {
			j := &jobs[i]
			j.Submit, j.Deadline, j.Steps = stretch*j.Submit, stretch*j.Deadline, stretch*j.Steps
		}
		var encoder agent.Encoder
		p := packer.New()
		must(must(env.NewGym(cluster, jobs, env.DefaultOptions())).Play(env.PolicyFunc(func(s *env.State) env.Decision {
			rows = append(rows, encoder.Encode(s)...)
			return p.Decide(s)
		}), 1))
		return rows
	}
	short, long, names := features(1), features(8), agent.Features()
	if len(short) != len(long) {
		t.Fatalf("%d values, and %d when all takes 8 times as long", len(short), len(long))
	}
	for i := range short {
		if math.Abs(float64(short[i]-long[i])) > 0.01 {
			t.Fatalf("%s is %v, and %v when all takes 8 times as long", names[i%len(names)], short[i], long[i])
		}
	}
}

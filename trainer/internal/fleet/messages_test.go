package fleet

import (
	"bytes"
	"compress/gzip"
	"encoding/hex"
	"fmt"
	"math"
	"os"
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/roost/roost/agent/packer"
	"github.com/roost/roost/env"
	"github.com/roost/roost/env/profile"
	"github.com/roost/roost/env/trace"
	"github.com/roost/roost/trainer/internal/rl"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("the error is %v, and should say %q", err, text)
	}
}

var small = codec{run: 7, params: 2, features: 1}

func smallUpdate() *rl.Update {
	return &rl.Update{Version: 3, Steps: 5, Loss: 0.5, Gradient: []float32{1, -2}, Low: []float32{0}, High: []float32{1}}
}

func TestProtocol1(t *testing.T) {
	unhex := func(text string) []byte { return must(hex.DecodeString(strings.ReplaceAll(text, " ", ""))) }
	update, data := small.newUpdate(), unhex("01000000 0700000000000000 0300000000000000 0500000000000000 0000003f 0000803f 000000c0 00000000 0000803f")
	if err := small.decodeUpdate(data, update); err != nil || !reflect.DeepEqual(update, smallUpdate()) || !bytes.Equal(small.encodeUpdate(update), data) {
		t.Errorf("the update reads as %+v, %v", update, err)
	}
	weights, data := &rl.Weights{Params: make([]float32, 2)}, unhex("01000000 0700000000000000 0300000000000000 01 0000803f 000000c0")
	want := &rl.Weights{Version: 3, Imitate: true, Params: []float32{1, -2}}
	if err := small.decodeWeights(data, weights); err != nil || !reflect.DeepEqual(weights, want) || !bytes.Equal(small.encodeWeights(want), data) {
		t.Errorf("the weights read as %+v, %v", weights, err)
	}
	// Job b cannot meet its deadline, and one job waits for the other: the mean JCT is 1.5 times the ideal.
	gyms := must(decodeEpisodes(zipped(string(must(os.ReadFile("testdata/episodes-v1.json"))))))
	if cost := must(gyms[0].Play(packer.New(), 1)).Cost; math.Abs(cost-(0.5+0.25*0.5)) > 1e-9 {
		t.Errorf("the episode costs %v", cost)
	}
}

func TestAWorkerPlaysByTheLearnersRules(t *testing.T) {
	cluster := must(env.NewCluster(must(env.ParseCluster("v100=2x8")), nil))
	jobs := must(trace.Generate(trace.Workload{Jobs: 60, Load: 3, Nodes: cluster.Nodes()}, 1))
	for i := range jobs {
		jobs[i].Account = fmt.Sprint("team-", i%3)
	}
	whole := env.Options{HiddenRunTimes: true, Rules: env.Rules{
		JCTWeight: 1, MaxWait: 3600, GuardShare: 0.9,
		FairShare: &env.FairShare{Weights: map[string]float64{"team-0": 5}, Quotas: map[string]int{"team-1": 8}},
	}}
	cost := func(gym *env.Gym) float64 { return must(gym.Play(packer.New(), 1)).Cost }
	sent := cost(must(decodeEpisodes(must(encodeEpisodes([]Episode{{cluster, jobs, whole}}))))[0])
	if want := cost(must(env.NewGym(cluster, jobs, whole))); sent != want {
		t.Errorf("the worker's cost is %v, and the learner's %v", sent, want)
	}
	for name, lose := range map[string]func(*env.Options){
		"hidden run times":  func(o *env.Options) { o.HiddenRunTimes = false },
		"the guard's share": func(o *env.Options) { o.GuardShare = 0 },
		"weights":           func(o *env.Options) { o.FairShare = &env.FairShare{Quotas: whole.FairShare.Quotas} },
		"quotas":            func(o *env.Options) { o.FairShare = &env.FairShare{Weights: whole.FairShare.Weights} },
	} {
		options := whole
		lose(&options)
		if cost(must(env.NewGym(cluster, jobs, options))) == sent {
			t.Errorf("this episode would not show the loss of %s", name)
		}
	}
}

// spoiltUpdates returns messages that a learner must refuse, by the reason that it gives.
func spoiltUpdates(c codec) map[string][][]byte {
	with := func(spoil func(*rl.Update)) []byte {
		u := c.newUpdate()
		spoil(u)
		return c.encodeUpdate(u)
	}
	sound, nan, inf := c.encodeUpdate(c.newUpdate()), float32(math.NaN()), float32(math.Inf(1))
	return map[string][][]byte{
		"too short":     {nil, []byte("hello")},
		"bytes, not":    {sound[:len(sound)-1], with(func(u *rl.Update) { u.Gradient = append(u.Gradient, 0) })},
		"wrong version": {append([]byte{protocol + 1}, sound[1:]...)},
		"another run":   {codec{run: c.run + 1}.encodeUpdate(c.newUpdate())},
		"NaN or infinity": {
			with(func(u *rl.Update) { u.Gradient[1] = nan }), with(func(u *rl.Update) { u.Gradient[0] = inf }),
			with(func(u *rl.Update) { u.Loss = nan }), with(func(u *rl.Update) { u.Low[0] = nan }), with(func(u *rl.Update) { u.High[0] = nan }),
		},
		"out of range": {
			with(func(u *rl.Update) { u.Steps = math.MaxInt64 }), with(func(u *rl.Update) { u.Steps = -1 }),
			with(func(u *rl.Update) { u.Version = -1 }),
			with(func(u *rl.Update) { u.Low[0] = -1e30 }), with(func(u *rl.Update) { u.High[0] = 1e30 }),
		},
	}
}

func TestSpoiltMessagesAreRefused(t *testing.T) {
	for reason, messages := range spoiltUpdates(small) {
		for _, data := range messages {
			wantError(t, small.decodeUpdate(data, small.newUpdate()), reason)
		}
	}
	weights := &rl.Weights{Params: []float32{0, float32(math.NaN())}}
	wantError(t, small.decodeWeights(small.encodeWeights(weights), weights), "NaN")
}

func TestWhatIsAcceptedIsWhatWasSent(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		data := small.encodeUpdate(smallUpdate())
		data[rapid.IntRange(0, len(data)-1).Draw(t, "at")] = rapid.Byte().Draw(t, "byte")
		if u := small.newUpdate(); small.decodeUpdate(data, u) == nil && !bytes.Equal(small.encodeUpdate(u), data) {
			t.Errorf("% x reads as %+v", data, u)
		}
	})
}

func TestAWorkerPlaysTheLearnersEpisodes(t *testing.T) {
	nodes := must(env.ParseCluster(trace.DefaultCluster))
	cluster := must(env.NewCluster(nodes, profile.Builtin().WithPredictedPairs()))
	options := env.Options{Rules: env.Rules{JCTWeight: 0.4, MaxWait: 3600}, EstimateError: 0.5}
	episodes := []Episode{{cluster, must(trace.Generate(trace.Workload{Nodes: nodes, Profile: cluster.Profile()}, 1)), options}}
	for _, name := range trace.Scenarios() {
		cluster, jobs, err := trace.Scenario(name, 1)
		if err != nil {
			t.Fatal(err)
		}
		episodes = append(episodes, Episode{cluster, jobs, env.DefaultOptions()})
	}
	failing := episodes[0]
	failing.Options.Restart = new(env.Restart(120))
	failing.Options.Failures = &env.Failures{Outages: []env.Outage{{Node: nodes[0].Name, Down: 3600, Up: math.Inf(1)}}, Every: 1e6, Repair: 600, SaveEvery: 60}
	episodes = append(episodes, failing)
	gyms := must(decodeEpisodes(must(encodeEpisodes(episodes))))
	for i, e := range episodes {
		want := must(must(env.NewGym(e.Cluster, e.Jobs, e.Options)).Play(packer.New(), 1)).Cost
		if got := must(gyms[i].Play(packer.New(), 1)).Cost; got != want {
			t.Errorf("episode %d costs %v at the worker, and %v at the learner", i, got, want)
		}
	}
}

func zipped(text string) []byte {
	var data bytes.Buffer
	w := gzip.NewWriter(&data)
	fmt.Fprint(w, text)
	w.Close()
	return data.Bytes()
}

func TestSpoiltEpisodesAreRefused(t *testing.T) {
	sound := string(must(os.ReadFile("testdata/episodes-v1.json")))
	for _, c := range []struct{ from, to, reason string }{
		{`"cluster": 0`, `"cluster": 1`, "no cluster 1"},
		{`"profile": 0`, `"profile": -1`, "no profile -1"},
		{`"duration"`, `"stamina"`, "stamina"},
		{`"job": "b"`, `"job": "a"`, "same name"},
	} {
		_, err := decodeEpisodes(zipped(strings.Replace(sound, c.from, c.to, 1)))
		wantError(t, err, c.reason)
	}
}

func TestNoPartOfAPasswordIsShown(t *testing.T) {
	for urls, want := range map[string]string{
		"nats://ann:secret@a:4222": "a:4222",
		"secret@a":                 "a",
		"tls://ann:se@cret@a, tls://ann:secret@b:1": "a,b:1",
		"a:1,b:2": "a:1,b:2",
		// The rest are refused.
		"nats://ann:secret%zz@a": "",
		"nats://ann:12/secret@a": "",
		"nats://ann:12#secret@a": "",
		"nats://ann:12?secret@a": "",
		"nats://secret,more@a":   "",
		"nats://ann:secret":      "",
		",":                      "",
	} {
		got, err := hosts(urls)
		if got != want || (err != nil) != (want == "") || err != nil && strings.Contains(err.Error(), "secret") {
			t.Errorf("%s shows as %q, %v", urls, got, err)
		}
	}
}

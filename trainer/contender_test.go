package trainer

import (
	"context"
	"reflect"
	"strings"
	"testing"

	"github.com/roost/roost/agent"
	"github.com/roost/roost/agent/classic"
	"github.com/roost/roost/env"
	"github.com/roost/roost/env/trace"
)

func TestAPolicyOfOnesOwnGetsTheSameRowAsABuiltInOne(t *testing.T) {
	cluster := must(env.NewCluster(must(env.ParseCluster(trace.DefaultCluster)), nil))
	episodes := must(GeneratedEpisodes(cluster, 3, env.DefaultOptions(), 1))
	sjf := func() env.Policy { return classic.SJF() }
	results := must(Compare(t.Context(), episodes, []Contender{{Name: "mine", New: sjf}, {Name: "sjf"}}, agent.DefaultOptions())).Results
	results[0].Policy = "sjf"
	if results[0].VsPacker.Interval == nil || !reflect.DeepEqual(results[0], results[1]) {
		t.Errorf("mine is %+v against the packer, and sjf %+v", results[0].VsPacker, results[1].VsPacker)
	}

	illegal := func() env.Policy {
		return env.PolicyFunc(func(*env.State) env.Decision { return env.Decision{Action: env.Action{Kind: env.Stop}} })
	}
	idle := func(context.Context, *env.Gym, int, uint64) (env.Result, error) { return env.Result{}, nil }
	for want, c := range map[string]Contender{
		"is no name":                   {New: sjf},
		`"packer" is the name of a`:    {Name: "packer", New: sjf},
		`"logged" is the name of a`:    {Name: "logged", Policy: "fifo"},
		`"best" is not one of`:         {Name: "mine", Policy: "best"},
		"mine on generated-000: at ti": {Name: "mine", New: illegal},
		"its result is of 0 jobs":      {Name: "mine", Play: idle},
	} {
		if _, err := Compare(t.Context(), episodes, []Contender{c}, agent.DefaultOptions()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

package main

import (
	"path/filepath"
	"slices"

	"github.com/roost/roost/env"
	"github.com/roost/roost/env/profile"
	"github.com/roost/roost/env/trace"
	"github.com/roost/roost/trainer"
)

// A mix is the workloads of the default policy. None is from a test set, or from the second half of a site's log.
type mix struct {
	deadlines, logs, sites []trainer.Episode // to learn from
	valid                  []trainer.Episode // to calibrate on
}

func (m *mix) train() []trainer.Episode { return slices.Concat(m.deadlines, m.logs, m.sites) }

func loadMix(bench, speedsFile string) *mix {
	read := func(path, spec string, speeds *profile.Profile, options env.Options) []trainer.Episode {
		cluster := must(env.NewCluster(must(env.ParseCluster(spec)), speeds))
		episodes, _ := trainer.TraceEpisodes(cluster, must(trace.Load(filepath.Join(bench, path), trace.Options{})), options)
		return episodes
	}
	const mixed, philly = "v100=2x8,p100=2x8,k80=2x8", "v100=16x8"
	speeds, plain, served := must(profile.Load(speedsFile)), env.DefaultOptions(), env.DefaultOptions()
	served.HiddenRunTimes, served.MaxWait = true, 86400

	m := &mix{logs: withLiveRules(read("logs/train", philly, nil, served))}
	var err error
	m.deadlines, m.valid, err = trainer.Vary(read("train", mixed, speeds, plain), read("valid", mixed, speeds, plain), 1)
	must(0, err)
	m.valid = append(m.valid, read("logs/valid", philly, nil, served)...)

	for _, site := range [][2]string{{"thetagpu", "a100=24x8"}, {"theta", "a100=36x1"}} {
		log := read("sites/"+site[0]+".csv", site[1], nil, served)
		log[0].Jobs = log[0].Jobs[:len(log[0].Jobs)/2]
		train, valid, _, err := trainer.Split(log, nil, 1)
		must(0, err)
		m.sites = append(m.sites, withLiveRules(slices.Repeat(train, 10))...)
		m.valid = slices.Concat(m.valid, train, valid)
	}
	return m
}

// withLiveRules gives some of the logs stops, fair share or failures.
func withLiveRules(episodes []trainer.Episode) []trainer.Episode {
	const hour = 3600
	for i := range episodes {
		o := &episodes[i].Options
		if i%3 == 0 {
			o.Restart = new(env.Restart(120))
		}
		if i%5 == 1 {
			o.FairShare = &env.FairShare{}
		}
		if i%7 == 2 {
			o.Failures = &env.Failures{Every: 1000 * hour, Repair: 6 * hour, SaveEvery: hour}
		}
	}
	return episodes
}

package main

import (
	"errors"
	"math"
	"path/filepath"
	"slices"

	"github.com/roost/roost/env"
	"github.com/roost/roost/env/profile"
	"github.com/roost/roost/env/trace"
)

// A workload is one part of a mix. None of it is from a test set.
type workload struct {
	name         string
	weight       float64
	draw         int // training episodes for one trial
	train, valid []*env.Gym
}

// A loader builds workloads from the benchmark's folder, and keeps the first error.
type loader struct {
	folder string
	err    error
}

func (l *loader) check(err error) bool {
	l.err = errors.Join(l.err, err)
	return l.err == nil
}

func (l *loader) cluster(spec string, measured bool) *env.Cluster {
	var speeds *profile.Profile
	nodes, err := env.ParseCluster(spec)
	if l.check(err) && measured {
		speeds, err = profile.Load(filepath.Join(l.folder, "data/gavel/simulation_throughputs.json.gz"))
		l.check(err)
	}
	cluster, err := env.NewCluster(nodes, speeds)
	l.check(err)
	return cluster
}

func (l *loader) episodes(path string) (episodes [][]env.Job) {
	traces, err := trace.Load(filepath.Join(l.folder, "bench", path), trace.Options{})
	l.check(err)
	for _, t := range traces {
		episodes = append(episodes, t.Jobs)
	}
	return episodes
}

func (l *loader) gyms(c *env.Cluster, episodes [][]env.Job, options env.Options) (gyms []*env.Gym) {
	for i := 0; i < len(episodes) && l.err == nil; i++ {
		gym, err := env.NewGym(c, episodes[i], options)
		l.check(err)
		gyms = append(gyms, gym)
	}
	return gyms
}

func (l *loader) drawn(c *env.Cluster, firstSeed, count uint64) (episodes [][]env.Job) {
	for i := uint64(0); i < count && l.err == nil; i++ {
		jobs, err := trace.Generate(trace.Workload{Nodes: c.Nodes(), Profile: c.Profile()}, firstSeed+i)
		l.check(err)
		episodes = append(episodes, jobs)
	}
	return episodes
}

// overlaid lays episodes over each other, so many at a time.
func overlaid(episodes [][]env.Job, each int) (large [][]env.Job) {
	for ; len(episodes) >= each; episodes = episodes[each:] {
		var jobs []env.Job
		for i, episode := range episodes[:each] {
			for _, job := range episode {
				job.Name += string(rune('a' + i))
				jobs = append(jobs, job)
			}
		}
		large = append(large, jobs)
	}
	return large
}

// site takes the first half of a site's log. It trains on overlapping windows of that,
// since one episode would be learned by heart.
func (l *loader) site(name, spec string, options env.Options) workload {
	w := workload{name: name, weight: 1, draw: 1}
	for _, log := range l.episodes("sites/" + name + ".csv") {
		c, half := l.cluster(spec, false), log[:len(log)/2]
		var windows [][]env.Job
		for i := range 16 {
			windows = append(windows, half[i*len(half)/32:][:len(half)/2])
		}
		w.train, w.valid = l.gyms(c, windows, options), l.gyms(c, [][]env.Job{half}, options)
	}
	return w
}

// servedMix is the benchmarks as they are served, and those with deadlines as they are
// reported too. The two that have floors of their own weigh most.
func (l *loader) servedMix(bare env.Options) []workload {
	guarded := bare
	guarded.MaxWait = 24 * 3600
	served := guarded
	served.HiddenRunTimes = true
	small, large := l.cluster("v100=2x8,p100=2x8,k80=2x8", true), l.cluster("v100=8x8,p100=8x8,k80=8x8", true)
	philly, usual := l.cluster("v100=16x8", false), l.cluster(trace.DefaultCluster, false)
	train, valid := l.episodes("train"), l.episodes("valid")
	return []workload{
		{"deadlines", 4, 24, l.gyms(small, train, bare), l.gyms(small, valid, bare)},
		{"guarded", 1, 8, l.gyms(small, train, guarded), l.gyms(small, valid, guarded)},
		{"large", 0.5, 2, l.gyms(large, overlaid(train, 4), bare), l.gyms(large, overlaid(valid, 4), bare)},
		{"drawn", 0.5, 6, l.gyms(usual, l.drawn(usual, firstSeed, 200), bare), l.gyms(usual, l.drawn(usual, 2*firstSeed, 30), bare)},
		{"logs", 2, 2, l.gyms(philly, l.episodes("logs/train"), served), l.gyms(philly, l.episodes("logs/valid"), served)},
		l.site("thetagpu", "a100=24x8", served),
		l.site("theta", "a100=36x1", served),
	}
}

// stoppingMix is the benchmarks with quick restarts, with slow ones, and with half the jobs stoppable.
func (l *loader) stoppingMix() []workload {
	quick := env.DefaultOptions()
	quick.Restart = new(env.Restart(120))
	slow, served := quick, quick
	slow.Restart = new(env.Restart(900))
	served.MaxWait, served.HiddenRunTimes = 24*3600, true
	small, philly := l.cluster("v100=2x8,p100=2x8,k80=2x8", true), l.cluster("v100=16x8", false)
	train, valid := l.episodes("train"), l.episodes("valid")
	return []workload{
		{"deadlines", 4, 8, l.gyms(small, train, quick), l.gyms(small, valid, quick)},
		{"slow", 1, 2, l.gyms(small, train, slow), l.gyms(small, valid, slow)},
		{"half", 1, 2, l.gyms(small, halfPinned(train), quick), l.gyms(small, halfPinned(valid), quick)},
		{"logs", 2, 1, l.gyms(philly, l.episodes("logs/train"), served), l.gyms(philly, l.episodes("logs/valid"), served)},
	}
}

// halfPinned returns the episodes with every other job unstoppable.
func halfPinned(episodes [][]env.Job) (pinned [][]env.Job) {
	for _, jobs := range episodes {
		jobs = slices.Clone(jobs)
		for i := 0; i < len(jobs); i += 2 {
			jobs[i].Restart = new(env.Restart(math.Inf(1)))
		}
		pinned = append(pinned, jobs)
	}
	return pinned
}

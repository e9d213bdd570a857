package main

import (
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/roost/roost/env"
)

// A search looks for the weights with which a policy costs least on a mix of workloads.
// It is an evolution strategy with mirrored pairs, each played on the same episodes, so
// that luck cancels: one long job can decide a log.
type search struct {
	policy  func(weights []float64) env.Policy
	weights []float64
	steps   []float64 // how far each weight is tried; 0 leaves it alone
	mix     []workload
}

const (
	// pairs is how many directions a generation tries. With about as many weights, fewer would miss some.
	pairs = 12
	// stride is the length of a generation's move, in steps, at first. It falls to nothing.
	stride = 0.6
)

func (s *search) run(w io.Writer, generations int) error {
	random := rand.New(rand.NewPCG(1, 1))
	for generation := range generations {
		if generation%5 == 0 {
			if err := s.report(w); err != nil {
				return err
			}
		}
		directions, slopes := make([][]float64, pairs), make([]float64, pairs)
		var group errgroup.Group
		group.SetLimit(runtime.GOMAXPROCS(0))
		for i := range directions {
			for _, step := range s.steps {
				directions[i] = append(directions[i], step*random.NormFloat64())
			}
			seed := random.Uint64()
			group.Go(func() (err error) {
				slopes[i], err = s.slope(directions[i], seed)
				return err
			})
		}
		if err := group.Wait(); err != nil {
			return err
		}
		size := 1e-12
		for _, slope := range slopes {
			size += slope * slope
		}
		rate := stride * (1 - float64(generation)/float64(generations)) / math.Sqrt(size)
		for i, direction := range directions {
			s.weights = moved(s.weights, direction, -rate*slopes[i])
		}
	}
	return s.report(w)
}

func moved(weights, direction []float64, by float64) []float64 {
	weights = slices.Clone(weights)
	for k := range weights {
		weights[k] += by * direction[k]
	}
	return weights
}

// slope returns how much more the mix costs along a direction than against it, in
// logarithms, on a draw of training episodes.
func (s *search) slope(direction []float64, seed uint64) (slope float64, err error) {
	random := rand.New(rand.NewPCG(seed, 0))
	for _, w := range s.mix {
		var gyms []*env.Gym
		for _, i := range random.Perm(len(w.train))[:min(w.draw, len(w.train))] {
			gyms = append(gyms, w.train[i])
		}
		for _, sign := range []float64{1, -1} {
			m, err := measure(s.policy(moved(s.weights, direction, sign)), gyms)
			if err != nil {
				return 0, fmt.Errorf("%s: %w", w.name, err)
			}
			slope += sign * w.weight * m.loss()
		}
	}
	return slope, nil
}

func (s *search) report(out io.Writer) error {
	for _, w := range s.mix {
		m, err := measure(s.policy(s.weights), w.valid)
		if err != nil {
			return fmt.Errorf("%s: %w", w.name, err)
		}
		fmt.Fprintf(out, "%s %.4f, %.1f d, %.2f stops; ", w.name, m.cost, m.longestWait/86400, m.stops)
	}
	fmt.Fprintf(out, "\n%.3f\n", s.weights)
	return nil
}

// A measurement has means over episodes.
type measurement struct{ cost, longestWait, stops float64 }

// loss takes a longest wait that is a tenth shorter to be worth 1% of the cost, and one stop
// less for each job 10%: a real one costs more than its restart time.
func (m measurement) loss() float64 {
	return math.Log(m.cost+1e-3) + 0.1*math.Log(m.longestWait+3600) + 0.1*m.stops
}

func measure(p env.Policy, gyms []*env.Gym) (m measurement, err error) {
	for _, gym := range gyms {
		result, err := gym.Clone().Play(p, 1)
		if err != nil {
			return m, err
		}
		m.cost += result.Cost / float64(len(gyms))
		m.stops += float64(result.Stops) / float64(result.Jobs*len(gyms))
		m.longestWait += result.LongestWait / float64(len(gyms))
	}
	return m, nil
}

package gavel

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"maps"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
)

const (
	// Jobs are merged if their equal shares and speeds round alike, in steps of this ratio's logarithm.
	finestStep = 0.01
	// maxClasses bounds the linear program, whose time grows with the fourth power of
	// their number. The step doubles until there are no more.
	maxClasses = 32
	// remembered is how many solutions are kept. Each priority's turn has its own.
	remembered = 16
)

// A class is jobs that the linear program cannot tell apart.
type class struct {
	gpus   float64   // of all of them
	equal  float64   // the share of time that each would have if all were treated alike
	speeds []float64 // by type, as a share of ideal speed
}

// A solver works out shares, and solves no program twice running.
type solver struct{ solved map[string][][]float64 }

// allot gives the jobs' accounts their shares of so many GPUs of each type.
func (s *solver) allot(jobs []job, capacity []float64) {
	equal := equalShares(jobs, floats.Sum(capacity))
	if len(capacity) == 1 { // then those are the optimum
		for i, j := range jobs {
			j.account.shares = equal[i : i+1]
		}
		return
	}
	classes, of := merge(jobs, equal, len(capacity), finestStep)
	for step := 2 * finestStep; len(classes) > maxClasses && step < 4; step *= 2 {
		classes, of = merge(jobs, equal, len(capacity), step)
	}
	key := fmt.Sprint(classes, capacity)
	if s.solved[key] == nil {
		if len(s.solved)%remembered == 0 {
			s.solved = map[string][][]float64{}
		}
		s.solved[key] = maxMin(classes, capacity)
	}
	shares := s.solved[key]
	for i, j := range jobs {
		j.account.shares = shares[of[i]]
	}
}

// equalShares returns each job's share of time if all get GPU time in proportion to
// their weights, and what a job cannot use goes to the others.
func equalShares(jobs []job, gpus float64) []float64 {
	shares, order, weights := make([]float64, len(jobs)), make([]int, len(jobs)), make([]float64, len(jobs)+1)
	for i := range order {
		order[i] = i
	}
	appetite := func(i int) float64 { return float64(jobs[i].GPUs) / jobs[i].Weight }
	slices.SortFunc(order, func(a, b int) int { return cmp.Compare(appetite(a), appetite(b)) })
	for k, i := range slices.Backward(order) {
		weights[k] = weights[k+1] + jobs[i].Weight
	}
	k := 0
	for ; k < len(order) && appetite(order[k])*weights[k] <= gpus; k++ {
		shares[order[k]], gpus = 1, gpus-float64(jobs[order[k]].GPUs)
	}
	for _, i := range order[k:] {
		shares[i] = gpus / weights[k] / appetite(i)
	}
	return shares
}

// merge returns the classes, in an order that does not depend on the jobs', and each job's class.
func merge(jobs []job, equal []float64, types int, step float64) (classes []class, of []int) {
	rounded := func(x float64) float64 { return math.Exp(math.Round(math.Log(x)/step) * step) }
	byKey, keys := map[string]*class{}, make([]string, len(jobs))
	for i, j := range jobs {
		c := class{equal: rounded(equal[i]), speeds: make([]float64, types)}
		key := binary.BigEndian.AppendUint64(nil, math.Float64bits(c.equal))
		for t := range c.speeds {
			c.speeds[t] = rounded(j.Ideal / j.RunTime(t))
			key = binary.BigEndian.AppendUint64(key, math.Float64bits(c.speeds[t]))
		}
		keys[i] = string(key)
		if byKey[keys[i]] == nil {
			byKey[keys[i]] = &c
		}
		byKey[keys[i]].gpus += float64(j.GPUs)
	}
	sorted := slices.Sorted(maps.Keys(byKey))
	for _, key := range sorted {
		classes = append(classes, *byKey[key])
	}
	for _, key := range keys {
		at, _ := slices.BinarySearch(sorted, key)
		of = append(of, at)
	}
	return classes, of
}

package matching

import (
	"math"
	"math/bits"
	"math/rand/v2"
	"testing"
)

// heaviest tries every matching of the vertices in a set.
func heaviest(weight [][]float64, set uint, known map[uint]float64) float64 {
	if best, done := known[set]; done || set == 0 {
		return best
	}
	v := bits.TrailingZeros(set)
	rest := set &^ (1 << v)
	best := heaviest(weight, rest, known)
	for w := range weight {
		if rest&(1<<w) != 0 && weight[v][w] > 0 {
			best = max(best, weight[v][w]+heaviest(weight, rest&^(1<<w), known))
		}
	}
	known[set] = best
	return best
}

func TestPairsAgreesWithBruteForce(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	for trial := range 6000 {
		n, density := random.IntN(15), random.Float64()
		// Few distinct weights make ties, and weights close together make nested blossoms.
		levels, floor := []int{2, 6, 1000}[trial%3], []int{1, 20}[trial%2]
		weight := make([][]float64, n)
		for v := range weight {
			weight[v] = make([]float64, n)
		}
		var edges []Edge
		for a := range n {
			for b := range a {
				if random.Float64() < density {
					w := float64(floor + random.IntN(levels))
					weight[a][b], weight[b][a], edges = w, w, append(edges, Edge{a, b, w})
				}
			}
		}
		mates, got := Pairs(t.Context(), n, edges), 0.0
		for v, mate := range mates {
			if mate == none {
				continue
			}
			if mates[mate] != v || weight[v][mate] == 0 {
				t.Fatalf("%v is no matching of %v", mates, edges)
			}
			got += weight[v][mate] / 2
		}
		if want := heaviest(weight, 1<<n-1, map[uint]float64{}); got != want {
			t.Fatalf("weight %v, want %v, for %v", got, want, edges)
		}
	}
}

// cheapest tries every way to seat the jobs from this one on.
func cheapest(costs []map[Slot]float64, job int, taken map[Slot]bool) float64 {
	if job == len(costs) {
		return 0
	}
	if len(costs[job]) == 0 {
		return cheapest(costs, job+1, taken)
	}
	best := math.Inf(1)
	for slot, cost := range costs[job] {
		if !taken[slot] {
			taken[slot] = true
			best = min(best, cost+cheapest(costs, job+1, taken))
			taken[slot] = false
		}
	}
	return best
}

func TestAssignAgreesWithBruteForce(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 0))
	for range 500 {
		jobs, queues := random.IntN(6), random.IntN(4)
		costs := make([]map[Slot]float64, jobs)
		for job := range costs {
			costs[job] = map[Slot]float64{}
			for queue := range queues {
				barred, cost := random.IntN(4) == 0, float64(random.IntN(20)-5)
				for position := 0; position < jobs && !barred; position++ {
					costs[job][Slot{queue, position}] = cost
					cost += float64(random.IntN(10))
				}
			}
		}
		got, taken := 0.0, map[Slot]bool{}
		for job, slot := range Assign(t.Context(), jobs, queues, func(job int, at Slot) float64 {
			if cost, allowed := costs[job][at]; allowed {
				return cost
			}
			return math.Inf(1)
		}) {
			if slot.Queue == none && len(costs[job]) == 0 {
				continue
			}
			cost, allowed := costs[job][slot]
			if !allowed || taken[slot] {
				t.Fatalf("job %d may not have %v, in %v", job, slot, costs)
			}
			got, taken[slot] = got+cost, true
		}
		if want := cheapest(costs, 0, map[Slot]bool{}); got != want {
			t.Fatalf("cost %v, want %v, for %v", got, want, costs)
		}
	}
}

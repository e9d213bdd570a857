package sampling

import "slices"

// maxExchanges bounds the search of transport, which needs about one for each job and type.
// It is far above that, and only makes sure that the search ends.
const maxExchanges = 1000

// transport says how many workers of each type each job gets, for the most
// value in all. supply is by type, demand by job, and values by both.
// The demands add up to no more than the supplies.
//
// It deals the workers out anyhow, and then makes exchanges until none gains.
func transport(supply, demand []int, values [][]float64) [][]int {
	left := slices.Clone(supply)
	held := make([][]int, len(demand))
	tolerance := 0.0
	for j, want := range demand {
		held[j] = make([]int, len(supply))
		for t := range left {
			held[j][t] = min(want, left[t])
			want, left[t] = want-held[j][t], left[t]-held[j][t]
		}
		tolerance = max(tolerance, 1e-12*slices.Max(values[j]))
	}
	// Workers left over belong to a job that values none.
	held, values = append(held, left), append(slices.Clip(values), make([]float64, len(supply)))
	for range maxExchanges {
		cycle := gainfulCycle(held, values, tolerance)
		if cycle == nil {
			break
		}
		n := held[cycle[0].job][cycle[0].from]
		for _, s := range cycle {
			n = min(n, held[s.job][s.from])
		}
		for _, s := range cycle {
			held[s.job][s.from] -= n
			held[s.job][s.to] += n
		}
	}
	return held[:len(demand)]
}

// In a swap a job gives up a worker of one type for one of another.
type swap struct{ job, from, to int }

// gainfulCycle returns swaps that leave the supply as it is and add to the total
// value, or nil if there are none. It is Bellman-Ford over the types.
func gainfulCycle(held [][]int, values [][]float64, tolerance float64) []swap {
	types := len(held[0])
	gain, into := make([]float64, types), make([]swap, types)
	changed := -1
	for range types {
		changed = -1
		for j := range held {
			for from, n := range held[j] {
				for to := 0; n > 0 && to < types; to++ {
					if g := gain[from] + (values[j][to] - values[j][from]); g > gain[to]+tolerance {
						gain[to], into[to], changed = g, swap{j, from, to}, to
					}
				}
			}
		}
		if changed < 0 {
			return nil
		}
	}
	for range types { // the last change may lie downstream of the cycle
		changed = into[changed].from
	}
	cycle := []swap{into[changed]}
	for t := into[changed].from; t != changed; t = into[t].from {
		cycle = append(cycle, into[t])
	}
	return cycle
}

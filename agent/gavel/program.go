package gavel

import (
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/optimize/convex/lp"
)

const (
	// surplus is the weight of total speed beside the least. Where one job can do no better,
	// the least says nothing of the rest, and this has them use what is left.
	surplus = 1e-3
	// nudge moves each bound by another tiny amount. The simplex method stalls where many meet.
	nudge = 1e-7
	// tolerance is the least gain for which it goes on.
	tolerance = 1e-9
)

// maxMin returns the share of time of each class's jobs on each type. It maximises z, where
//
//	Σ_t speed[c][t] × share[c][t] ≥ z × its speed with an equal share    for each class c
//	Σ_t share[c][t]               ≤ 1                                    for each class c
//	Σ_c gpus[c] × share[c][t]     ≤ capacity[t]                          for each type t
//
// An equal share is spread over the types in proportion to their GPUs.
func maxMin(classes []class, capacity []float64) (shares [][]float64) {
	n, types, total := len(classes), len(capacity), max(floats.Sum(capacity), 1)
	// The columns are the shares, z, and a slack for each row. The last row keeps z finite if no class can run.
	rows, z := 2*n+types+1, n*types
	a, bounds, costs := mat.NewDense(rows, z+1+rows, nil), make([]float64, rows), make([]float64, z+1+rows)
	for i, c := range classes {
		for t, speed := range c.speeds {
			share := i*types + t
			a.Set(i, share, -speed)
			a.Set(n+i, share, 1)
			a.Set(2*n+t, share, c.gpus/total)
			costs[share] = -surplus * speed * c.gpus / total
		}
		a.Set(i, z, c.equal*floats.Dot(c.speeds, capacity)/total)
		bounds[n+i] = 1
	}
	floats.ScaleTo(bounds[2*n:][:types], 1/total, capacity)
	a.Set(rows-1, z, 1)
	bounds[rows-1], costs[z] = total, -1
	slacks := make([]int, rows)
	for row := range slacks {
		slacks[row], bounds[row] = z+1+row, bounds[row]+nudge*float64(row+1)/float64(rows)
		a.Set(row, slacks[row], 1)
	}
	// Should rounding stop it early, it gives its last solution, which is feasible. A job
	// that has no share in that still takes any GPUs that are left.
	_, x, _ := lp.Simplex(costs, a, bounds, tolerance, slacks)
	for i := range classes {
		shares = append(shares, make([]float64, types))
		for t := range types {
			if x != nil && x[i*types+t] > least*classes[i].equal {
				shares[i][t] = x[i*types+t]
			}
		}
	}
	return shares
}

// least is the part of an equal share below which a share counts as none: it is not worth a restart.
const least = 0.01

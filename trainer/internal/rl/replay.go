package rl

import "math/rand/v2"

// A replay buffer keeps the latest items, up to its capacity.
type replay[T any] struct {
	items    []T
	capacity int
	added    int
}

func (r *replay[T]) add(item T) {
	if len(r.items) < r.capacity {
		r.items = append(r.items, item)
	} else {
		r.items[r.added%r.capacity] = item
	}
	r.added++
}

func (r *replay[T]) draw(random *rand.Rand) T { return r.items[random.IntN(len(r.items))] }

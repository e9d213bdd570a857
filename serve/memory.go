package serve

import (
	"bytes"
	"cmp"
	"context"
	"math"

	"golang.org/x/sync/semaphore"

	"github.com/roost/roost/env"
)

// memory is what large requests share while they are decided and logged. They get it in order of arrival.
type memory struct {
	size    int64
	free    *semaphore.Weighted
	garbage garbage
}

// newMemory takes 0 for no bound.
func newMemory(size int64) *memory {
	return &memory{size: size, free: semaphore.NewWeighted(size), garbage: garbage{room: cmp.Or(size, math.MaxInt64) / 4}}
}

// smallRequest is the bytes up to which a request waits for no other. The limit on requests in flight bounds those.
const smallRequest = 4 << 20

// A claim is one request's part of the memory.
type claim struct {
	*memory
	held  int64
	large bool
}

// raise waits until the claim is of at least so many bytes. One that needs more than there is gets it all.
func (c *claim) raise(ctx context.Context, need int64) error {
	if need <= smallRequest {
		return nil
	}
	if !c.large {
		c.large = true
		c.garbage.begin()
	}
	if min(need, c.size) <= c.held {
		return nil
	}
	c.release() // or two could wait for each other
	if err := c.free.Acquire(ctx, min(need, c.size)); err != nil {
		return err
	}
	c.held = min(need, c.size)
	return nil
}

func (c *claim) release() {
	c.free.Release(c.held)
	c.held = 0
}

// end follows the request's answer.
func (c *claim) end() {
	if c.large {
		c.garbage.end()
	}
}

// What a request takes at its peak, in bytes, garbage included. They are measured on new jobs, which cost most.
const (
	perByte   = 16
	perObject = 8 << 10
	perGPU    = 200
)

// memoryFor estimates from a body what it takes to answer. Each job or node is an object.
func memoryFor(body []byte) int64 {
	return perByte*int64(len(body)) + perObject*int64(bytes.Count(body, []byte("{")))
}

// hiddenMemory estimates what the size of a body does not show: its GPUs, and the partners that a start names.
func hiddenMemory(s *env.Snapshot) int64 {
	var need float64
	for i := range s.Nodes {
		need += perGPU * float64(min(max(s.Nodes[i].GPUs, 0), env.MaxGPUs))
	}
	for i := range s.Pending {
		switch job := &s.Pending[i]; {
		case job.Sliced:
			need += perByte * float64(len(job.Name)+len(`"",`)) * env.MaxTenants
		case job.Fraction > 0:
			need += perByte * float64(len(job.Name)+len(`"",`)) * math.Min(1/job.Fraction, env.MaxTenants)
		}
	}
	return int64(need)
}

// Package parallel spreads the work on a large snapshot over the cores. Work on a small one
// stays on the caller's goroutine, as to wake another would take longer. A panic reaches the caller.
package parallel

import (
	"cmp"
	"runtime"
	"slices"
	"sync/atomic"

	"github.com/sourcegraph/conc"
)

// block is how many jobs are worth handing to another core: about a quarter of a millisecond's work.
const block = 256

// Do runs tasks that do not depend on each other, and that go through so many jobs.
func Do(jobs int, tasks ...func()) {
	var others conc.WaitGroup
	defer others.Wait()
	for i, task := range tasks {
		if jobs <= block || i == len(tasks)-1 {
			task()
		} else {
			others.Go(task)
		}
	}
}

// Blocks cuts the numbers from 0 up to n into blocks, and calls do for each of those, in no order.
// It returns the error of the lowest block that has one.
func Blocks(n int, do func(from, to int) error) error {
	errs := make([]error, (n+block-1)/block)
	var taken atomic.Int64
	work := func() {
		for b := int(taken.Add(1)) - 1; b < len(errs); b = int(taken.Add(1)) - 1 {
			errs[b] = do(b*block, min((b+1)*block, n))
		}
	}
	Do(n, slices.Repeat([]func(){work}, min(len(errs), runtime.GOMAXPROCS(0)))...)
	return cmp.Or(errs...)
}

// Each is [Blocks] for one number at a time. After a failure it may leave out higher ones.
func Each(n int, do func(i int) error) error {
	return Blocks(n, func(from, to int) (err error) {
		for i := from; i < to && err == nil; i++ {
			err = do(i)
		}
		return err
	})
}

// For is [Each] for work that cannot fail.
func For(n int, do func(i int)) {
	_ = Each(n, func(i int) error { do(i); return nil })
}

// Package parallel spreads the work on a large snapshot over the cores. A panic reaches the caller.
package parallel

import (
	"cmp"
	"runtime"
	"sync/atomic"

	"github.com/sourcegraph/conc"
)

// Run does tasks that do not depend on each other, on all cores.
func Run(tasks ...func()) {
	var taken atomic.Int64
	work := func() {
		for i := int(taken.Add(1)) - 1; i < len(tasks); i = int(taken.Add(1)) - 1 {
			tasks[i]()
		}
	}
	var helpers conc.WaitGroup
	defer helpers.Wait()
	for range min(len(tasks), runtime.GOMAXPROCS(0)) - 1 {
		helpers.Go(work)
	}
	work()
}

// block is how many jobs are worth handing to another core: about a quarter of a millisecond's work.
const block = 256

// Blocks cuts the numbers from 0 up to n into blocks, and calls do for each of those, in no order.
// It returns the error of the lowest block that has one. A single block takes no goroutine.
func Blocks(n int, do func(from, to int) error) error {
	errs := make([]error, (n+block-1)/block)
	tasks := make([]func(), len(errs))
	for i := range tasks {
		tasks[i] = func() { errs[i] = do(i*block, min((i+1)*block, n)) }
	}
	Run(tasks...)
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

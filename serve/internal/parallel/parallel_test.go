package parallel

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestEachVisitsEveryNumberOnce(t *testing.T) {
	for _, n := range []int{0, 1, block, block + 1, 40*block - 1} {
		visits := make([]int, n)
		err := Each(n, func(i int) error { visits[i]++; return nil })
		if err != nil || !slices.Equal(visits, slices.Repeat([]int{1}, n)) {
			t.Errorf("of %d: %v, %v", n, visits, err)
		}
	}
}

func TestEachReturnsTheFirstError(t *testing.T) {
	for _, first := range []int{0, block - 1, block, 17*block + 3} {
		err := Each(40*block, func(i int) error {
			if i < first {
				return nil
			}
			return fmt.Errorf("%d", i)
		})
		if fmt.Sprint(err) != fmt.Sprint(first) {
			t.Errorf("got %v, want %d", err, first)
		}
	}
}

func TestAPanicReachesTheCaller(t *testing.T) {
	defer func() {
		if got := fmt.Sprint(recover()); !strings.Contains(got, "broken") {
			t.Errorf("recovered %s", got)
		}
	}()
	For(40*block, func(int) { panic("broken") })
}

package index

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestAnIndexIsASortedList(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	var x Index[int]
	var naive []Entry[int]
	for range 2000 {
		// Few values, so that entries tie in everything but Ref.
		e := Entry[int]{Group: random.Int32N(3), Value: float64(random.IntN(4)), Tie: random.Int32N(2), Ref: random.IntN(3)}
		at := slices.Index(naive, e)
		if removed := x.Remove(e); removed != (at >= 0) {
			t.Fatalf("removing %v from %v gave %v", e, naive, removed)
		}
		if at >= 0 {
			naive = slices.Delete(naive, at, at+1)
		} else {
			x.Insert(e)
			naive = slices.Insert(naive, 0, e) // before any that it ties with
			slices.SortStableFunc(naive, func(a, b Entry[int]) int {
				return cmp.Or(cmp.Compare(a.Group, b.Group), cmp.Compare(a.Value, b.Value), cmp.Compare(a.Tie, b.Tie))
			})
		}
		from := slices.DeleteFunc(slices.Clone(naive), func(o Entry[int]) bool { return o.Group != e.Group || o.Value < e.Value })
		if !slices.Equal(x, naive) || !slices.Equal(x.From(e.Group, e.Value), from) {
			t.Fatalf("after %v the index is %v, want %v; from there it is %v", e, x, naive, x.From(e.Group, e.Value))
		}
	}
}

func TestDeleteKeepsTheOrderOfALongSlice(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	long := random.Perm(1500)
	for naive := slices.Clone(long); len(naive) > 0; {
		at := random.IntN(len(naive))
		long, naive = Delete(long, at), slices.Delete(naive, at, at+1)
		if !slices.Equal(long, naive) {
			t.Fatalf("they differ after deleting item %d of %d", at, len(naive)+1)
		}
	}
}

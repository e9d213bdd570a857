// Package index keeps entries in order.
package index

import (
	"cmp"
	"math"
	"slices"
)

// An Index is a plain sorted slice: copying one is a single move of memory, and
// its order depends only on what it holds, so a restored snapshot decides
// exactly as the gym did.
type Index[T comparable] []Entry[T]

// An Entry sorts by Group, then Value, then Tie, which is not negative.
type Entry[T comparable] struct {
	Value float64
	Group int32
	Tie   int32
	Ref   T // what the entry stands for
}

// Search returns the position of the first entry that is not before the key.
func (x Index[T]) Search(group int32, value float64, tie int32) int {
	low, high := 0, len(x)
	for low < high {
		mid := int(uint(low+high) >> 1)
		m := &x[mid]
		if m.Group < group || m.Group == group && (m.Value < value || m.Value == value && m.Tie < tie) {
			low = mid + 1
		} else {
			high = mid
		}
	}
	return low
}

// Sort puts in order entries that were appended, of which no two tie.
func (x Index[T]) Sort() {
	slices.SortFunc(x, func(a, b Entry[T]) int {
		switch {
		case a.Group != b.Group:
			return cmp.Compare(a.Group, b.Group)
		case a.Value != b.Value:
			return cmp.Compare(a.Value, b.Value)
		}
		return cmp.Compare(a.Tie, b.Tie)
	})
}

// Insert adds an entry before any that it ties with.
func (x *Index[T]) Insert(e Entry[T]) {
	at := x.Search(e.Group, e.Value, e.Tie)
	*x = append(*x, e)
	copy((*x)[at+1:], (*x)[at:])
	(*x)[at] = e
}

// Remove reports whether the entry was there.
func (x *Index[T]) Remove(e Entry[T]) bool {
	// Jobs that share a GPU can tie in everything but Ref.
	for at := x.Search(e.Group, e.Value, e.Tie); at < len(*x) && (*x)[at].Tie == e.Tie; at++ {
		if (*x)[at] == e {
			*x = Delete(*x, at)
			return true
		}
	}
	return false
}

// Delete removes an item. Of a long slice it moves the shorter side, though that gives up some of its memory.
func Delete[S ~[]E, E any](s S, at int) S {
	const long = 1024
	if len(s) > long && 2*at < len(s) {
		copy(s[1:], s[:at])
		return s[1:]
	}
	return append(s[:at], s[at+1:]...)
}

// From returns the entries of a group whose value is at least the given one.
func (x Index[T]) From(group int32, value float64) Index[T] {
	if len(x) == 0 || x[0].Group == group && x[0].Value >= value && x[len(x)-1].Group == group {
		return x
	}
	x = x[x.Search(group, value, 0):]
	return x[:x.Search(group+1, math.Inf(-1), 0)]
}

package env

// An index keeps entries in order. It is a plain sorted slice: copying one is
// a single move of memory, and its order depends only on what it holds, so a
// restored snapshot decides exactly as the gym did.
type index []entry

// Entries sort by group, then value, then tie.
type entry struct {
	value float64
	group int32
	tie   int32
	ref   int32 // what the entry stands for
}

// search returns the position of the first entry that is not before e.
func (x index) search(e entry) int {
	low, high := 0, len(x)
	for low < high {
		mid := int(uint(low+high) >> 1)
		m := &x[mid]
		if m.group < e.group || m.group == e.group && (m.value < e.value || m.value == e.value && m.tie < e.tie) {
			low = mid + 1
		} else {
			high = mid
		}
	}
	return low
}

func (x *index) insert(e entry) {
	at := x.search(e)
	*x = append(*x, e)
	copy((*x)[at+1:], (*x)[at:])
	(*x)[at] = e
}

// remove reports whether the entry was there.
func (x *index) remove(e entry) bool {
	// Jobs that share a GPU can tie in everything but ref.
	for at := x.search(e); at < len(*x) && (*x)[at].tie == e.tie; at++ {
		if (*x)[at] == e {
			*x = append((*x)[:at], (*x)[at+1:]...)
			return true
		}
	}
	return false
}

// from returns the entries of a group whose value is at least the given one.
func (x index) from(group int32, value float64) index {
	if len(x) == 0 || x[0].group == group && x[0].value >= value && x[len(x)-1].group == group {
		return x
	}
	x = x[x.search(entry{group: group, value: value}):]
	return x[:x.search(entry{group: group + 1, value: -MaxTime * MaxTime})]
}

// reuse copies src into the memory of dst.
func reuse[S ~[]E, E any](dst, src S) S { return append(dst[:0], src...) }

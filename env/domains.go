package env

import "math"

// A division sorts the nodes into racks, or into zones.
type division struct {
	of      []int32 // by node; none for one that does not say
	domains int
}

// A domain is one rack or zone. The zero value is the whole cluster.
type domain struct {
	of     []int32
	number int32
}

func (d domain) has(node int) bool { return d.of == nil || d.of[node] == d.number }

// divide returns the divisions that some node names, the narrowest first.
func divide(nodes []Node) (divisions []division) {
	type place struct{ zone, rack string }
	for _, byRack := range [...]bool{true, false} {
		numbers, of := map[place]int32{}, make([]int32, len(nodes))
		for i := range nodes {
			p, name := place{zone: nodes[i].Zone}, nodes[i].Zone
			if byRack {
				p.rack, name = nodes[i].Rack, nodes[i].Rack
			}
			of[i] = none
			if name == "" {
				continue
			}
			if _, seen := numbers[p]; !seen {
				numbers[p] = int32(len(numbers))
			}
			of[i] = numbers[p]
		}
		if len(numbers) > 0 {
			divisions = append(divisions, division{of, len(numbers)})
		}
	}
	return divisions
}

// tightest returns the domain with the least room that is enough for a spread gang, so
// that those with more stay whole for larger gangs.
func (a admission) tightest(d *division, r *Request, t, gpus int) (best domain, found bool) {
	a.rooms = append(a.rooms[:0], make([]int, d.domains)...)
	runTime := r.backfillTime(t, gpus, true)
	for _, e := range a.open(r, t, r.unit()) {
		if number := d.of[e.Ref]; number != none {
			room, _ := a.room(r, int(e.Ref), runTime)
			a.rooms[number] += r.portion(min(int(e.Value), room), gpus)
		}
	}
	least := math.MaxInt
	for number, room := range a.rooms {
		if room >= gpus && room < least {
			best, least = domain{d.of, int32(number)}, room
		}
	}
	return best, best.of != nil
}

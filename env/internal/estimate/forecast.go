package estimate

// Groups is the tree of the groups to which some set of jobs belong. Its zero value is empty.
type Groups struct {
	groups []group
	byKey  map[identity]int32
}

type group struct {
	rung
	parent int32      // or -1, for the widest
	prior  *histogram // of the widest
	scale  float64    // of its first job, and in a narrowest group without claims of all
}

// Jobs whose guesses differ learn together, from different priors.
type identity struct {
	key   Key
	guess float64
}

// Add returns the number of the job's narrowest group.
func (g *Groups) Add(t Traits) int32 {
	if g.byKey == nil {
		g.byKey = map[identity]int32{}
	}
	parent := int32(-1)
	for _, l := range t.rungs(make([]rung, 0, 8)) {
		at, known := g.byKey[identity{l.key, t.Guess}]
		if !known {
			at, g.groups = int32(len(g.groups)), append(g.groups, group{rung: l, parent: parent, scale: t.Scale()})
			g.byKey[identity{l.key, t.Guess}] = at
			if parent < 0 {
				g.groups[at].prior = new(t.prior())
			}
		}
		parent = at
	}
	return parent
}

// A Forecast gives beliefs at one instant. They follow from the memory and the
// running jobs alone, so a server that is shown the same ones believes the same.
// Ages are multiples of a job's scale.
type Forecast struct {
	groups *Groups
	memory *Memory
	slots  []int32 // by group: 1 + its place in live, or 0
	live   []live
}

// live is a group that has a job at this instant.
type live struct {
	group   int32
	running [len(points) + 1]float32 // by the point that each has next
	known   bool                     // p is worked out
	p       histogram
	unrun   Belief // for a job of age 0; zero until it is asked for
}

// Begin starts an instant. Tell it of every running job before asking for a belief.
func (f *Forecast) Begin(groups *Groups, memory *Memory) {
	for i := range f.live {
		f.slots[f.live[i].group] = 0
	}
	if missing := len(groups.groups) - len(f.slots); missing > 0 {
		f.slots = append(f.slots, make([]int32, missing)...)
	}
	f.groups, f.memory, f.live = groups, memory, f.live[:0]
}

func (f *Forecast) of(group int32) *live {
	if f.slots[group] == 0 {
		f.live = append(f.live, live{group: group})
		f.slots[group] = int32(len(f.live))
	}
	return &f.live[f.slots[group]-1]
}

// Running counts a job that has not ended at its age.
func (f *Forecast) Running(group int32, age float64) {
	for next := above(age); group >= 0; group = f.groups.groups[group].parent {
		f.of(group).running[next] += f.groups.groups[group].running
	}
}

// Belief returns what is believed of a job that has not run.
func (f *Forecast) Belief(group int32) Belief {
	l := f.solve(group)
	if l.unrun.Time == 0 {
		l.unrun = believe(&l.p, 0, f.groups.groups[group].scale)
	}
	return l.unrun
}

// Time returns Belief.Time for the whole of a job that has not ended at some age.
func (f *Forecast) Time(group int32, age float64) float64 { return planTime(&f.solve(group).p, age) }

// BeliefAt is [Forecast.Belief] for the whole of a job that has not ended at some age.
func (f *Forecast) BeliefAt(group int32, age float64) Belief {
	return believe(&f.solve(group).p, age, f.groups.groups[group].scale)
}

func (f *Forecast) solve(number int32) *live {
	if l := f.of(number); l.known {
		return l
	}
	g := &f.groups.groups[number]
	above := g.prior
	if g.parent >= 0 {
		above = &f.solve(g.parent).p
	}
	var ended [len(points)]float32
	if r := f.memory.find(g.key); r != nil {
		ended = r.Ended
	}
	l := f.of(number)
	posterior(&l.p, above, g.borrow, &ended, &l.running)
	l.known = true
	return l
}

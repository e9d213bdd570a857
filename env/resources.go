package env

import (
	"fmt"
	"maps"
	"math"
	"slices"
)

// Resources are what jobs need of a node beside its GPUs, such as CPU and memory.
// Roost gives their names and units no meaning.

// A need is how much of one resource a job takes with each of its GPUs.
type need struct {
	name     string
	amount   float64
	tooShort error // the refusal where a node has too little left
}

// maxAmount bounds a resource. It holds a petabyte, counted in thousandths of a byte.
const maxAmount = 1e19

func checkResources(amounts map[string]float64) error {
	if len(amounts) == 0 {
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(amounts)) {
		if err := inRange("resources."+name, amounts[name], 0, maxAmount); err != nil {
			return err
		}
	}
	return nil
}

// listNeeds takes the GPUs of each of the job's pods.
func (r *Request) listNeeds(pod int) {
	r.needs = nil
	if len(r.Resources) == 0 {
		return
	}
	for _, name := range slices.Sorted(maps.Keys(r.Resources)) {
		if amount := r.Resources[name]; amount > 0 {
			r.needs = append(r.needs, need{name, amount / float64(pod), shortage(name)})
		}
	}
}

// A shortage is the refusal for want of the resource that it names.
type shortage string

func (s shortage) Error() string {
	return fmt.Sprintf("the nodes with GPUs for it have too little %.80s left", string(s))
}

func (r *Request) need(name string) float64 {
	for i := range r.needs {
		if r.needs[i].name == name {
			return r.needs[i].amount
		}
	}
	return 0
}

// within returns how many GPUs' needs fit in a node's resources, less what taken
// says of each, and the refusal of one more.
func (r *Request) within(node int, taken func(name string) float64) (gpus int, bound error) {
	const rounding = 1e-9 // relative: a third of a pod's need, three times, must fit in the whole
	gpus = math.MaxInt
	has := r.cluster.nodes[node].Resources
	for i := 0; i < len(r.needs) && len(has) > 0; i++ {
		n := &r.needs[i]
		left := max(has[n.name]*(1+rounding)-taken(n.name), 0)
		if fit := int(min(left/n.amount, MaxGPUs)); fit < gpus {
			gpus, bound = fit, n.tooShort
		}
	}
	return gpus, bound
}

// resourceRoom is admission.room by resources alone, once the jobs that are
// expected to end by the time at have ended. It is summed anew each time, so it
// never drifts.
func (u *running) resourceRoom(r *Request, node int, at float64) (gpus int, bound error) {
	return r.within(node, func(name string) (taken float64) {
		for g := u.cluster.layout.FirstGPU[node]; g < u.cluster.layout.FirstGPU[node+1]; g++ {
			for run := range u.tenants(GPU(g)) {
				if run.End > at {
					taken += run.Job.need(name)
				}
			}
			if keeper := u.keeper(g); keeper != nil {
				taken += keeper.need(name)
			}
		}
		return taken
	})
}

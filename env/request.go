package env

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/roost/roost/env/internal/estimate"
)

// Tolerance is how long after its deadline a job may end and be on time, in
// seconds. It covers the rounding of a schedule to milliseconds.
const Tolerance = 0.01

// A Request is a job as policies see it: its work is an estimate, its Weight
// and Memory have their defaults filled in, and its Accuracy, Start and Outcome are withheld.
// It never changes: when more is learned of a waiting job, another takes its place. So
// does one with the work that remains, when the job is stopped.
type Request struct {
	// ID rises with the order of submission. It means nothing outside one
	// episode or snapshot.
	ID int
	// Ideal is the estimated ideal time; see [Cluster.Ideal].
	Ideal float64
	// Due is the deadline, or +Inf for a job without one.
	Due float64

	pause  float64    // see Pause
	thrift float64    // its IdealEnergy for each second of its ideal time
	times  []runTimes // by type, at the size asked for
	sizes  []int      // the sizes that candidates offer, rising
	pods   []int      // its PodSizes, the largest first
	only   [][]int    // by type, the nodes that it names, rising; nil if any will do
	beside []pairing  // by partner's class and type; nil if it never pairs
	class  int        // its model among the pairable jobs of its size
	shape  int32      // shared by jobs that fit in the same places
	needs  []need     // its Resources; nil if it has none

	account int32 // numbers Job.accountName; 0 for none

	basis    *basis // nil if its work is taken as given
	belief   estimate.Belief
	unitless bool // it gave no work at all

	cluster *Cluster
	steps   float64   // Steps, or a Duration turned into steps
	curve   []float64 // the withheld Accuracy
	epoch   float64   // work for each entry of curve; 0 if all of them are past

	Job
}

// runTimes are in seconds, +Inf where the job cannot run.
type runTimes struct{ packed, spread, best float64 }

// request validates a job and works out its run times on this cluster.
func (c *Cluster) request(job *Job) (*Request, error) {
	r := &Request{Job: *job}
	return r, c.prepare(r)
}

// prepare is [Cluster.request] for one that so far has only its Job.
func (c *Cluster) prepare(r *Request) error {
	r.cluster, r.Due, r.steps, r.curve = c, cmp.Or(r.Deadline, math.Inf(1)), r.Steps, r.Accuracy
	if err := r.Validate(); err != nil {
		return err
	}
	r.Accuracy, r.Start, r.Outcome = nil, nil, ""
	r.setProgress(r.Progress)
	r.Weight = cmp.Or(r.Weight, 1)
	r.Memory = cmp.Or(r.Memory, c.profile.Memory(r.Model))
	r.listSizes()
	r.listNodes()
	r.listNeeds(r.unit())
	if r.Duration > 0 {
		if err := r.countSteps(); err != nil {
			return err
		}
	}
	r.Ideal = math.Inf(1)
	r.times = make([]runTimes, len(c.types))
	for t := range c.types {
		r.times[t] = r.timesOn(t)
		r.Ideal = min(r.Ideal, r.times[t].best)
	}
	if math.IsInf(r.Ideal, 1) {
		return r.whyNoType()
	}
	if r.Ideal > MaxTime || r.Ideal < 1e-100 {
		return fmt.Errorf("steps: a run time of %g s is out of range", r.Ideal)
	}
	r.thrift = r.leastWatts()
	return nil
}

// listSizes offers the ends of the range, the size asked for, and doublings.
func (r *Request) listSizes() {
	least, most := r.Sizes()
	r.sizes = []int{r.GPUs}
	if len(r.PodSizes) > 0 {
		r.pods = largestFirst(r.PodSizes)
	}
	if least < most {
		for n := least; n < most; n *= 2 {
			r.sizes = append(r.sizes, n)
		}
		r.sizes = slices.Compact(slices.Sorted(slices.Values(append(r.sizes, most))))
	}
}

// countSteps turns a Duration into steps, at the speed at which it was measured.
func (r *Request) countSteps() error {
	speed := 0.0
	for t, kind := range r.cluster.types {
		if strings.EqualFold(r.MeasuredOn, kind.name) || r.MeasuredOn == "" && r.acceptsType(t) {
			speed = max(speed, r.tableSpeed(kind.name, r.GPUs, r.fewestNodes(t) > 1))
		}
	}
	if speed == 0 && r.MeasuredOn != "" {
		speed = r.tableSpeed(r.MeasuredOn, r.GPUs, false)
		if speed == 0 {
			return fmt.Errorf("measured_on: by the profile, %q cannot run on %q", r.Model, r.MeasuredOn)
		}
	}
	r.steps = r.Duration * speed
	return nil
}

func (r *Request) fewestNodes(t int) int {
	size := r.cluster.NodeSize(t)
	return (r.GPUs + size - 1) / size
}

func (r *Request) unit() int { return max(r.PodGPUs, 1) }

func (r *Request) acceptsType(t int) bool {
	kind := &r.cluster.types[t]
	listed := slices.ContainsFunc(r.Types, kind.is)
	return (listed || len(r.Types) == 0) && r.Memory+r.PeakMemory <= kind.memory && r.unit() <= r.cluster.NodeSize(t)
}

// Late reports whether the job misses its deadline if it ends at that time.
func (r *Request) Late(end float64) bool { return end > r.Due+Tolerance }

// latestStart is the last time at which the job can start and still be on time.
func (r *Request) latestStart() float64 { return r.Due + Tolerance - r.Ideal - r.pause }

func (r *Request) whyNoType() error {
	c := r.cluster
	var causes []string
	for t, kind := range c.types {
		cause := "the profile gives the model no speed there"
		switch {
		case r.Memory+r.PeakMemory > kind.memory:
			cause = fmt.Sprintf("it needs %.0f MiB of %.0f", r.Memory+r.PeakMemory, kind.memory)
		case r.unit() > c.NodeSize(t):
			cause = fmt.Sprintf("a node has %d GPUs", c.NodeSize(t))
		case !r.acceptsType(t):
			cause = "not among its gpu_types"
		case len(r.RunTimes) > 0:
			cause = "not among its run_times"
		case !c.profile.KnowsType(kind.name):
			cause = "the profile does not know the type"
		}
		causes = append(causes, kind.name+": "+cause)
	}
	return fmt.Errorf("gpus: no GPU type of the cluster can run the job (%s)", strings.Join(causes, "; "))
}

func (c *Cluster) installed(node int) int { return c.nodes[node].GPUs }
func (c *Cluster) available(node int) int { return c.nodes[node].GPUs - len(c.nodes[node].Unavailable) }

// checkHolds fails if the job would not fit in so many GPUs of each node, even if nothing else ran.
func (c *Cluster) checkHolds(r *Request, gpus func(node int) int) error {
	var short error
	for _, n := range r.sizes {
		anyType := 0
		for t := range c.types {
			packs, spreads := finite(r.RunTimeAs(t, n, 1)), finite(r.RunTimeAs(t, n, 2))
			spread := 0
			for _, node := range r.nodesOf(t) {
				room := gpus(node)
				if !r.Accepts(node) {
					continue
				}
				fit, bound := r.within(node, func(string) float64 { return 0 })
				if fit < min(room, n) {
					room, short = fit, bound
				}
				if spreads && r.pods == nil {
					spread += r.portion(room, n)
				}
				if packs && room >= n || spread >= n {
					return nil
				}
			}
			if spreads && r.pods != nil && r.holdsPods(t, gpus) {
				return nil
			}
			anyType += spread
		}
		if r.Mixed && anyType >= n {
			return nil
		}
	}
	if name, lacks := errors.AsType[shortage](short); lacks {
		return fmt.Errorf("resources: the nodes that the job may use have too little %.80s to hold it", string(name))
	}
	if r.only != nil {
		return errors.New("nodes: the nodes that the job may use cannot hold it")
	}
	return fmt.Errorf("gpus: no set of nodes of one type can hold the job's %d GPUs", r.sizes[0])
}

// portion returns how many of a node's free GPUs a spread gang of n can take.
func (r *Request) portion(free, n int) int {
	return min(free, n-r.unit()) / r.unit() * r.unit()
}

func finite(x float64) bool { return x < math.MaxFloat64 }

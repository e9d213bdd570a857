package plan

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/roost/roost/env"
	"github.com/roost/roost/serve/slurm/internal/ctl"
)

// These are in seconds.
const (
	// startPatience is how long GPUs are kept for a released job. Slurm starts most at once, but one behind
	// a job that cannot start only when it next backfills, which by default is every 30 s.
	startPatience = 40
	// windUpPatience replaces it while a job on those nodes winds up, which Slurm waits for. It allows for a long KillWait.
	windUpPatience = 300
	// refusalRest is how long a job that Slurm did not start is then left to Slurm, free of its pin.
	refusalRest = 60
	// skew is how far the controller's clock may be ahead.
	skew = 2
)

const refusal = "left to Slurm for a minute, as Slurm did not start it where Roost chose"

// A course is what an active Roost does with a waiting job.
type course int

const (
	hold   course = iota // keep it from starting, unless the policy starts it
	await                // it was released, and Slurm is about to start it
	leave                // let Slurm start it, where and when it will
	refuse               // the same, for a while, since Slurm did not start it where it was sent
)

var (
	// overLimit matches the reasons for which accounting keeps a job waiting.
	overLimit = regexp.MustCompile(`^(QOS|Assoc|Max\w+PerAccount|AccountingPolicy|AccountNotAllowed|Invalid(QOS|Account))`)
	// ownLimit matches those that are about the job alone, and not about what its owner has running.
	ownLimit = regexp.MustCompile(`PerJob|PerNode|QOSMin|NotAllowed|Invalid`)
	// overPartition matches those for which a job asks more than its partition allows. Slurm queues it all the same.
	overPartition = regexp.MustCompile(`^Partition(TimeLimit|NodeLimit|Config)`)
)

// course also says why the job may not start, or nothing if that is up to the policy.
func (v *View) course(r *record) (course, string) {
	m := r.mark
	released := !v.shadow && m != nil && m.released != 0 && int64(r.Submit) <= m.released+skew // and not requeued since
	// Slurm's reason for a held job is its begin time. Only another shows a limit, and when that lifts.
	judged := !m.holds(r.Job) || m.until <= v.Now
	excuse, now := r.excuse(), v.Now
	if released {
		now += skew // Slurm moves a begin time up to its own now
	}
	switch {
	case !v.shadow && excuse == "" && r.optedOut() != "":
		return leave, "left to Slurm, as " + r.optedOut()
	case r.foreign != nil, !v.shadow && excuse != "":
		return leave, "left to Slurm, as " + excuse
	case int64(r.Begin) > now && !m.holds(r.Job):
		return leave, "waits for its begin time"
	case released && r.Reason == "BadConstraints":
		// It can never run on those nodes, so Slurm has put it on hold until the pin goes.
		return refuse, refusal
	case r.Priority == 0:
		return hold, "is on hold by its user or an administrator"
	case r.Reason == "DependencyNeverSatisfied":
		return hold, "waits for a dependency that can never be met"
	case strings.HasPrefix(r.Reason, "Dependency"), strings.Contains(r.Dependency, "(unfulfilled)"), strings.Contains(r.Dependency, "(failed)"):
		return hold, "waits for a dependency"
	case !slices.ContainsFunc(r.Partitions, func(name string) bool { return v.Site.Partitions[name].Up }):
		return hold, "its partition is down"
	case judged && overLimit.MatchString(r.Reason):
		return leave, "is over a limit of its QOS or account: " + clip(r.Reason)
	case judged && overPartition.MatchString(r.Reason):
		return leave, "is over a limit of its partition: " + clip(r.Reason)
	case released && !m.holds(r.Job) && r.Required != "" && v.Now-m.released <= v.patience(r):
		return await, ""
	case released, !v.shadow && v.Now-m.refused < refusalRest:
		return refuse, refusal
	}
	return hold, ""
}

func (v *View) patience(r *record) int64 {
	if slices.ContainsFunc(r.destination(), func(name string) bool { return v.byName[name] != nil && v.byName[name].Is("COMPLETING") }) {
		return windUpPatience
	}
	return startPatience
}

// describeQueue adds the waiting jobs to the snapshot, with those that shadow mode has put back.
func (v *View) describeQueue(fresh []*record) (err error) {
	var cluster *env.Cluster
	if len(v.nodes) > 0 {
		cluster, err = env.NewCluster(v.Snapshot.Nodes, v.profile)
		if err != nil {
			return err
		}
	}
	limited, slots := v.limitedOwners(), v.arraySlots(fresh)
	for _, r := range slices.Concat(fresh, v.waiting) {
		if r.course == await {
			continue
		}
		if least, over := limited[r.owner()]; over && r.why == "" && r.Waits() && r.spec.GPUs >= least.spec.GPUs {
			r.why = fmt.Sprintf("waits behind job %s, which %s", least.names[0], least.why)
		}
		var nodes []string
		if r.why == "" {
			nodes = v.admit(r, cluster)
		}
		for _, name := range r.names {
			job := r.job(name)
			job.GoesFirst = r.excuse() != "" && r.foreign == nil // an active Roost would not hold it
			switch {
			case r.why != "":
				v.block(job, r.why)
			case r.Throttle > 0 && slots[r.Array] >= int(r.Throttle):
				v.block(job, fmt.Sprintf("waits its turn, as its array runs at most %d tasks at once", r.Throttle))
			default:
				job.Nodes = nodes
				v.Snapshot.Pending = append(v.Snapshot.Pending, job)
				slots[r.Array]++
			}
		}
	}
	return nil
}

// admit returns the nodes that the job may use, or nil for all. If those cannot hold it, it notes why.
func (v *View) admit(r *record, cluster *env.Cluster) []string {
	fits := func(nodes []string) error {
		job := r.job(r.names[0])
		job.Duration, job.Nodes = 1, nodes
		_, err := cluster.Ideal(job)
		return err
	}
	nodes := v.allowed(r)
	if len(nodes) == len(v.nodes) {
		nodes = nil
	}
	if (nodes == nil || len(nodes) > 0) && fits(nodes) == nil {
		return nodes
	}
	switch err := fits(r.suitable.names); {
	case err != nil: // if jobs without GPUs are in its way, only Slurm can make room
		r.course, r.why = leave, fmt.Sprintf("left to Slurm, as Roost finds no place for it (%v)", err)
	case slices.ContainsFunc(v.Site.Reservations, func(other ctl.Reservation) bool { return other.Magnetic }):
		r.course, r.why = leave, "left to Slurm, as its nodes are reserved, perhaps for it"
	case r.LeastLimit > 0:
		r.course, r.why = leave, "left to Slurm, which may shorten its time limit to fit before a reservation"
	default:
		r.why = "its nodes are reserved before its time limit would be up"
	}
	return nil
}

// An owner is whom Slurm's limits apply to.
type owner struct{ user, account, qos, partitions string }

func (r *record) owner() owner {
	return owner{r.spec.User, r.Account, r.QOS, strings.Join(r.Partitions, ",")}
}

// limitedOwners returns the smallest job of each owner that Slurm keeps waiting for what the owner has
// running. To release a larger one would only keep GPUs idle.
func (v *View) limitedOwners() map[owner]*record {
	limited := map[owner]*record{}
	for _, r := range v.waiting {
		if v.shadow || r.mark == nil || r.course != leave || !overLimit.MatchString(r.Reason) || ownLimit.MatchString(r.Reason) {
			continue
		}
		if least := limited[r.owner()]; least == nil || r.spec.GPUs < least.spec.GPUs {
			limited[r.owner()] = r
		}
	}
	return limited
}

// arraySlots counts the tasks that each array has running, or on their way.
func (v *View) arraySlots(fresh []*record) map[ctl.Number]int {
	slots := map[ctl.Number]int{}
	for _, job := range v.Jobs {
		if job.Runs() {
			slots[job.Array]++
		}
	}
	for _, r := range fresh {
		slots[r.Array]--
	}
	for _, r := range v.waiting {
		if r.course == await {
			slots[r.Array]++
		}
	}
	return slots
}

// Package plan works out one round of scheduling from a cluster's objects. It
// keeps the books of GPUs, CPU and memory, shows the policy one priority at a
// time, and checks each start against the books. It does no I/O.
package plan

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/roost/roost/env"
	"github.com/roost/roost/env/profile"
	"github.com/roost/roost/serve/internal/api"
	"github.com/roost/roost/serve/kube/internal/inventory"
	"github.com/roost/roost/serve/kube/internal/workload"
)

// A Planner plans round after round. What it remembers between them only
// refines its choices: a new one never books a GPU twice.
type Planner struct {
	Profile *profile.Profile
	Rules   env.Rules
	// UsualDuration is the run time expected of a job that does not give its work.
	UsualDuration time.Duration
	// Shadow says that Roost places no pod, so that every one counts as a job.
	Shadow bool

	history *env.History
	strays  map[types.UID]time.Time // since when there has been room for each
	submits map[string]float64      // of running gangs, whose oldest pod may end first
}

// Decide settles a snapshot with the policy.
type Decide func(env.Snapshot) (*api.Answer, error)

// A Cluster is what a round starts from.
type Cluster struct {
	Now    time.Time
	Nodes  []inventory.Node
	Pods   []*workload.Pod
	Claims workload.Claims
	// Queued picks the live pods to decide on. They hold nothing, even if they are bound.
	Queued func(*workload.Pod) bool
	// Stalled gives the reason for each job that must sit this round out.
	Stalled map[string]string
}

// A Round is what is to be done.
type Round struct {
	// Snapshot is the cluster before the verdicts, and State after. State is nil
	// where no node has GPUs.
	Snapshot env.Snapshot
	State    *env.State
	// Verdicts has one entry for each queued job.
	Verdicts []Verdict
	// Unfinished are, job by job, the gated pods of earlier decisions that stand.
	Unfinished [][]*workload.Pod
	// Abandoned are the pods to leave to kube-scheduler: released ones that do
	// not bind, gated ones that ask for no GPU, and ungated ones that are owed a claim.
	Abandoned []*workload.Pod
}

// A Verdict starts a job, or says why it waits.
type Verdict struct {
	api.Decision
	Job *workload.Job
	// Seats has, for a start, an entry for each of the job's pods.
	Seats []Seat
	// Stuck is set where the wait will not end unless someone changes something.
	Stuck bool
}

// A Seat is where one pod is to go.
type Seat struct {
	workload.Placement
	Stack inventory.Stack
}

func blocked(job *workload.Job, reason string, stuck bool) Verdict {
	return Verdict{Job: job, Stuck: stuck, Decision: api.Decision{
		Job: job.Name, Action: api.Wait, Source: env.SourceForced, Confidence: 1, Cause: api.Blocked, Reason: reason,
	}}
}

// Plan decides on every queued job.
func (p *Planner) Plan(c Cluster, decide Decide) (*Round, error) {
	b, err := p.newBooks(c.Now, c.Nodes)
	if err != nil {
		return nil, err
	}
	round := new(Round)
	pods := call(c, round)
	b.seatPods(pods.seated)
	b.blockOrphans(c.Claims, slices.Concat(append(pods.queued, pods.seated)...))
	b.describeRunning(pods.seated)
	b.keepRoom(pods.strays)
	round.Snapshot = b.snapshot(nil)

	candidates := b.sift(&pods, c.Stalled, round)
	slices.SortStableFunc(candidates, func(x, y *candidate) int { return cmp.Compare(y.Priority, x.Priority) })
	for len(candidates) > 0 {
		size := 1
		for size < len(candidates) && candidates[size].Priority == candidates[0].Priority {
			size++
		}
		verdicts, err := b.settle(candidates[:size], decide)
		if err != nil {
			return nil, err
		}
		round.Verdicts, candidates = append(round.Verdicts, verdicts...), candidates[size:]
	}
	if b.cluster != nil {
		round.State, err = env.Restore(b.snapshot(nil), p.Profile, p.Rules)
	}
	return round, err
}

// sift adds the queued jobs to the round's snapshot, and returns those that the
// policy may see. The rest get their verdicts here.
func (b *books) sift(pods *roll, stalled map[string]string, round *Round) (candidates []*candidate) {
	running := make(map[string]bool, len(b.running))
	for i := range b.running {
		running[b.running[i].Name] = true
	}
	for _, group := range pods.queued {
		job := workload.NewJob(group, b.Profile, b.UsualDuration)
		reason, stuck := pods.unready(group)
		if why := stalled[job.Name]; why != "" {
			reason, stuck = why, true
		}
		if running[job.Name] { // the rest of a gang that runs already
			job.Name += "/" + group[0].Name
		}
		round.Snapshot.Pending = append(round.Snapshot.Pending, job.Job)
		if reason != "" {
			round.Verdicts = append(round.Verdicts, blocked(job, reason, stuck))
		} else if c, err := b.admit(job); err != nil {
			round.Verdicts = append(round.Verdicts, blocked(job, "it does not fit the cluster: "+err.Error(), true))
		} else {
			candidates = append(candidates, c)
		}
	}
	return candidates
}

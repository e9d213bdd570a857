package plan

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/roost/roost/env"
	"github.com/roost/roost/internal/slurmtext"
	"github.com/roost/roost/serve/slurm/internal/ctl"
)

// A record is one of Slurm's, with what it asks for in Roost's terms.
type record struct {
	*ctl.Job
	mark  *mark // nil if it is not Roost's
	names []string
	// spec is any of its jobs, without a name or nodes. It has no GPUs if the record asks for none.
	spec env.Job
	// pod is what it needs of each of its nodes.
	pod amounts
	// suitable are the nodes on which it could ever run.
	suitable *nodeSet
	// foreign says what Roost does not understand of it, if anything.
	foreign error
	// faults are what was ignored of its comment.
	faults []string

	// For one that waits: what to do with it, and why if the policy has no say.
	course course
	why    string
}

// A nodeSet is shared by the records of one round that ask alike.
type nodeSet struct {
	nodes []*node
	names []string
}

// A demand is a count of GPUs, of a type unless that is empty.
type demand struct {
	gpuType string
	count   int
}

func (v *View) newRecord(job *ctl.Job) *record {
	r := &record{Job: job, mark: readMark(job), names: job.Names()}
	r.spec = env.Job{
		Submit: float64(job.Submit), Limit: max(60*float64(job.Limit), 0), Exclusive: true,
		User: clip(cmp.Or(job.User, strconv.Itoa(int(job.UID)))), Account: clip(job.Account), Title: clip(job.Name),
	}
	if r.mark != nil && r.mark.since > 0 {
		r.spec.Submit = min(r.spec.Submit, float64(r.mark.since))
	}
	r.faults = readComment(&r.spec, job.Comment, v.profile)
	if job.Deadline > 0 && job.Deadline < env.MaxTime {
		r.spec.Deadline = min(cmp.Or(r.spec.Deadline, math.Inf(1)), float64(job.Deadline))
	}
	if r.spec.Restart.Allowed() && !job.Requeue {
		r.spec.Restart, r.faults = nil, append(r.faults, "restart is ignored, as the job may not be requeued")
	}
	r.foreign = v.size(r)
	if r.foreign == nil {
		r.foreign = unsupported(job)
	}
	return r
}

// unsupported names a wish that only Slurm can weigh.
func unsupported(job *ctl.Job) error {
	for _, wish := range []struct {
		made bool
		what string
	}{
		{job.Het != 0, "it is a heterogeneous job"},
		{job.Reservation != "", "it has a reservation"},
		{job.Licenses != "", "it needs licences"},
		{job.BurstBuffer != "", "it has a burst buffer"},
		{job.Federation != "", "it may run on other clusters"},
		{job.Prefer != "", "it prefers some features"},
		{job.Contiguous, "its nodes must be contiguous"},
		{job.Shared.Has("user", "mcs", "topo"), "it shares nodes with some jobs only"},
	} {
		if wish.made {
			return errors.New(wish.what)
		}
	}
	return nil
}

// wholeGPUs matches the generic resources that Roost understands. Later versions list a task's CPUs among them.
var wholeGPUs = regexp.MustCompile(`(?i)^(?:cpu[=:]\d+,?)?(?:(?:gres[/:])?gpu(?:[:=][\w.+-]+){0,2})?(?:,cpu[=:]\d+)?$`)

// readDemand adds up the GPUs in a list of generic resources.
func readDemand(list string) (d demand) {
	items, _ := slurmtext.GPUs(list)
	for _, g := range items {
		if g.Kind == "gpu" {
			d = demand{g.Type, d.count + g.Count}
		}
	}
	return d
}

// size works out the record's GPUs, pods, nodes and resources. Even if it fails, the spec has
// the least GPUs that the job can get.
func (v *View) size(r *record) error {
	perJob, perNode, perTask, perSocket := readDemand(r.PerJob), readDemand(r.PerNode), readDemand(r.PerTask), readDemand(r.PerSocket)
	nodes := int(min(max(r.MinNodes, 1), env.MaxGPUs))
	gpus := min(max(perJob.count, max(perNode.count, perSocket.count)*nodes, perTask.count*int(min(max(r.Processes, 1), env.MaxGPUs))), env.MaxGPUs)
	r.spec.GPUs = gpus
	switch {
	case gpus == 0:
		return errors.New("it asks for no whole GPU")
	case perSocket.count > 0:
		return errors.New("it asks for GPUs by socket")
	case !wholeGPUs.MatchString(r.PerJob) || !wholeGPUs.MatchString(r.PerNode) || !wholeGPUs.MatchString(r.PerTask):
		return errors.New("it asks for more than one kind of generic resource")
	case r.MaxNodes > r.MinNodes && r.Waits():
		return errors.New("its count of nodes is a range")
	}
	gpuType := cmp.Or(perJob.gpuType, perNode.gpuType, perTask.gpuType)
	set, err := v.suitable(r, gpuType)
	if err != nil {
		return err
	}

	// Unless the job gives a count of nodes, Slurm takes as few as hold its GPUs.
	largest := slices.MaxFunc(set.nodes, func(a, b *node) int { return a.gpus() - b.gpus() }).gpus()
	pod := 0
	switch {
	case perNode.count > 0:
		pod = perNode.count
	case gpus/nodes > largest && r.MaxNodes == 0:
		pod = largest
	case gpus%nodes == 0:
		pod = gpus / nodes
	}
	if pod == 0 || gpus%pod != 0 || pod%max(perTask.count, 1) != 0 {
		return errors.New("its GPUs do not divide evenly among nodes")
	}
	nodes = gpus / pod
	if required := r.required(); len(required) > 0 && len(required) != nodes {
		return errors.New("it names some of its nodes")
	}
	if nodes > 1 && len(r.Partitions) > 1 {
		return errors.New("it spans nodes, and has a choice of partitions")
	}
	pod, err = v.weigh(r, set, nodes, pod)
	if err != nil {
		return err
	}
	r.suitable, r.spec.GPUs, r.spec.PodGPUs, r.spec.Resources = set, nodes*pod, pod, r.pod.resources()
	if nodes > 1 && 2*pod <= largest {
		r.spec.Resources[apart], r.spec.Restart = 1, nil
	}
	if gpuType != "" && !slices.ContainsFunc(set.nodes, func(n *node) bool { return n.gpuType != gpuType }) {
		r.spec.Types = []string{gpuType}
	}
	return nil
}

// weigh sets the record's priority, and what it needs of each of its nodes. It returns the GPUs that it gets there.
func (v *View) weigh(r *record, set *nodeSet, nodes, gpus int) (int, error) {
	whole, tier := v.Config.WholeNodes || r.Shared.Has("none"), math.MaxInt16
	for _, name := range r.Partitions {
		p := v.Site.Partitions[name] // suitable has found it
		if p.ExclusiveUser {
			return 0, errors.New("its partition gives each node to one user")
		}
		whole, tier = whole || p.Exclusive, min(tier, p.Tier)
	}
	// A job's own priority in Slurm is mostly its age, which the policy weighs itself. The usual tier is 1.
	r.spec.Priority = 3*(tier-1) - cmp.Compare(r.Nice, 0)

	first, threads := set.nodes[0], 1.0
	for _, n := range set.nodes {
		if v.Config.CountsCores {
			threads = max(threads, float64(n.Threads))
		}
	}
	cpus := max(math.Ceil(float64(r.CPUs)/float64(nodes)), float64(r.NodeCPUs), float64(gpus*readDemand(r.GPUCPUs).count), 1)
	r.pod.cpus = math.Ceil(cpus/threads) * threads
	if whole {
		if slices.ContainsFunc(set.nodes, func(n *node) bool { return n.gpus() != first.gpus() || n.total.cpus != first.total.cpus }) {
			return 0, errors.New("it takes whole nodes, which differ in size")
		}
		r.pod.cpus, gpus = first.total.cpus, max(gpus, first.gpus())
	}
	if !v.Config.CountsMemory {
		return gpus, nil
	}
	r.pod.memory = max(cmp.Or(float64(gpus*readDemand(r.GPUMemory).count), float64(r.NodeMemory), float64(r.CPUMemory)*r.pod.cpus), 0)
	if r.pod.memory == 0 {
		if slices.ContainsFunc(set.nodes, func(n *node) bool { return n.total.memory != first.total.memory }) {
			return 0, errors.New("it takes all the memory of its nodes, which differ in size")
		}
		r.pod.memory = first.total.memory
	}
	return gpus, nil
}

// required returns the nodes that the job's user has named.
func (r *record) required() []string {
	if r.mark.pins(r.Job) {
		return nil
	}
	names, _ := slurmtext.Hosts(r.Required)
	return names
}

// suitable returns the nodes that the record's partitions, constraint, lists of nodes, type of GPU and disk allow.
func (v *View) suitable(r *record, gpuType string) (*nodeSet, error) {
	required := r.required()
	key := fmt.Sprintf("%q %q %q %q %q %d", r.Partitions, r.Features, required, r.Excluded, gpuType, r.NodeDisk)
	if set := v.sets[key]; set != nil {
		return set, nil
	}
	excluded, err := slurmtext.Hosts(r.Excluded)
	if _, understood := satisfies(nil, r.Features); err != nil || !understood {
		return nil, errors.New("its constraint is about several nodes together")
	}
	if i := slices.IndexFunc(r.Partitions, func(name string) bool { return v.Site.Partitions[name] == nil }); i >= 0 {
		return nil, fmt.Errorf("Roost cannot see the partition %.80s", r.Partitions[i]) //nolint:staticcheck // a name
	}
	// A partition that is down adds no nodes, unless all are: then the job is only blocked.
	partitions := slices.DeleteFunc(slices.Clone(r.Partitions), func(name string) bool { return !v.Site.Partitions[name].Up })
	if len(partitions) == 0 {
		partitions = r.Partitions
	}
	set := new(nodeSet)
	for _, n := range v.nodes {
		met, _ := satisfies(n.Features, r.Features)
		if met && n.Disk >= r.NodeDisk && (gpuType == "" || n.byType[gpuType] > 0) && !slices.Contains(excluded, n.Name) &&
			(len(required) == 0 || slices.Contains(required, n.Name)) &&
			slices.ContainsFunc(partitions, func(name string) bool { return v.Site.Partitions[name].Nodes[n.Name] }) {
			set.nodes, set.names = append(set.nodes, n), append(set.names, n.Name)
		}
	}
	if len(set.nodes) == 0 {
		return nil, errors.New("no node with GPUs suits it")
	}
	v.sets[key] = set
	return set, nil
}

// allowed returns the suitable nodes that no reservation claims before the job's time limit would be up.
func (v *View) allowed(r *record) []string {
	names := r.suitable.names
	for _, reservation := range v.Site.Reservations {
		if reservation.End > v.Now && (r.Limit == 0 || reservation.Start < v.Now+60*int64(r.Limit)) {
			key := fmt.Sprintf("%p less %p", names, reservation.Nodes) // jobs that ask alike share these lists
			if v.sets[key] == nil {
				v.sets[key] = &nodeSet{names: slices.DeleteFunc(slices.Clone(names), func(name string) bool {
					return slices.Contains(reservation.Nodes, name)
				})}
			}
			names = v.sets[key].names
		}
	}
	return names
}

// job returns one of the record's jobs.
func (r *record) job(name string) env.Job {
	job := r.spec
	job.Name = name
	return job
}

// excuse says why Roost never holds the job, or nothing.
func (r *record) excuse() string {
	switch {
	case !r.Batch:
		return "it is interactive"
	case r.Deadline != 0:
		return "it has a --deadline, and Slurm would end it if it waited too long"
	case r.foreign != nil:
		return r.foreign.Error()
	}
	return ""
}

// optedOut says why an active Roost does not take the job, or nothing.
func (r *record) optedOut() string {
	switch {
	case r.mark == nil:
		return "job_submit.lua did not hand it to Roost"
	case slices.ContainsFunc(r.Partitions, func(name string) bool { return !slices.Contains(r.mark.in, name) }):
		return "it has moved to another partition"
	case r.mark.others != "" && r.mark.withOthers(strings.Repeat("x", 700)) == nil: // as long as a mark with its note
		return "scontrol cannot rewrite its AdminComment"
	}
	return ""
}

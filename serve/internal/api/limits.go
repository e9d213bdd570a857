package api

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/roost/roost/env"
	"github.com/roost/roost/env/trace"
	"github.com/roost/roost/serve/internal/parallel"
)

// The limits of one request, which bound the memory that it can take.
const (
	MaxName  = 1024   // bytes; a namespace, a gang and a pod of Kubernetes take under half
	MaxNodes = 50_000 // ten times what Kubernetes supports
	// MaxResources is for one node or job. Each is checked at every placement, and real ones have under ten.
	MaxResources = 64

	maxJobs      = 100_000      // running, and as many pending: together above Kubernetes' 150,000 pods
	maxTypes     = 64           // each job keeps a run time for each, and real clusters have a handful
	maxCounted   = 16 * maxJobs // bytes of history.counted, which takes under 6 for each running or pending job
	maxHolders   = 100          // stopping jobs on one GPU, each of which every start there must name
	maxTimeLimit = 3600         // seconds; whoever needs longer can ask for no limit
)

func checkStopping(r *Request) error {
	if len(r.Stopping) == 0 {
		return nil
	}
	taken := make(map[string]string, len(r.Running)) // why each name cannot be listed
	for i := range r.Running {
		taken[r.Running[i].Name] = "the job is among the running; list it as pending"
	}
	holders := map[string]int{}
	for i, s := range r.Stopping {
		switch {
		case s.Job == "" || len(s.Job) > MaxName:
			return fmt.Errorf("stopping[%d].job: the name must have 1 to %d bytes", i, MaxName)
		case taken[s.Job] != "":
			return fmt.Errorf("stopping[%d].job: %s", i, taken[s.Job])
		case len(s.On) == 0:
			return fmt.Errorf("stopping[%d].on: it names no GPUs", i)
		}
		taken[s.Job] = "it is given twice"
		for _, gpu := range s.On {
			holders[gpu]++
			if holders[gpu] > maxHolders {
				return fmt.Errorf("stopping[%d].on: the jobs on %.100q pass the limit of %d", i, gpu, maxHolders)
			}
		}
	}
	return nil
}

// CheckLimits refuses sizes far beyond real use, and names that the log or a
// trace cannot hold.
func CheckLimits(s *env.Snapshot) error {
	if s.History != nil && len(s.History.Counted) > maxCounted {
		return fmt.Errorf("history.counted: it passes the limit of %d bytes", maxCounted)
	}
	types := map[string]bool{}
	for i := range s.Nodes {
		node := &s.Nodes[i]
		if max(len(node.Name), len(node.Type)) > MaxName {
			return fmt.Errorf("nodes[%d].name: it, or its gpu_type, passes the limit of %d bytes", i, MaxName)
		}
		if err := checkResources(node.Resources); err != nil {
			return fmt.Errorf("nodes[%d].%w", i, err)
		}
		types[strings.ToLower(node.Type)] = true
		if len(types) > maxTypes {
			return fmt.Errorf("nodes[%d].gpu_type: the cluster passes the limit of %d types", i, maxTypes)
		}
	}
	return eachJob(s, func(job *env.Job) error {
		if job.Name == "" || len(job.Name) > MaxName {
			return fmt.Errorf("job: the name must have 1 to %d bytes", MaxName)
		}
		return cmp.Or(checkText(job), checkResources(job.Resources), checkSeparators(job))
	})
}

// checkText bounds the text that is stored with what is learned of a job.
func checkText(job *env.Job) error {
	for _, f := range [...]struct{ name, text string }{{"user", job.User}, {"account", job.Account}, {"name", job.Title}, {"image", job.Image}, {"outcome", job.Outcome}} {
		if len(f.text) > MaxName {
			return fmt.Errorf("%s: it passes the limit of %d bytes", f.name, MaxName)
		}
	}
	return nil
}

func checkResources(amounts map[string]float64) error {
	if len(amounts) > MaxResources {
		return fmt.Errorf("resources: they pass the limit of %d", MaxResources)
	}
	for name := range amounts {
		if name == "" || len(name) > MaxName || strings.ContainsAny(name, "|=") { // so that a cell of a trace could hold it
			return fmt.Errorf("resources: a name must have 1 to %d bytes, and may not hold | or =", MaxName)
		}
	}
	return nil
}

// checkSeparators keeps out the characters that divide a cell of a trace, since
// one such job would make /v1/trace fail for all.
func checkSeparators(job *env.Job) error {
	hasBar := func(name string) bool { return strings.Contains(name, "|") }
	switch {
	case slices.ContainsFunc(job.Nodes, hasBar):
		return errors.New("nodes: a name may not hold |")
	case slices.ContainsFunc(job.Types, hasBar):
		return errors.New("gpu_types: a name may not hold |")
	}
	for gpuType := range job.RunTimes {
		if strings.ContainsAny(gpuType, "|=") {
			return errors.New("run_times: a GPU type may not hold | or =")
		}
	}
	return nil
}

// eachJob checks the jobs on all cores, and says where the first fault is.
func eachJob(s *env.Snapshot, check func(*env.Job) error) error {
	return cmp.Or(
		parallel.Each(len(s.Running), func(i int) error { return within("running", i, check(&s.Running[i].Job)) }),
		parallel.Each(len(s.Pending), func(i int) error { return within("pending", i, check(&s.Pending[i])) }))
}

// within adds an item of a list to the place of a fault, if there is one.
func within(list string, i int, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s[%d].%w", list, i, err)
}

// checkRow refuses a job for which a trace would have no row. Unlike [CheckLimits] it is for requests
// only, whose sender can be told: one pod must not stop the rounds of its cluster.
func checkRow(job *env.Job) error {
	const perItem = 32 // bytes, for a number and a separator
	size := perItem * (len(job.Accuracy) + len(job.Nodes) + len(job.Types) + len(job.RunTimes) + len(job.Resources))
	check := func(field string, names ...string) error {
		for _, name := range names {
			size += len(name)
			if len(name) > MaxName {
				return fmt.Errorf("%s: it passes the limit of %d bytes for a name", field, MaxName)
			}
		}
		return nil
	}
	err := cmp.Or(check("model", job.Model), check("measured_on", job.MeasuredOn), check("search", job.Search), check("sync", string(job.Sync)),
		check("nodes", job.Nodes...), check("gpu_types", job.Types...))
	if len(job.RunTimes)+len(job.Resources) > 0 {
		err = cmp.Or(err, check("run_times", slices.Collect(maps.Keys(job.RunTimes))...), check("resources", slices.Collect(maps.Keys(job.Resources))...))
	}
	const surelyFits = 64 << 10 // bytes, however they are spelled
	if err == nil && size > surelyFits {
		longest := *job // as it may be once it has run
		longest.Outcome = strings.Repeat("x", MaxName)
		if trace.Write(io.Discard, []env.Job{longest}) != nil {
			return errors.New("job: its nodes, accuracy and other lists pass the limit of 1 MB for a row of a trace")
		}
	}
	return err
}

const tinyFraction = 1.0 / env.MaxTenants

var errTiny = fmt.Errorf("fraction: the jobs that ask for less than %v pass the limit of %d, which is the most that share one GPU", tinyFraction, env.MaxTenants)

// checkTenants refuses jobs that are too many for one GPU, or ask to be.
func checkTenants(s *env.Snapshot) error {
	tenants, tiny := map[string]int{}, 0
	tooMany := func(job *env.Job) bool {
		if job.Fraction > 0 && job.Fraction < tinyFraction {
			tiny++
		}
		return tiny > env.MaxTenants
	}
	for i := range s.Running {
		job := &s.Running[i]
		if len(job.On) > 0 && (job.Sliced || job.Fraction > 0) {
			tenants[job.On[0]]++
			if tenants[job.On[0]] > env.MaxTenants {
				return fmt.Errorf("running[%d].on: the jobs on %.100q pass the limit of %d for one GPU", i, job.On[0], env.MaxTenants)
			}
		}
		if tooMany(&job.Job) {
			return within("running", i, errTiny)
		}
	}
	for i := range s.Pending {
		if tooMany(&s.Pending[i]) {
			return within("pending", i, errTiny)
		}
	}
	return nil
}

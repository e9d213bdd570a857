package trace

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"strconv"
	"strings"
	"time"
)

// podList is the output of `kubectl get pods -o json`.
var podList = jsonList{
	key: "items", format: &pods, what: "a pod",
	header: []string{"pod", "created", "started", "finished", "gpus", "gpu_type", "namespace", "group", "phase", "activeDeadlineSeconds"},
	item:   func() jsonItem { return new(pod) },
}

var pods = format{
	name: "kubectl",
	columns: map[string]string{
		"job": "pod", "submit": "created", "start": "started", "end": "finished", "gpus": "gpus", "type": "gpu_type",
		"account": "namespace", "name": "group", "outcome": "phase", "limit": "activeDeadlineSeconds",
	},
	reusesNames: true,
	finish: func(r *row) {
		if r.job.GPUs > 1 {
			r.job.PodGPUs = r.job.GPUs // a pod cannot span nodes
		}
		if r.job.Duration > 0 {
			r.job.MeasuredOn = cmp.Or(r.job.MeasuredOn, strings.ToLower(r.Label(r.column("type"))))
		}
	},
	assumes:  "each pod is a job of its own; only its names, times, GPUs, phase and activeDeadlineSeconds are read, and the rest is ignored",
	ifNoJobs: "a pod is a job once its containers have ended",
}

// A pod is the part of one that a trace needs.
type pod struct {
	Kind     string
	Metadata struct{ Name, Namespace, GenerateName, CreationTimestamp string }
	Spec     struct {
		Containers, InitContainers []container
		NodeSelector               map[string]string
		ActiveDeadlineSeconds      loose
	}
	Status struct {
		Phase             string
		ContainerStatuses []struct {
			State struct {
				Running, Terminated struct{ StartedAt, FinishedAt time.Time }
			}
		}
	}
}

type container struct {
	Resources struct{ Limits, Requests map[string]loose }
}

// gpus counts those of any maker, and slices of MIG by their share. For these a request must equal the limit.
func (c container) gpus() (gpus float64, err error) {
	for name, amount := range c.Resources.Limits {
		err = errors.Join(err, addGPUs(&gpus, name, amount))
	}
	for name, amount := range c.Resources.Requests {
		if _, limited := c.Resources.Limits[name]; !limited {
			err = errors.Join(err, addGPUs(&gpus, name, amount))
		}
	}
	return gpus, err
}

func addGPUs(gpus *float64, resource string, amount loose) error {
	_, share := migShare(resource)
	if share == 1 && !strings.HasSuffix(resource, "/gpu") && !strings.Contains(resource, "/mig-") {
		return nil
	}
	n, err := strconv.ParseUint(string(amount), 10, 24)
	if err != nil {
		return fmt.Errorf("%.60s: %.40q is not a count", resource, amount)
	}
	*gpus += float64(n) * share
	return nil
}

func (p *pod) cells() ([]string, error) {
	if p.Kind != "" && p.Kind != "Pod" || len(p.Spec.Containers) == 0 {
		return nil, errors.New("this item is not a pod; list the pods with `kubectl get pods -A -o json`")
	}
	gpus := 0.0
	for i, c := range append(p.Spec.Containers, p.Spec.InitContainers...) {
		n, err := c.gpus()
		if err != nil {
			return nil, err
		}
		if i < len(p.Spec.Containers) {
			gpus += n
		} else {
			gpus = max(gpus, n) // these run one by one, before the others
		}
	}
	started, finished := p.run()
	m := p.Metadata
	return []string{
		path.Join(m.Namespace, m.Name), m.CreationTimestamp, started, finished, strconv.FormatFloat(gpus, 'f', 12, 64),
		p.Spec.NodeSelector["nvidia.com/gpu.product"], m.Namespace, strings.TrimSuffix(m.GenerateName, "-"), p.Status.Phase, string(p.Spec.ActiveDeadlineSeconds),
	}, nil
}

// run returns when the first container started and when the last ended, each empty if that has not happened.
func (p *pod) run() (started, finished string) {
	var first, last time.Time
	ended := true
	for _, c := range p.Status.ContainerStatuses {
		start, end := cmp.Or(c.State.Terminated.StartedAt, c.State.Running.StartedAt), c.State.Terminated.FinishedAt
		if start.Unix() > 0 && (first.IsZero() || start.Before(first)) { // one that failed to start has 1970
			first = start
		}
		if end.After(last) {
			last = end
		}
		ended = ended && !end.IsZero()
	}
	switch {
	case first.IsZero():
		return "", ""
	case !ended:
		return first.Format(time.RFC3339Nano), ""
	}
	return first.Format(time.RFC3339Nano), last.Format(time.RFC3339Nano)
}

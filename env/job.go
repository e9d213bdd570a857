package env

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
)

// MaxTime bounds every time and run time, in seconds. Below it a float64
// still tells milliseconds apart.
const MaxTime = 1e12

// A Job is one training job, as a trace or a snapshot describes it. Times are
// in seconds. Exactly one of Steps, Duration and RunTimes gives its work, and
// the zero value of every field after those means "not asked for".
type Job struct {
	Name   string  `json:"job"`
	Submit float64 `json:"submit"`
	Model  string  `json:"model,omitempty"`
	GPUs   int     `json:"gpus"`

	// Steps is the work in training steps, at the speeds of the profile.
	Steps float64 `json:"steps,omitempty"`
	// Duration is the run time on the GPU type MeasuredOn, or the job's ideal
	// time if that is empty.
	Duration   float64 `json:"duration,omitempty"`
	MeasuredOn string  `json:"measured_on,omitempty"`
	// RunTimes is the run time on each GPU type that the job can use. Such a
	// job needs no profile, and never shares a GPU as one of a pair.
	RunTimes map[string]float64 `json:"run_times,omitempty"`

	// WorkUnknown says that Steps or RunTimes give only how the job's speed depends on
	// its GPUs. Its length is then estimated, as that of a job which gives no work.
	WorkUnknown bool `json:"work_unknown,omitempty"`

	// User submitted the job, and Account is the team, project or namespace that it
	// is charged to. Title is what the user called it, which other jobs may share.
	User    string `json:"user,omitempty"`
	Account string `json:"account,omitempty"`
	Title   string `json:"name,omitempty"`
	// Image is the container image that it runs. Jobs of one image are taken to be alike.
	Image string `json:"image,omitempty"`
	// Limit is the time limit asked for. It is evidence of the job's length, and
	// kills nothing. One under 30 s or over 90 days counts as none; see [Job.Limited].
	Limit float64 `json:"limit,omitempty"`
	// Start is when the job really started, and Outcome how it ended, such as
	// "completed" or "timeout". Policies see neither of a job in a log.
	Start   *float64 `json:"start,omitempty"`
	Outcome string   `json:"outcome,omitempty"`
	// Restart is what a stop costs the job. Nil says nothing of stops, and 0 is free.
	Restart *Restart `json:"restart,omitempty"`
	// Progress is for a job of a live cluster that has run before. A gym keeps it up itself.
	Progress Progress `json:"progress,omitzero"`

	// Deadline is a point in time, not a length of time.
	Deadline float64 `json:"deadline,omitempty"`
	// Weight scales the job's part of the cost: between 1e-9 and 1e9. Zero counts as 1.
	Weight float64 `json:"weight,omitempty"`
	// Memory is what the job keeps on each GPU, in MiB. Zero takes the
	// profile's figure.
	Memory float64 `json:"memory,omitempty"`

	// Priority orders waiting jobs, the highest first. A job keeps from lower ones
	// the GPUs on which it could start now at its best speed. No lower one has it stopped.
	Priority int `json:"priority,omitempty"`
	// GoesFirst has the guard start the job as soon as it fits, and reserve nodes until then, however
	// briefly it has waited. It is for one that others wait for, such as a gang's lost member.
	GoesFirst bool `json:"goes_first,omitempty"`
	// Endless marks a service or a notebook. It goes first, and never backfills. Once a snapshot
	// has it running, nothing counts on its end or learns from it. A gym still ends it after its work.
	Endless bool `json:"endless,omitempty"`
	// Resources are what each pod needs of its node beside GPUs, by the names and in
	// the units of [Node.Resources]. Without PodGPUs, a pod is one GPU.
	Resources map[string]float64 `json:"resources,omitempty"`

	// Types and Nodes, where given, are the only ones that the job may use.
	Types []string `json:"gpu_types,omitempty"`
	Nodes []string `json:"nodes,omitempty"`
	// PodGPUs makes the job take a multiple of this many GPUs on each node.
	// Set to GPUs, it keeps the job on one node.
	PodGPUs int `json:"pod_gpus,omitempty"`
	// PodSizes, in place of PodGPUs, are the GPUs of each of the job's unequal pods. Its nodes, in
	// the cluster's order, each get the largest pods left that fit in the GPUs that it takes there.
	PodSizes []int `json:"pod_sizes,omitempty"`
	// Exclusive forbids sharing GPUs as one of a pair.
	Exclusive bool `json:"exclusive,omitempty"`

	// MinGPUs and MaxGPUs let the scheduler pick any size between them. Each
	// defaults to GPUs, the size for which Duration and ideal time are stated.
	MinGPUs int `json:"min_gpus,omitempty"`
	MaxGPUs int `json:"max_gpus,omitempty"`
	// Mixed lets the job hold GPUs of several types, its data split by speed.
	Mixed bool `json:"mixed,omitempty"`
	// Gradients is the size of one exchange of gradients, in MB. With it, speed
	// grows in step with GPUs on one node, and a spread job pays for the
	// network as Sync says, in place of the profile's figures for gangs.
	Gradients float64 `json:"gradient_mb,omitempty"`
	Sync      Sync    `json:"sync,omitempty"`

	// Fraction asks for this share of one GPU, beside other fractions. The job
	// runs at that share of the profile's speed; a Duration is taken as
	// measured at it.
	Fraction float64 `json:"fraction,omitempty"`
	// Sliced lets the job take turns on one GPU with other sliced jobs, in
	// time slices that the policy may resize.
	Sliced bool `json:"sliced,omitempty"`
	// PeakMemory is what a sliced job needs beyond Memory during its turn, in MiB.
	PeakMemory float64 `json:"peak_memory,omitempty"`

	// Search names the hyperparameter search of which the job is a trial.
	Search string `json:"search,omitempty"`
	// Accuracy is the trial's accuracy after each of its equal epochs. Policies
	// see only the epochs that are over.
	Accuracy []float64 `json:"accuracy,omitempty"`
	// Target is the accuracy that the search is after.
	Target float64 `json:"target_accuracy,omitempty"`
}

// Sync is how the workers of a job exchange gradients.
type Sync string

// The ways to exchange gradients. The empty Sync counts as AllReduce.
const (
	AllReduce       Sync = "allreduce"
	ParameterServer Sync = "ps" // one server on each node that the job holds
)

// Validate reports the first field that is out of range or contradicts
// another. The message names the field as traces and requests spell it.
func (j *Job) Validate() error {
	if j.Name == "" {
		return errors.New("job: the name is empty")
	}
	for _, check := range []func(*Job) error{checkRanges, checkWork, checkSizes, checkPodSizes, checkSharing, checkRestart, checkProgress} {
		if err := check(j); err != nil {
			return err
		}
	}
	return nil
}

func checkRanges(j *Job) error {
	start := 0.0
	if j.Start != nil {
		start = *j.Start
	}
	for _, f := range [...]struct {
		name             string
		value, low, high float64
	}{
		{"submit", j.Submit, -MaxTime, MaxTime},
		{"deadline", j.Deadline, -MaxTime, MaxTime},
		{"gpus", float64(j.GPUs), 1, MaxGPUs},
		{"min_gpus", float64(j.MinGPUs), 0, MaxGPUs},
		{"max_gpus", float64(j.MaxGPUs), 0, MaxGPUs},
		{"pod_gpus", float64(j.PodGPUs), 0, MaxGPUs},
		{"priority", float64(j.Priority), math.MinInt32, math.MaxInt32},
		{"limit", j.Limit, 0, math.MaxFloat64},
		{"start", start, -MaxTime, MaxTime},
		{"steps", j.Steps, 0, 1e18},
		{"duration", j.Duration, 0, MaxTime},
		{"weight", cmp.Or(j.Weight, 1), 1e-9, 1e9},
		{"memory", j.Memory, 0, 1e9},
		{"peak_memory", j.PeakMemory, 0, 1e9},
		{"gradient_mb", j.Gradients, 0, 1e9},
		{"fraction", j.Fraction, 0, 1},
		{"target_accuracy", j.Target, 0, 1},
	} {
		if err := inRange(f.name, f.value, f.low, f.high); err != nil {
			return err
		}
	}
	for _, accuracy := range j.Accuracy {
		if err := inRange("accuracy", accuracy, 0, 1); err != nil {
			return err
		}
	}
	return checkResources(j.Resources)
}

// inRange also refuses NaN, which fails every comparison.
func inRange(field string, value, low, high float64) error {
	if value >= low && value <= high {
		return nil
	}
	return fmt.Errorf("%s: %.10g is not between %.10g and %.10g", field, value, low, high)
}

func checkWork(j *Job) error {
	switch given := count(j.Steps > 0, j.Duration > 0, len(j.RunTimes) > 0); {
	case given == 0:
		return errors.New("steps or duration: the job has no work; give one of them, above 0")
	case given > 1:
		return errors.New("steps: give only one of steps, duration and run_times")
	case j.Steps > 0 && j.Model == "":
		return errors.New("model: steps need a model; name one, or give a duration")
	case j.MeasuredOn != "" && j.Duration == 0:
		return errors.New("measured_on: it needs a duration")
	case j.Sync != "" && j.Sync != AllReduce && j.Sync != ParameterServer:
		return fmt.Errorf("sync: %q is neither %q nor %q", j.Sync, AllReduce, ParameterServer)
	case j.Gradients > 0 && j.Steps == 0:
		return errors.New("gradient_mb: it is paid for each step, so the job needs steps")
	case len(j.RunTimes) == 0:
		return nil
	}
	for _, gpuType := range slices.Sorted(maps.Keys(j.RunTimes)) {
		if err := inRange("run_times."+gpuType, j.RunTimes[gpuType], math.SmallestNonzeroFloat64, MaxTime); err != nil {
			return err
		}
	}
	return nil
}

func checkSizes(j *Job) error {
	least, most := j.Sizes()
	switch {
	case least > most:
		return fmt.Errorf("min_gpus: the minimum of %d is above the maximum of %d", least, most)
	case j.GPUs < least || j.GPUs > most:
		return fmt.Errorf("gpus: %d is outside the job's own range of %d to %d", j.GPUs, least, most)
	case j.PodGPUs > 0 && (j.GPUs%j.PodGPUs != 0 || least%j.PodGPUs != 0 || most%j.PodGPUs != 0):
		return fmt.Errorf("pod_gpus: %d does not divide the job's GPUs", j.PodGPUs)
	}
	return nil
}

func checkSharing(j *Job) error {
	switch _, most := j.Sizes(); {
	case j.fractional() && most > 1:
		return fmt.Errorf("fraction: a fraction is of one GPU, and the job asks for %d", most)
	case j.Sliced && most > 1:
		return fmt.Errorf("sliced: time slices are of one GPU, and the job asks for %d", most)
	case count(j.fractional(), j.Sliced, j.Exclusive) > 1:
		return errors.New("fraction: give only one of fraction, sliced and exclusive")
	}
	return nil
}

// Sizes returns the fewest and the most GPUs that the job accepts.
func (j *Job) Sizes() (least, most int) {
	least, most = j.MinGPUs, j.MaxGPUs
	if least == 0 {
		least = j.GPUs
	}
	if most == 0 {
		most = j.GPUs
	}
	return least, most
}

// The range of a limit that says something. Slurm counts limits in minutes, and
// sites that do not limit jobs give them all a year.
const (
	shortestLimit = 30
	longestLimit  = 90 * 86400
)

// Limited reports whether the job has a Limit that can be believed.
func (j *Job) Limited() bool { return j.Limit >= shortestLimit && j.Limit <= longestLimit }

func (j *Job) first() bool { return j.GoesFirst || j.Endless }

func (j *Job) fractional() bool { return j.Fraction > 0 && j.Fraction < 1 }

// scaled returns the job with its work multiplied by factor.
func (j Job) scaled(factor float64) Job {
	j.Steps *= factor
	j.Duration *= factor
	j.RunTimes = maps.Clone(j.RunTimes)
	for gpuType := range j.RunTimes {
		j.RunTimes[gpuType] *= factor
	}
	return j
}

func count(conditions ...bool) (n int) {
	for _, holds := range conditions {
		if holds {
			n++
		}
	}
	return n
}

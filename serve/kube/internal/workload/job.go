package workload

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/roost/roost/env"
	"github.com/roost/roost/env/profile"
	"github.com/roost/roost/serve/kube/internal/inventory"
)

// The annotations in which users describe a job.
const (
	prefix        = "roost/"
	keyModel      = prefix + "model"
	keySteps      = prefix + "steps"
	keyDuration   = prefix + "duration"
	keyMeasuredOn = prefix + "measured-on"
	keyDeadline   = prefix + "deadline"
	keyWeight     = prefix + "weight"
	keyMemory     = prefix + "gpu-memory"
	keyRestart    = prefix + "restart"
	keyGang       = prefix + "gang"
	keyGangSize   = prefix + "gang-size"
)

// A Job is a lone pod, or the pods of a gang.
type Job struct {
	env.Job
	Pods []*Pod
	// Groups holds each pod once. A group is one of the job's pods to env, so it goes to one node.
	Groups [][]*Pod
	// Faults are the annotations that were ignored, each with its cause.
	Faults []error
}

// Seconds converts a time to Roost's clock.
func Seconds(t time.Time) float64 { return float64(t.UnixMilli()) / 1000 }

// ByAge orders pods, the oldest first.
func ByAge(a, b *Pod) int {
	return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), strings.Compare(a.Namespace, b.Namespace), strings.Compare(a.Name, b.Name))
}

// ByJob groups pods by their job's name. Jobs, and the pods of each, are oldest first.
func ByJob(pods []*Pod) (groups [][]*Pod) {
	pods = slices.SortedFunc(slices.Values(pods), ByAge)
	index := map[string]int{}
	for _, pod := range pods {
		name := pod.JobName()
		if _, seen := index[name]; !seen {
			index[name], groups = len(groups), append(groups, nil)
		}
		groups[index[name]] = append(groups[index[name]], pod)
	}
	return groups
}

// NewJob describes pods as one job. Each annotation is taken from the first pod
// that has it. The run time of pods that give no work is learned, with the usual time as a first guess.
func NewJob(pods []*Pod, speeds *profile.Profile, usual time.Duration) *Job {
	first := pods[0]
	job := &Job{Pods: pods, Job: env.Job{
		Name: first.JobName(), Submit: Seconds(first.CreationTimestamp.Time), Priority: first.Priority(), Exclusive: len(pods) > 1,
		Account: first.Namespace, User: first.user(), Title: first.title(), Image: first.image(), Limit: float64(first.limit()),
		// Kueue has made it wait its turn already, and evicts a job whose pods are long in starting.
		GoesFirst: OfKueue(first.Pod), Endless: first.Endless(),
	}}
	if first.optsIntoStops() && first.stoppable() == nil { // it outlasts its pods
		past, _ := PastOf(first.Owner)
		job.Submit, job.Progress = Seconds(first.Owner.CreationTimestamp.Time), past.Progress
	}
	annotations := map[string]string{}
	if first.optsIntoStops() {
		annotations[keyRestart] = first.restart()
	}
	for _, pod := range slices.Backward(pods) {
		job.Memory = max(job.Memory, pod.Part)
		job.Exclusive = job.Exclusive || !pod.Shares
		for key, value := range pod.Annotations {
			if strings.HasPrefix(key, prefix) {
				annotations[key] = strings.TrimSpace(value)
			}
		}
	}
	job.Ungroup()
	for key, value := range annotations {
		if err := job.read(key, value); err != nil {
			job.Faults = append(job.Faults, fmt.Errorf("%s: %.40q %w", key, value, err))
		}
	}
	if expiry := first.expiry(); expiry != 0 {
		job.Deadline = min(cmp.Or(job.Deadline, expiry), expiry)
	}
	job.chooseWork(speeds, usual)
	slices.SortFunc(job.Faults, func(a, b error) int { return strings.Compare(a.Error(), b.Error()) })
	return job
}

// Ungroup makes each pod a group. Where their GPUs differ, each GPU counts as needing the
// most of other resources that any does.
func (j *Job) Ungroup() {
	j.Group(slices.Collect(slices.Chunk(j.Pods, 1)))
	if gpus, _ := Sum(j.Pods); gpus == j.GPUs {
		return
	}
	j.GPUs, j.PodGPUs, j.Resources = 0, 0, map[string]float64{}
	for _, pod := range j.Pods {
		j.GPUs, j.PodSizes = j.GPUs+pod.GPUs, append(j.PodSizes, pod.GPUs)
		for name, amount := range pod.Requests.Units() {
			j.Resources[name] = max(j.Resources[name], amount/float64(pod.GPUs))
		}
	}
}

// Group sets the job's groups, and its size. Each counts as needing the most that any does.
func (j *Job) Group(groups [][]*Pod) {
	most := Resources{}
	j.Groups, j.PodGPUs, j.PodSizes = groups, 0, nil
	for _, group := range groups {
		gpus, requests := Sum(group)
		j.PodGPUs = max(j.PodGPUs, gpus)
		for name, amount := range requests {
			most[name] = max(most[name], amount)
		}
	}
	j.GPUs, j.Resources = j.PodGPUs*len(groups), most.Units()
}

func (j *Job) read(key, value string) (err error) {
	switch key {
	case keyModel:
		j.Model = value
	case keyMeasuredOn:
		j.MeasuredOn = value
	case keySteps:
		j.Steps, err = number(value, 1e18)
	case keyWeight:
		j.Weight, err = number(value, 1e9)
	case keyDuration:
		j.Duration, err = duration(value)
	case keyDeadline:
		j.Deadline, err = deadline(value, j.Submit)
	case keyMemory:
		var needed float64
		needed, err = memory(value)
		j.Memory = max(j.Memory, needed)
	case keyRestart:
		j.Restart, err = restart(value, j.Pods[0])
	case UserKey, keyGang, keyGangSize, keyNode, keyCards, keyDecided, ClaimKey:
	default:
		err = errors.New("is under a name that Roost does not know")
	}
	return err
}

// chooseWork leaves the job with exactly one measure of its work.
func (j *Job) chooseWork(speeds *profile.Profile, usual time.Duration) {
	fault := func(key, cause string) { j.Faults = append(j.Faults, fmt.Errorf("%s: %s", key, cause)) }
	switch {
	case j.Steps > 0 && j.Duration > 0:
		fault(keySteps, "give either it or "+keyDuration)
		j.Steps = 0
	case j.Steps > 0 && !speeds.Knows(j.Model):
		fault(keySteps, fmt.Sprintf("it needs a %s that the profile knows, which %.40q is not", keyModel, j.Model))
		j.Steps = 0
	case j.Model != "" && !speeds.Knows(j.Model): // the name stays, for the trace
		fault(keyModel, fmt.Sprintf("the profile does not know %.40q, so it gets the speeds of a typical model", j.Model))
	}
	if j.MeasuredOn != "" && (j.Duration == 0 || !speeds.KnowsType(j.MeasuredOn)) {
		fault(keyMeasuredOn, fmt.Sprintf("%.40q must be a GPU type that the profile knows, beside a %s", j.MeasuredOn, keyDuration))
		j.MeasuredOn = ""
	}
	if j.Steps == 0 && j.Duration == 0 {
		j.Duration, j.WorkUnknown = usual.Seconds(), true
	}
}

func number(text string, most float64) (float64, error) {
	if value, err := strconv.ParseFloat(text, 64); err == nil && value > 0 && value <= most {
		return value, nil
	}
	return 0, fmt.Errorf("is not a number above 0 and up to %g", most)
}

func duration(text string) (float64, error) {
	if length, err := time.ParseDuration(text); err == nil && length > 0 {
		return length.Seconds(), nil
	}
	if seconds, err := number(text, 1e10); err == nil {
		return seconds, nil
	}
	return 0, errors.New("is not a length of time such as 90m or 36h, or a number of seconds")
}

func deadline(text string, created float64) (float64, error) {
	if at, err := time.Parse(time.RFC3339, text); err == nil {
		return Seconds(at), nil
	}
	if length, err := time.ParseDuration(text); err == nil && length > 0 {
		return created + length.Seconds(), nil
	}
	return 0, errors.New("is not a time such as 2030-01-31T09:00:00Z, or a time after creation such as 36h")
}

func memory(text string) (float64, error) {
	if mib, err := number(text, 1<<20); err == nil {
		return mib, nil
	}
	if len(text) <= 20 && !strings.ContainsAny(text, "eE") { // a large exponent takes ParseQuantity minutes
		if bytes, err := resource.ParseQuantity(text); err == nil && inventory.MiB(bytes) >= 1 && inventory.MiB(bytes) <= 1<<20 {
			return inventory.MiB(bytes), nil
		}
	}
	return 0, errors.New("is not a size such as 12Gi, or a number of MiB")
}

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
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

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
	keyGang       = prefix + "gang"
	keyGangSize   = prefix + "gang-size"
)

// maxGangName keeps the names of jobs within what the log takes.
const maxGangName = 128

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

// JobName returns NAMESPACE/POD, or NAMESPACE/gang/NAME for a pod of a gang.
func (p *Pod) JobName() string {
	if gang := p.Annotations[keyGang]; gang != "" && len(gang) <= maxGangName {
		return p.Namespace + "/gang/" + gang
	}
	return p.Namespace + "/" + p.Name
}

// GangSize returns how many pods must start together, which is 1 outside a gang.
func (p *Pod) GangSize() (int, error) {
	if p.Annotations[keyGang] == "" {
		return 1, nil
	}
	if len(p.Annotations[keyGang]) > maxGangName {
		return 0, fmt.Errorf("%s: the name is longer than %d bytes", keyGang, maxGangName)
	}
	text := p.Annotations[keyGangSize]
	size, err := strconv.Atoi(strings.TrimSpace(text))
	if err != nil || size < 1 {
		return 0, fmt.Errorf("%s: %.40q is not a whole number above 0", keyGangSize, text)
	}
	return size, nil
}

// ByJob groups pods by their job's name. Jobs, and the pods of each, are oldest first.
func ByJob(pods []*Pod) (groups [][]*Pod) {
	pods = slices.SortedFunc(slices.Values(pods), func(a, b *Pod) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), strings.Compare(a.Namespace, b.Namespace), strings.Compare(a.Name, b.Name))
	})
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
	job := &Job{Pods: pods, Job: env.Job{Name: pods[0].JobName(), Submit: Seconds(pods[0].CreationTimestamp.Time)}}
	if priority := pods[0].Spec.Priority; priority != nil {
		job.Priority = int(*priority)
	}
	if limit := pods[0].Spec.ActiveDeadlineSeconds; limit != nil {
		job.Limit = float64(*limit)
	}
	if owner := metav1.GetControllerOfNoCopy(pods[0]); owner != nil {
		job.Title = owner.Name[:min(len(owner.Name), validation.DNS1123SubdomainMaxLength)] // a reference may name anything
	}
	job.Account, job.Exclusive = pods[0].Namespace, len(pods) > 1
	annotations := map[string]string{}
	for _, pod := range slices.Backward(pods) {
		job.Memory = max(job.Memory, pod.Part)
		job.Exclusive = job.Exclusive || !pod.Shares
		for key, value := range pod.Annotations {
			if strings.HasPrefix(key, prefix) {
				annotations[key] = strings.TrimSpace(value)
			}
		}
	}
	job.Group(slices.Collect(slices.Chunk(pods, 1)))
	for key, value := range annotations {
		if err := job.read(key, value); err != nil {
			job.Faults = append(job.Faults, fmt.Errorf("%s: %.40q %w", key, value, err))
		}
	}
	job.chooseWork(speeds, usual)
	slices.SortFunc(job.Faults, func(a, b error) int { return strings.Compare(a.Error(), b.Error()) })
	return job
}

// Group sets the job's groups, and its size. Pods are all alike to env, so each
// group counts as needing the most that any does.
func (j *Job) Group(groups [][]*Pod) {
	most := Resources{}
	j.Groups, j.PodGPUs = groups, 0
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
	case keyGang, keyGangSize, keyNode, keyCards, keyDecided, ClaimKey:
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

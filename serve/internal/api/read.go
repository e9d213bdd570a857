package api

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"

	"github.com/roost/roost/env"
)

// The limits of one request, which bound the memory that it can take.
const (
	MaxName  = 1024   // bytes; a namespace, a gang and a pod of Kubernetes take under half
	MaxNodes = 50_000 // ten times what Kubernetes supports
	// MaxResources is for one node or job. Each is checked at every placement, and real ones have under ten.
	MaxResources = 64

	maxJobs      = 100_000      // running, and as many pending: together above Kubernetes' 150,000 pods
	maxTypes     = 64           // each job keeps a run time for each, and real clusters have a handful
	maxPinned    = 200_000_000  // nodes × jobs that name their nodes, each of which keeps a mark for every node
	maxCounted   = 16 * maxJobs // bytes of history.counted, which takes under 6 for each running or pending job
	maxHolders   = 100          // stopping jobs on one GPU, each of which every start there must name
	maxTimeLimit = 3600         // seconds; whoever needs longer can ask for no limit
)

// unixTime is the least value of now that is taken to count from 1970. It is
// in 2001, and no trace that counts from 0 lasts those 31 years.
const unixTime = 1e9

// ReadRequest reads the body of POST /v1/decide. An error names the field.
// Whether the snapshot makes sense is for [env.Restore] to say.
func ReadRequest(body io.Reader) (*Request, error) {
	var r Request
	var now *float64
	err := readObject(body, func(d *json.Decoder, key string) error {
		switch key {
		case "now":
			return readValue(d, key, &now)
		case "time_limit":
			return readValue(d, key, &r.TimeLimit)
		case "history":
			return readValue(d, key, &r.History)
		case "nodes":
			return readList(d, key, &r.Nodes, MaxNodes)
		case "running":
			return readList(d, key, &r.Running, maxJobs)
		case "pending":
			return readList(d, key, &r.Pending, maxJobs)
		case "unfinished":
			return readList(d, key, &r.Unfinished, maxJobs)
		case "stopping":
			return readList(d, key, &r.Stopping, maxJobs)
		}
		return fmt.Errorf("%.100s: unknown field", key)
	})
	switch {
	case err != nil:
		return nil, err
	case len(r.Nodes) == 0:
		return nil, errors.New("nodes: the cluster has none")
	case now == nil:
		return nil, errors.New("now: it is missing")
	case r.TimeLimit != nil && (*r.TimeLimit < 0 || *r.TimeLimit > maxTimeLimit):
		return nil, fmt.Errorf("time_limit: %v is not between 0 and %d seconds", *r.TimeLimit, maxTimeLimit)
	}
	r.Now = *now
	// On a Unix clock, the guard would drain nodes for a job from 1970.
	if i := slices.IndexFunc(r.Pending, func(j env.Job) bool { return j.Submit == 0 }); i >= 0 && r.Now > unixTime {
		return nil, fmt.Errorf("pending[%d].submit: it is missing or 0, while now is a Unix time", i)
	}
	return &r, cmp.Or(CheckLimits(&r.Snapshot), checkStopping(&r))
}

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
	types, pinned := map[string]bool{}, 0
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
	check := func(list string, i int, job *env.Job) error {
		if job.Name == "" || len(job.Name) > MaxName {
			return fmt.Errorf("%s[%d].job: the name must have 1 to %d bytes", list, i, MaxName)
		}
		pinned += min(len(job.Nodes), 1) * len(s.Nodes)
		if pinned > maxPinned {
			return fmt.Errorf("%s[%d].nodes: jobs that name their nodes, times nodes, pass the limit of %d", list, i, maxPinned)
		}
		if err := cmp.Or(checkText(job), checkResources(job.Resources), checkSeparators(job)); err != nil {
			return fmt.Errorf("%s[%d].%w", list, i, err)
		}
		return nil
	}
	for i := range s.Running {
		if err := check("running", i, &s.Running[i].Job); err != nil {
			return err
		}
	}
	for i := range s.Pending {
		if err := check("pending", i, &s.Pending[i]); err != nil {
			return err
		}
	}
	return nil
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

// readObject reads a body that is one JSON object, and has field read each value.
func readObject(body io.Reader, field func(d *json.Decoder, key string) error) error {
	const byteOrderMark = "\ufeff" // as in a file saved on Windows
	text := bufio.NewReader(body)
	if start, _ := text.Peek(len(byteOrderMark)); string(start) == byteOrderMark {
		_, _ = text.Discard(len(start)) // it is in the buffer
	}
	d := json.NewDecoder(text)
	d.DisallowUnknownFields()
	if open, err := d.Token(); err != nil {
		return explain("body", err)
	} else if open != json.Delim('{') {
		return errors.New("body: it must be a JSON object")
	}
	for seen := map[string]bool{}; d.More(); {
		token, err := d.Token()
		if err != nil {
			return explain("body", err)
		}
		key, _ := token.(string)
		if seen[key] {
			return fmt.Errorf("%s: it is given twice", key)
		}
		seen[key] = true
		if err := field(d, key); err != nil {
			return err
		}
	}
	if _, err := d.Token(); err != nil {
		return explain("body", err)
	}
	switch _, err := d.Token(); {
	case err == nil:
		return errors.New("body: more follows the JSON object")
	case !errors.Is(err, io.EOF):
		return explain("body", err)
	}
	return nil
}

func readValue(d *json.Decoder, place string, value any) error {
	if err := d.Decode(value); err != nil {
		return explain(place, err)
	}
	return nil
}

// readList goes item by item, so that an error can give the index, and a long
// list is refused before it is in memory.
func readList[T any](d *json.Decoder, place string, list *[]T, most int) error {
	switch open, err := d.Token(); {
	case err != nil:
		return explain(place, err)
	case open == nil:
		return nil
	case open != json.Delim('['):
		return fmt.Errorf("%s: it must be a list", place)
	}
	for i := 0; d.More(); i++ {
		if i == most {
			return fmt.Errorf("%s: the list passes the limit of %d", place, most)
		}
		var zero T
		*list = append(*list, zero)
		if err := d.Decode(&(*list)[i]); err != nil {
			return explain(fmt.Sprintf("%s[%d]", place, i), err)
		}
	}
	if _, err := d.Token(); err != nil {
		return explain(place, err)
	}
	return nil
}

// explain words a decoder's error in terms of the request, not of Go's types.
func explain(place string, err error) error {
	if wrong, is := errors.AsType[*json.UnmarshalTypeError](err); is {
		if wrong.Field != "" {
			place += "." + strings.TrimPrefix(wrong.Field, "Job.") // RunningJob embeds it
		}
		return fmt.Errorf("%s: it must be %s, not %.40s", place, kindName(wrong.Type.Kind()), wrong.Value)
	}
	if name, is := strings.CutPrefix(err.Error(), "json: unknown field "); is {
		return fmt.Errorf("%s.%.100s: unknown field", place, strings.Trim(name, `"`))
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return fmt.Errorf("%s: the JSON ends too early", place)
	}
	return fmt.Errorf("%s: %w", place, err)
}

func kindName(kind reflect.Kind) string {
	switch kind {
	case reflect.Int:
		return "a whole number"
	case reflect.Float64:
		return "a finite number"
	case reflect.String:
		return "text"
	case reflect.Bool:
		return "true or false"
	case reflect.Slice:
		return "a list"
	}
	return "an object"
}

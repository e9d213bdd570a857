package trace

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/roost/roost/internal/table"
)

// maxJSONValue bounds one job in sacct's JSON, steps included, in bytes. The decoder
// holds a value whole, so without a bound a damaged file would be read into memory.
// It leaves room for a job of thousands of steps.
const maxJSONValue = 64 << 20

// Older versions give as bare numbers what sacct -P prints as UNLIMITED and
// Partition_Limit: Slurm's INFINITE and NO_VAL.
const noLimit, partitionLimit = "4294967295", "4294967294"

var errNotSacct = errors.New(`this JSON is not from sacct --json: it has no list of "jobs"`)

// A sacctJob is the part of a job in `sacct --json` that a trace needs.
type sacctJob struct {
	ID                  loose `json:"job_id"`
	User, Account, Name loose
	Comment             struct{ Job loose }
	State               struct{ Current loose }
	Time                struct{ Submission, Start, End, Elapsed, Limit loose }
	TRES                struct {
		Allocated []struct{ Type, Name, Count loose }
	}
}

// loose is a value whose type depends on Slurm's version: a string or a number,
// bare, first in a list, or as {"set": true, "number": 1}.
type loose string

// UnmarshalJSON implements json.Unmarshaler.
func (l *loose) UnmarshalJSON(data []byte) error {
	var value any
	err := json.Unmarshal(data, &value)
	if list, ok := value.([]any); ok && len(list) > 0 {
		value = list[0]
	}
	if object, ok := value.(map[string]any); ok && object["set"] != false {
		value = object["number"]
	}
	switch value := value.(type) {
	case string:
		*l = loose(value)
	case float64:
		*l = loose(strconv.FormatFloat(value, 'f', -1, 64))
	}
	return err
}

// cells returns the job as `sacct -P` would print it.
func (j *sacctJob) cells() []string {
	var resources []string
	for _, r := range j.TRES.Allocated {
		resources = append(resources, fmt.Sprintf("%s/%s=%s", r.Type, r.Name, r.Count))
	}
	when := func(at loose) string {
		if at == "0" {
			return "None"
		}
		return string(at)
	}
	limit := string(j.Time.Limit)
	if limit == noLimit || limit == partitionLimit {
		limit = ""
	}
	return []string{
		string(j.ID), when(j.Time.Submission), when(j.Time.Start), when(j.Time.End), string(j.Time.Elapsed),
		string(j.State.Current), strings.Join(resources, ","), string(j.Comment.Job),
		string(j.User), string(j.Account), strings.ReplaceAll(string(j.Name), "\r", ""), limit,
	}
}

// sacctTable turns `sacct --json` into the table of `sacct -P`, a job at a time,
// since the JSON is far larger. Several dumps may follow each other.
func sacctTable(r io.Reader, path string) (*table.Table, error) {
	in := &jsonStream{source: r}
	in.decoder = json.NewDecoder(in)
	t := table.New(path, []string{
		"JobID", "Submit", "Start", "End", "ElapsedRaw", "State", "AllocTRES", "Comment", "User", "Account", "JobName", "TimelimitRaw",
	})
	for first := true; ; first = false {
		open, err := in.decoder.Token()
		if errors.Is(err, io.EOF) && !first {
			return t, nil
		}
		if err == nil && open != json.Delim('{') {
			err = errNotSacct
		}
		if err != nil {
			return nil, in.fault(path, err)
		}
		if err := in.dump(t, path); err != nil {
			return nil, err
		}
	}
}

// A jsonStream is a decoder that knows its line and bounds what it holds.
type jsonStream struct {
	decoder *json.Decoder
	source  io.Reader
	read    int64   // bytes taken from source
	breaks  []int64 // offsets of line breaks that line has not passed
	passed  int
}

func (s *jsonStream) Read(p []byte) (int, error) {
	s.line()
	if s.read-s.decoder.InputOffset() > maxJSONValue {
		return 0, fmt.Errorf("one JSON value passes the limit of %d MiB", maxJSONValue>>20)
	}
	n, err := s.source.Read(p)
	for i, b := range p[:n] {
		if b == '\n' {
			s.breaks = append(s.breaks, s.read+int64(i))
		}
	}
	s.read += int64(n)
	return n, err
}

func (s *jsonStream) line() int {
	for len(s.breaks) > 0 && s.breaks[0] < s.decoder.InputOffset() {
		s.breaks, s.passed = s.breaks[1:], s.passed+1
	}
	return s.passed + 1
}

func (s *jsonStream) fault(path string, err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = errors.New("the JSON is cut short")
	}
	return fmt.Errorf("%s:%d: %w", path, s.line(), err)
}

// dump reads the rest of an object whose opening brace has been read.
func (s *jsonStream) dump(t *table.Table, path string) error {
	for found := false; ; {
		key, err := s.decoder.Token()
		switch {
		case err != nil:
		case key == json.Delim('}') && found:
			return nil
		case key == json.Delim('}'):
			err = errNotSacct
		case key == "jobs":
			found = true
			if err := s.jobs(t, path); err != nil {
				return err
			}
		default:
			err = s.decoder.Decode(new(json.RawMessage))
		}
		if err != nil {
			return s.fault(path, err)
		}
	}
}

func (s *jsonStream) jobs(t *table.Table, path string) error {
	if open, err := s.decoder.Token(); err != nil || open != json.Delim('[') {
		return s.fault(path, errNotSacct)
	}
	for s.decoder.More() {
		var text json.RawMessage
		if err := s.decoder.Decode(&text); err != nil {
			return s.fault(path, err)
		}
		var job sacctJob
		line := s.line() - bytes.Count(text, []byte("\n"))
		if wrong, ok := errors.AsType[*json.UnmarshalTypeError](json.Unmarshal(text, &job)); ok {
			return fmt.Errorf("%s:%d: a job from sacct --json cannot have a JSON %s at .%s", path, line, wrong.Value, wrong.Field)
		}
		if job.ID == "" || job.Time.Submission == "" {
			return fmt.Errorf("%s:%d: the job lacks job_id or time.submission, which sacct --json gives", path, line)
		}
		if err := t.Append(line, job.cells()...); err != nil {
			return err
		}
	}
	if _, err := s.decoder.Token(); err != nil {
		return s.fault(path, err)
	}
	return nil
}

package trace

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"

	"github.com/roost/roost/internal/table"
)

// maxJSONValue bounds one job in JSON, steps included, in bytes. The decoder
// holds a value whole, so without a bound a damaged file would be read into memory.
// It leaves room for a job of thousands of steps.
const maxJSONValue = 64 << 20

var errUnknownJSON = errors.New(`this JSON is not from sacct --json, which has a list of "jobs", nor from kubectl get pods -o json, which has "items"; ` + dumpAdvice)

// A jsonList declares a log that is an object with a list of jobs under one key.
type jsonList struct {
	key    string
	format *format
	what   string // an item, for messages
	header []string
	item   func() jsonItem
	// read are the keys of an item that count, if a note is to name the first item's others.
	read []string
}

// A jsonItem is what one job is decoded into. Its cells are those of the list's header.
type jsonItem interface{ cells() ([]string, error) }

var jsonLists = []*jsonList{&sacctList, &podList}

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

// readJSON turns a log into a table a job at a time, since the JSON is far
// larger. Several dumps may follow each other.
func readJSON(r io.Reader, path string) (*table.Table, *format, error) {
	in := &jsonStream{source: r, path: path}
	in.decoder = json.NewDecoder(in)
	for {
		open, err := in.decoder.Token()
		if errors.Is(err, io.EOF) && in.list != nil {
			return in.table, in.list.format, nil
		}
		if err == nil && open != json.Delim('{') {
			err = errUnknownJSON
		}
		if err != nil {
			return nil, nil, in.fault(err)
		}
		if err := in.dump(); err != nil {
			return nil, nil, err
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

	path  string
	list  *jsonList // nil until its key has come
	table *table.Table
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

func (s *jsonStream) fault(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = errors.New("the JSON is cut short")
	}
	return fmt.Errorf("%s:%d: %w", s.path, s.line(), err)
}

// dump reads the rest of an object whose opening brace has been read.
func (s *jsonStream) dump() error {
	for found := false; ; {
		key, err := s.decoder.Token()
		at := slices.IndexFunc(jsonLists, func(l *jsonList) bool { return key == l.key && (s.list == nil || s.list == l) })
		switch {
		case err != nil:
		case key == json.Delim('}') && found:
			return nil
		case key == json.Delim('}'):
			err = errUnknownJSON
		case at >= 0:
			found = true
			if err := s.items(jsonLists[at]); err != nil {
				return err
			}
		default:
			err = s.decoder.Decode(new(json.RawMessage))
		}
		if err != nil {
			return s.fault(err)
		}
	}
}

func (s *jsonStream) items(list *jsonList) error {
	if s.list == nil {
		s.list, s.table = list, table.New(s.path, list.header)
	}
	if open, err := s.decoder.Token(); err != nil || open != json.Delim('[') {
		return s.fault(errUnknownJSON)
	}
	for s.decoder.More() {
		var text json.RawMessage
		if err := s.decoder.Decode(&text); err != nil {
			return s.fault(err)
		}
		line := s.line() - bytes.Count(text, []byte("\n"))
		cells, err := list.cells(text)
		if err != nil {
			return fmt.Errorf("%s:%d: %w", s.path, line, err)
		}
		if s.table.Len() == 0 && list.read != nil {
			s.table.Notes = list.ignored(text)
		}
		if err := s.table.Append(line, cells...); err != nil {
			return err
		}
	}
	if _, err := s.decoder.Token(); err != nil {
		return s.fault(err)
	}
	return nil
}

func (l *jsonList) cells(text []byte) ([]string, error) {
	item := l.item()
	fault := json.Unmarshal(text, item)
	// An item of another kind decodes badly, and that is not what its reader needs to hear.
	cells, err := item.cells()
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](fault); ok && !errors.Is(err, errLiveJobs) {
		return nil, fmt.Errorf("%s cannot have a JSON %s at .%s", l.what, wrong.Value, wrong.Field)
	}
	if err != nil {
		return nil, err
	}
	return cells, fault
}

// ignored returns a note on the keys of an item that are not read, if it has any.
func (l *jsonList) ignored(item []byte) []string {
	var keys map[string]json.RawMessage
	_ = json.Unmarshal(item, &keys) // it has been decoded once already
	maps.DeleteFunc(keys, func(key string, _ json.RawMessage) bool { return slices.Contains(l.read, key) })
	if len(keys) == 0 {
		return nil
	}
	return []string{table.Ignored(slices.Sorted(maps.Keys(keys)))}
}

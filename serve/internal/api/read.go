package api

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"
	"strings"
)

// unixTime is the least value of now that is taken to count from 1970. It is
// in 2001, and no trace that counts from 0 lasts those 31 years.
const unixTime = 1e9

const byteOrderMark = "\ufeff" // as in a file saved on Windows

// ReadRequest reads the body of POST /v1/decide. An error names the field.
// Whether the snapshot makes sense is for [env.Restore] to say.
func ReadRequest(body []byte) (*Request, error) {
	body = bytes.TrimPrefix(body, []byte(byteOrderMark))
	r, now, ok := readQuickly(body)
	if !ok {
		var err error
		r, now, err = readCarefully(body)
		if err != nil {
			return nil, err
		}
	}
	return r, r.check(now)
}

func readCarefully(body []byte) (r *Request, now *float64, err error) {
	r = new(Request)
	err = readObject(body, func(d *json.Decoder, key string) error {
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
	return r, now, err
}

// check also sets the time.
func (r *Request) check(now *float64) error {
	switch {
	case len(r.Nodes) == 0:
		return errors.New("nodes: the cluster has none")
	case now == nil:
		return errors.New("now: it is missing")
	case r.TimeLimit != nil && (*r.TimeLimit < 0 || *r.TimeLimit > maxTimeLimit):
		return fmt.Errorf("time_limit: %v is not between 0 and %d seconds", *r.TimeLimit, maxTimeLimit)
	}
	r.Now = *now
	// On a Unix clock, the guard would drain nodes for a job from 1970.
	for i := 0; i < len(r.Pending) && r.Now > unixTime; i++ {
		if r.Pending[i].Submit == 0 {
			return fmt.Errorf("pending[%d].submit: it is missing or 0, while now is a Unix time", i)
		}
	}
	return cmp.Or(CheckLimits(&r.Snapshot), eachJob(&r.Snapshot, checkRow), checkTenants(&r.Snapshot), checkStopping(r))
}

// readObject reads a body that is one JSON object, and has field read each value.
func readObject(body []byte, field func(d *json.Decoder, key string) error) error {
	d := json.NewDecoder(bytes.NewReader(body))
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
		item := &(*list)[i]
		if err := d.Decode(&item); err != nil {
			return explain(fmt.Sprintf("%s[%d]", place, i), err)
		}
		if item == nil && reflect.TypeFor[T]().Kind() == reflect.Struct { // the server reserves memory only for objects
			return fmt.Errorf("%s[%d]: it must be an object, not null", place, i)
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

package api

import (
	"bytes"
	"errors"

	quick "github.com/segmentio/encoding/json"

	"github.com/roost/roost/env"
)

// readQuickly reads a request that is plainly in order, several times as fast as encoding/json.
// It gives up on any other, which that then reads with care, or finds the fault in.
func readQuickly(body []byte) (r *Request, now *float64, ok bool) {
	var fields struct {
		Now        once[*float64]       `json:"now"`
		TimeLimit  once[*float64]       `json:"time_limit"`
		History    once[*env.History]   `json:"history"`
		Nodes      list[env.Node]       `json:"nodes"`
		Running    list[env.RunningJob] `json:"running"`
		Pending    list[env.Job]        `json:"pending"`
		Unfinished list[string]         `json:"unfinished"`
		Stopping   list[Stopping]       `json:"stopping"`
	}
	if parse(body, &fields) != nil || len(fields.Nodes.value) > MaxNodes {
		return nil, nil, false
	}
	return &Request{
		Snapshot:   env.Snapshot{Nodes: fields.Nodes.value, Running: fields.Running.value, Pending: fields.Pending.value, History: fields.History.value},
		Unfinished: fields.Unfinished.value, Stopping: fields.Stopping.value, TimeLimit: fields.TimeLimit.value,
	}, fields.Now.value, true
}

// AppendJSON appends what encoding/json would make of a value, sooner. It knows nothing of omitzero.
func AppendJSON(text []byte, value any) ([]byte, error) {
	return quick.Append(text, value, quick.EscapeHTML|quick.SortMapKeys)
}

var errUnusual = errors.New("the request needs care")

func parse(text []byte, value any) error {
	rest, err := quick.Parse(text, value, quick.DisallowUnknownFields|quick.DontMatchCaseInsensitiveStructFields)
	if err == nil && len(rest) > 0 {
		return errUnusual
	}
	return err
}

// A once is a field that may not be given twice.
type once[T any] struct {
	value T
	given bool
}

func (o *once[T]) UnmarshalJSON(text []byte) error {
	if o.given {
		return errUnusual
	}
	o.given = true
	return parse(text, &o.value)
}

// A list takes its memory in one piece, and only for so many items as a request may have.
type list[T any] struct{ once[[]T] }

func (l *list[T]) UnmarshalJSON(text []byte) error {
	objects := bytes.Count(text, []byte("{"))
	if objects+bytes.Count(text, []byte("null")) > maxJobs {
		return errUnusual
	}
	l.value = make([]T, 0, objects)
	if err := l.once.UnmarshalJSON(text); err != nil || len(l.value) > maxJobs {
		return errUnusual
	}
	return nil
}

package api

import (
	"bytes"

	quick "github.com/segmentio/encoding/json"
)

// readQuickly reads a request that is plainly in order, several times as fast as encoding/json.
// It gives up on any other, which that then reads with care, or finds the fault in.
func readQuickly(body []byte) (r *Request, now *float64, ok bool) {
	if bytes.Count(body, []byte("{"))+bytes.Count(body, []byte("null")) > MaxNodes+2*maxJobs { // too many to hold
		return nil, nil, false
	}
	r = new(Request)
	ok = parseObject(body, map[string]field{
		"now": at(&now), "time_limit": at(&r.TimeLimit), "history": at(&r.History), "unfinished": at(&r.Unfinished),
		"nodes": listAt(&r.Nodes), "running": listAt(&r.Running), "pending": listAt(&r.Pending), "stopping": listAt(&r.Stopping),
	})
	return r, now, ok && len(r.Nodes) <= MaxNodes && max(len(r.Running), len(r.Pending), len(r.Unfinished), len(r.Stopping)) <= maxJobs
}

// A field says where to put the value with which a text begins.
type field func(text []byte) any

func at(value any) field { return func([]byte) any { return value } }

// listAt gives a list of objects its memory in one piece, by a guess at where it ends.
func listAt[T any](list *[]T) field {
	return func(text []byte) any {
		end := bytes.Index(text, []byte("}]"))
		if end < 0 {
			end = len(text)
		}
		*list = make([]T, 0, bytes.Count(text[:end], []byte("{")))
		return list
	}
}

// parseObject reads a text that is one JSON object, in one pass. It fails if a key is not among the fields, or is given twice.
func parseObject(text []byte, fields map[string]field) (ok bool) {
	skip := func(mark string) (found bool) {
		text, found = bytes.CutPrefix(bytes.TrimLeft(text, space), []byte(mark))
		return found
	}
	parse := func(value any) bool {
		var err error
		text, err = quick.Parse(text, value, quick.DisallowUnknownFields|quick.DontMatchCaseInsensitiveStructFields)
		return err == nil
	}
	for more := skip("{"); more; more = skip(",") {
		var key string
		if !parse(&key) || fields[key] == nil || !skip(":") || !parse(fields[key](text)) {
			return false
		}
		delete(fields, key)
		if skip("}") {
			return len(bytes.TrimLeft(text, space)) == 0
		}
	}
	return false
}

const space = " \t\r\n"

// AppendJSON appends what encoding/json would make of a value, sooner. It knows nothing of omitzero.
func AppendJSON(text []byte, value any) ([]byte, error) {
	return quick.Append(text, value, quick.EscapeHTML|quick.SortMapKeys)
}

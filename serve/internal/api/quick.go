package api

import (
	"bytes"

	quick "github.com/goccy/go-json"
	"github.com/goccy/go-json/jsontext"
	strict "github.com/goccy/go-json/v2"

	"github.com/roost/roost/serve/internal/parallel"
)

// readQuickly reads a request that is plainly in order, several times as fast as encoding/json.
// It gives up on any other, which that then reads with care, or finds the fault in.
func readQuickly(body []byte) (r *Request, now *float64, ok bool) {
	r = new(Request)
	ok = parseObject(body, map[string]field{
		"now": at(&now), "time_limit": at(&r.TimeLimit), "history": at(&r.History), "unfinished": at(&r.Unfinished),
		"nodes": listAt(&r.Nodes, MaxNodes), "running": listAt(&r.Running, maxJobs), "pending": listAt(&r.Pending, maxJobs), "stopping": listAt(&r.Stopping, maxJobs),
	})
	return r, now, ok && len(r.Unfinished) <= maxJobs
}

// A field reads the value with which a text begins.
type field func(text []byte) (rest []byte, ok bool)

var knownFields = strict.RejectUnknownMembers(true)

func at(value any) field {
	return func(text []byte) ([]byte, bool) {
		d := jsontext.NewDecoder(bytes.NewBuffer(text))
		err := strict.UnmarshalDecode(d, value, knownFields)
		return text[d.InputOffset():], err == nil
	}
}

// listAt reads a list of objects on all cores.
func listAt[T any](list *[]T, most int) field {
	return func(text []byte) ([]byte, bool) {
		if rest, null := skip(text, "null"); null {
			return rest, true
		}
		objects, rest, ok := cutObjects(text, most)
		if !ok {
			return nil, false
		}
		*list = make([]T, len(objects))
		err := parallel.Each(len(objects), func(i int) error { return strict.Unmarshal(objects[i], &(*list)[i], knownFields) })
		return rest, err == nil
	}
}

// cutObjects cuts a list wherever one object seems to end and the next to begin. Where a
// string misleads it, a piece is left that is no object. So would a field that is a list of objects, and none is.
func cutObjects(text []byte, most int) (objects [][]byte, rest []byte, ok bool) {
	text, ok = skip(text, "[")
	if rest, empty := skip(text, "]"); empty || !ok {
		return nil, rest, ok
	}
	for rest = text; len(objects) < most; {
		_, rest, ok = bytes.Cut(rest, []byte("}"))
		if !ok {
			break
		}
		object := text[:len(text)-len(rest)]
		if after, last := skip(rest, "]"); last {
			return append(objects, object), after, true
		}
		if next, more := skip(rest, ","); more && bytes.HasPrefix(next, []byte("{")) {
			objects, text = append(objects, object), next
		}
	}
	return nil, nil, false
}

// parseObject reads a text that is one JSON object, in one pass. It fails if a key is not among the fields, or is given twice.
func parseObject(text []byte, fields map[string]field) (ok bool) {
	for text, ok = skip(text, "{"); ok; text, ok = skip(text, ",") {
		text, ok = bytes.CutPrefix(text, []byte(`"`))
		key, value, _ := bytes.Cut(text, []byte(`"`))
		value, colon := skip(value, ":")
		if !ok || !colon || fields[string(key)] == nil {
			return false
		}
		text, ok = fields[string(key)](value)
		if !ok {
			return false
		}
		delete(fields, string(key))
		if rest, end := skip(text, "}"); end {
			return len(rest) == 0
		}
	}
	return false
}

// skip takes a mark off a text, with the space on both sides of it.
func skip(text []byte, mark string) (rest []byte, found bool) {
	rest, found = bytes.CutPrefix(skipSpace(text), []byte(mark))
	return skipSpace(rest), found
}

func skipSpace(text []byte) []byte {
	if len(text) > 0 && text[0] > ' ' { // as is usual, and TrimLeft is slow to find
		return text
	}
	return bytes.TrimLeft(text, " \t\r\n")
}

// AppendJSON appends what encoding/json would make of a value, sooner.
func AppendJSON(text []byte, value any) ([]byte, error) {
	b := bytes.NewBuffer(text)
	err := quick.NewEncoder(b).Encode(value)
	return bytes.TrimSuffix(b.Bytes(), []byte("\n")), err
}

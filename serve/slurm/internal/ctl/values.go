package ctl

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
)

// A Number is bare or null up to 22.05, and later mostly {"set": true, "infinite": false, "number": 1}.
// One that is not set, or infinite, is 0.
type Number int64

// Slurm's NO_VAL and INFINITE, which some versions let through, also in 64 bits.
const noValue, infinite = 1<<32 - 2, 1<<32 - 1

// UnmarshalJSON implements json.Unmarshaler.
func (n *Number) UnmarshalJSON(data []byte) error {
	value := struct {
		Set, Infinite bool
		Number        float64
	}{Set: true}
	var target any = &value.Number
	if bytes.HasPrefix(data, []byte("{")) {
		target = &value
	}
	err := json.Unmarshal(data, target)
	if value.Set && !value.Infinite && value.Number != noValue && value.Number != infinite && value.Number < 1<<53 {
		*n = Number(value.Number)
	}
	return err
}

// Words are states, flags or features: a string with commas up to 22.05, and later mostly a list.
type Words []string

// UnmarshalJSON implements json.Unmarshaler.
func (w *Words) UnmarshalJSON(data []byte) error {
	if bytes.HasPrefix(data, []byte("[")) {
		return json.Unmarshal(data, (*[]string)(w))
	}
	var text string
	err := json.Unmarshal(data, &text)
	*w = strings.FieldsFunc(text, func(r rune) bool { return r == ',' })
	return err
}

// Has reports whether any of the words is there, in any case.
func (w Words) Has(words ...string) bool {
	return slices.ContainsFunc(w, func(own string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return strings.EqualFold(own, word) })
	})
}

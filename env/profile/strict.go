package profile

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// decode fills a value from YAML more strictly than the library does, which takes
// a missing or empty speed for 0 ("cannot run") and 1.5 GPUs for 1. A field is
// required unless its tag says omitempty.
func decode(node *yaml.Node, field string, into reflect.Value) error {
	kind := into.Kind()
	switch {
	case node.Kind == yaml.AliasNode:
		return fmt.Errorf("line %d: %s: a profile takes no aliases; write the value out", node.Line, field)
	case isNull(node) && (kind == reflect.Slice || kind == reflect.Map):
		return nil
	case kind == reflect.Struct && node.Kind == yaml.MappingNode:
		return decodeStruct(node, into)
	case kind == reflect.Map && node.Kind == yaml.MappingNode:
		into.Set(reflect.MakeMap(into.Type()))
		return eachEntry(node, func(key, value *yaml.Node) error {
			element := reflect.New(into.Type().Elem()).Elem()
			err := decode(value, fmt.Sprintf("%s of %.200q", field, key.Value), element)
			into.SetMapIndex(reflect.ValueOf(key.Value), element)
			return err
		})
	case kind == reflect.Slice && node.Kind == yaml.SequenceNode:
		into.Set(reflect.MakeSlice(into.Type(), len(node.Content), len(node.Content)))
		for i, row := range node.Content {
			if err := decode(row, field, into.Index(i)); err != nil {
				return err
			}
		}
		return nil
	case node.Kind == yaml.ScalarNode && !isNull(node) && decodeScalar(node, into):
		return nil
	}
	if node.Value != "" {
		return fmt.Errorf("line %d: %s: %.40q is not %s", node.Line, field, node.Value, wanted[kind])
	}
	return fmt.Errorf("line %d: %s: it needs %s", node.Line, field, wanted[kind])
}

var wanted = map[reflect.Kind]string{
	reflect.Struct: "a set of keys with values", reflect.Map: "a set of names with numbers", reflect.Slice: "a list of rows",
	reflect.String: "a name", reflect.Int: "a whole number", reflect.Float64: "a number such as 1234.5", reflect.Bool: "true or false",
}

func isNull(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode && node.ShortTag() == "!!null" }

// decodeScalar reads numbers as decimals, where YAML would take 010 for 8.
func decodeScalar(node *yaml.Node, into reflect.Value) bool {
	switch into.Kind() {
	case reflect.String:
		into.SetString(node.Value)
		return true
	case reflect.Int:
		n, err := strconv.Atoi(node.Value)
		into.SetInt(int64(n))
		return err == nil
	case reflect.Float64:
		x, err := strconv.ParseFloat(node.Value, 64)
		into.SetFloat(x)
		return err == nil
	}
	return into.Kind() == reflect.Bool && node.Decode(into.Addr().Interface()) == nil
}

func decodeStruct(node *yaml.Node, into reflect.Value) error {
	var keys, required []string
	var fields []reflect.Value
	for _, field := range reflect.VisibleFields(into.Type()) {
		if key, option, _ := strings.Cut(field.Tag.Get("yaml"), ","); key != "" {
			keys, fields = append(keys, key), append(fields, into.FieldByIndex(field.Index))
			if option != "omitempty" {
				required = append(required, key)
			}
		}
	}
	err := eachEntry(node, func(key, value *yaml.Node) error {
		i := slices.Index(keys, key.Value)
		if _, err := strconv.Atoi(key.Value); err == nil {
			return fmt.Errorf("line %d: a comma before %.40s ends the value; write numbers as in 1234.5", key.Line, key.Value)
		}
		if i < 0 {
			return fmt.Errorf("line %d: the key %.40q is unknown; the keys here are %s", key.Line, key.Value, strings.Join(keys, ", "))
		}
		return decode(value, key.Value, fields[i])
	})
	for _, key := range required {
		if err == nil && lookUp(node, key) == nil {
			return fmt.Errorf("line %d: the key %q is missing", node.Line, key)
		}
	}
	return err
}

func eachEntry(mapping *yaml.Node, visit func(key, value *yaml.Node) error) error {
	seen := map[string]bool{}
	for entry := range slices.Chunk(mapping.Content, 2) {
		key, value := entry[0], entry[1]
		if key.Kind != yaml.ScalarNode {
			return fmt.Errorf("line %d: a key must be plain text", key.Line)
		}
		if seen[key.Value] {
			return fmt.Errorf("line %d: the key %.200q is given twice", key.Line, key.Value)
		}
		seen[key.Value] = true
		if err := visit(key, value); err != nil {
			return err
		}
	}
	return nil
}

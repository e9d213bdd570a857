package serve

import (
	"encoding/json"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/roost/roost/env"
	"github.com/roost/roost/serve/internal/api"
)

type schema struct {
	Ref        string `json:"$ref"`
	Type       string
	AllOf      []schema
	OneOf      []schema // the first is that of the Go type
	Properties map[string]schema
}

func TestOpenAPIIsTrueToTheCode(t *testing.T) {
	s := start(t, nil)
	text := s.expect(200, "", "GET /v1/openapi.json", "")
	var doc struct {
		Paths      map[string]map[string]struct{ Security *[]any }
		Components struct{ Schemas map[string]schema }
	}
	if err := json.Unmarshal([]byte(text), &doc); err != nil {
		t.Fatal(err)
	}

	described, served := map[string]bool{}, map[string]bool{} // whether each is public
	for path, operations := range doc.Paths {
		for method, operation := range operations {
			described[strings.ToUpper(method)+" "+path] = operation.Security != nil
		}
	}
	for _, rt := range s.routes(t.Context()) {
		served[rt.method+" "+strings.NewReplacer("...", "", "{$}", "").Replace(rt.path)] = rt.public
	}
	if !maps.Equal(described, served) {
		t.Errorf("described: %v\nserved: %v", described, served)
	}

	const prefix = "#/components/schemas/"
	schemas := doc.Components.Schemas
	for _, ref := range regexp.MustCompile(prefix+`(\w+)`).FindAllStringSubmatch(text, -1) {
		if _, exists := schemas[ref[1]]; !exists {
			t.Errorf("%s leads nowhere", ref[0])
		}
	}
	for _, value := range []any{
		api.Request{}, api.Stopping{}, env.Progress{}, env.Node{}, env.Job{}, env.RunningJob{}, env.History{}, env.Arrivals{},
		api.Answer{}, api.Decision{}, api.Alternative{}, api.JobReport{}, api.GPUReport{},
		api.Queue{}, api.Replay{}, api.Score{}, api.Waits{}, api.Checkpoint{},
	} {
		goType, got := reflect.TypeOf(value), map[string]string{}
		own := schemas[goType.Name()]
		for _, part := range append(slices.Clone(own.AllOf), own) {
			if part.Ref != "" {
				part = schemas[strings.TrimPrefix(part.Ref, prefix)]
			}
			for name, property := range part.Properties {
				property = append(property.OneOf, property)[0]
				got[name] = property.Type + strings.TrimPrefix(property.Ref, prefix)
			}
		}
		if want := fieldsOf(goType); !maps.Equal(got, want) {
			t.Errorf("%s is described as\n%v\nand is\n%v", goType.Name(), got, want)
		}
	}
}

// fieldsOf maps a struct's JSON names to their types, or for structs their names.
func fieldsOf(goType reflect.Type) map[string]string {
	kinds := map[reflect.Kind]string{
		reflect.String: "string", reflect.Float64: "number", reflect.Float32: "number", reflect.Int: "integer",
		reflect.Uint64: "integer", reflect.Bool: "boolean", reflect.Slice: "array", reflect.Map: "object",
	}
	fields := map[string]string{}
	for field := range goType.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if field.Type.Kind() == reflect.Pointer {
			field.Type = field.Type.Elem()
		}
		switch {
		case field.Anonymous:
			maps.Copy(fields, fieldsOf(field.Type))
		case name == "-":
		case field.Type == reflect.TypeFor[time.Time]():
			fields[name] = "string"
		case field.Type.Kind() == reflect.Struct:
			fields[name] = field.Type.Name()
		default:
			fields[name] = kinds[field.Type.Kind()]
		}
	}
	return fields
}

package profile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"reflect"
	"strconv"

	"go.yaml.in/yaml/v3"
)

// The version rises only if an earlier release would misread a new file.
const (
	versionKey = "roost_profile"
	version    = 1
)

// A document is Roost's format: YAML, and so also JSON.
type document struct {
	Version int `yaml:"roost_profile"`
	Table   `yaml:",inline"`
}

// Write writes the profile in Roost's format, one row to a line. Read gives back
// a profile with exactly the same answers.
func (p *Profile) Write(w io.Writer) error {
	var root yaml.Node
	if err := root.Encode(document{version, p.table}); err != nil {
		return err
	}
	for _, section := range root.Content {
		if section.Kind == yaml.SequenceNode {
			for _, row := range section.Content {
				row.Style = yaml.FlowStyle
			}
		}
	}
	encoder := yaml.NewEncoder(w)
	encoder.SetIndent(2)
	return errors.Join(encoder.Encode(&root), encoder.Close())
}

func readRoost(text []byte) (*Profile, error) {
	root, err := parseYAML(text)
	if err != nil {
		return nil, err
	}
	// The version comes first, since a later one may have keys that this one lacks.
	switch given := lookUp(root, versionKey); {
	case given == nil:
		return nil, fmt.Errorf("line %d: the key %q is missing", root.Line, versionKey)
	case given.Value != strconv.Itoa(version):
		return nil, fmt.Errorf("line %d: %s: the version is %.20q, and this Roost reads version %d", given.Line, versionKey, given.Value, version)
	}
	var doc document
	if err := decode(root, "the profile", reflect.ValueOf(&doc).Elem()); err != nil {
		return nil, err
	}
	p, err := New(doc.Table)
	if row, ok := errors.AsType[*rowError](err); ok {
		return nil, fmt.Errorf("line %d: %w", lookUp(root, row.list).Content[row.index].Line, row.cause)
	}
	return p, err
}

func parseYAML(text []byte) (*yaml.Node, error) {
	var file, more yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	if err := decoder.Decode(&file); errors.Is(err, io.EOF) {
		return nil, errors.New("the profile holds nothing but comments")
	} else if err != nil {
		return nil, explainYAML(text, err)
	}
	if err := decoder.Decode(&more); !errors.Is(err, io.EOF) && (err != nil || !isNull(more.Content[0])) {
		return nil, errors.New("more follows the end of the profile; a file holds one YAML document")
	}
	return file.Content[0], nil
}

// explainYAML names what pasting from a page leaves behind, which is hard to see.
func explainYAML(text []byte, err error) error {
	for _, pasted := range [...]struct{ text, name string }{{"```", "a Markdown fence"}, {"\u00a0", "a no-break space"}} {
		if before, _, found := bytes.Cut(text, []byte(pasted.text)); found {
			return fmt.Errorf("%w; note %s on line %d", err, pasted.name, 1+bytes.Count(before, []byte("\n")))
		}
	}
	return err
}

func lookUp(mapping *yaml.Node, key string) *yaml.Node {
	for i := 0; mapping.Kind == yaml.MappingNode && i < len(mapping.Content); i += 2 {
		if mapping.Content[i].Value == key {
			return mapping.Content[i+1]
		}
	}
	return nil
}

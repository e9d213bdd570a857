package profile

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"go.yaml.in/yaml/v3"
)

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
	var doc document
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	decoder.KnownFields(true)
	if err := decoder.Decode(&doc); err != nil {
		return nil, err
	}
	if doc.Version != version {
		return nil, fmt.Errorf("%s: this is version %d, and this Roost reads version %d", versionKey, doc.Version, version)
	}
	return New(doc.Table)
}

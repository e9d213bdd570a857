package config

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/spf13/viper"
	"go.yaml.in/yaml/v3"
)

// yamlAsWritten is the file's format, for Viper. Viper's own YAML would read a folder
// called 010 as 8 and 2024-01-01 as a date, drop all documents but the first, and lose the lines.
type yamlAsWritten struct {
	root *cobra.Command
	path string
}

// A setting is a value of the file.
type setting struct {
	node  *yaml.Node
	place string
}

// Decoder makes this the only format in Viper's registry.
func (f *yamlAsWritten) Decoder(string) (viper.Decoder, error) { return f, nil }

// Decode stores a setting under each key.
func (f *yamlAsWritten) Decode(text []byte, settings map[string]any) error {
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("config %s: %w", f.path, err)
		}
		top := document.Content[0]
		if top.Kind != yaml.MappingNode && !empty(top) {
			return fmt.Errorf(`config %s:%d: expected lines such as "cluster: v100=4x8"`, f.path, top.Line)
		}
		for pair := range slices.Chunk(top.Content, 2) {
			key, place := pair[0].Value, fmt.Sprintf("config %s:%d", f.path, pair[0].Line)
			switch {
			case !known(f.root, key):
				return fmt.Errorf("%s: unknown key %q; keys are the names of flags", place, key)
			case settings[key] != nil:
				return fmt.Errorf("%s: the key %q is repeated", place, key)
			}
			settings[key] = setting{unalias(pair[1]), place}
		}
	}
}

// known reports whether any command has such a flag, since one file may serve several.
func known(cmd *cobra.Command, key string) bool {
	return cmd.Flags().Lookup(key) != nil || cmd.PersistentFlags().Lookup(key) != nil ||
		slices.ContainsFunc(cmd.Commands(), func(sub *cobra.Command) bool { return known(sub, key) })
}

// set gives the flag the value, or each item of a list. An empty value leaves it unchanged.
func (s setting) set(flags *pflag.FlagSet, flag *pflag.Flag) error {
	items := []*yaml.Node{s.node}
	if s.node.Kind == yaml.SequenceNode {
		if _, takesList := flag.Value.(pflag.SliceValue); !takesList {
			return errors.New("it takes one value, not a list")
		}
		items = s.node.Content
	}
	for _, item := range items {
		switch item := unalias(item); {
		case item.Kind == yaml.MappingNode:
			return errors.New(`YAML reads a value with ": " in it as keys; put it in quotes`)
		case item.Kind == yaml.SequenceNode:
			return errors.New("it takes no list inside a list")
		case !empty(item):
			if err := flags.Set(flag.Name, item.Value); err != nil {
				return err
			}
		}
	}
	return nil
}

func unalias(node *yaml.Node) *yaml.Node { return cmp.Or(node.Alias, node) }

func empty(node *yaml.Node) bool { return node.ShortTag() == "!!null" }

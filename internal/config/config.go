// Package config lets every flag of a command also come from a YAML file or
// from the environment.
package config

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/spf13/viper"
	"go.yaml.in/yaml/v3"

	"github.com/roost/roost/internal/textfile"
)

// Attach gives the root command a --config flag. Before any command runs, each
// of its flags that the command line left out is then taken from ROOST_NAME, or
// else from the file. One file may serve several commands, so a key is unknown
// only if no command has such a flag.
func Attach(root *cobra.Command) {
	root.PersistentFlags().String("config", "", "YAML `file` whose keys are the names of flags")
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error { return fill(cmd) }
}

func fill(cmd *cobra.Command) error {
	if err := takeVariables(cmd.Flags()); err != nil {
		return err
	}
	path := cmd.Flags().Lookup("config").Value.String()
	if path == "" {
		return nil
	}
	settings, err := read(path)
	if err != nil {
		return err
	}
	seen := map[string]bool{}
	for pair := range slices.Chunk(settings, 2) {
		key, value := pair[0].Value, pair[1]
		place := fmt.Sprintf("config %s:%d", path, pair[0].Line)
		switch flag := cmd.Flags().Lookup(key); {
		case !known(cmd.Root(), key):
			return fmt.Errorf("%s: unknown key %q; keys are the names of flags", place, key)
		case seen[key]:
			return fmt.Errorf("%s: the key %q is repeated", place, key)
		case flag != nil && !flag.Changed:
			if err := set(cmd.Flags(), flag, value); err != nil {
				return fmt.Errorf("%s: %s: %w", place, key, err)
			}
		}
		seen[key] = true
	}
	return nil
}

// takeVariables sets each flag that is still unset from the environment, if that has it.
func takeVariables(flags *pflag.FlagSet) (err error) {
	underscores := strings.NewReplacer("-", "_")
	environment := viper.NewWithOptions(viper.EnvKeyReplacer(underscores))
	environment.SetEnvPrefix("roost")
	environment.AutomaticEnv()
	flags.VisitAll(func(flag *pflag.Flag) {
		if err != nil || flag.Changed || !environment.IsSet(flag.Name) {
			return
		}
		if err = flags.Set(flag.Name, environment.GetString(flag.Name)); err != nil {
			err = fmt.Errorf("ROOST_%s: %w", strings.ToUpper(underscores.Replace(flag.Name)), err)
		}
	})
	return err
}

// read returns the file's keys and values in turn. They stay nodes, which keep
// their lines and their text: a folder called 010 or 2024-01-01 is no number or date.
func read(path string) ([]*yaml.Node, error) {
	text, err := textfile.Open(path)
	if err != nil {
		return nil, fmt.Errorf("config: %w", err)
	}
	defer text.Close()
	var settings []*yaml.Node
	for decoder := yaml.NewDecoder(text); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return settings, nil
		} else if err != nil {
			return nil, fmt.Errorf("config %s: %w", path, err)
		}
		for _, top := range document.Content {
			if top.Kind != yaml.MappingNode && !empty(top) {
				return nil, fmt.Errorf(`config %s:%d: expected lines such as "cluster: v100=4x8"`, path, top.Line)
			}
			settings = append(settings, top.Content...)
		}
	}
}

func empty(node *yaml.Node) bool { return node.ShortTag() == "!!null" }

func set(flags *pflag.FlagSet, flag *pflag.Flag, value *yaml.Node) error {
	items := []*yaml.Node{value}
	if list := cmp.Or(value.Alias, value); list.Kind == yaml.SequenceNode {
		if _, takesList := flag.Value.(pflag.SliceValue); !takesList {
			return errors.New("it takes one value, not a list")
		}
		items = list.Content
	}
	for _, item := range items {
		switch item = cmp.Or(item.Alias, item); {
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

func known(cmd *cobra.Command, key string) bool {
	return cmd.Flags().Lookup(key) != nil || cmd.PersistentFlags().Lookup(key) != nil ||
		slices.ContainsFunc(cmd.Commands(), func(sub *cobra.Command) bool { return known(sub, key) })
}

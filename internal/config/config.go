// Package config lets every flag of a command also come from a YAML file or
// from the environment.
package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/spf13/viper"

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
	environment := viper.New()
	environment.SetEnvPrefix("roost")
	environment.SetEnvKeyReplacer(strings.NewReplacer("-", "_"))
	environment.AutomaticEnv()
	if err := take(cmd.Flags(), environment, variable); err != nil {
		return err
	}
	path := cmd.Flags().Lookup("config").Value.String()
	if path == "" {
		return nil
	}
	file, err := read(path)
	if err != nil {
		return err
	}
	for _, key := range slices.Sorted(slices.Values(file.AllKeys())) {
		if !known(cmd.Root(), key) {
			return fmt.Errorf("config %s: unknown key %q; keys are the names of flags", path, key)
		}
	}
	return take(cmd.Flags(), file, func(key string) string { return "config " + path + ": " + key })
}

func variable(flag string) string {
	return "ROOST_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

func read(path string) (*viper.Viper, error) {
	text, err := textfile.Open(path)
	if err != nil {
		return nil, fmt.Errorf("config: %w", err)
	}
	defer text.Close()
	file := viper.New()
	file.SetConfigType("yaml")
	if err := file.ReadConfig(text); err != nil {
		return nil, fmt.Errorf("config %s: %s", path, strings.Join(strings.Fields(err.Error()), " "))
	}
	return file, nil
}

// take sets each flag that is still unset from the source, if that has it.
func take(flags *pflag.FlagSet, source *viper.Viper, place func(flag string) string) (err error) {
	flags.VisitAll(func(flag *pflag.Flag) {
		if err != nil || flag.Changed || !source.IsSet(flag.Name) {
			return
		}
		if err = set(flags, flag, source.Get(flag.Name)); err != nil {
			err = fmt.Errorf("%s: %w", place(flag.Name), err)
		}
	})
	return err
}

func set(flags *pflag.FlagSet, flag *pflag.Flag, value any) error {
	items, isList := value.([]any)
	if !isList {
		items = []any{value}
	} else if _, takesList := flag.Value.(pflag.SliceValue); !takesList {
		return errors.New("it takes one value, not a list")
	}
	for _, item := range items {
		if _, nested := item.(map[string]any); nested {
			return errors.New(`YAML reads a value with ": " in it as keys; put it in quotes`)
		}
		if err := flags.Set(flag.Name, fmt.Sprint(item)); err != nil {
			return err
		}
	}
	return nil
}

func known(cmd *cobra.Command, key string) bool {
	return cmd.Flags().Lookup(key) != nil || cmd.PersistentFlags().Lookup(key) != nil ||
		slices.ContainsFunc(cmd.Commands(), func(sub *cobra.Command) bool { return known(sub, key) })
}

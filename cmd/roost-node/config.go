package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/spf13/viper"

	"github.com/roost/roost/internal/textfile"
)

// configure gives each flag that the command line left out its value from a
// ROOST_ variable, or else from the configuration file.
func configure(cmd *cobra.Command) error {
	settings := viper.New()
	settings.SetEnvPrefix("roost")
	settings.SetEnvKeyReplacer(strings.NewReplacer("-", "_"))
	settings.AutomaticEnv()
	if err := settings.BindPFlag("config", cmd.Root().PersistentFlags().Lookup("config")); err != nil {
		return err
	}
	if path := settings.GetString("config"); path != "" {
		if err := readConfig(settings, path, cmd.Root()); err != nil {
			return err
		}
	}
	var err error
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		if err == nil && !flag.Changed && flag.Name != "help" && settings.IsSet(flag.Name) {
			err = set(cmd.Flags(), flag, settings.Get(flag.Name))
		}
	})
	return err
}

// readConfig accepts the keys of every command, so that one file serves all.
func readConfig(settings *viper.Viper, path string, root *cobra.Command) error {
	file, err := textfile.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	settings.SetConfigType("yaml")
	if err := settings.ReadConfig(file); err != nil {
		return fmt.Errorf("%s: %s", path, strings.Join(strings.Fields(err.Error()), " "))
	}
	for _, key := range slices.Sorted(slices.Values(settings.AllKeys())) {
		known := slices.ContainsFunc(root.Commands(), func(cmd *cobra.Command) bool { return cmd.Flags().Lookup(key) != nil })
		if !known && key != "config" {
			return fmt.Errorf("%s: the key %q is not the name of a flag", path, key)
		}
	}
	return nil
}

func set(flags *pflag.FlagSet, flag *pflag.Flag, value any) error {
	items, isList := value.([]any)
	if !isList {
		items = []any{value}
	}
	if _, takesList := flag.Value.(pflag.SliceValue); isList && !takesList {
		return fmt.Errorf("%s: it takes one value, not a list", flag.Name)
	}
	for _, item := range items {
		if _, nested := item.(map[string]any); nested {
			return fmt.Errorf("%s: YAML reads a value with \": \" in it as keys; put it in quotes", flag.Name)
		}
		if err := flags.Set(flag.Name, fmt.Sprint(item)); err != nil {
			return fmt.Errorf("from the environment or the configuration file: %w", err)
		}
	}
	return nil
}

// Package config lets every flag of a command also come from a YAML file or
// from the environment.
package config

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/spf13/viper"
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
	file := viper.New()
	file.SetConfigFile(path)
	file.SetConfigType("yaml")
	if err := file.ReadInConfig(); err != nil {
		return fmt.Errorf("config %s: %s", path, strings.Join(strings.Fields(err.Error()), " "))
	}
	for _, key := range slices.Sorted(slices.Values(file.AllKeys())) {
		if !known(cmd.Root(), key) {
			return fmt.Errorf("config %s: unknown key %q; keys are the names of flags, such as max-wait", path, key)
		}
	}
	return take(cmd.Flags(), file, func(key string) string { return "config " + path + ": " + key })
}

func variable(flag string) string {
	return "ROOST_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

// take sets each flag that is still unset from the source, if that has it.
func take(flags *pflag.FlagSet, source *viper.Viper, place func(flag string) string) error {
	values := map[string]string{}
	flags.VisitAll(func(flag *pflag.Flag) {
		if flag.Changed || !source.IsSet(flag.Name) {
			return
		}
		values[flag.Name] = source.GetString(flag.Name)
		if _, isList := source.Get(flag.Name).([]any); isList {
			values[flag.Name] = strings.Join(source.GetStringSlice(flag.Name), ",")
		}
	})
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if err := flags.Set(name, values[name]); err != nil {
			return fmt.Errorf("%s: %w", place(name), err)
		}
	}
	return nil
}

func known(cmd *cobra.Command, key string) bool {
	return cmd.Flags().Lookup(key) != nil || cmd.PersistentFlags().Lookup(key) != nil ||
		slices.ContainsFunc(cmd.Commands(), func(sub *cobra.Command) bool { return known(sub, key) })
}

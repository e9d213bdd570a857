// Package config lets every flag of a command also come from a YAML file or
// from the environment. Viper loads and layers them: a flag beats a variable,
// which beats the file, which beats the flag's default.
package config

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/spf13/viper"

	"github.com/roost/roost/internal/textfile"
)

// Attach gives the root command a --config flag. Before any command runs, each
// of its flags that the command line left out is then taken from ROOST_NAME, or
// else from the file, and counts as changed.
func Attach(root *cobra.Command) {
	root.PersistentFlags().String("config", "", "YAML `file` whose keys are the names of flags")
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		layers, err := load(cmd)
		if err != nil {
			return err
		}
		return fill(cmd.Flags(), layers)
	}
}

var underscores = strings.NewReplacer("-", "_")

// load layers the command's flags, the variables and the file.
func load(cmd *cobra.Command) (*viper.Viper, error) {
	format := &yamlAsWritten{root: cmd.Root()}
	layers := viper.NewWithOptions(viper.EnvKeyReplacer(underscores), viper.WithDecoderRegistry(format))
	layers.SetEnvPrefix("roost")
	layers.AutomaticEnv()
	layers.SetConfigType("yaml")
	if err := layers.BindPFlags(cmd.Flags()); err != nil {
		return nil, err
	}
	format.path = layers.GetString("config")
	if format.path == "" {
		return layers, nil
	}
	text, err := textfile.Open(format.path)
	if err != nil {
		return nil, fmt.Errorf("config: %w", err)
	}
	defer text.Close()
	err = layers.ReadConfig(text)
	if parse, ok := errors.AsType[viper.ConfigParseError](err); ok {
		return nil, parse.Unwrap() // which names the file and the line
	}
	if err != nil {
		return nil, fmt.Errorf("config %s: %w", format.path, cmp.Or(errors.Unwrap(err), err))
	}
	return layers, nil
}

// fill gives each flag the value of its topmost layer. The flag parses it, since
// Viper's own conversions turn a bad value into zero.
func fill(flags *pflag.FlagSet, layers *viper.Viper) (first error) {
	flags.VisitAll(func(flag *pflag.Flag) {
		if first != nil || flag.Changed || !layers.IsSet(flag.Name) {
			return
		}
		switch value := layers.Get(flag.Name).(type) {
		case setting:
			if err := value.set(flags, flag); err != nil {
				first = fmt.Errorf("%s: %s: %w", value.place, flag.Name, err)
			}
		case string:
			if err := flags.Set(flag.Name, value); err != nil {
				first = fmt.Errorf("ROOST_%s: %w", strings.ToUpper(underscores.Replace(flag.Name)), err)
			}
		}
	})
	return first
}

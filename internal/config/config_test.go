package config_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/roost/roost/internal/config"
)

func TestLayers(t *testing.T) {
	for _, c := range []struct{ file, variable, flag, changed string }{
		{file: "# nothing"},
		{file: "in-dir: file", changed: "in-dir=file"},
		{file: "in-dir: file", variable: "variable", changed: "in-dir=variable"},
		{file: "in-dir: file", variable: "variable", flag: "flag", changed: "in-dir=flag"},
		{file: "in-dir: [never, read]", variable: "variable", changed: "in-dir=variable"},
		{file: "in-dir: default", changed: "in-dir=default"},
		{file: "in-dir:\nlist: []"},
		{file: `in-dir: ""`, changed: "in-dir="},
		{file: "in-dir: 010\nlist: [2024-01-01, 1.10, ~, No]", changed: "in-dir=010 list=[2024-01-01,1.10,No]"},
		{file: "in-dir: &a x\nlist: [*a, y]", changed: "in-dir=x list=[x,y]"},
		{file: "---\n---\nin-dir: x\n---\nlist: y,z\n---", changed: "in-dir=x list=[y,z]"},
	} {
		path := filepath.Join(t.TempDir(), "settings")
		if err := os.WriteFile(path, []byte(c.file), 0o600); err != nil {
			t.Fatal(err)
		}
		t.Setenv("ROOST_CONFIG", path)
		t.Setenv("ROOST_IN_DIR", c.variable)
		var changed []string
		cmd := &cobra.Command{Run: func(cmd *cobra.Command, _ []string) {
			cmd.Flags().Visit(func(f *pflag.Flag) {
				if f.Name != "config" {
					changed = append(changed, f.Name+"="+f.Value.String())
				}
			})
		}}
		cmd.Flags().String("in-dir", "default", "")
		cmd.Flags().StringSlice("list", []string{"default"}, "")
		config.Attach(cmd)
		cmd.SetArgs([]string{})
		if c.flag != "" {
			cmd.SetArgs([]string{"--in-dir", c.flag})
		}
		if err := cmd.Execute(); err != nil || strings.Join(changed, " ") != c.changed {
			t.Errorf("%+v: changed %v, with the error %v", c, changed, err)
		}
	}
}

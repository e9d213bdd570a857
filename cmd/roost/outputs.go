package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"
)

// prepareOutputs refuses a flag that would write over the file of another, and makes
// the report's folder. --init is left out, so that a checkpoint can be fine-tuned in place.
func prepareOutputs(cmd *cobra.Command) error {
	path := func(name string) string {
		if flag := cmd.Flags().Lookup(name); flag != nil {
			return flag.Value.String()
		}
		return ""
	}
	holds := func(name, file string) bool {
		paths, _ := cmd.Flags().GetStringArray(name) // none, unless the flag can be repeated
		return slices.ContainsFunc(append(paths, path(name)), func(other string) bool { return sameFile(file, other) })
	}
	taken := []string{"trace", "valid", "cluster", "profile", "accounts", "outages", "checkpoint", "choices", "config"}
	for _, output := range []string{"out", "metrics", "report", "table", "schedule", "tensorboard"} {
		for _, other := range taken {
			if path(output) != "" && holds(other, path(output)) {
				return fmt.Errorf("--%s would overwrite %s, the file of --%s", output, path(output), other)
			}
		}
		taken = append(taken, output)
	}
	if page := path("report"); page != "" { // it is written last, after all the work
		if err := os.MkdirAll(filepath.Dir(page), 0o777); err != nil {
			return fmt.Errorf("--report: %w", err)
		}
	}
	return nil
}

// sameFile reports whether two paths name one ordinary file, which need not exist yet.
func sameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	if errA != nil || errB != nil {
		return filepath.Clean(a) == filepath.Clean(b)
	}
	return infoA.Mode().IsRegular() && os.SameFile(infoA, infoB)
}

package main

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/roost/roost/internal/atomicfile"
)

// keepEarlierRun copies a checkpoint that a new run is about to replace, and its metrics, to NAME.old-N.
// It takes the first N that is free, or that holds this very checkpoint.
func keepEarlierRun(cmd *cobra.Command, out, metrics string) error {
	checkpoint, err := readOrdinary(out)
	if err != nil || len(checkpoint) == 0 {
		return err
	}
	var name string
	for n, free := 1, false; !free; n++ {
		name = fmt.Sprintf("%s.old-%d", strings.TrimSuffix(out, filepath.Ext(out)), n)
		kept, err := os.ReadFile(name + filepath.Ext(out))
		if bytes.Equal(kept, checkpoint) {
			note(cmd, keptNote(out, name))
			return nil
		}
		free = errors.Is(err, fs.ErrNotExist)
		if !free && err != nil {
			return err
		}
	}
	curve, err := readOrdinary(metrics)
	if err == nil && len(curve) > 0 {
		err = atomicfile.Write(name+".metrics.csv", curve)
	}
	if err == nil {
		err = atomicfile.Write(name+filepath.Ext(out), checkpoint)
	}
	if err == nil {
		note(cmd, keptNote(out, name))
	}
	return err
}

func keptNote(out, name string) string {
	return fmt.Sprintf("%s held an earlier run, which is kept with its metrics as %s; --resume would have continued it", out, name+filepath.Ext(out))
}

// readOrdinary returns nothing for a file that is missing, or is a pipe or a device.
func readOrdinary(path string) ([]byte, error) {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return nil, nil //nolint:nilerr // writing to it will say what is wrong
	}
	return os.ReadFile(path)
}

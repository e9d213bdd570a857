package measure

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/roost/roost/env/profile"
	"github.com/roost/roost/internal/atomicfile"
)

// CheckOutput finds, before any run, what would stop Save.
func CheckOutput(path string) error {
	if _, err := existing(path); err != nil {
		return err
	}
	file, err := os.CreateTemp(filepath.Dir(path), ".roost-*")
	if err != nil {
		return fmt.Errorf("--out: cannot write beside %s: %w", path, errors.Unwrap(err))
	}
	return errors.Join(file.Close(), os.Remove(file.Name()))
}

// Save adds the measurements to the profile at path, or starts one there. The
// file is replaced in one step.
func Save(path string, measured profile.Table) error {
	old, err := existing(path)
	if err != nil {
		return err
	}
	p, err := profile.New(merge(old, measured))
	if err != nil {
		return err
	}
	var text bytes.Buffer
	if err := p.Write(&text); err != nil {
		return err
	}
	return atomicfile.Write(path, text.Bytes())
}

func existing(path string) (profile.Table, error) {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return profile.Table{}, nil
	case err != nil:
		return profile.Table{}, err
	case !info.Mode().IsRegular():
		return profile.Table{}, fmt.Errorf("--out: %s is not a plain file", path)
	case info.Size() == 0:
		return profile.Table{}, nil
	}
	p, err := profile.Load(path)
	if err != nil {
		return profile.Table{}, err
	}
	// Saving would change the format of any other file under its owner.
	if text, err := os.ReadFile(path); err != nil || !bytes.Contains(text, []byte("roost_profile")) {
		return profile.Table{}, fmt.Errorf("--out: %s is not a plain profile in Roost's format; `roost profile --save-profile` converts it", path)
	}
	return p.Table(), nil
}

// merge replaces the rows that were measured again, and keeps the rest.
func merge(old, measured profile.Table) profile.Table {
	old.Speeds = slices.DeleteFunc(old.Speeds, func(x profile.Speed) bool {
		return slices.ContainsFunc(measured.Speeds, func(y profile.Speed) bool {
			return x.Model == y.Model && strings.EqualFold(x.Type, y.Type) && x.GPUs == y.GPUs && x.Spread == y.Spread
		})
	})
	old.Pairs = slices.DeleteFunc(old.Pairs, func(x profile.Pair) bool {
		return slices.ContainsFunc(measured.Pairs, func(y profile.Pair) bool {
			return (x.A == y.A && x.B == y.B || x.A == y.B && x.B == y.A) && strings.EqualFold(x.Type, y.Type) && x.GPUs == y.GPUs
		})
	})
	old.Speeds, old.Pairs = append(old.Speeds, measured.Speeds...), append(old.Pairs, measured.Pairs...)

	// A model has one figure for all types, and only the largest is safe.
	memory := map[string]float64{}
	maps.Copy(memory, old.Memory)
	for model, used := range measured.Memory {
		memory[model] = max(memory[model], used)
	}
	capacity := map[string]float64{}
	for gpuType, total := range old.Capacity {
		capacity[strings.ToLower(gpuType)] = total
	}
	maps.Copy(capacity, measured.Capacity)
	old.Memory, old.Capacity = memory, capacity
	return old
}

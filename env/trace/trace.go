// Package trace holds workloads. It reads traces and clusters in the formats
// that people have, writes Roost's CSV, generates jobs from a seed, and cuts a
// long trace into episodes.
package trace

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/roost/roost/env"
	"github.com/roost/roost/env/profile"
	"github.com/roost/roost/internal/textfile"
)

// A Trace is the jobs of one episode.
type Trace struct {
	// Name is the file's name without its folder and extension.
	Name string
	// Jobs are valid, have unique names, and are in order of submission. Jobs
	// submitted at the same instant keep the order of the file.
	Jobs []env.Job
	// Notes say which rows were skipped and why, and what was assumed. A clean
	// file in Roost's format has none.
	Notes []string
	// Format names the file's format, and Rows counts its rows, kept or not.
	Format string
	Rows   int
	// Origin is the date that time 0 stands for, in seconds from 1970, if the file has dates.
	Origin float64

	path  string
	lines map[string]int // by job name
}

// Where returns the place of the named job as FILE:LINE, or the trace's name if
// the job was not read from a file.
func (t *Trace) Where(job string) string {
	if line, ok := t.lines[job]; ok {
		return fmt.Sprintf("%s:%d", t.path, line)
	}
	return t.Name
}

// Options supply what a file does not say. The zero value reads any known format.
type Options struct {
	// Columns is FIELD=COLUMN,… to say which column, by name or by number, holds
	// which of Roost's fields; COLUMN:UNIT adds a unit of time such as min. Or it
	// is NAME,… to name all the columns of a table that has no header.
	Columns string
	// Dates is "dmy" or "mdy", for dates such as 01/02/2024.
	Dates string
	// Decimal is "point" or "comma", for numbers such as 1,234.
	Decimal string
	// ShardsPerGPU is how many of Slurm's shards make one GPU, which sacct does
	// not record. Zero counts as 4.
	ShardsPerGPU int
	// Profile turns Gavel's SLOs, which are multiples of a run time, into
	// deadlines; for that, nil counts as the built-in catalogue. A note counts the
	// jobs that were measured on a GPU type which it lacks.
	Profile *profile.Profile
}

// Load reads a file, or a folder whose files are one episode each, in order of
// name. In a folder it passes over subfolders, hidden files, a README and a licence.
func Load(path string, o Options) ([]Trace, error) {
	paths, err := list(path)
	if err != nil {
		return nil, err
	}
	traces := make([]Trace, len(paths))
	named := map[string]string{}
	for i, path := range paths {
		if other, taken := named[episodeName(path)]; taken {
			return nil, fmt.Errorf("%s and %s would both be the episode %q; rename one", other, path, episodeName(path))
		}
		named[episodeName(path)] = path
		traces[i], err = loadFile(path, o)
		if err != nil {
			return nil, err
		}
	}
	return traces, nil
}

func list(path string) ([]string, error) {
	info, err := os.Stat(path)
	if err != nil || !info.IsDir() {
		return []string{path}, err
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return nil, err
	}
	var paths []string
	for _, entry := range entries {
		switch name := strings.ToLower(episodeName(entry.Name())); {
		case entry.IsDir(), strings.HasPrefix(entry.Name(), "."), name == "readme", name == "license", name == "licence":
		default:
			paths = append(paths, filepath.Join(path, entry.Name()))
		}
	}
	if len(paths) == 0 {
		return nil, fmt.Errorf("%s: the folder holds no trace; subfolders are not searched", path)
	}
	return paths, nil
}

func loadFile(path string, o Options) (Trace, error) {
	text, err := textfile.Open(path)
	if err != nil {
		return Trace{}, err
	}
	defer text.Close()
	return readText(text, path, o)
}

// Read reads one trace in any known format, plain or gzipped. Name stands for
// the file's path in messages.
func Read(r io.Reader, name string, o Options) (Trace, error) {
	text, err := textfile.Decode(r)
	if err != nil {
		return Trace{}, fmt.Errorf("%s: %w", name, err)
	}
	return readText(text, name, o)
}

func episodeName(path string) string {
	name := filepath.Base(path)
	if strings.EqualFold(filepath.Ext(name), ".gz") {
		name = name[:len(name)-len(".gz")]
	}
	if bare := strings.TrimSuffix(name, filepath.Ext(name)); strings.Trim(bare, ".") != "" {
		return bare
	}
	return name
}

// Package schedule sums up and writes when and where each job of an episode ran.
package schedule

import (
	"bytes"
	"encoding/csv"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/roost/roost/env"
	"github.com/roost/roost/internal/atomicfile"
	"github.com/roost/roost/internal/table"
)

// Save writes a schedule as CSV, and makes its folder if need be.
func Save(path string, cluster *env.Cluster, entries []env.Entry) error {
	seconds := func(t float64) string { return strconv.FormatFloat(t, 'f', 6, 64) }
	rows := [][]string{{"job", "start", "end", "gpus"}}
	for _, e := range entries {
		gpus := strings.Join(cluster.GPUNames(e.On), " ")
		rows = append(rows, []string{table.Escape(e.Job.Name), seconds(e.Start), seconds(e.End), table.Escape(gpus)})
	}
	var text bytes.Buffer
	if err := csv.NewWriter(&text).WriteAll(rows); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return atomicfile.Write(path, text.Bytes())
}

// Package report saves an evaluation or a training as one HTML file, which
// needs no network.
package report

import (
	"embed"
	"fmt"
	"os"
	"path/filepath"

	"github.com/roost/roost/internal/atomicfile"
	"github.com/roost/roost/internal/charts"
)

//go:embed web
var files embed.FS

func save(path, title, main string, data any) error {
	page, err := charts.Page{Title: title, Files: files, Main: main, Data: data}.HTML("'none'")
	if err == nil {
		err = os.MkdirAll(filepath.Dir(path), 0o755)
	}
	if err == nil {
		err = atomicfile.Write(path, page)
	}
	if err != nil {
		return fmt.Errorf("report: %w", err)
	}
	return nil
}

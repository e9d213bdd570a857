// Package shareddata finds, for tests and benchmarks, the public traces and
// benchmark episodes that the repository does not hold.
package shareddata

import (
	"os"
	"path/filepath"
	"testing"
)

// Path returns where the named file lies under $ROOST_SHARED. Without that
// setting it looks in what `make benchmark` made, and then in the folder "shared"
// beside the repository. It skips the test if the file is absent.
func Path(t testing.TB, name string) string {
	t.Helper()
	folders := []string{"benchmark", filepath.Join("..", "shared")}
	if folder := os.Getenv("ROOST_SHARED"); folder != "" {
		folders = []string{folder}
	}
	for _, folder := range folders {
		if !filepath.IsAbs(folder) {
			folder = filepath.Join(Root(t), folder)
		}
		path := filepath.Join(folder, filepath.FromSlash(name))
		if _, err := os.Stat(path); err == nil {
			return path
		}
	}
	t.Skipf("%s is absent: `make benchmark` makes the benchmark's files, and ROOST_SHARED can name a folder with more", name)
	return ""
}

// Root returns the repository's root.
func Root(t testing.TB) string {
	t.Helper()
	dir, err := os.Getwd()
	if err != nil {
		t.Fatal(err)
	}
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir
		}
	}
	t.Fatal("no go.mod above the working directory")
	return ""
}

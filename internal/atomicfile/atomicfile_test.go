package atomicfile

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestAReaderSeesOnlyWholeFiles(t *testing.T) {
	const size = 1 << 16
	dir := t.TempDir()
	path := filepath.Join(dir, "file")
	check(t, Write(path, make([]byte, size)))
	var wg sync.WaitGroup
	for writer := range byte(3) {
		wg.Go(func() {
			for range 10 {
				if err := Write(path, bytes.Repeat([]byte{writer}, size)); err != nil {
					t.Error(err)
				}
				data, err := os.ReadFile(path)
				if err != nil || len(data) != size || bytes.Count(data, data[:1]) != size {
					t.Errorf("read a partial or mixed file of %d bytes (%v)", len(data), err)
				}
			}
		})
	}
	wg.Wait()
	if entries, _ := os.ReadDir(dir); len(entries) != 1 {
		t.Errorf("the folder holds %v", entries)
	}
}

func TestLinksAndPermissionsStay(t *testing.T) {
	dir := t.TempDir()
	target, link := filepath.Join(dir, "target"), filepath.Join(dir, "link")
	check(t, os.WriteFile(target, []byte("old"), 0o600))
	check(t, os.Symlink("target", link))
	check(t, Write(link, []byte("new")))

	data, err := os.ReadFile(target)
	check(t, err)
	info, err := os.Stat(target)
	check(t, err)
	if string(data) != "new" || info.Mode().Perm() != 0o600 {
		t.Errorf("the target holds %q with mode %v", data, info.Mode())
	}
}

func TestErrorsNameTheUsersPath(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "missing", "file")
	err := Write(path, nil)
	if !errors.Is(err, fs.ErrNotExist) || !strings.Contains(err.Error(), path) || strings.Contains(err.Error(), ".tmp") {
		t.Errorf("in a missing folder: %v", err)
	}
	if err := Write(dir, nil); err == nil || !strings.Contains(err.Error(), dir) {
		t.Errorf("over a folder: %v", err)
	}
}

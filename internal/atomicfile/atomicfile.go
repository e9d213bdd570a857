// Package atomicfile replaces files so that a reader, or a crash, finds either the old
// contents or the new, never a part.
package atomicfile

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// Write creates or replaces the file at path. An existing file keeps its permissions, and
// a symbolic link to one stays a link. A device or a pipe cannot be replaced, and is
// written to directly.
func Write(path string, data []byte) error {
	err := write(path, data)
	if err == nil {
		return nil
	}
	// The system's error would name the temporary file, which means nothing to a user.
	if cause := errors.Unwrap(err); cause != nil {
		err = cause
	}
	return fmt.Errorf("writing %s: %w", path, err)
}

func write(path string, data []byte) error {
	old, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return replace(path, data, nil)
	case err != nil:
		return err
	case !old.Mode().IsRegular():
		return os.WriteFile(path, data, 0o666)
	}
	path, err = filepath.EvalSymlinks(path)
	if err != nil {
		return err
	}
	return replace(path, data, old)
}

// replace writes a file beside path and renames it. old is nil if path is new.
func replace(path string, data []byte, old fs.FileInfo) error {
	dir := filepath.Dir(path)
	// Unlike os.CreateTemp, this leaves a new file's permissions to the umask.
	f, err := os.OpenFile(filepath.Join(dir, ".roost-"+rand.Text()+".tmp"), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	defer os.Remove(f.Name())
	defer f.Close()
	if old != nil {
		if err := f.Chmod(old.Mode().Perm()); err != nil {
			return err
		}
	}
	if _, err := f.Write(data); err != nil {
		return err
	}
	if err := f.Sync(); err != nil {
		return err
	}
	if err := f.Close(); err != nil {
		return err
	}
	if err := os.Rename(f.Name(), path); err != nil {
		return err
	}
	// This makes the rename survive a power cut. Not every file system can sync a
	// folder, and the file is whole either way.
	if d, err := os.Open(dir); err == nil {
		_ = d.Sync()
		_ = d.Close()
	}
	return nil
}

package trust

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
)

// MakeDir makes a directory that only its owner can enter. It closes an empty one to others, but
// does not change the mode of one that has contents, and so may serve another purpose.
func MakeDir(path string) error {
	if err := os.MkdirAll(path, 0o700); err != nil {
		return err
	}
	info, err := os.Stat(path)
	if err != nil || !shared(info) {
		return err
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return err
	}
	if len(entries) > 0 || info.Mode()&fs.ModeSticky != 0 {
		return fmt.Errorf("%s would hold secrets, and is open to other users: chmod 700 it, or name a new directory", path)
	}
	return os.Chmod(path, 0o700)
}

// WriteFile replaces a file with one that only its owner can read. A crash leaves no part of it.
func WriteFile(path, text string) error {
	file, err := os.CreateTemp(filepath.Dir(path), ".new-*")
	if err != nil {
		return err
	}
	_, err = file.WriteString(text)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return errors.Join(err, os.Remove(file.Name()))
	}
	return os.Rename(file.Name(), path)
}

// shared reports whether others have access. On Windows the mode does not say.
func shared(info fs.FileInfo) bool { return runtime.GOOS != "windows" && info.Mode().Perm()&0o077 != 0 }

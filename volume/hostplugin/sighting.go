package hostplugin

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
)

// sighting is what the file system said of a path. If missing is set, only the spellings are known.
type sighting struct {
	spellings []string
	missing   error
	info      fs.FileInfo
	link      bool // the path's last element is a symbolic link
	contents  contents
	traits
}

// traits is what each system has its own way to find out.
type traits struct {
	file     fileID
	identity identity
	mount    bool // a file system is mounted at the very path
	inMemory bool
}

// fileID tells a file from any other until it is removed or unmounted. It is zero if the system gives none.
type fileID struct{ device, inode uint64 }

// contents says whether a directory holds anything. It is zero for one that cannot be listed.
type contents uint8

const (
	empty contents = iota + 1
	filled
)

func examine(path string) sighting {
	found := sighting{spellings: spellings(path)}
	found.info, found.missing = os.Lstat(path)
	if found.missing == nil && found.info.Mode()&fs.ModeSymlink != 0 {
		found.link = true
		found.info, found.missing = os.Stat(path)
	}
	if found.missing != nil {
		return found
	}
	if found.info.IsDir() {
		found.contents = contentsOf(path) // first, since it sets off an automatic mount
	}
	found.traits = traitsOf(path, found.info)
	return found
}

// contentsOf does not count the directory that a new file system comes with.
func contentsOf(path string) contents {
	dir, err := os.Open(path)
	if err != nil {
		return 0
	}
	defer func() { _ = dir.Close() }() // it was only read
	names, err := dir.Readdirnames(2)
	switch {
	case errors.Is(err, io.EOF), slices.Equal(names, []string{"lost+found"}):
		return empty
	case err != nil:
		return 0
	}
	return filled
}

func (s sighting) is(other sighting) bool {
	return os.SameFile(s.info, other.info) || s.missing != nil && s.holds(other) && other.holds(s)
}

func (s sighting) holds(other sighting) bool {
	return os.SameFile(s.info, other.info) || within(s.spellings, other.spellings)
}

func (s sighting) overlaps(other sighting) bool { return s.holds(other) || other.holds(s) }

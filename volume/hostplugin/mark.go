package hostplugin

import (
	"errors"
	"io/fs"
)

// mark is what the node noted of a volume's path when it last vouched for it. It tells the volume from
// whatever else may appear at the path, with nothing written in the volume. Its JSON is a stored format.
type mark struct {
	// Shape is empty if nothing was noted, as in a record of version 1.
	Shape    shape    `json:"shape"`
	Identity identity `json:"identity,omitzero"`
	// Mount says that a file system was mounted at the very path.
	Mount bool `json:"mount,omitzero"`
	// Plain says that it lay on the volumes directory's file system, with no mount or link at its path.
	// No plugin can bring such a volume back once it is missing.
	Plain bool `json:"plain,omitzero"`
	// Volatile says that it lay in memory of its own, so that it is meant to start empty after a reboot.
	Volatile bool `json:"volatile,omitzero"`
	// Filled says that it held something. It stands in for an identity where the file system gives none.
	Filled bool `json:"filled,omitzero"`
	// Home is the identity of the volumes directory, where plugins keep their images.
	Home identity `json:"home,omitzero"`
}

type shape string

const (
	directory shape = "directory"
	otherFile shape = "file" // such as a device, whose identity does not last
)

// identity is what stays true of a directory through reboots and mounts. A field is zero if the system does
// not give it, or gives one that does not last.
type identity struct {
	// Format is the kind of file system, and FileSystem tells one of that kind from another.
	Format     uint32 `json:"format,omitzero"`
	FileSystem string `json:"file_system,omitzero"`
	// Born is in nanoseconds since 1970.
	Born   int64  `json:"born,omitzero"`
	Handle string `json:"handle,omitzero"`
}

func (i identity) contradicts(other identity) bool {
	return differ(i.Format, other.Format) || differ(i.FileSystem, other.FileSystem) ||
		differ(i.Born, other.Born) || differ(i.Handle, other.Handle)
}

// known reports whether it can tell its directory from another on the same file system.
func (i identity) known() bool { return i.Born != 0 || i.Handle != "" }

// confirms reports whether both are known to be of one directory.
func (i identity) confirms(other identity) bool {
	return !i.contradicts(other) && (agree(i.Born, other.Born) || agree(i.Handle, other.Handle))
}

func differ[T comparable](a, b T) bool {
	var unknown T
	return a != unknown && b != unknown && a != b
}

func agree[T comparable](a, b T) bool {
	var unknown T
	return a != unknown && a == b
}

// markOf notes a path that exists. home is the volumes directory.
func markOf(found, home sighting) mark {
	besideHome := found.file.device == home.file.device
	noted := mark{
		Shape:    otherFile,
		Plain:    besideHome && !found.mount && !found.link,
		Volatile: found.inMemory && !besideHome,
	}
	if !home.inMemory {
		noted.Home = home.identity
	}
	if !found.info.IsDir() {
		return noted
	}
	noted.Shape = directory
	noted.Mount = found.mount
	if !noted.Volatile {
		noted.Identity = found.identity
		noted.Filled = found.contents == filled && !found.identity.known()
	}
	return noted
}

// trust is how far a step takes an operator's word for what is at a volume's path.
type trust uint8

const (
	// trustMark takes only what was noted.
	trustMark trust = iota
	// trustData also takes a copy: anything but an empty directory or a bare mount point.
	trustData
	// trustAnything accepts the loss of the data.
	trustAnything
)

// The ways out that a volume's problem names.
const (
	orGiveUp    = "or recover the volume and accept the loss, or delete it"
	ifUnmounted = "mount it and refresh the node, " + orGiveUp
	ifLost      = "bring its disk back and refresh the node, or restore a copy there and recover the volume, " + orGiveUp
	ifCopied    = "if that is its data, recover the volume; if not, " + ifLost
)

// loss says that what is at a volume's path is not known to be its data. It wraps a final failure.
type loss struct{ error }

func (l loss) Unwrap() error { return l.error }

func lost(format string, args ...any) error { return loss{final(format, args...)} }

func isLoss(err error) bool { return errors.As(err, new(loss)) }

// vouch returns a loss unless what exists at the path can be taken for the marked volume.
func (m mark) vouch(path string, found sighting, level trust) error {
	switch {
	case level == trustAnything:
		return nil
	case m.Shape != "" && found.info.IsDir() != (m.Shape == directory):
		return lost("%q is no longer a %s: %s", path, m.Shape, ifLost)
	case m.Shape == otherFile, m.Identity.confirms(found.identity):
		return nil
	case m.Mount && !found.mount, m.Volatile && !found.inMemory:
		return lost("nothing is mounted at %q, as it was: %s", path, ifUnmounted)
	case !m.Filled && !m.Identity.contradicts(found.identity):
		return nil
	case found.contents == empty:
		return lost("%q is an empty directory, and not known to be the volume's own: %s", path, ifLost)
	case level == trustMark && m.Identity.contradicts(found.identity):
		return lost("%q is not the directory that the volume had: %s", path, ifCopied)
	}
	return nil
}

// beyondPlugin reports whether calling create could only make new storage in the marked volume's place.
func (m mark) beyondPlugin(found, home sighting) bool {
	switch {
	case m.Volatile:
		return false
	case errors.Is(found.missing, fs.ErrNotExist):
		return m.Shape == "" || m.Plain || m.Home.contradicts(home.identity)
	}
	return m.Plain && m.Shape == directory && m.Identity.contradicts(found.identity)
}

//go:build linux

package loopcsi

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// shelf is a directory of volumes or of snapshots. Each is an image file and a record beside it. The
// record is written last and removed first, so a half-made image is never found.
type shelf string

// image is the record of a volume or a snapshot.
type image struct {
	ID      string
	Bytes   int64
	Created time.Time
	Source  source
	Tier    Tier   `json:",omitzero"`
	Path    string `json:"-"`
}

// source is what an image was copied from. At most one field is set.
type source struct{ Volume, Snapshot string }

var idPattern = regexp.MustCompile(`^[0-9a-f]{32}$`)

// openShelf makes the directory if it is missing. It resolves links, as the kernel does in a loop device's file name.
func openShelf(dir string) (shelf, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return "", err
	}
	err = os.MkdirAll(dir, 0o700)
	if err != nil {
		return "", err
	}
	dir, err = filepath.EvalSymlinks(dir)
	return shelf(dir), err
}

// idOf derives an ID from a name, so that a repeated call finds what the first one made.
func (d *Driver) idOf(name string) string {
	sum := sha256.Sum256([]byte(d.config.Node + "\x00" + name))
	return hex.EncodeToString(sum[:16])
}

func (s shelf) imagePath(id string) string  { return filepath.Join(string(s), id+".img") }
func (s shelf) recordPath(id string) string { return filepath.Join(string(s), id+".json") }

// find fails with NOT_FOUND if there is no such image.
func (s shelf) find(id string) (image, error) {
	missing := status.Errorf(codes.NotFound, "%q is not among this node's %s", id, filepath.Base(string(s)))
	if !idPattern.MatchString(id) {
		return image{}, missing
	}
	record, err := os.ReadFile(s.recordPath(id))
	if errors.Is(err, os.ErrNotExist) {
		return image{}, missing
	}
	if err != nil {
		return image{}, err
	}
	found := image{Path: s.imagePath(id)}
	err = json.Unmarshal(record, &found)
	return found, err
}

func isMissing(err error) bool { return status.Code(err) == codes.NotFound }

// list returns the images in order of ID.
func (s shelf) list() ([]image, error) {
	entries, err := os.ReadDir(string(s))
	if err != nil {
		return nil, err
	}
	var images []image
	for _, entry := range entries {
		id, isRecord := strings.CutSuffix(entry.Name(), ".json")
		if !isRecord {
			continue
		}
		found, err := s.find(id)
		if err != nil {
			return nil, err
		}
		images = append(images, found)
	}
	return images, nil
}

// add has fill make the file of a new image, and then records it. A failure leaves nothing.
func (s shelf) add(added image, fill func(path string) error) (image, error) {
	added.Created = time.Now()
	added.Path = s.imagePath(added.ID)
	err := os.WriteFile(added.Path, nil, 0o600)
	if err == nil {
		err = fill(added.Path)
	}
	if err == nil {
		err = s.save(added)
	}
	if err != nil {
		return image{}, errors.Join(err, s.remove(added.ID))
	}
	return added, nil
}

func (s shelf) save(saved image) error {
	record, err := json.Marshal(saved)
	if err != nil {
		return err
	}
	path := s.recordPath(saved.ID)
	err = os.WriteFile(path+".new", record, 0o600)
	if err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

// remove succeeds if there is no such image.
func (s shelf) remove(id string) error {
	if !idPattern.MatchString(id) {
		return nil
	}
	err := removeIfThere(s.recordPath(id))
	if err != nil {
		return err
	}
	return removeIfThere(s.imagePath(id))
}

// page returns one page of a listing, and the token of the next. A token is the ID at which its page starts.
func page(images []image, token string, most int32) ([]image, string, error) {
	if most < 0 {
		return nil, "", status.Error(codes.InvalidArgument, "max_entries is negative")
	}
	if token != "" && !idPattern.MatchString(token) {
		return nil, "", status.Errorf(codes.Aborted, "%q is not a token of this driver", token)
	}
	images = slices.DeleteFunc(images, func(listed image) bool { return listed.ID < token })
	if most == 0 || len(images) <= int(most) {
		return images, "", nil
	}
	return images[:most], images[most].ID, nil
}

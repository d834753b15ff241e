package specfile

import (
	"errors"
	"strings"

	"github.com/berth/berth/volume"
)

// sources remembers where in a file each field came from, or would have.
type sources struct {
	file   string
	places map[string]place // by the field's path, as validation names it
}

// find returns where a field came from, or else where the nearest field around it did.
func (s sources) find(path string) (at place, found bool) {
	for path != "" {
		at, found = s.places[path]
		if found {
			return at, true
		}
		path = path[:max(0, strings.LastIndexAny(path, ".["))]
	}
	return place{line: 1}, false
}

// locate reports a refusal's bad fields at the keys that they came from. It returns an error that
// names none of the file's fields as it is.
func (s sources) locate(err error) error {
	var refusal *volume.Refusal
	if !errors.As(err, &refusal) {
		return err
	}
	located := problems{file: s.file}
	seen := map[problem]bool{} // one key can feed several fields
	inFile := false
	for _, bad := range refusal.Fields {
		at, found := s.find(bad.Path)
		inFile = inFile || found
		if !seen[problem{at, bad.Problem}] {
			located.add(at, bad.Problem)
		}
		seen[problem{at, bad.Problem}] = true
	}
	if !inFile {
		return err
	}
	return located.err()
}

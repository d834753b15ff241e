package hostplugin

import (
	"path/filepath"
	"strings"

	"github.com/hashicorp/go-set/v3"
)

// slotsBy finds slots by a key that several may share.
type slotsBy[K comparable] map[K]*set.Set[slot]

func (m slotsBy[K]) add(key K, s slot) {
	if m[key] == nil {
		m[key] = set.New[slot](1)
	}
	m[key].Insert(s)
}

func (m slotsBy[K]) remove(key K, s slot) {
	if slots := m[key]; slots != nil {
		slots.Remove(s)
		if slots.Empty() {
			delete(m, key)
		}
	}
}

func (m slotsBy[K]) get(key K) []slot {
	if slots := m[key]; slots != nil {
		return slots.Slice()
	}
	return nil
}

// pathIndex finds the volumes whose paths, when they were last seen, may have overlapped a given one. It
// ignores letter case, so a caller checks what it finds.
type pathIndex struct {
	at, beneath slotsBy[string]
	byFile      slotsBy[fileID]
}

func newPathIndex() pathIndex {
	return pathIndex{at: slotsBy[string]{}, beneath: slotsBy[string]{}, byFile: slotsBy[fileID]{}}
}

func (x pathIndex) add(s slot, seen sighting) {
	for _, path := range seen.spellings {
		x.at.add(indexKey(path), s)
		for _, dir := range ancestors(indexKey(path)) {
			x.beneath.add(dir, s)
		}
	}
	if seen.file != (fileID{}) {
		x.byFile.add(seen.file, s)
	}
}

func (x pathIndex) remove(s slot, seen sighting) {
	for _, path := range seen.spellings {
		x.at.remove(indexKey(path), s)
		for _, dir := range ancestors(indexKey(path)) {
			x.beneath.remove(dir, s)
		}
	}
	x.byFile.remove(seen.file, s)
}

func (x pathIndex) near(seen sighting) []slot {
	slots := set.From(x.byFile.get(seen.file))
	for _, path := range seen.spellings {
		key := indexKey(path)
		slots.InsertSlice(x.at.get(key))
		slots.InsertSlice(x.beneath.get(key))
		for _, dir := range ancestors(key) {
			slots.InsertSlice(x.at.get(dir))
		}
	}
	return slots.Slice()
}

func indexKey(path string) string { return strings.ToLower(filepath.Clean(path)) }

// ancestors returns the directories above a clean path.
func ancestors(path string) []string {
	var dirs []string
	for filepath.Dir(path) != path {
		path = filepath.Dir(path)
		dirs = append(dirs, path)
	}
	return dirs
}

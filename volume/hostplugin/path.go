package hostplugin

import (
	"cmp"
	"path/filepath"
	"unicode/utf8"

	"github.com/berth/berth/internal/check"
)

// pathProblem says why a path cannot be recorded and reported, or returns "".
func pathProblem(path string) string {
	return cmp.Or(
		check.If(path == "", "is required"),
		check.Text(path),
		check.If(!utf8.ValidString(path), "is not valid UTF-8"),
		check.If(!filepath.IsAbs(path), "is not absolute"),
	)
}

// spellings returns a path as it is written, and with each leading part that exists resolved. So it
// shows both where the path ends up and which directories it passes on the way.
func spellings(path string) []string {
	all := []string{path}
	for _, dir := range append([]string{path}, ancestors(path)...) {
		resolved, err := filepath.EvalSymlinks(dir)
		if err != nil {
			continue
		}
		if resolved == dir {
			break
		}
		rest, err := filepath.Rel(dir, path)
		if err == nil {
			all = append(all, filepath.Join(resolved, rest))
		}
	}
	return all
}

// within reports whether a path is a directory or lies beneath it, by any of their spellings.
func within(dirs, paths []string) bool {
	for _, dir := range dirs {
		for _, path := range paths {
			relative, err := filepath.Rel(dir, path)
			if dir != "" && path != "" && err == nil && filepath.IsLocal(relative) {
				return true
			}
		}
	}
	return false
}

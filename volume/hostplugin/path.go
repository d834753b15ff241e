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

// within reports whether path is dir or lies beneath it, going by their text.
func within(dir, path string) bool {
	relative, err := filepath.Rel(dir, path)
	return dir != "" && path != "" && err == nil && filepath.IsLocal(relative)
}

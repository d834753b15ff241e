package internal

import (
	"go/doc/comment"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/shoenig/test/must"
)

func trimmedLines(text string) (lines []string) {
	for line := range strings.Lines(text) {
		lines = append(lines, strings.TrimSpace(line))
	}
	return lines
}

// The go doc command shows no example functions. So a package's comment has an excerpt of one, whose lines must
// be those that are compiled, in the same order.
func TestEachPublicPackageOpensWithAnExampleThatCompiles(t *testing.T) {
	for name := range imports(t) {
		if strings.Contains(name, "internal") || strings.HasPrefix(name, "examples/") {
			continue
		}
		t.Run(name, func(t *testing.T) {
			file, err := parser.ParseFile(token.NewFileSet(), filepath.Join("..", name, "doc.go"), nil, parser.ParseComments)
			must.NoError(t, err)
			blocks := new(comment.Parser).Parse(file.Doc.Text()).Content
			must.Greater(t, 1, len(blocks))
			excerpt, isCode := blocks[1].(*comment.Code)
			must.True(t, isCode, must.Sprint("the first paragraph is not followed by code"))

			examples, err := os.ReadFile(filepath.Join("..", name, "example_test.go"))
			must.NoError(t, err)
			rest := trimmedLines(string(examples))
			for _, line := range trimmedLines(excerpt.Text) {
				must.SliceContainsOp(t, rest, line)
				rest = rest[slices.Index(rest, line)+1:]
			}
		})
	}
}

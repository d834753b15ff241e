package internal

import (
	"go/ast"
	"go/parser"
	"go/token"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/shoenig/test/must"
)

// A pure package gives the same answers on every replica. It does no I/O, reads no clock, starts no
// goroutine and draws on no random source that its caller has not seeded.
var (
	impureImportRoots = []string{"crypto", "log", "net", "os", "runtime", "syscall", "unsafe"}
	pureImports       = []string{"crypto/sha256"}

	// impureNames lists, by import path, what reads the clock, starts a goroutine or a timer, or takes a random seed.
	impureNames = map[string][]string{
		"context":      {"AfterFunc", "WithDeadline", "WithDeadlineCause", "WithTimeout", "WithTimeoutCause"},
		"hash/maphash": {"Hash", "MakeSeed"},
		"time":         {"After", "AfterFunc", "LoadLocation", "Local", "NewTicker", "NewTimer", "Now", "Since", "Sleep", "Tick", "Until"},
	}

	// seededRandNames is all of math/rand and math/rand/v2 that leaves the global source alone.
	seededRandNames = []string{"New", "NewChaCha8", "NewPCG", "NewSource", "NewZipf", "ChaCha8", "PCG", "Rand", "Source", "Source64", "Zipf"}
)

// toleratedImpurities is by package. The hash trie's seed decides only an order that nothing may depend on.
var toleratedImpurities = map[string][]string{"internal/persist": {"uses hash/maphash.MakeSeed"}}

func isImpureImport(importPath string) bool {
	root, _, _ := strings.Cut(importPath, "/")
	return slices.Contains(impureImportRoots, root) && !slices.Contains(pureImports, importPath)
}

func isImpureName(importPath, name string) bool {
	if importPath == "math/rand" || importPath == "math/rand/v2" {
		return !slices.Contains(seededRandNames, name)
	}
	return slices.Contains(impureNames[importPath], name)
}

// impurities lists what keeps a file from being pure.
func impurities(t *testing.T, file *ast.File) (found []string) {
	importPaths := map[string]string{} // by the name that the file uses
	for _, spec := range file.Imports {
		importPath, err := strconv.Unquote(spec.Path.Value)
		must.NoError(t, err)
		name := path.Base(strings.TrimSuffix(importPath, "/v2"))
		if spec.Name != nil {
			name = spec.Name.Name
		}
		importPaths[name] = importPath
		if isImpureImport(importPath) {
			found = append(found, "imports "+importPath)
		}
		if name == "." {
			found = append(found, "hides what it uses of "+importPath)
		}
	}
	for node := range ast.Preorder(file) {
		switch node := node.(type) {
		case *ast.GoStmt:
			found = append(found, "has a go statement")
		case *ast.SelectorExpr:
			if node.Sel.Name == "Go" {
				found = append(found, "uses a method named Go")
			}
			qualifier, isName := node.X.(*ast.Ident)
			if isName && isImpureName(importPaths[qualifier.Name], node.Sel.Name) {
				found = append(found, "uses "+importPaths[qualifier.Name]+"."+node.Sel.Name)
			}
		}
	}
	return found
}

func TestTheCoreIsPure(t *testing.T) {
	for name := range floors {
		sources, err := filepath.Glob(filepath.Join("..", name, "*.go"))
		must.NoError(t, err)
		sources = slices.DeleteFunc(sources, func(source string) bool { return strings.HasSuffix(source, "_test.go") })
		var found []string
		for _, source := range sources {
			file, err := parser.ParseFile(token.NewFileSet(), source, nil, parser.SkipObjectResolution)
			must.NoError(t, err)
			found = append(found, impurities(t, file)...)
		}
		must.Eq(t, toleratedImpurities[name], found, must.Sprint("in ", name))
	}
}

func TestEachImpurityIsFound(t *testing.T) {
	for source, want := range map[string][]string{
		`func f() { go f() }`: {"has a go statement"},
		`import "sync"; func f(group *sync.WaitGroup) { group.Go(nil) }`:  {"uses a method named Go"},
		`import "context"; var stop = context.AfterFunc(nil, nil)`:        {"uses context.AfterFunc"},
		`import "context"; var ctx, cancel = context.WithTimeout(nil, 1)`: {"uses context.WithTimeout"},
		`import "math/rand"; var n = rand.Intn(6)`:                        {"uses math/rand.Intn"},
		`import "math/rand/v2"; var n = rand.N(6)`:                        {"uses math/rand/v2.N"},
		`import dice "math/rand/v2"; var roll = dice.IntN`:                {"uses math/rand/v2.IntN"},
		`import . "math/rand/v2"; var n = IntN(6)`:                        {"hides what it uses of math/rand/v2"},
		`import "hash/maphash"; var seed = maphash.MakeSeed()`:            {"uses hash/maphash.MakeSeed"},
		`import "crypto/rand"; var text = rand.Text()`:                    {"imports crypto/rand"},
		`import "time"; var now = time.Now()`:                             {"uses time.Now"},
		`import "os/exec"; var command = exec.Command("ls")`:              {"imports os/exec"},

		`import "math/rand/v2"; var n = rand.New(rand.NewPCG(1, 2)).IntN(6)`: nil,
		`import "crypto/sha256"; var sum = sha256.Sum256(nil)`:               nil,
	} {
		file, err := parser.ParseFile(token.NewFileSet(), "sample.go", "package sample; "+source, parser.SkipObjectResolution)
		must.NoError(t, err)
		must.Eq(t, want, impurities(t, file), must.Sprint(source))
	}
}

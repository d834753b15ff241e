// Package internal holds the tests that concern the module as a whole.
package internal

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/shoenig/test/must"
)

const module = "github.com/berth/berth/"

// floors places each package of the core. A package may import only from lower floors.
var floors = map[string]int{
	"internal/check": 0, "internal/enum": 0, "internal/persist": 0, "internal/rules": 0,
	"internal/constraint": 1, "volume": 2, "fingerprint": 3, "claims": 4,
	"internal/wire": 5, "internal/state": 6, "internal/admit": 7, "internal/transition": 8, "internal/head": 9,
	"statestore": 10, "feasibility": 11, "placement": 11,
}

// goTool runs the go command at the module's root.
func goTool(t *testing.T, args ...string) string {
	var problems strings.Builder
	command := exec.CommandContext(t.Context(), "go", args...)
	command.Dir, command.Stderr = "..", &problems
	out, err := command.Output()
	must.NoError(t, err, must.Sprint(problems.String()))
	return string(out)
}

// imports returns what each package of the module imports, apart from its tests.
func imports(t *testing.T) map[string][]string {
	all := map[string][]string{}
	for line := range strings.Lines(goTool(t, "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, "./...")) {
		paths := strings.Fields(line)
		all[strings.TrimPrefix(paths[0], module)] = paths[1:]
	}
	return all
}

func TestTheCoreImportsDownwards(t *testing.T) {
	all := imports(t)
	for name, floor := range floors {
		must.MapContainsKey(t, all, name)
		for _, path := range all[name] {
			if ours, found := strings.CutPrefix(path, module); found {
				below, inCore := floors[ours]
				must.True(t, inCore && below < floor, must.Sprint(name, " imports ", ours))
			}
		}
	}
}

func TestTheCoresDependencies(t *testing.T) {
	modules := strings.Fields(goTool(t, "list", "-deps", "-f", "{{with .Module}}{{if not .Main}}{{.Path}}{{end}}{{end}}", "./feasibility", "./placement"))
	slices.Sort(modules)
	must.Eq(t, []string{
		"github.com/hashicorp/go-immutable-radix", // by go-memdb
		"github.com/hashicorp/go-memdb",
		"github.com/hashicorp/go-set/v3",
		"github.com/hashicorp/go-version",
		"github.com/hashicorp/golang-lru", // by go-immutable-radix
	}, slices.Compact(modules))
}

func TestExamplesUseThePublicAPIAlone(t *testing.T) {
	for name, paths := range imports(t) {
		for _, path := range paths {
			must.False(t, strings.HasPrefix(name, "examples/") && strings.HasPrefix(path, module+"internal"), must.Sprint(name, " imports ", path))
		}
	}
}

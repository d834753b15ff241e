package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/shoenig/test/must"

	"github.com/berth/berth/statestore"
	"github.com/berth/berth/statestore/storetest"
)

func TestScenarios(t *testing.T) {
	paths, err := filepath.Glob("testdata/*/*.txt")
	must.NoError(t, err)
	must.SliceNotEmpty(t, paths)
	for name, backend := range map[string]statestore.Backend{"memdb": statestore.MemDB(), "tree": statestore.Tree()} {
		for _, path := range paths {
			t.Run(name+"/"+filepath.Base(path), func(t *testing.T) {
				must.NoError(t, replay(path, newWorld(backend), storetest.CheckInvariants))
			})
		}
	}
}

func TestWhatIsPrinted(t *testing.T) {
	t.Chdir(t.TempDir())
	for scenario, want := range map[string]string{
		"\ufeff# comment\r\n\r\nnode\tn1 \r\nstate v =>  ready|not-found": "",
		"node n1\nalloc a\nfeasible a => none\nbogus":                     "s:3: got n1, want none",
		"# comment\rdelete v":         "s:2: got not-found, want ok",
		"delete v":                    "s:1: got not-found, want ok",
		"node n1 => \x1b[2J":          `s:1: got ok, want \x1b[2J`,
		"":                            "s: the file has no commands",
		"nod n1":                      `s:1: unknown command "nod"`,
		"node":                        "s:1: node: needs a node",
		"node n1 =>":                  "s:1: => needs a command before it and an answer after it",
		"node n1 colour=red":          `s:1: node: unexpected "colour=red"`,
		"node n1 pool=a pool=b":       "s:1: node: pool= is given twice",
		"node n1 meta.rack":           `s:1: node: "rack" is not of the form KEY=VALUE`,
		"node n\xe9":                  "s:1: the line is not UTF-8",
		"csi-node n1 p limit=x":       `s:1: csi-node: limit="x" is not a whole number`,
		"place a n1 => invalid":       `s:1: place: alloc "a" is not declared`,
		"commit P":                    `s:1: commit: plan "P" is not open`,
		"alloc a nfs:v":               `s:1: alloc: "nfs" is not one of host, csi`,
		"hold attach:v:n1 => unknown": "s:1: got stale, want unknown",
	} {
		must.NoError(t, os.WriteFile("s", []byte(scenario), 0o600))
		var out strings.Builder
		must.EqOp(t, want == "", replayAll(&out, []string{"s"}))
		if want == "" {
			must.EqOp(t, "1 passed, 0 failed\n", out.String())
		} else {
			must.EqOp(t, want+"\n0 passed, 1 failed\n", out.String())
		}
	}
}

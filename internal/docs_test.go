package internal

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/shoenig/test/must"
)

var (
	goBlock   = regexp.MustCompile("(?ms)^```go\n(.*?)^```\n(?:\n```text\n(.*?)^```\n)?")
	localLink = regexp.MustCompile(`\]\(([^):#]+)(?:#[^)]*)?\)`)
)

// pages returns the text of the README and of every doc, by path.
func pages(t *testing.T) map[string]string {
	paths, err := filepath.Glob("../docs/*.md")
	must.NoError(t, err)
	all := map[string]string{}
	for _, path := range append(paths, "../README.md") {
		text, err := os.ReadFile(path)
		must.NoError(t, err)
		all[path] = string(text)
	}
	return all
}

// Each Go block is a whole file. One that is followed by a text block is run, and must print that.
func TestTheGoInTheDocsCompiles(t *testing.T) {
	dir := t.TempDir()
	files, outputs := map[string]string{}, map[string]string{}
	var packages []string
	for path, text := range pages(t) {
		for i, block := range goBlock.FindAllStringSubmatch(text, -1) {
			name := fmt.Sprintf("%s-%d", filepath.Base(path), i+1)
			must.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(block[1]), 0o600))
			files["examples/"+name+"/block.go"] = filepath.Join(dir, name)
			if packages = append(packages, "./examples/"+name); block[2] != "" {
				outputs["./examples/"+name] = block[2]
			}
		}
	}
	must.MapContainsKey(t, outputs, "./examples/README.md-1")
	overlay, err := json.Marshal(map[string]map[string]string{"Replace": files})
	must.NoError(t, err)
	must.NoError(t, os.WriteFile(filepath.Join(dir, "overlay"), overlay, 0o600))
	flag := "-overlay=" + filepath.Join(dir, "overlay")
	goTool(t, append([]string{"build", flag}, packages...)...)
	for name, want := range outputs {
		must.EqOp(t, want, goTool(t, "run", flag, name))
	}
}

func TestLinksLeadSomewhereAndTheReadmeListsEveryDoc(t *testing.T) {
	all := pages(t)
	for path, text := range all {
		for _, link := range localLink.FindAllStringSubmatch(goBlock.ReplaceAllString(text, ""), -1) {
			_, err := os.Stat(filepath.Join(filepath.Dir(path), link[1]))
			must.NoError(t, err, must.Sprint("in ", path))
		}
		if doc, found := strings.CutPrefix(filepath.ToSlash(path), "../docs/"); found {
			must.True(t, strings.Contains(all["../README.md"], "(docs/"+doc+")"), must.Sprint(doc))
		}
	}
}

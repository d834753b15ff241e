package internal

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/shoenig/test"
	"github.com/shoenig/test/must"
)

var (
	fencedBlock = regexp.MustCompile("(?ms)^```(\\w*) ?(\\S*)\n(.*?)^```\n")
	localLink   = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notInAnchor = regexp.MustCompile(`[^\pL\pN _-]`)
)

// pages returns the text of the README, the changelog and every doc, by path.
func pages(t *testing.T) map[string]string {
	paths, err := filepath.Glob("../docs/*.md")
	must.NoError(t, err)
	all := map[string]string{}
	for _, path := range append(paths, "../README.md", "../CHANGELOG.md") {
		text, err := os.ReadFile(path)
		must.NoError(t, err)
		all[path] = string(text)
	}
	return all
}

// block is fenced text. Its opening fence gives its language, and may go on to name a file.
type block struct{ language, file, text string }

func blocksOf(page string) (blocks []block) {
	for _, found := range fencedBlock.FindAllStringSubmatch(page, -1) {
		blocks = append(blocks, block{language: found[1], file: found[2], text: found[3]})
	}
	return blocks
}

// A Go block that names no file is a whole package. If it is a program and the next block is text, it must print that.
func TestTheGoInTheDocsCompiles(t *testing.T) {
	dir := t.TempDir()
	files, outputs := map[string]string{}, map[string]string{}
	var packages []string
	for path, text := range pages(t) {
		blocks := append(blocksOf(text), block{})
		for i, b := range blocks {
			if b.language != "go" || b.file != "" {
				continue
			}
			name := fmt.Sprintf("%s-%d", filepath.Base(path), i+1)
			must.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(b.text), 0o600))
			files["examples/"+name+"/block.go"] = filepath.Join(dir, name)
			packages = append(packages, "./examples/"+name)
			if next := blocks[i+1]; next.language == "text" && strings.HasPrefix(b.text, "package main\n") {
				outputs["./examples/"+name] = next.text
			}
		}
	}
	must.MapContainsKey(t, outputs, "./examples/README.md-2")
	overlay, err := json.Marshal(map[string]map[string]string{"Replace": files})
	must.NoError(t, err)
	must.NoError(t, os.WriteFile(filepath.Join(dir, "overlay"), overlay, 0o600))
	flag := "-overlay=" + filepath.Join(dir, "overlay")
	goTool(t, append([]string{"build", flag}, packages...)...)
	for name, want := range outputs {
		must.EqOp(t, want, goTool(t, "run", flag, name))
	}
}

func anchorsOf(page string) (anchors []string) {
	for _, found := range heading.FindAllStringSubmatch(fencedBlock.ReplaceAllString(page, ""), -1) {
		anchors = append(anchors, strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(found[1]), ""), " ", "-"))
	}
	return anchors
}

func TestLinksLeadSomewhereAndTheReadmeListsEveryDoc(t *testing.T) {
	all := pages(t)
	for path, text := range all {
		for _, link := range localLink.FindAllStringSubmatch(fencedBlock.ReplaceAllString(text, ""), -1) {
			target, anchor := path, link[2]
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(path), link[1])
			}
			_, err := os.Stat(target)
			test.NoError(t, err, test.Sprint("in ", path))
			if anchor != "" {
				test.SliceContainsOp(t, anchorsOf(all[target]), anchor, test.Sprint(path, " links to ", target))
			}
		}
		if doc, found := strings.CutPrefix(filepath.ToSlash(path), "../docs/"); found {
			test.True(t, strings.Contains(all["../README.md"], "(docs/"+doc+")"), test.Sprint(doc))
		}
	}
}

//go:build unix

package internal

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/shoenig/test/must"
)

// readersModule is the directory of someone who follows a page: a module outside the checkout, which uses it.
type readersModule struct {
	t   *testing.T
	dir string
}

// newReadersModule starts with all the library's requirements, so that nothing need be downloaded.
func newReadersModule(t *testing.T, name string) readersModule {
	m := readersModule{t, t.TempDir()}
	checkout, err := filepath.Abs("..")
	must.NoError(t, err)
	for _, file := range []string{"go.mod", "go.sum"} {
		text, err := os.ReadFile(filepath.Join(checkout, file))
		must.NoError(t, err)
		m.save(file, string(text))
	}
	library := strings.TrimSuffix(module, "/")
	m.run("go", "mod", "edit", "-module", name, "-require", library+"@v0.0.0", "-replace", library+"="+checkout)
	return m
}

func (m readersModule) save(file, text string) {
	path := filepath.Join(m.dir, file)
	must.NoError(m.t, os.MkdirAll(filepath.Dir(path), 0o700))
	must.NoError(m.t, os.WriteFile(path, []byte(text), 0o600))
}

func (m readersModule) run(program string, args ...string) string {
	var problems strings.Builder
	command := exec.CommandContext(m.t.Context(), program, args...)
	command.Dir, command.Stderr = m.dir, &problems
	out, err := command.Output()
	must.NoError(m.t, err, must.Sprintf("%s\n%s%s", command, out, &problems))
	return string(out)
}

// follow saves each block that names a file, and replays each console block, in the order of the page.
func (m readersModule) follow(page string) {
	for _, b := range blocksOf(page) {
		if b.file != "" {
			m.save(b.file, b.text)
		}
		if b.language == "console" {
			for _, exchange := range strings.Split("\n"+strings.TrimSuffix(b.text, "\n"), "\n$ ")[1:] {
				command, output, _ := strings.Cut(exchange, "\n")
				m.replay(command, output)
			}
		}
	}
}

// replay runs a command, which must succeed, and print the output if any is shown.
func (m readersModule) replay(command, output string) {
	switch command {
	case "go mod tidy": // it would use the network
		return
	case "go test":
		command += " -rapid.seed=1 -rapid.checks=10"
	}
	command, needsRoot := strings.CutPrefix(command, "sudo ")
	if needsRoot {
		m.needMounts()
	}
	printed := m.run("sh", "-c", command)
	if output != "" {
		must.EqOp(m.t, output+"\n", printed, must.Sprint(command))
	}
}

// needMounts skips the rest of the test unless it can mount, or fails it if mounts are required.
func (m readersModule) needMounts() {
	err := exec.CommandContext(m.t.Context(), "unshare", "-m", "test", "-w", "/dev/loop-control").Run()
	if err != nil && os.Getenv("BERTH_REQUIRE_MOUNTS") == "" {
		m.t.Skip("the earlier steps passed, and the rest need root and loop devices")
	}
	must.NoError(m.t, err)
}

func TestTheTutorialCanBeFollowed(t *testing.T) {
	m := newReadersModule(t, "minisched")
	m.follow(pages(t)["../docs/tutorial.md"])
	must.FileExists(t, filepath.Join(m.dir, "data", "store.db"))
}

func TestTheRecipesWork(t *testing.T) {
	m := newReadersModule(t, "recipes")
	m.follow(pages(t)["../docs/recipes.md"])
	must.NoError(t, os.CopyFS(m.dir, os.DirFS("testdata/recipes")))
	m.run("go", "test")
}

func TestOnlyThePagesThatAreFollowedNameFiles(t *testing.T) {
	for path, text := range pages(t) {
		namesFiles := slices.ContainsFunc(blocksOf(text), func(b block) bool { return b.file != "" })
		must.EqOp(t, path == "../docs/tutorial.md" || path == "../docs/recipes.md", namesFiles, must.Sprint(path))
	}
}

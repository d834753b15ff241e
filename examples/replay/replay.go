package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/feasibility"
	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

// world is a store, and what a scenario has declared beside it.
type world struct {
	backend statestore.Backend
	store   *statestore.Store
	nodes   map[volume.NodeID]*fingerprint.Node
	allocs  map[string]claims.Alloc
	plans   map[string]*feasibility.Plan
	held    map[string]claims.Step
}

func newWorld(backend statestore.Backend) *world {
	return &world{
		backend: backend, store: statestore.NewOn(backend),
		nodes: map[volume.NodeID]*fingerprint.Node{}, allocs: map[string]claims.Alloc{},
		plans: map[string]*feasibility.Plan{}, held: map[string]claims.Step{},
	}
}

// A command returns its answer, or "" for ok. An error that is a refusal is an answer too.
type command func(*world, *words) (string, error)

var commands = map[string]command{
	"node": (*world).node, "csi-node": (*world).csiNode, "csi-controller": (*world).csiController,
	"host-plugin": (*world).hostPlugin, "report": (*world).report, "unreport": (*world).unreport,
	"remove-node": (*world).removeNode, "fence": (*world).fence, "unfence": (*world).unfence, "dismiss": (*world).dismiss,

	"register-csi": (*world).registerCSI, "create-host": (*world).createHost, "register-host": (*world).registerHost,
	"candidates": (*world).candidates, "set-topology": (*world).setTopology, "move": (*world).move,
	"delete": (*world).delete, "deregister": (*world).deregister,
	"state": (*world).state, "node-of": (*world).nodeOf, "claims": (*world).claims,
	"grow": (*world).grow, "disown": (*world).disown, "owner": (*world).owner, "volumes": (*world).volumes,
	"pause": (*world).pause, "resume": (*world).resume, "retire": (*world).retire,
	"cordon": (*world).cordon, "uncordon": (*world).uncordon, "quota": (*world).quota,

	"alloc": (*world).declare, "feasible": (*world).feasible, "check": (*world).check, "place": (*world).place,
	"stop": (*world).stop, "plan": (*world).openPlan, "commit": (*world).commit, "import": (*world).importAlloc,
	"release": (*world).release, "mount": (*world).mount, "forget": (*world).forget,
	"can-start": (*world).canStart, "unpin": (*world).unpin,

	"steps": (*world).steps, "done": (*world).done, "fail": (*world).failStep, "hold": (*world).hold, "restart": (*world).restart,
}

// replay runs a file up to its first mismatch. If audit is not nil it must pass after each command.
func replay(path string, w *world, audit func(*statestore.View) error) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	text, _, err := transform.String(unicode.BOMOverride(transform.Nop), string(data))
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	ran, number := 0, 0
	for line := range strings.Lines(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)) {
		line, number = strings.TrimSpace(line), number+1
		if line == "" || line[0] == '#' {
			continue
		}
		ran++
		err := w.run(line)
		if err == nil && audit != nil {
			err = audit(w.store.View())
		}
		if err != nil {
			return fmt.Errorf("%s:%d: %w", path, number, err)
		}
	}
	if ran == 0 {
		return fmt.Errorf("%s: the file has no commands", path)
	}
	return nil
}

func (w *world) run(line string) error {
	if !utf8.ValidString(line) {
		return errors.New("the line is not UTF-8")
	}
	fields, want := strings.Fields(line), "ok"
	if arrow := slices.Index(fields, "=>"); arrow >= 0 {
		fields, want = fields[:arrow], strings.Join(fields[arrow+1:], " ")
	}
	if len(fields) == 0 || want == "" {
		return errors.New("=> needs a command before it and an answer after it")
	}
	do, known := commands[fields[0]]
	if !known {
		return fmt.Errorf("unknown command %.64q", fields[0])
	}
	args := &words{rest: fields[1:]}
	got, err := do(w, args)
	if problem := args.finish(); problem != nil {
		return fmt.Errorf("%s: %w", fields[0], problem)
	}
	if reason := volume.ReasonOf(err); reason != 0 {
		got = reason.String()
	} else if err != nil {
		return err
	}
	if got = cmp.Or(got, "ok"); !slices.Contains(strings.Split(want, "|"), got) {
		return fmt.Errorf("got %s, want %s", printable(got), printable(want))
	}
	return nil
}

// printable escapes what would drive a terminal.
func printable(text string) string {
	quoted := strconv.QuoteToGraphic(text)
	return quoted[1 : len(quoted)-1]
}

func (w *world) apply(batch ...statestore.Command) (string, error) {
	_, err := w.store.Apply(batch...)
	return "", err
}

// list spells a list as an answer.
func list[S ~string](items []S) string {
	names := make([]string, len(items))
	for i, item := range items {
		names[i] = string(item)
	}
	slices.Sort(names)
	return cmp.Or(strings.Join(names, " "), "none")
}

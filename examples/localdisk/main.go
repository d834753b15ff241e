// Localdisk takes a host volume through its whole life, all under a temporary directory: it creates
// the volume from a specification, claims it, writes to it, restarts the node's side, reads the data
// back, and deletes it.
//
//	go run ./examples/localdisk [SPECFILE]
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"time"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/placement"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
	"github.com/berth/berth/volume/hostplugin"
	"github.com/berth/berth/volume/specfile"
)

// defaultID is a UUID, since plugins that were written for Nomad may refuse any other ID.
const defaultID = "6f1c2a9e-4b7d-4e35-9a08-d3c5b1e7f240"

const defaultSpec = `
type      = "host"
name      = "scratch"
plugin_id = "mkdir"

parameters {
  mode = "0750"
}
`

func main() {
	if err := run(os.Args[1:], os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, "localdisk:", err)
		os.Exit(1)
	}
}

func run(args []string, out io.Writer) (err error) {
	say := func(words ...any) { _, _ = fmt.Fprintln(out, words...) }
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()

	spec, err := readSpec(args, say)
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "localdisk")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()

	// The one node takes whatever ID and pool the specification asks for.
	store := statestore.New()
	node := &agent{store: store, dir: dir, id: cmp.Or(spec.Node, "local"), pool: spec.Pool}
	if err := node.start(ctx); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, node.stop()) }()

	placer := placement.Placer{Store: store, Commit: store.Commit}
	if _, err := placer.Submit(ctx, placement.Submission{Action: placement.Create, Spec: spec}); err != nil {
		return err
	}
	if _, err := store.WaitReady(ctx, spec.Key()); err != nil {
		return err
	}
	say("created", spec.Name, "on", node.id)

	alloc := claims.Alloc{ID: "writer", Namespace: spec.Namespace, Requests: []volume.Request{requestFor(spec)}}
	if _, err := store.Apply(statestore.Place{Alloc: alloc, Node: node.id}); err != nil {
		return err
	}
	view, err := store.WaitCanStart(ctx, alloc.ID)
	if err != nil {
		return err
	}
	path := view.ClaimsOfAlloc(alloc.ID)[0].Path
	say("claimed it at", path)
	if err := os.WriteFile(filepath.Join(path, "greeting"), []byte("hello"), 0o600); err != nil {
		return err
	}
	say("wrote hello")

	if err := errors.Join(node.stop(), node.start(ctx)); err != nil {
		return err
	}
	if _, err := store.WaitReady(ctx, spec.Key()); err != nil {
		return err
	}
	data, err := os.ReadFile(filepath.Join(path, "greeting"))
	if err != nil {
		return err
	}
	say("restarted the node, and read", string(data))

	// With the incarnation named, a late copy of this command cannot hit a later volume with the same ID.
	made, _ := view.Volume(spec.Key())
	remove := statestore.DeleteVolume{Volume: spec.Key(), Incarnation: made.Status.Incarnation}
	if _, err := store.Apply(statestore.Release{Alloc: alloc.ID}, remove); err != nil {
		return err
	}
	if err := waitGone(ctx, store, spec.Key()); err != nil {
		return err
	}
	left, err := os.ReadDir(filepath.Dir(path))
	if err == nil {
		say("deleted it, which leaves", len(left), "volumes on disk")
	}
	return err
}

// readSpec returns a volume that can be made without leaving the temporary directory.
func readSpec(args []string, say func(...any)) (volume.Spec, error) {
	file, err := readFile(args)
	if err != nil {
		return volume.Spec{}, err
	}
	if file.Spec.Path != "" {
		return volume.Spec{}, errors.New("this example stays inside its temporary directory, so it takes no host_path")
	}
	file, err = file.For(volume.Created)
	if err != nil {
		return volume.Spec{}, err
	}
	for _, warning := range file.Warnings {
		say("warning:", warning)
	}
	spec := file.Spec
	if spec.Kind != volume.Host || spec.Plugin != hostplugin.Mkdir {
		return volume.Spec{}, errors.New(`this example runs no outside plugin: it needs type = "host" and plugin_id = "mkdir"`)
	}
	spec.ID = cmp.Or(spec.ID, defaultID)
	return spec, nil
}

func readFile(args []string) (specfile.File, error) {
	if len(args) == 0 {
		return specfile.Read("the default specification", strings.NewReader(defaultSpec))
	}
	if len(args) > 1 {
		return specfile.File{}, errors.New("usage: localdisk [SPECFILE]")
	}
	opened, err := os.Open(args[0])
	if err != nil {
		return specfile.File{}, err
	}
	defer func() { _ = opened.Close() }()
	return specfile.Read(args[0], opened)
}

// requestFor asks to write files, in a mode that the volume offers if it has one.
func requestFor(spec volume.Spec) volume.Request {
	request := volume.Request{Name: "data", Kind: volume.Host, Source: spec.Name}
	for _, offered := range spec.Capabilities {
		if offered.Access != volume.SingleNodeReaderOnly && offered.Attachment == volume.FileSystem {
			request.Access = offered.Access
		}
	}
	return request
}

func waitGone(ctx context.Context, store *statestore.Store, key volume.Key) (err error) {
	for view := store.View(); err == nil; view, err = store.WaitNext(ctx, view) {
		if _, exists := view.Volume(key); !exists {
			break
		}
	}
	return err
}

package hostplugin

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/volume"
)

// plugin makes and destroys storage. Both calls are idempotent.
type plugin interface {
	create(context.Context, record) (claims.Outcome, error)
	delete(context.Context, record) error
}

// discovery is what came of fingerprinting an executable.
type discovery struct {
	version string
	// prefills is the plugin's word that old files in a new volume are meant to be there.
	prefills bool
	problem  error
}

// discover replaces the known executables with those in the plugin directory now.
func (n *Node) discover(ctx context.Context) error {
	if n.config.PluginDir == "" {
		return nil
	}
	files, dirError := os.ReadDir(n.config.PluginDir)
	if dirError != nil {
		dirError = fmt.Errorf("cannot list the plugins: %w", dirError)
	}
	var mu sync.Mutex
	plugins := map[volume.PluginID]discovery{}
	sideBySide(files, func(file os.DirEntry) {
		if file.IsDir() {
			return
		}
		id := volume.PluginID(file.Name())
		found := discovery{problem: errors.New("the built-in plugin of that name hides it")}
		if id != Mkdir {
			found = executable{id, &n.config}.fingerprint(ctx)
		}
		mu.Lock()
		defer mu.Unlock()
		plugins[id] = found
	})
	if err := ctx.Err(); err != nil {
		return err
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.plugins = plugins
	n.dirError = dirError
	return nil
}

// plugin returns a plugin that answers fingerprint. One that has not yet is asked now, so that
// repairing it is enough for a retry to succeed.
func (n *Node) plugin(ctx context.Context, id volume.PluginID) (plugin, error) {
	if id == Mkdir {
		return mkdir{n}, nil
	}
	program := executable{id, &n.config}
	n.mu.Lock()
	found := n.plugins[id]
	n.mu.Unlock()
	if found.version != "" {
		return program, nil
	}
	found = program.fingerprint(ctx)
	if found.problem != nil {
		return nil, fmt.Errorf("plugin %q is not available: %w", id, found.problem)
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.plugins[id] = found
	return program, nil
}

func (n *Node) prefills(id volume.PluginID) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.plugins[id].prefills
}

// awaitStray returns once no plugin that an earlier program started for the slot is running.
func (n *Node) awaitStray(ctx context.Context, s slot) error {
	return awaitStrayCall(ctx, callLockFile(n.config.StateDir, s), n.config.OperationTimeout)
}

// callCreate fails for good if a volume that has a path is given another.
func (n *Node) callCreate(ctx context.Context, r record) (claims.Outcome, error) {
	p, err := n.plugin(ctx, r.Plugin)
	if err != nil {
		return claims.Outcome{}, err
	}
	outcome, err := p.create(ctx, r)
	if err != nil || r.unfinished() {
		return outcome, err
	}
	if !r.isAt(outcome.Path) {
		return claims.Outcome{}, final("plugin %s: create: it answered with %q, but the volume's data is at %q", r.Plugin, outcome.Path, r.Path)
	}
	outcome.Path = r.Path
	return outcome, nil
}

// sideBySide does work for each item, several at a time so that one that hangs holds up no other.
func sideBySide[T any](items []T, work func(T)) {
	const width = 16
	var group sync.WaitGroup
	running := make(chan struct{}, width)
	for _, item := range items {
		running <- struct{}{}
		group.Go(func() {
			defer func() { <-running }()
			work(item)
		})
	}
	group.Wait()
}

package hostplugin

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"sync"
)

// neighbour is another volume that has a path on the node.
type neighbour struct {
	slot       slot
	name, path string
	static     bool
}

// neighbours returns the static volumes, and those of the slots that have a path, but for one.
func (n *Node) neighbours(slots []slot, except slot) []neighbour {
	var all []neighbour
	for name, static := range n.config.Static {
		all = append(all, neighbour{name: name, path: static.Path, static: true})
	}
	for _, s := range slots {
		e, _ := n.entry(s)
		if s != except && !e.unfinished() {
			all = append(all, neighbour{slot: s, name: e.Name, path: e.Path})
		}
	}
	return all
}

// findNeighbour returns one whose path matches, or a zero one. unsure says that some path did not answer,
// and was judged by its text alone.
func (n *Node) findNeighbour(ctx context.Context, all []neighbour, matches func(neighbour, sighting) bool) (match neighbour, unsure error) {
	var mu sync.Mutex
	sideBySide(all, func(other neighbour) {
		found, err := n.look(ctx, other.path)
		mu.Lock()
		defer mu.Unlock()
		if matches(other, found) && other.name > match.name {
			match = other
		}
		if err != nil {
			unsure = err
		}
	})
	return match, unsure
}

// requireFree fails for good if r's path is, holds or lies in another dynamic volume's, or is a static
// volume's. A directory that mkdir makes may not hold a static volume either, or it could never be deleted.
// The caller has the turn of newPaths.
func (n *Node) requireFree(ctx context.Context, r record, found sighting) error {
	n.mu.Lock()
	near := n.paths.near(found)
	n.mu.Unlock()
	other, _ := n.findNeighbour(ctx, n.neighbours(near, slotOf(r.ID)), func(other neighbour, theirs sighting) bool {
		switch {
		case !other.static:
			return found.overlaps(theirs)
		case r.Plugin == Mkdir && !r.Adopted:
			return found.holds(theirs)
		}
		return found.is(theirs)
	})
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case other.name != "":
		return final("%q overlaps the volume %q, at %q: use another path", r.Path, other.name, other.path)
	case n.beingCleared(found):
		return fmt.Errorf("a deletion that is under way may reach %q", r.Path)
	}
	return nil
}

// putAtNewPath records a volume, if its path is free.
func (n *Node) putAtNewPath(ctx context.Context, e entry) error {
	return n.inTurn(ctx, newPaths, "", func() error {
		if err := n.requireFree(ctx, e.record, e.seen); err != nil {
			return err
		}
		return n.put(e)
	})
}

// reach returns the paths that a delete of r may remove. An executable is free to ignore the path that it
// is given, and build one as it does at create.
func (r record) reach() []string {
	paths := []string{r.usualPath()}
	if r.Plugin == Mkdir {
		return paths
	}
	if !r.madeHere() && filepath.IsLocal(r.Name) {
		paths = append(paths, filepath.Join(r.VolumesDir, r.Name))
	}
	paths = append(paths, r.Path, r.MadeAt)
	return slices.DeleteFunc(paths, func(path string) bool { return path == "" })
}

// whileClear runs a deletion if nothing in its reach is or holds another volume's directory, and lets no
// volume come there meanwhile.
func (n *Node) whileClear(ctx context.Context, r record, deletion func() error) error {
	var reach []sighting
	for _, path := range r.reach() {
		found, err := n.look(ctx, path)
		if err != nil && r.Plugin == Mkdir {
			return err // an executable may well be able to unmount it
		}
		reach = append(reach, found)
	}
	own := slotOf(r.ID)
	err := n.inTurn(ctx, newPaths, "", func() error {
		n.setClearing(own, reach)
		return nil
	})
	if err != nil {
		return err
	}
	defer n.setClearing(own, nil)

	other, unsure := n.findWithin(ctx, reach, own)
	switch {
	case other.name != "":
		const wayOut = "move or remove that one first, or deregister this one with abandon"
		return fmt.Errorf("what plugin %s may delete also holds the volume %q, at %q: %s", r.Plugin, other.name, other.path, wayOut)
	case unsure != nil:
		return fmt.Errorf("cannot tell whether plugin %s would delete another volume: %w", r.Plugin, unsure)
	}
	return deletion()
}

func (n *Node) setClearing(s slot, reach []sighting) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if reach == nil {
		delete(n.clearing, s)
	} else {
		n.clearing[s] = reach
	}
}

func (n *Node) beingCleared(found sighting) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, reach := range n.clearing {
		if anyHolds(reach, found) {
			return true
		}
	}
	return false
}

func anyHolds(dirs []sighting, found sighting) bool {
	return slices.ContainsFunc(dirs, func(dir sighting) bool { return dir.holds(found) })
}

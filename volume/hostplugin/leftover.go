package hostplugin

import (
	"context"
	"time"
)

// clockSlack is how far the clock of a file server, or a coarse file time, may lag behind the node's.
const clockSlack = time.Minute

// putMade records a volume that a create has just made. It fails for good if the plugin answered with a
// directory that is not the volume's to have.
func (n *Node) putMade(ctx context.Context, made entry) error {
	return n.inTurn(ctx, newPaths, "", func() error {
		if err := n.requireFree(ctx, made.record, made.seen); err != nil {
			return err
		}
		if err := n.requireNoLeftovers(made); err != nil {
			return err
		}
		made.Began = time.Time{}
		return n.put(made)
	})
}

// requireNoLeftovers refuses a directory with files that is older than the volume. A plugin that builds its
// paths from names answers with one when an earlier volume had the name, and the node need have no record
// of that volume.
func (n *Node) requireNoLeftovers(made entry) error {
	if made.seen.contents != filled || !made.seen.predates(made.Began) || n.prefills(made.Plugin) {
		return nil
	}
	const wayOut = "remove it and submit the volume again, or delete the volume and register that directory"
	return final("plugin %s: create: it answered with %q, which holds files from before this volume: %s", made.Plugin, made.Path, wayOut)
}

// predates reports whether the file is known to have been there before a reading of [fileClock].
func (s sighting) predates(moment time.Time) bool {
	if s.identity.Born != 0 {
		return time.Unix(0, s.identity.Born).Before(moment)
	}
	return s.info.ModTime().Add(clockSlack).Before(moment)
}

package hostplugin

import (
	"context"
	"errors"
	"io/fs"

	"github.com/berth/berth/claims"
)

// verify looks at a volume's path, and returns its entry, freshly marked, if the node can vouch for what is
// there. Only a look that was cut short is worth retrying.
func (n *Node) verify(ctx context.Context, r record, level trust) (entry, error) {
	found, err := n.look(ctx, r.Path)
	switch {
	case err != nil:
	case errors.Is(found.missing, fs.ErrNotExist) && !r.pluginMakes():
		err = lost("the path %q does not exist: put its data there and recover the volume, or delete it", r.Path)
	case errors.Is(found.missing, fs.ErrNotExist):
		err = lost("the path %q does not exist: %s", r.Path, ifLost)
	case found.missing != nil:
		err = final("cannot reach the path %q: %v: repair that, and refresh the node", r.Path, errors.Unwrap(found.missing))
	case !r.Adopted && r.Plugin == Mkdir && !found.info.IsDir():
		err = final("the path %q is not a directory: remove it, and %s", r.Path, ifLost)
	default:
		err = r.Mark.vouch(r.Path, found, level)
	}
	if err != nil {
		return entry{}, err
	}
	r.Mark = markOf(found, examine(r.VolumesDir))
	return entry{record: r, present: true, seen: found}, nil
}

// revive has the plugin that made a volume repeat create, which brings back its mount or grows it, and
// verifies the result. Unless the loss is accepted, it makes no call that could only make new storage.
func (n *Node) revive(ctx context.Context, r record, level trust) (entry, claims.Outcome, error) {
	if level != trustAnything {
		found, err := n.look(ctx, r.Path)
		if err != nil {
			return entry{}, claims.Outcome{}, err
		}
		if r.Mark.beyondPlugin(found, examine(r.VolumesDir)) {
			if _, err := n.verify(ctx, r, level); err != nil {
				return entry{}, claims.Outcome{}, err
			}
		}
	}
	outcome, err := n.callCreate(ctx, r)
	if err != nil {
		return entry{}, claims.Outcome{}, err
	}
	revived, err := n.verify(ctx, r, level)
	return revived, outcome, err
}

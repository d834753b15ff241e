package hostplugin

import (
	"context"
	"time"
)

const (
	// fewVolumes is how many other volumes a node can have and still look at every path for each deletion.
	fewVolumes = 64
	// sweepLife is how long deletions share one look at every path, on a node that has more. A link can
	// as well change while a deletion runs, so this only widens a gap that no check can close.
	sweepLife = time.Second
)

// sweep is where every volume's path led when a deletion looked at them all.
type sweep struct {
	ended time.Time
	paths pathIndex
}

// findWithin is [Node.findNeighbour] for a volume, other than the slot's own, that lies within a deletion's
// reach. Since links can change, it trusts no index without a fresh sweep.
func (n *Node) findWithin(ctx context.Context, reach []sighting, own slot) (match neighbour, unsure error) {
	if near, fresh := n.nearBySweep(reach); fresh {
		return n.findNeighbour(ctx, n.neighbours(near, own), func(_ neighbour, theirs sighting) bool { return anyHolds(reach, theirs) })
	}
	seen := newPathIndex()
	all := n.neighbours(n.slotsWhere(func(entry) bool { return true }), own)
	match, unsure = n.findNeighbour(ctx, all, func(other neighbour, theirs sighting) bool {
		if !other.static {
			seen.add(other.slot, theirs)
		}
		return anyHolds(reach, theirs)
	})
	if unsure == nil && len(all) > fewVolumes {
		n.mu.Lock()
		defer n.mu.Unlock()
		n.swept = sweep{ended: time.Now(), paths: seen}
	}
	return match, unsure
}

// nearBySweep returns the slots that the last sweep, or anything that the node has done since, puts near
// some paths. fresh is false if that sweep is too old to go by.
func (n *Node) nearBySweep(paths []sighting) (near []slot, fresh bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if time.Since(n.swept.ended) > sweepLife {
		return nil, false
	}
	for _, path := range paths {
		near = append(near, n.swept.paths.near(path)...)
		near = append(near, n.paths.near(path)...)
	}
	return near, true
}

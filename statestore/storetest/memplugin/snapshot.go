package memplugin

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/volume"
)

// Snapshot is a copy of a CSI disk. It is usable once it has been polled.
type Snapshot struct {
	ExternalID string
	// Key is the snapshot's in the store.
	Key   volume.Key
	Bytes int64
	Data  string
}

// Snapshots returns every snapshot, by external ID.
func (p *Plugin) Snapshots() []Snapshot {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.SortedFunc(maps.Values(p.snapshots), func(a, b Snapshot) int { return cmp.Compare(a.ExternalID, b.ExternalID) })
}

func (p *Plugin) performOnSnapshot(kind claims.StepKind, s *volume.Snapshot) (claims.Outcome, error) {
	id := cmp.Or(s.Status.ExternalID, fmt.Sprintf("snapshot-%s-%d", s.Spec.Key(), s.Status.Incarnation))
	_, exists := p.snapshots[id]
	source := p.disks[CSIDisk(s.Status.SourceExternalID)]
	switch {
	case kind == claims.DeleteSnapshot:
		delete(p.snapshots, id)
		return claims.Outcome{}, nil
	case exists:
	case kind == claims.PollSnapshot:
		return claims.Outcome{}, finalf("there is no snapshot %s", id)
	case source == nil:
		return claims.Outcome{}, finalf("there is no disk %s to copy", s.Status.SourceExternalID)
	default:
		p.snapshots[id] = Snapshot{ExternalID: id, Key: s.Spec.Key(), Bytes: source.Bytes, Data: source.Data}
	}
	return claims.Outcome{ExternalID: id, Bytes: p.snapshots[id].Bytes, Usable: kind == claims.PollSnapshot}, nil
}

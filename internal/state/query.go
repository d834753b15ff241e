package state

import (
	"iter"
	"slices"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/volume"
)

// The types here are twins of those in statestore, which documents their fields.

// NodeInfo is what the store has on a node.
type NodeInfo struct {
	ID          volume.NodeID
	Known       bool
	Fingerprint fingerprint.Node
	Status      fingerprint.Status
	Fenced      bool
	Epoch       uint64
}

// VolumeInfo is a volume with a count of its claims.
type VolumeInfo struct {
	volume.Volume
	Readers, Writers, Waiting int
}

// Orphan is a reported dynamic volume that the store does not hold on that node.
type Orphan struct {
	Node           volume.NodeID
	Name, ID, Path string
}

// Room is how much of something a plugin has on a node.
type Room struct{ Used, Free int64 }

func (r *nodeRow) info() NodeInfo {
	info := NodeInfo{ID: r.id, Known: r.known(), Status: r.status, Fenced: r.fenced, Epoch: r.epoch}
	if r.known() {
		info.Fingerprint = r.print.Normalized()
	}
	return info
}

// Node returns what the rows have on a node.
func (s *State) Node(id volume.NodeID) NodeInfo {
	if row, ok := s.rows.Get(nodeTable + string(id)).(*nodeRow); ok {
		return row.info()
	}
	return NodeInfo{ID: id}
}

// Fingerprint returns a copy of a known node's fingerprint.
func (s *State) Fingerprint(id volume.NodeID) fingerprint.Node { return s.node(id).info().Fingerprint }

// scanRows yields what pick makes of each row of type R under a key prefix.
func scanRows[R Row, T any](s *State, prefix string, pick func(R) T) iter.Seq[T] {
	return func(yield func(T) bool) {
		for row := range withPrefix(s.rows.Scan(prefix), prefix) {
			if typed, ok := row.(R); ok && !yield(pick(typed)) {
				return
			}
		}
	}
}

// Nodes yields every node that has a row, by ID.
func (s *State) Nodes() iter.Seq[NodeInfo] { return scanRows(s, nodeTable, (*nodeRow).info) }

// Allocs yields every alloc that has claims, by ID.
func (s *State) Allocs() iter.Seq[claims.Alloc] {
	return scanRows(s, allocTable, func(r *allocRow) claims.Alloc { return r.alloc.Normalized() })
}

// Alloc returns an alloc that has claims, as it was placed.
func (s *State) Alloc(id volume.AllocID) (claims.Alloc, bool) {
	if row, ok := s.rows.Get(allocTable + string(id)).(*allocRow); ok {
		return row.alloc.Normalized(), true
	}
	return claims.Alloc{}, false
}

// Pins yields the pins of a job, or all if job is empty.
func (s *State) Pins(namespace, job string) iter.Seq[claims.Pin] {
	prefix := pinTable
	if job != "" {
		prefix = jobPrefix(volume.Key{Namespace: namespace}.Normalized().Namespace, job)
	}
	return scanRows(s, prefix, func(r *pinRow) claims.Pin { return r.Pin })
}

// Volume returns a copy of a volume.
func (s *State) Volume(key volume.Key) (VolumeInfo, bool) {
	entry := s.volumes.Find(key.Normalized())
	if entry == nil {
		return VolumeInfo{}, false
	}
	return VolumeInfo{entry.row.Clone(), entry.holding.Readers(), entry.holding.Writers(), entry.waiting.Len()}, true
}

// ClaimsOnVolume returns a volume's claims, oldest first.
func (s *State) ClaimsOnVolume(key volume.Key) []claims.Claim {
	return s.copies(slices.SortedFunc(s.entry(volume.Ref{Key: key.Normalized()}).claims(), olderFirst))
}

// ClaimsOnNode returns a node's claims, oldest first.
func (s *State) ClaimsOnNode(id volume.NodeID) []claims.Claim {
	return s.copies(slices.Collect(values(s.nodes.Get(id).claims)))
}

// ClaimsOfAlloc returns an alloc's claims, oldest first.
func (s *State) ClaimsOfAlloc(id volume.AllocID) []claims.Claim {
	if row := s.allocs.Get(id); row != nil {
		return s.copies(row.claims)
	}
	return nil
}

func (s *State) copies(rows []*claimRow) []claims.Claim {
	list := slices.Grow([]claims.Claim(nil), len(rows))
	for _, row := range rows {
		c := row.Claim
		if c.Kind == volume.Host {
			c.Path = s.hostPath(row)
		}
		list = append(list, c)
	}
	return list
}

func (s *State) hostPath(c *claimRow) string {
	name, recorded := c.Volume.Name, c.Path
	if row := s.volume(c.Volume.Key); row != nil {
		if name, recorded = row.Spec.Name, row.Status.Path; row.Status.Adopted {
			return recorded // the node's report may still be of a copy that was left behind
		}
	}
	if report, ok := s.node(c.Node).reports().HostVolumes[name]; ok && report.ID == c.Volume.Key.ID {
		return report.Path
	}
	return recorded
}

// Slots returns a CSI plugin's slots on a node.
func (s *State) Slots(id volume.NodeID, plugin volume.PluginID) Room {
	node := s.nodes.Get(id)
	used := node.slots.Get(plugin).reserved
	room := Room{Used: int64(used)}
	if report, ok := node.facts().reports().CSINodes[plugin]; ok {
		room.Free = max(report.Free(int(used)), 0)
	}
	return room
}

// Bytes returns a host plugin's bytes on a node.
func (s *State) Bytes(id volume.NodeID, plugin volume.PluginID) Room {
	node := s.nodes.Get(id)
	room := Room{Used: node.bytes.Get(plugin).total()}
	if report, ok := node.facts().reports().HostPlugins[plugin]; ok {
		room.Free = max(report.Free(room.Used), 0)
	}
	return room
}

// Plugin returns the totals of a CSI plugin.
func (s *State) Plugin(id volume.PluginID) fingerprint.Totals { return s.plugin(id).totals }

// Plugins yields every reported CSI plugin, by ID.
func (s *State) Plugins() iter.Seq2[volume.PluginID, fingerprint.Totals] {
	return func(yield func(volume.PluginID, fingerprint.Totals) bool) {
		for id, p := range s.plugins.All() {
			if p.totals != (fingerprint.Totals{}) && !yield(id, p.totals) {
				return
			}
		}
	}
}

// PluginNeeded reports whether any claim on the node uses the CSI plugin.
func (s *State) PluginNeeded(id volume.NodeID, plugin volume.PluginID) bool {
	return s.nodes.Get(id).slots.Find(plugin) != nil
}

// Orphans yields the orphans, by name and then node.
func (s *State) Orphans() iter.Seq[Orphan] {
	return func(yield func(Orphan) bool) {
		for _, stray := range s.strays.All() {
			// One that is held on its node under another name is not an orphan.
			if row := s.volume(s.hostIDs.Get(stray.ID)); (row == nil || row.Spec.Node != stray.Node) && !yield(stray) {
				return
			}
		}
	}
}

func (s *State) straysNamed(name string) iter.Seq[Orphan] {
	prefix := name + separator
	return withPrefix(s.strays.From(prefix), prefix)
}

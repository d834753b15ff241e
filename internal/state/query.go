package state

import (
	"iter"
	"slices"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/volume"
)

// The queries here return copies, for package statestore to hand out. That package documents the
// fields of the types.

// VolumeInfo is a volume with a count of its claims.
type VolumeInfo struct {
	volume.Volume
	Readers, Writers, Waiting int
}

// Room is how much of something a plugin has on a node.
type Room struct{ Used, Free int64 }

// NodeInfo returns what the store has on a node.
func (s *State) NodeInfo(id volume.NodeID) NodeInfo {
	info := s.Node(id).Info()
	info.ID = id
	return info
}

// storedRows yields the backend's rows of one kind, which have the type R.
func storedRows[R Row](s *State, kind Kind) iter.Seq[R] {
	return func(yield func(R) bool) {
		for row := range withPrefix(s.backend.Scan(kind.prefix()), kind.prefix()) {
			if typed, ok := row.(R); ok && !yield(typed) {
				return
			}
		}
	}
}

// StoredNodes yields, by ID, every node that has a row as of the last commit.
func (s *State) StoredNodes() iter.Seq[*NodeRow] { return storedRows[*NodeRow](s, NodeKind) }

// StoredVolumes yields, by key, every volume as of the last commit.
func (s *State) StoredVolumes() iter.Seq[*VolumeRow] { return storedRows[*VolumeRow](s, VolumeKind) }

// StoredAllocs yields, by ID, every alloc that has claims as of the last commit.
func (s *State) StoredAllocs() iter.Seq[*AllocRow] { return storedRows[*AllocRow](s, AllocKind) }

// VolumeInfo returns a copy of a volume.
func (s *State) VolumeInfo(key volume.Key) (VolumeInfo, bool) {
	entry := s.VolumeEntry(key.Normalized())
	if entry.Row == nil {
		return VolumeInfo{}, false
	}
	return VolumeInfo{entry.Row.Clone(), entry.Holding.Readers(), entry.Holding.Writers(), entry.Waiting.Len()}, true
}

// ClaimsOnVolume returns a volume's claims, oldest first.
func (s *State) ClaimsOnVolume(key volume.Key) []claims.Claim {
	return s.copyClaims(slices.SortedFunc(s.VolumeEntry(key.Normalized()).Claims(), OlderFirst))
}

// ClaimsOnNode returns a node's claims, oldest first.
func (s *State) ClaimsOnNode(id volume.NodeID) []claims.Claim {
	return s.copyClaims(slices.Collect(ClaimsIn(s.NodeEntry(id).Claims)))
}

// ClaimsOfAlloc returns an alloc's claims, oldest first.
func (s *State) ClaimsOfAlloc(id volume.AllocID) []claims.Claim {
	if row := s.Alloc(id); row != nil {
		return s.copyClaims(row.Claims)
	}
	return nil
}

func (s *State) copyClaims(rows []*ClaimRow) []claims.Claim {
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

// hostPath returns where a claim's host volume is on its node.
func (s *State) hostPath(c *ClaimRow) string {
	name, recorded := c.Volume.Name, c.Path
	if row := s.Volume(c.Volume.Key); row != nil {
		if row.Status.Adopted {
			return row.Status.Path // the node's report may still be of a copy that was left behind
		}
		name, recorded = row.Spec.Name, row.Status.Path
	}
	report, reported := s.Node(c.Node).Reports().HostVolumes[name]
	if reported && report.ID == c.Volume.Key.ID {
		return report.Path
	}
	return recorded
}

// Slots returns a CSI plugin's slots on a node.
func (s *State) Slots(id volume.NodeID, plugin volume.PluginID) Room {
	node := s.NodeEntry(id)
	room := Room{Used: int64(node.Slots.Get(plugin).Reserved)}
	if report, ok := node.Row().Reports().CSINodes[plugin]; ok {
		room.Free = max(report.Free(int(room.Used)), 0)
	}
	return room
}

// Bytes returns a host plugin's bytes on a node.
func (s *State) Bytes(id volume.NodeID, plugin volume.PluginID) Room {
	node := s.NodeEntry(id)
	room := Room{Used: node.bytes.Get(plugin).total()}
	if report, ok := node.Row().Reports().HostPlugins[plugin]; ok {
		room.Free = max(report.Free(room.Used), 0)
	}
	return room
}

// Plugins yields every reported CSI plugin, by ID.
func (s *State) Plugins() iter.Seq2[volume.PluginID, fingerprint.Totals] {
	return func(yield func(volume.PluginID, fingerprint.Totals) bool) {
		for id, p := range s.plugins.All() {
			if p.Totals != (fingerprint.Totals{}) && !yield(id, p.Totals) {
				return
			}
		}
	}
}

// PluginNeeded reports whether any claim on the node uses the CSI plugin.
func (s *State) PluginNeeded(id volume.NodeID, plugin volume.PluginID) bool {
	return s.NodeEntry(id).Slots.Find(plugin) != nil
}

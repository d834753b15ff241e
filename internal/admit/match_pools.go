package admit

import (
	"github.com/berth/berth/internal/state"
	"github.com/berth/berth/volume"
)

// poolFinder finds the pool from which a CSI template would make its volume on each node. A nil one finds none.
type poolFinder struct {
	state  *state.State
	plugin volume.PluginID
	group  *state.PoolGroup
}

func newPoolFinder(s *state.State, spec *volume.Spec) *poolFinder {
	group := s.PoolsFor(spec)
	if group == nil {
		return nil
	}
	return &poolFinder{s, spec.Plugin, group}
}

// poolOn returns the pool of a request's template on a node, or nil.
func (n *need) poolOn(nodeIndex int) *state.PoolEntry {
	if n.made == nil || n.made.pools == nil {
		return nil
	}
	f := n.made.pools
	return f.group.At(f.state.Columns().FingerprintAt(nodeIndex).CSINodes[f.plugin].Topology)
}

// siftPools drops the nodes whose pool cannot hold a template's volume. It asks once for all the nodes of the
// page that have the same pool.
func (m *Matcher) siftPools(n *need, s *sieve) {
	f := n.made.pools
	if f == nil {
		return
	}
	for rest := s.left; rest != 0; {
		nodeIndex := s.first(rest)
		alike := rest & -rest
		if rest != alike {
			alike |= rest & f.group.ServedAlike(n.plugin, m.columns.FingerprintAt(nodeIndex).CSINodes[f.plugin].Topology, s.page)
		}
		if pool := n.poolOn(nodeIndex); !poolHolds(pool, n.newBytes, m.takenFrom(pool, m.needs[:n.position], nodeIndex)) {
			s.drop(alike, volume.NoCapacity)
		}
		rest &^= alike
	}
}

// takenFrom adds up what the templates of some requests take from a pool, which may be nil, on a node.
func (m *Matcher) takenFrom(pool *state.PoolEntry, needs []need, nodeIndex int) (taken int64) {
	if pool == nil {
		return 0
	}
	for i := range needs {
		if theirs := needs[i].poolOn(nodeIndex); theirs != nil && theirs.Key == pool.Key {
			taken = addBytes(taken, needs[i].newBytes)
		}
	}
	return taken
}

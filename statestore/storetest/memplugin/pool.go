package memplugin

import (
	"maps"
	"slices"

	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/volume"
)

// pool is a limit on the CSI disks in one place.
type pool struct {
	place volume.Segments
	bytes int64
}

// SetCapacity limits the bytes of all the CSI disks in a place, or lifts that limit if bytes is 0. An empty place
// is everywhere. A create that would go past a limit fails for lack of room.
func (p *Plugin) SetCapacity(place volume.Segments, bytes int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.pools = slices.DeleteFunc(p.pools, func(old pool) bool { return maps.Equal(old.place, place) })
	if bytes != 0 {
		p.pools = append(p.pools, pool{maps.Clone(place), bytes})
	}
}

// Pools returns what is free in each place that has a limit, for a statestore.ReportPool.
func (p *Plugin) Pools() []fingerprint.StoragePool {
	p.mu.Lock()
	defer p.mu.Unlock()
	reports := make([]fingerprint.StoragePool, len(p.pools))
	for i, limited := range p.pools {
		reports[i] = fingerprint.StoragePool{Place: maps.Clone(limited.place), FreeBytes: p.free(limited)}
	}
	return reports
}

func (l pool) holds(topology volume.Topology) bool {
	return len(l.place) == 0 || slices.ContainsFunc(topology, func(s volume.Segments) bool { return s.Contains(l.place) })
}

func (p *Plugin) free(limited pool) int64 {
	free := limited.bytes
	for id, d := range p.disks {
		if id.ExternalID != "" && limited.holds(d.Topology) {
			free -= d.Bytes
		}
	}
	return max(free, 0)
}

func (p *Plugin) hasRoom(topology volume.Topology, bytes int64) bool {
	return !slices.ContainsFunc(p.pools, func(limited pool) bool { return limited.holds(topology) && p.free(limited) < bytes })
}

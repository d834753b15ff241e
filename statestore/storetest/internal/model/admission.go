package model

import (
	"maps"
	"slices"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/volume"
)

// arrival is an alloc that has claims.
type arrival struct {
	alloc    claims.Alloc
	index    uint64
	imported bool
}

// endingsRemembered is how many of the latest endings count.
const endingsRemembered = 65_536

// expireAllocs runs after every command. An alloc with no requests never had a claim, so it does not end.
func (m *Model) expireAllocs() {
	for _, id := range slices.Sorted(maps.Keys(m.allocs)) {
		if len(m.claimsOf(id)) > 0 {
			continue
		}
		if len(m.allocs[id].alloc.Requests) > 0 {
			m.ended = append(m.ended, id)
		}
		delete(m.allocs, id)
	}
	m.ended = m.ended[max(0, len(m.ended)-endingsRemembered):]
}

// place judges every request, even after one has failed, so as to find every reason that applies.
func (m *Model) place(alloc claims.Alloc, id volume.NodeID) Reasons {
	refused, done := m.arrive(arrival{alloc, m.index, false}, id, live)
	if done {
		return refused
	}
	refused |= m.node(id).takesNew() | when(slices.Contains(m.ended, alloc.ID), volume.Stale)
	// This is asked first: one request's template may take the ID of the orphan that holds another's data.
	outOfReach := where(alloc.Requests, func(r volume.Request) bool { return r.Kind == volume.Host && m.dataElsewhere(alloc, r) })
	for _, r := range alloc.Requests {
		c, found := m.newClaim(alloc, r, id)
		if r.Scratch || !found && r.Template != nil {
			refused |= m.makeFromTemplate(alloc, r, id) | when(slices.Contains(outOfReach, r), volume.VolumeMissing)
			c, found = m.newClaim(alloc, r, id)
		}
		refused |= m.keepsPin(alloc, c)
		if !found {
			refused |= because(volume.VolumeMissing)
			continue
		}
		refused |= m.offers(c, r) | m.conflicts(c, live) | m.takeOwnership(alloc, c)
		if c.Kind == volume.CSI {
			refused |= m.serves(c) | m.slotFor(c, notStopping)
		}
		refused |= m.waitsForItself(c)
		m.noteUser(alloc, c)
		m.admit(c, claims.Waiting)
	}
	return refused
}

func (m *Model) importAlloc(alloc claims.Alloc, id volume.NodeID, mounts map[string]claims.Mounted) Reasons {
	for name, mounted := range mounts {
		isCSI := func(r volume.Request) bool { return r.Name == name && r.Kind == volume.CSI }
		if !slices.ContainsFunc(alloc.Requests, isCSI) || mounted.TargetPath == "" {
			return because(volume.Invalid)
		}
	}
	refused, done := m.arrive(arrival{alloc, m.index, true}, id, func(c *claims.Claim) bool {
		mounted, ok := mounts[c.Request]
		return c.Phase == claims.Granted && (!ok || c.Path == mounted.TargetPath)
	})
	if done {
		return refused
	}
	refused |= when(!m.node(id).known, volume.NodeUnknown) | when(m.node(id).fenced, volume.NodeNotReady)
	m.ended = where(m.ended, func(ended volume.AllocID) bool { return ended != alloc.ID })
	for _, r := range alloc.Requests {
		c, found := m.newClaim(alloc, r, id)
		refused |= m.keepsPin(alloc, c)
		if !found {
			refused |= because(volume.VolumeMissing)
			continue
		}
		refused |= when(m.stateOf(c.Volume) == volume.Deleting, volume.VolumeNotReady) | m.conflicts(c, live) | m.conflicts(c, holds)
		refused |= m.takeOwnership(alloc, c)
		if a := m.attachments[siteOf(c)]; a != nil && a.undoing() {
			refused |= because(volume.InUse)
		}
		if v := m.volumes[c.Volume.Key]; v != nil {
			v.disposable = false
			owned := v.status.Owner == replicaOf(alloc) && v.status.OwnerRequest == r.Name
			unowned := v.status.Owner == claims.Replica{}
			v.status.DeleteWhenIdle = v.status.DeleteWhenIdle || r.Scratch && (owned || unowned && r.Template.ID == "")
		}
		m.noteUser(alloc, c)
		if c.Kind == volume.Host {
			c.Path = m.hostPath(c)
		}
		m.admit(c, claims.Granted)
		if mounted, ok := mounts[r.Name]; ok {
			refused |= m.importMount(c, mounted)
		}
	}
	return refused
}

// arrive records an alloc. The command is done if that is invalid, or if it is a repeat: the same
// alloc on the same node, with a claim for each request that is as the command would have it.
func (m *Model) arrive(a arrival, id volume.NodeID, asWanted func(*claims.Claim) bool) (refused Reasons, done bool) {
	if badAlloc(a.alloc) || badID(id) {
		return because(volume.Invalid), true
	}
	has := m.claimsOf(a.alloc.ID)
	repeated := where(has, func(c *claims.Claim) bool { return asWanted(c) && c.Node == id })
	if len(has) > 0 && len(repeated) == len(a.alloc.Requests) && sameAlloc(a.alloc, m.allocs[a.alloc.ID].alloc) {
		return when(!m.node(id).known, volume.NodeUnknown), true
	}
	m.allocs[a.alloc.ID] = a
	return when(len(has) > 0, volume.AllocExists), false
}

func sameAlloc(a, b claims.Alloc) bool {
	inBoth := where(a.Requests, func(r volume.Request) bool {
		return slices.ContainsFunc(b.Requests, func(other volume.Request) bool { return sameRequest(a, r, other) })
	})
	return replicaOf(a) == replicaOf(b) && len(inBoth) == len(a.Requests) && len(inBoth) == len(b.Requests)
}

func sameRequest(alloc claims.Alloc, a, b volume.Request) bool {
	if a.Template != nil && b.Template != nil && a.Template.Reclaim == b.Template.Reclaim && templateSpec(alloc, a).Equal(templateSpec(alloc, b)) {
		a.Template = b.Template
	}
	return a == b
}

// newClaim returns the claim that a request would make on a node, and whether it finds a volume.
func (m *Model) newClaim(alloc claims.Alloc, r volume.Request, id volume.NodeID) (*claims.Claim, bool) {
	c := &claims.Claim{
		Alloc: alloc.ID, Request: r.Name, Node: id,
		Kind: r.Kind, Capability: capabilityOf(r), ReadOnly: r.ReadOnly, Sticky: r.Sticky,
	}
	source := sourceOf(alloc, r)
	n := m.node(id).report
	if r.Kind == volume.CSI {
		v := m.volumes[volume.Key{Namespace: alloc.Namespace, ID: source}]
		if v == nil || v.spec.Kind != volume.CSI {
			return c, false
		}
		c.Volume.Key = keyOf(v.spec)
		c.Plugin = v.spec.Plugin
		c.ExternalNodeID = n.CSINodes[c.Plugin].ExternalNodeID
		c.Stages = n.CSINodes[c.Plugin].Stages
		c.Attaches = m.Plugin(c.Plugin).Attaching > 0
		return c, true
	}
	if v := m.named(id, source); v != nil {
		if v.spec.Namespace == alloc.Namespace {
			c.Volume.Key = keyOf(v.spec)
		}
	} else if reported, ok := n.HostVolumes[source]; ok && reported.ID == "" {
		c.Volume = volume.Ref{Node: id, Name: source}
		c.Path = reported.Path
	}
	return c, c.Volume != volume.Ref{}
}

func static(ref volume.Ref) bool { return ref.Key == volume.Key{} }

// stateOf takes a static volume to be ready while a request could find it.
func (m *Model) stateOf(ref volume.Ref) volume.State {
	if !static(ref) {
		return m.state(m.volumes[ref.Key])
	}
	if reported, ok := m.node(ref.Node).report.HostVolumes[ref.Name]; ok && reported.ID == "" && m.named(ref.Node, ref.Name) == nil {
		return volume.Ready
	}
	return volume.Unavailable
}

// offers holds the rules on the volume's state and capabilities.
func (m *Model) offers(c *claims.Claim, r volume.Request) Reasons {
	if static(c.Volume) {
		return when(c.Capability.Attachment != volume.FileSystem, volume.NoCapability) |
			when(m.node(c.Node).report.HostVolumes[c.Volume.Name].ReadOnly && writes(c), volume.ReadOnly) |
			m.sharesDirectory(c)
	}
	v := m.volumes[c.Volume.Key]
	state := m.state(v)
	justMade := r.Scratch && m.isOwnScratch(c)
	paused := (v.status.Paused || v.status.DeleteWhenIdle) && !justMade
	return when(state != volume.Ready && (state != volume.Pending || r.Template == nil), volume.VolumeNotReady) |
		when(paused, volume.Paused) | when(!slices.Contains(v.spec.Capabilities, c.Capability), volume.NoCapability)
}

// serves holds the rules on a CSI claim's plugin and topology.
func (m *Model) serves(c *claims.Claim) Reasons {
	plugin, reported := m.node(c.Node).report.CSINodes[c.Plugin]
	if !reported {
		return because(volume.PluginMissing)
	}
	totals := m.Plugin(c.Plugin)
	controlled := totals.HealthyControllers > 0 || totals.Controllers > 0 && totals.Attaching == 0
	return when(!plugin.Healthy, volume.PluginUnhealthy) |
		when(c.Capability.Access == volume.SingleNodeMultiWriter && !plugin.SingleNodeMultiWriter, volume.NoCapability) |
		when(plugin.HasController && !controlled, volume.ControllerUnavailable) |
		when(!inside(m.volumes[c.Volume.Key].status.Topology, plugin.Topology), volume.OutsideTopology)
}

// slotsTaken returns the distinct volumes of a plugin that have a claim that counts on the node.
func (m *Model) slotsTaken(id volume.NodeID, plugin volume.PluginID, counts func(*claims.Claim) bool) map[volume.Ref]bool {
	taken := map[volume.Ref]bool{}
	for _, c := range m.claims {
		if c.Kind == volume.CSI && c.Node == id && c.Plugin == plugin && counts(c) {
			taken[c.Volume] = true
		}
	}
	return taken
}

func (m *Model) slotFor(c *claims.Claim, counts func(*claims.Claim) bool) Reasons {
	limit := m.node(c.Node).report.CSINodes[c.Plugin].AttachLimit
	taken := m.slotsTaken(c.Node, c.Plugin, counts)
	return when(limit > 0 && !taken[c.Volume] && int64(len(taken)) >= limit, volume.AttachLimit)
}

package model

import (
	"cmp"
	"maps"
	"slices"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

// Index returns the index that [Model.At] was last given.
func (m *Model) Index() uint64 { return m.index }

// Nodes returns, by ID, every node that is known or has a fence or an epoch.
func (m *Model) Nodes() []statestore.NodeInfo {
	var list []statestore.NodeInfo
	for _, id := range slices.Sorted(maps.Keys(m.nodes)) {
		if n := m.nodes[id]; n.known || n.fenced || n.epoch > 0 {
			list = append(list, statestore.NodeInfo{
				ID: id, Known: n.known, Fingerprint: n.report, Status: n.status, Fenced: n.fenced, Epoch: n.epoch,
			})
		}
	}
	return list
}

// Volumes returns every volume, by namespace and then ID. A new incarnation is 0 until it is named.
func (m *Model) Volumes() []statestore.VolumeInfo {
	var list []statestore.VolumeInfo
	for key, v := range m.volumes {
		all := m.claimsOn(volume.Ref{Key: key})
		holders := where(all, holds)
		writers := len(where(holders, writes))
		list = append(list, statestore.VolumeInfo{
			Volume: m.describe(v), Readers: len(holders) - writers, Writers: writers, Waiting: len(all) - len(holders),
		})
	}
	slices.SortFunc(list, func(a, b statestore.VolumeInfo) int { return compareKeys(keyOf(a.Spec), keyOf(b.Spec)) })
	return list
}

func (m *Model) describe(v *record) volume.Volume {
	status := v.status
	status.State = m.state(v)
	status.Message = m.message(v)
	owner := m.owners[volume.Ref{Key: keyOf(v.spec)}]
	status.Owner = owner.replica
	status.OwnerRequest = owner.request
	return volume.Volume{Spec: v.spec, Status: status}
}

// message is the last error of a volume's own step, or else what is wrong with it on its node.
func (m *Model) message(v *record) string {
	step := m.due[call{kind: m.owedFor(v), volume: keyOf(v.spec)}]
	if step != nil && step.failure.Message != "" {
		return step.failure.Message
	}
	if m.growthAwaitsHolders(v) || v.unconfirmed > 0 {
		if step != nil {
			return AnyWords
		}
		return OwnWords
	}
	if v.spec.Kind == volume.CSI || v.deleting || m.state(v) == volume.Ready {
		return cmp.Or(v.gaveUp, v.warning)
	}
	underWay := v.owes != 0 || m.state(v) == volume.Pending
	if underWay && m.problemOf(v) == "" {
		return AnyWords
	}
	if !m.node(v.spec.Node).up() {
		return OwnWords
	}
	return OwnWords + m.problemOf(v)
}

// Claims returns every claim, oldest first, with no serial.
func (m *Model) Claims() []claims.Claim {
	var list []claims.Claim
	for _, c := range m.claims {
		shown := *c
		if c.Kind == volume.Host {
			shown.Path = m.hostPath(c)
		}
		list = append(list, shown)
	}
	return list
}

// hostPath is the path that a claim shows. The claim itself keeps the one at which it was granted.
func (m *Model) hostPath(c *claims.Claim) string {
	if static(c.Volume) {
		if report, ok := m.node(c.Node).report.HostVolumes[c.Volume.Name]; ok && report.ID == "" && !holds(c) {
			return report.Path
		}
		return c.Path
	}
	return cmp.Or(m.claimPath(m.volumes[c.Volume.Key]), c.Path)
}

// Allocs returns every alloc that has claims, by ID.
func (m *Model) Allocs() []claims.Alloc {
	var list []claims.Alloc
	for _, id := range slices.Sorted(maps.Keys(m.allocs)) {
		list = append(list, m.allocs[id].alloc)
	}
	return list
}

// Startable returns, by ID, the allocs that the batch at this index has made able to start, but for
// those that it imported.
func (m *Model) Startable(before *Model) []volume.AllocID {
	return where(slices.Sorted(maps.Keys(m.allocs)), func(id volume.AllocID) bool {
		if a := m.allocs[id]; a.index == m.index {
			return m.CanStart(id) && !a.imported
		}
		return m.CanStart(id) && !before.CanStart(id)
	})
}

// Pins returns every pin, by replica and then request.
func (m *Model) Pins() []claims.Pin {
	var list []claims.Pin
	for key, ref := range m.pins {
		list = append(list, claims.Pin{Replica: key.replica, Request: key.request, Volume: ref})
	}
	slices.SortFunc(list, func(a, b claims.Pin) int {
		x, y := a.Replica, b.Replica
		return cmp.Or(cmp.Compare(x.Namespace, y.Namespace), cmp.Compare(x.Job, y.Job), cmp.Compare(x.Group, y.Group),
			cmp.Compare(x.Index, y.Index), cmp.Compare(a.Request, b.Request))
	})
	return list
}

// Ended reports whether an alloc's ID has ended.
func (m *Model) Ended(id volume.AllocID) bool { return slices.Contains(m.ended, id) }

// Slots returns a CSI plugin's slots on a node.
func (m *Model) Slots(id volume.NodeID, plugin volume.PluginID) statestore.Room {
	report, reported := m.node(id).report.CSINodes[plugin]
	return room(int64(len(m.slotsTaken(id, plugin, notStopping))), report.AttachLimit, reported)
}

// Bytes returns a host plugin's bytes on a node.
func (m *Model) Bytes(id volume.NodeID, plugin volume.PluginID) statestore.Room {
	report, reported := m.node(id).report.HostPlugins[plugin]
	return room(m.bytesUsed(id, plugin), report.Bytes, reported)
}

func room(used, limit int64, reported bool) statestore.Room {
	if reported && limit == 0 {
		return statestore.Room{Used: used, Free: fingerprint.Unlimited}
	}
	return statestore.Room{Used: used, Free: max(0, limit-used)}
}

// CanStart reports whether an alloc has claims, all are granted and not in doubt, and those it mounted are published.
func (m *Model) CanStart(id volume.AllocID) bool {
	return len(m.claimsOf(id)) > 0 && len(m.WaitsFor(id)) == 0
}

// Wait is a claim that keeps its alloc from starting.
type Wait struct {
	Request string
	// Reasons says why it is not granted, if it is waiting, or that its data is in doubt.
	Reasons Reasons
	// Step is the one that must be done next, if it holds.
	Step claims.Token
}

// WaitsFor returns what keeps an alloc from starting, in the order of its requests.
func (m *Model) WaitsFor(id volume.AllocID) []Wait {
	var list []Wait
	for _, c := range m.claimsOf(id) {
		switch {
		case c.Phase == claims.Waiting:
			list = append(list, Wait{Request: c.Request, Reasons: m.withheld(c)})
		case c.DataInDoubt:
			list = append(list, Wait{Request: c.Request, Reasons: because(volume.VolumeNotReady)})
		case m.awaitsPlugin(c):
			list = append(list, Wait{Request: c.Request, Reasons: because(volume.PluginMissing)})
		case c.Phase != claims.Granted || c.Mount != claims.Unmanaged && c.Mount != claims.Published:
			list = append(list, Wait{Request: c.Request, Step: m.nextStep(c)})
		}
	}
	return list
}

// nextStep looks at the claim's own steps, and then at its attachment's.
func (m *Model) nextStep(c *claims.Claim) claims.Token {
	key := c.Volume.Key
	calls := []call{callOf(claims.Publish, c), callOf(claims.Unpublish, c)}
	if a := m.attachments[siteOf(c)]; a != nil && c.Mount != claims.Unmanaged {
		calls = append(calls, call{kind: a.owes(), volume: key, node: c.Node})
	}
	for _, next := range calls {
		if m.due[next] != nil {
			return m.tokenOf(next)
		}
	}
	return claims.Token{}
}

// Steps returns the due steps, in no order. One that is newly due has the serial 0.
func (m *Model) Steps() []claims.Step {
	var list []claims.Step
	for c := range m.due {
		list = append(list, m.step(c))
	}
	return list
}

func (m *Model) step(c call) claims.Step {
	var step claims.Step
	if s := m.snapshots[c.snapshot]; s != nil {
		step = m.snapshotStep(s)
	} else {
		step = m.volumeStep(c)
	}
	step.Token = m.tokenOf(c)
	step.Failure = m.due[c].failure
	step.DueSince = m.dueSince[c]
	return step
}

func (m *Model) volumeStep(c call) claims.Step {
	v := m.volumes[c.volume]
	at := site{c.volume, c.node}
	step := claims.Step{Volume: m.describe(v), Node: cmp.Or(c.node, v.spec.Node), AcceptLoss: c.kind == claims.Adopt && v.lossAccepted}
	if v.owes == claims.Create {
		step.Allowed = v.allowed
		step.Volume.Spec.Preferred = m.preferences(v)
	}
	if a := m.attachments[at]; a != nil {
		step.Volume.Spec.MountFlags = a.mountFlags
		step.Capability = a.capability
		step.ReadOnly = a.readOnly
		step.ExternalNodeID = a.externalNodeID
		step.Stages = a.stages
		step.Fenced = a.fenced || a.owes() == claims.Detach && m.leavesOldMachine(at)
		step.NodeOff = a.nodeOff
		step.ShortPaths = true
		step.PublishContext = a.publishContext
		step.StagingPath = a.stagingPath
	}
	var claim *claims.Claim
	if c.alloc != "" {
		claim = m.claimFor(c)
	} else if c.kind == claims.ExpandNode {
		step.Volume.Status.Bytes = cmp.Or(v.unconfirmed, v.status.Bytes)
		claim = m.expander(at)
	}
	if claim != nil {
		step.Alloc = claim.Alloc
		step.Request = claim.Request
		step.ReadOnly = claim.ReadOnly
		step.TargetPath = claim.Path
	}
	return step
}

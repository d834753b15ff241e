package model

import (
	"cmp"
	"maps"
	"slices"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

// This file holds the rules under "Snapshots", but for those on sources.

type snapshot struct {
	spec     volume.SnapshotSpec
	status   volume.SnapshotStatus // but for State and Message, which are worked out when asked for
	usable   bool
	deleting bool
	mayExist bool // though no take has succeeded
}

func (s *snapshot) key() volume.Key { return volume.Key{Namespace: s.spec.Namespace, ID: s.spec.ID} }

// owed returns its step, whose kind is zero if it owes none.
func (s *snapshot) owed() call {
	c := call{snapshot: s.key()}
	switch {
	case s.status.ExternalID == "":
		c.kind = claims.TakeSnapshot
	case s.deleting:
		c.kind = claims.DeleteSnapshot
	case !s.usable:
		c.kind = claims.PollSnapshot
	}
	return c
}

func (m *Model) describeSnapshot(s *snapshot) volume.Snapshot {
	status := s.status
	failure := m.failureOf(s.owed())
	status.Message = failure.Message
	switch {
	case s.deleting:
		status.State = volume.SnapshotDeleting
	case s.usable:
		status.State = volume.SnapshotReady
	case failure.Final:
		status.State = volume.SnapshotFailed
	case status.ExternalID != "":
		status.State = volume.SnapshotCut
	default:
		status.State = volume.SnapshotPending
	}
	return volume.Snapshot{Spec: s.spec, Status: status}
}

// Snapshots returns every snapshot, by namespace and then ID. A new incarnation is 0 until it is named.
func (m *Model) Snapshots() []volume.Snapshot {
	var list []volume.Snapshot
	for _, key := range slices.SortedFunc(maps.Keys(m.snapshots), compareKeys) {
		list = append(list, m.describeSnapshot(m.snapshots[key]))
	}
	return list
}

// snapshotWithID returns the snapshot that has an external ID, or nil.
func (m *Model) snapshotWithID(plugin volume.PluginID, externalID string) *snapshot {
	for _, s := range m.snapshots {
		if externalID != "" && s.spec.Plugin == plugin && s.status.ExternalID == externalID {
			return s
		}
	}
	return nil
}

func (m *Model) addSnapshot(spec volume.SnapshotSpec, origin volume.Origin) Reasons {
	spec.Namespace = namespace(spec.Namespace)
	if badSnapshot(spec, origin) {
		return because(volume.Invalid)
	}
	s := &snapshot{spec: spec, usable: origin == volume.Registered, status: volume.SnapshotStatus{
		Origin: origin, ExternalID: spec.ExternalID, Bytes: spec.Bytes, Topology: spec.Topology, Added: m.now,
	}}
	refused := when(m.snapshots[s.key()] != nil || m.snapshotWithID(spec.Plugin, spec.ExternalID) != nil, volume.Exists)
	if origin == volume.Created {
		refused |= m.takeFromSource(s)
	} else {
		s.status.Home = m.homeIn(spec.Plugin, spec.Topology)
	}
	m.snapshots[s.key()] = s
	return refused
}

func (m *Model) takeFromSource(s *snapshot) Reasons {
	source := m.volumes[volume.Key{Namespace: s.spec.Namespace, ID: s.spec.Source}]
	if source == nil {
		return because(volume.NotFound)
	}
	refused := when(source.spec.Kind != volume.CSI, volume.Unsupported)
	if contradicts(s.spec.Plugin, source.spec.Plugin) {
		refused |= misfit
	}
	s.spec.Plugin = source.spec.Plugin
	if len(s.spec.Secrets.Reveal()) == 0 {
		s.spec.Secrets = source.spec.Secrets
	}
	s.status.SourceExternalID = source.status.ExternalID
	s.status.Bytes = source.size()
	if home := m.homeOf(m.describe(source)); home.Node != "" {
		s.status.Home = home
		s.status.Topology = volume.Topology{home.Segments}
	}
	return refused | when(m.state(source) != volume.Ready, volume.VolumeNotReady) | m.takesSnapshots(s)
}

func (m *Model) takesSnapshots(s *snapshot) Reasons {
	return when(m.Plugin(s.spec.Plugin).Snapshotting == 0, volume.Unsupported)
}

func (m *Model) lookUpSnapshot(named target) (*snapshot, Reasons) {
	s := m.snapshots[named.key]
	switch {
	case s == nil:
		return nil, when(badKey(named.key), volume.Invalid) | because(volume.NotFound)
	case contradicts(named.incarnation, s.status.Incarnation):
		return nil, because(volume.Stale)
	}
	return s, none
}

func (m *Model) updateSnapshot(command statestore.UpdateSnapshot) Reasons {
	s, refused := m.lookUpSnapshot(target{fullKey(command.Snapshot), command.Incarnation})
	if s == nil {
		return refused
	}
	s.spec.Labels = command.Labels
	if len(command.Secrets.Reveal()) == 0 || command.Secrets.Equal(s.spec.Secrets) {
		return none
	}
	s.spec.Secrets = command.Secrets
	refused = m.mayTakeAgain(s)
	s.mayExist = s.mayExist || s.status.ExternalID == "" && !m.failureOf(s.owed()).Final
	m.renew(func(c call) bool { return c == s.owed() })
	return refused
}

// cannotExist reports whether a snapshot's take has failed for good, and has left nothing behind.
func (m *Model) cannotExist(s *snapshot) bool {
	return s.status.ExternalID == "" && m.failureOf(s.owed()).Final && !s.mayExist
}

// mayTakeAgain says why a snapshot's step cannot be tried again.
func (m *Model) mayTakeAgain(s *snapshot) Reasons {
	if !m.cannotExist(s) {
		return none
	}
	source := m.volumes[volume.Key{Namespace: s.spec.Namespace, ID: s.spec.Source}]
	if source == nil || source.status.ExternalID != s.status.SourceExternalID {
		return because(volume.NotFound)
	}
	return when(m.state(source) != volume.Ready, volume.VolumeNotReady)
}

func (m *Model) deleteSnapshot(named target) Reasons {
	s, refused := m.lookUpSnapshot(named)
	if s == nil {
		return refused
	}
	if m.cannotExist(s) {
		delete(m.snapshots, named.key)
		return none
	}
	s.deleting = true
	m.retryFailed(func(c call) bool { return c == s.owed() })
	return m.takesSnapshots(s) | when(m.awaitsRestore(s), volume.InUse)
}

func (m *Model) deregisterSnapshot(named target, abandon bool) Reasons {
	s, refused := m.lookUpSnapshot(named)
	if s == nil {
		return refused
	}
	state := m.describeSnapshot(s).Status.State
	racesPlugin := state == volume.SnapshotPending || state == volume.SnapshotDeleting
	refused = when(racesPlugin && !abandon, volume.VolumeNotReady) | when(m.awaitsRestore(s), volume.InUse)
	delete(m.snapshots, named.key)
	return refused
}

func (m *Model) completeSnapshotStep(c call, report statestore.CompleteStep) Reasons {
	s := m.snapshots[c.snapshot]
	outcome := report.Outcome
	switch c.kind {
	case claims.DeleteSnapshot:
		delete(m.snapshots, c.snapshot)
		return none
	case claims.TakeSnapshot:
		if outcome.ExternalID == "" {
			return because(volume.Invalid)
		}
		s.mayExist = false
		if m.snapshotWithID(s.spec.Plugin, outcome.ExternalID) != nil {
			return m.fail(report.Token, claims.Failure{Message: OwnWords, Final: true})
		}
		s.status.ExternalID = outcome.ExternalID
	case claims.PollSnapshot:
		if !outcome.Usable && m.failureOf(c) == (claims.Failure{}) {
			return none // there is no news
		}
	}
	if len(outcome.Topology) > 0 && s.status.Home.Node == "" {
		s.status.Topology = outcome.Topology
	}
	s.status.Bytes = cmp.Or(outcome.Bytes, s.status.Bytes)
	s.usable = outcome.Usable
	m.due[c].failure = claims.Failure{}
	return none
}

func (m *Model) takeFailed(s *snapshot, failure claims.Failure) {
	s.mayExist = mayExistAfter(s.mayExist, failure)
	if s.deleting && failure.Final && !s.mayExist {
		delete(m.snapshots, s.key())
	}
}

func (m *Model) snapshotStep(s *snapshot) claims.Step {
	described := m.describeSnapshot(s)
	return claims.Step{Snapshot: &described, Volume: volume.Volume{
		Spec:   volume.Spec{Kind: volume.CSI, Namespace: s.spec.Namespace, ID: s.spec.Source, Plugin: s.spec.Plugin},
		Status: volume.Status{ExternalID: s.status.SourceExternalID, Topology: s.status.Topology, Home: s.status.Home},
	}}
}

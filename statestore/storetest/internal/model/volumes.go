package model

import (
	"cmp"
	"slices"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/volume"
)

// record is a CSI or dynamic host volume.
type record struct {
	spec         volume.Spec
	status       volume.Status   // but for State, Message and the owner, which are worked out when asked for
	owes         claims.StepKind // create or adopt, until that is done
	gaveUp       string          // the message with which a CSI create failed for good, if it did
	deleting     bool
	wasReady     bool // on its present node
	lossAccepted bool // for the adopt that it owes
	// vouchedFor says that it has been ready on a report that gave its incarnation.
	vouchedFor bool
	// disposable says that a template made it, and that it has never been ready, moved or imported.
	disposable    bool
	mayExist      bool            // its disk may, though its create has not succeeded
	allowed       volume.Topology // where its template lets it be
	warning       string
	homesToChoose []volume.Home // until one is named
	owesModify    bool
	scratchOf     scratchRequest // zero unless a scratch request made it

	reservedIn poolID
	soughtPool bool   // its create looked for that pool, and did not just come to be in it
	madeAt     uint64 // the index at which its create was done
	growth
}

func (v *record) ref() volume.Ref { return volume.Ref{Key: keyOf(v.spec)} }

func (m *Model) state(v *record) volume.State {
	n := m.node(v.spec.Node)
	host := v.spec.Kind == volume.Host
	opening := m.due[call{kind: v.owes, volume: keyOf(v.spec)}]
	switch {
	case v.deleting:
		return volume.Deleting
	case host && n.up() && m.hasGoodReport(v), !host && v.owes == 0:
		return volume.Ready
	case v.gaveUp != "", opening != nil && opening.failure.Final:
		return volume.Failed
	case v.wasReady:
		return volume.Unavailable
	}
	return volume.Pending
}

// noteReady runs after every command. A failed volume that its node reports is worth another try.
func (m *Model) noteReady(before *Model) {
	for key, v := range m.volumes {
		if m.state(v) != volume.Ready {
			continue
		}
		v.wasReady = true
		v.disposable = false
		v.lossAccepted = false
		if report, _ := m.reportOf(v); report.Incarnation != 0 {
			v.vouchedFor = true
		}
		if was := before.volumes[key]; was != nil && before.state(was) == volume.Failed {
			delete(m.due, call{kind: v.owes, volume: key})
		}
	}
}

func (m *Model) volumesWhere(keep func(*record) bool) []*record {
	var kept []*record
	for _, v := range m.volumes {
		if keep(v) {
			kept = append(kept, v)
		}
	}
	return kept
}

// named returns the dynamic host volume of that name on a node, from any namespace, or nil.
func (m *Model) named(id volume.NodeID, name string) *record {
	for _, v := range m.volumes {
		if v.spec.Kind == volume.Host && v.spec.Node == id && v.spec.Name == name {
			return v
		}
	}
	return nil
}

// hostVolume returns the dynamic host volume with that ID, from any namespace, or nil.
func (m *Model) hostVolume(id string) *record {
	for _, v := range m.volumes {
		if v.spec.Kind == volume.Host && v.spec.ID == id {
			return v
		}
	}
	return nil
}

// volumeWithID returns the CSI volume that has an external ID, or nil.
func (m *Model) volumeWithID(plugin volume.PluginID, externalID string) *record {
	for _, v := range m.volumes {
		if externalID != "" && v.spec.Plugin == plugin && v.status.ExternalID == externalID {
			return v
		}
	}
	return nil
}

// taken says whether a new volume's key, host ID or external ID is in use.
func (m *Model) taken(spec volume.Spec) Reasons {
	return when(m.volumes[keyOf(spec)] != nil || spec.Kind == volume.Host && m.hostVolume(spec.ID) != nil ||
		m.volumeWithID(spec.Plugin, spec.ExternalID) != nil, volume.Exists)
}

func (m *Model) newRecord(spec volume.Spec, origin volume.Origin) *record {
	v := &record{spec: spec, growth: growth{metMinimum: spec.MinBytes}, status: volume.Status{
		Origin: origin, Bytes: spec.Bytes, Path: spec.Path, LastUsed: m.now,
		ExternalID: spec.ExternalID, Context: spec.Context, Topology: spec.Topology,
	}}
	if origin == volume.Created {
		v.owes = claims.Create
		v.status.DigestFirst = spec.Kind == volume.CSI
		v.status.MutableParameters = spec.MutableParameters
	}
	return v
}

// add creates or registers a volume.
func (m *Model) add(spec volume.Spec, origin volume.Origin) Reasons {
	spec = fullSpec(spec)
	if badNewSpec(spec, origin) || spec.Kind == volume.Host && badID(spec.Node) {
		return because(volume.Invalid)
	}
	spec, refused := m.withSource(spec)
	refused |= m.taken(spec) | m.mayModify(spec)
	v := m.newRecord(spec, origin)
	n := m.node(spec.Node)
	switch {
	case spec.Kind == volume.Host && origin == volume.Created:
		refused |= m.creates(spec)
	case spec.Kind == volume.Host:
		v.owes = claims.Adopt
		v.status.Adopted = true
		refused |= when(!n.known, volume.NodeUnknown) | m.nameTaken(spec) | m.hosts(spec, spec.Bytes) | m.pathTaken(spec, spec.Path)
	case origin == volume.Created:
		totals := m.Plugin(spec.Plugin)
		refused |= when(totals.Controllers == 0, volume.ControllerUnavailable) |
			when(totals.Controllers > 0 && totals.Creating == 0, volume.Unsupported) | m.beginCreate(v)
	default:
		m.followTopology(v)
	}
	if m.volumes[keyOf(spec)] == nil {
		m.volumes[keyOf(spec)] = v
	}
	return refused
}

// creates says why a host volume cannot be created on spec.Node.
func (m *Model) creates(spec volume.Spec) Reasons {
	return m.node(spec.Node).takesNew() | m.nameTaken(spec) | m.foreignReport(spec) | m.hosts(spec, 0) | m.cordoned(spec.Plugin, spec.Node)
}

func (m *Model) nameTaken(spec volume.Spec) Reasons {
	reported, isReported := m.node(spec.Node).report.HostVolumes[spec.Name]
	staticClaims := m.claimsOn(volume.Ref{Node: spec.Node, Name: spec.Name})
	return when(m.named(spec.Node, spec.Name) != nil || isReported && reported.ID != spec.ID || len(staticClaims) > 0, volume.NameTaken)
}

// hosts says why the pool, attributes or plugins of spec.Node rule out a host volume of the given real size.
func (m *Model) hosts(spec volume.Spec, size int64) Reasons {
	refused := suits(m.node(spec.Node).report, spec)
	if spec.Plugin == "" {
		return refused
	}
	return refused | m.roomFor(spec.Node, spec.Plugin, max(spec.MinBytes, size))
}

func suits(n fingerprint.Node, spec volume.Spec) Reasons {
	return when(spec.Pool != "" && spec.Pool != n.Pool, volume.WrongPool) |
		when(slices.ContainsFunc(spec.Constraints, func(c volume.Constraint) bool { return !meets(n, c) }), volume.ConstraintFailed)
}

func (m *Model) bytesUsed(id volume.NodeID, plugin volume.PluginID) (used int64) {
	for _, v := range m.volumes {
		if v.spec.Kind == volume.Host && v.spec.Node == id && v.spec.Plugin == plugin {
			used += max(v.spec.MinBytes, v.status.Bytes)
		}
	}
	return used
}

func (m *Model) roomFor(id volume.NodeID, plugin volume.PluginID, more int64) Reasons {
	report, reported := m.node(id).report.HostPlugins[plugin]
	return when(!reported, volume.PluginMissing) | when(report.Bytes > 0 && m.bytesUsed(id, plugin)+more > report.Bytes, volume.NoCapacity)
}

// target is how a command names a volume. The incarnation is zero if it is left out.
type target struct {
	key         volume.Key
	incarnation uint64
}

// lookUp finds the volume that a command for some kinds names.
func (m *Model) lookUp(named target, kinds ...volume.Kind) (*record, Reasons) {
	refused := when(badKey(named.key), volume.Invalid)
	v := m.volumes[named.key]
	if v == nil {
		return nil, refused | because(volume.NotFound)
	}
	refused |= when(!slices.Contains(kinds, v.spec.Kind), volume.Invalid)
	if contradicts(named.incarnation, v.status.Incarnation) {
		return nil, refused | because(volume.Stale) // it is of another volume, so no other rule applies
	}
	return v, refused
}

func (m *Model) setTopology(named target, topology volume.Topology) Reasons {
	v, refused := m.lookUp(named, volume.CSI)
	refused |= when(badTopology(topology), volume.Invalid)
	if v == nil {
		return refused
	}
	for _, c := range m.claimsOn(volume.Ref{Key: named.key}) {
		plugin, reported := m.node(c.Node).report.CSINodes[v.spec.Plugin]
		refused |= when(len(topology) > 0 && (!reported || !inside(topology, plugin.Topology)), volume.InUse)
	}
	v.status.Topology = topology
	m.followTopology(v)
	return refused | when(m.state(v) != volume.Ready, volume.VolumeNotReady)
}

func (m *Model) move(named target, number uint64, to volume.NodeID, path string) Reasons {
	v, refused := m.lookUp(named, volume.Host)
	refused |= when(badID(to) || path == "", volume.Invalid)
	if v != nil && v.spec.Node == to && samePath(path, cmp.Or(m.claimPath(v), m.reportedPath(v))) {
		return refused
	}
	refused |= m.node(to).takesNew()
	if v == nil {
		return refused
	}
	v.status.Moves++
	refused |= when(contradicts(number, v.status.Moves), volume.Stale)
	if _, leavesCopy := m.reportOf(v); leavesCopy {
		m.dismissed[listing{v.spec.Node, v.spec.Name}] = v.spec.ID
	}
	moved := v.spec
	moved.Node = to
	if v.spec.Node != to {
		refused |= m.nameTaken(moved)
	}
	refused |= m.pathTaken(moved, path) | m.idle(named.key) | when(v.deleting, volume.VolumeNotReady)
	v.spec.Node = "" // so that its own bytes do not count against it
	refused |= m.hosts(moved, v.status.Bytes) | m.cordoned(moved.Plugin, to)
	v.spec = moved
	v.adopt(path)
	v.wasReady = false
	v.disposable = false
	v.status.Adopted = true
	m.restart(func(c call) bool { return c.volume == named.key })
	return refused
}

// claimPath is the reported path of a ready host volume that was not adopted, and otherwise the one on record.
func (m *Model) claimPath(v *record) string {
	if m.state(v) == volume.Ready && !v.status.Adopted {
		return cmp.Or(m.reportedPath(v), v.status.Path)
	}
	return v.status.Path
}

func (m *Model) reportedPath(v *record) string {
	if report, found := m.reportOf(v); found {
		return report.Path
	}
	return ""
}

// adopt has the node take the volume's data as being at another path.
func (v *record) adopt(path string) {
	v.owes = claims.Adopt
	v.lossAccepted = false
	v.status.Path = path
}

func (m *Model) idle(key volume.Key) Reasons {
	return when(len(m.claimsOn(volume.Ref{Key: key})) > 0, volume.InUse)
}

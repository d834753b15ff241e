package state

import (
	"cmp"
	"fmt"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/internal/check"
	"github.com/berth/berth/volume"
)

// AddVolume creates or registers a volume.
func (d *Draft) AddVolume(spec volume.Spec, origin volume.Origin) error {
	if err := spec.ValidateFor(origin); err != nil {
		return err
	}
	spec = spec.Normalized()
	if spec.Kind == volume.Host {
		if err := d.requireNode(spec.Node); err != nil {
			return err
		}
	}
	if err := d.RequireUnused(&spec); err != nil {
		return err
	}
	if spec.Kind == volume.Host {
		if err := d.requireFit(&spec, max(spec.MinBytes, spec.Bytes), origin == volume.Created); err != nil {
			return err
		}
	} else if totals := d.plugin(spec.Plugin).totals; origin == volume.Created && !totals.Creates() {
		refusal := cannotCreate(&spec)
		if totals.Controllers == 0 {
			refusal.Reason = volume.ControllerUnavailable
		}
		return refusal
	}
	d.addVolume(spec, origin)
	d.grantFreed()
	return nil
}

func cannotCreate(spec *volume.Spec) *volume.Refusal {
	refusal := refuse(volume.Unsupported, spec.Key(), "no controller of the plugin creates and deletes volumes")
	refusal.Plugin = spec.Plugin
	return refusal
}

// RequireUnused refuses a new volume whose key, host ID or external ID is taken.
func (s *State) RequireUnused(spec *volume.Spec) error {
	key := spec.Key()
	if s.volume(key) != nil {
		return refuse(volume.Exists, key, "")
	}
	if spec.Kind == volume.Host && s.hostIDs.Find(key.ID) != nil {
		return refuse(volume.Exists, key, "a host volume in another namespace has that ID")
	}
	if s.disks.Find(disk{spec.Plugin, spec.ExternalID}) != nil {
		return refuse(volume.Exists, key, "another volume of the plugin has that external ID")
	}
	return nil
}

func (s *State) requireNode(id volume.NodeID) error {
	if err := invalid("Node", check.ID(id)); err != nil || s.node(id).known() {
		return err
	}
	return &volume.Refusal{Reason: volume.NodeUnknown, Node: id}
}

// addVolume takes over a spec that is normalized and has been admitted.
func (d *Draft) addVolume(spec volume.Spec, origin volume.Origin) {
	registered := origin == volume.Registered
	row := &volumeRow{
		Volume: volume.Volume{Spec: spec, Status: volume.Status{
			Origin: origin, Incarnation: d.nextSerial(),
			Bytes: spec.Bytes, Path: spec.Path, Adopted: registered && spec.Kind == volume.Host,
			ExternalID: spec.ExternalID, Context: spec.Context, Topology: spec.Topology,
		}},
		provisioned: registered && spec.Kind == volume.CSI,
	}
	d.shareTopology(row)
	d.putVolume(nil, row)
}

// putVolume works out the state and step of a changed row, and writes it.
func (d *Draft) putVolume(old, row *volumeRow) {
	if row.Spec.Kind == volume.CSI && row.Status.State == volume.Deleting && row.failedForGood() {
		d.indexVolume(old, nil)
		return
	}
	if kind := d.stepOwed(row); kind == 0 {
		row.step = owed{}
	} else if kind != row.step.kind {
		row.step = d.owe(kind)
	}
	row.Status.State = d.stateOf(row)
	if row.Status.State == volume.Ready && row.failedForGood() && old.Status.State != volume.Ready {
		row.step = d.renewed(row.step) // its node has made it after all, and can now give its path and size
	}
	row.Status.Message = row.step.failure.Message
	row.wasReady = row.wasReady || row.Status.State == volume.Ready
	d.indexVolume(old, row)
	if old != nil && old.Status.State != volume.Ready && row.Status.State == volume.Ready {
		d.freedVolumes = append(d.freedVolumes, volume.Ref{Key: row.id()})
	}
}

// settleVolume brings a volume's state and step up to date with its node, plugin and claims.
func (d *Draft) settleVolume(key volume.Key) {
	if old := d.volume(key); !d.settled(old) {
		row := *old
		d.putVolume(old, &row)
	}
}

func (s *State) settled(row *volumeRow) bool {
	return s.stateOf(row) == row.Status.State && s.stepOwed(row) == row.step.kind
}

func (s *State) stateOf(row *volumeRow) volume.State {
	ready := row.provisioned
	if row.Spec.Kind == volume.Host {
		node := s.node(row.Spec.Node)
		report := node.reports().HostVolumes[row.Spec.Name]
		// Until it is adopted, a report of another path is of a copy that was left behind.
		leftover := row.Status.Adopted && !row.provisioned && report.Path != row.Status.Path
		ready = node.up() && report.ID == row.Spec.ID && !leftover
	}
	switch {
	case row.Status.State == volume.Deleting:
		return volume.Deleting
	case ready:
		return volume.Ready
	case row.failedForGood():
		return volume.Failed
	case row.wasReady:
		return volume.Unavailable
	}
	return volume.Pending
}

func (s *State) stepOwed(row *volumeRow) claims.StepKind {
	csi := row.Spec.Kind == volume.CSI
	switch {
	case csi && !row.provisioned:
		return claims.Create
	case row.Status.State == volume.Deleting:
		return claims.Delete
	case !row.provisioned && row.Status.Adopted:
		return claims.Adopt
	case !row.provisioned:
		return claims.Create
	case !row.wantsToGrow():
		return 0
	case csi && s.plugin(row.Spec.Plugin).totals.ExpandingOnline == 0 && s.entry(volume.Ref{Key: row.id()}).holding.Usage() != 0:
		return 0
	}
	return claims.Expand
}

func (r *volumeRow) wantsToGrow() bool {
	return r.Status.Bytes > 0 && r.Spec.MinBytes > r.Status.Bytes && r.Spec.Plugin != ""
}

func (r *volumeRow) failedForGood() bool {
	return r.step.failure.Final && (r.step.kind == claims.Create || r.step.kind == claims.Adopt)
}

// existing returns the row of a volume that a command names. A kind of zero accepts either.
func (s *State) existing(key volume.Key, kind volume.Kind) (*volumeRow, error) {
	if err := key.Validate(); err != nil {
		return nil, err
	}
	key = key.Normalized()
	switch row := s.volume(key); {
	case row == nil:
		return nil, refuse(volume.NotFound, key, "")
	case kind != 0 && row.Spec.Kind != kind:
		return nil, refuse(volume.Invalid, key, fmt.Sprintf("it is a %s volume, not a %s volume", row.Spec.Kind, kind))
	default:
		return row, nil
	}
}

func (s *State) requireUnclaimed(key volume.Key, detail string) error {
	entry := s.entry(volume.Ref{Key: key})
	if entry.sites.Len() == 0 {
		return nil
	}
	refusal := refuse(volume.InUse, key, detail)
	refusal.Holders = holders(entry.claims(), func(*claimRow) bool { return true })
	return refusal
}

// RemoveVolume deletes a volume through its plugin if destroy is true, and otherwise forgets it.
func (d *Draft) RemoveVolume(key volume.Key, destroy, force bool) error {
	old, err := d.existing(key, 0)
	if err != nil {
		return err
	}
	key = old.id()
	if err := d.requireUnclaimed(key, ""); err != nil {
		return err
	}
	for _, pin := range d.entry(volume.Ref{Key: key}).pins.All() {
		if !force {
			return refuse(volume.Pinned, key, fmt.Sprintf("%s is pinned to it: unpin that, or force", pin.Replica))
		}
		d.indexPin(pin, false)
	}
	if !destroy {
		d.indexVolume(old, nil)
		if node := old.Spec.Node; node != "" {
			d.freedNodes = append(d.freedNodes, node) // it may have hidden a static volume
		}
		d.grantFreed()
		return nil
	}
	if old.Spec.Kind == volume.CSI && !d.plugin(old.Spec.Plugin).totals.Creates() {
		return cannotCreate(&old.Spec)
	}
	row := *old
	row.Status.State = volume.Deleting
	if row.step.kind == claims.Delete {
		row.step = d.retried(row.step)
	}
	d.putVolume(old, &row)
	return nil
}

// SetTopology replaces the topology of a ready CSI volume.
func (d *Draft) SetTopology(key volume.Key, topology volume.Topology) error {
	var bad volume.FieldErrors
	bad.Nest("Topology", topology.Validate())
	old, err := d.existing(key, volume.CSI)
	if err := cmp.Or(bad.Err(), err); err != nil {
		return err
	}
	if old.Status.State != volume.Ready {
		return notReady(old)
	}
	if err := d.requireClaimsInside(old, topology); err != nil {
		return err
	}
	row := *old
	row.Status.Topology = topology.Clone()
	d.putVolume(old, &row)
	return nil
}

func (s *State) requireClaimsInside(row *volumeRow, topology volume.Topology) error {
	for node, at := range s.entry(volume.Ref{Key: row.id()}).sites.All() {
		report, reported := s.node(node).reports().CSINodes[row.Spec.Plugin]
		if len(topology) > 0 && (!reported || !topology.Reaches(report.Topology)) {
			refusal := refuse(volume.InUse, row.id(), "that node is not known to lie inside the new topology")
			refusal.Node, refusal.Holders = node, holders(values(at.claims), func(*claimRow) bool { return true })
			return refusal
		}
	}
	return nil
}

// RequireReady refuses a volume that is absent or not ready.
func (s *State) RequireReady(key volume.Key) error {
	row, err := s.existing(key, 0)
	if err == nil && row.Status.State != volume.Ready {
		return notReady(row)
	}
	return err
}

func notReady(row *volumeRow) error {
	return refuse(volume.VolumeNotReady, row.id(), describeState(row))
}

func describeState(row *volumeRow) string {
	if row.Status.Message != "" {
		return fmt.Sprintf("it is %s: %s", row.Status.State, row.Status.Message)
	}
	return fmt.Sprintf("it is %s", row.Status.State)
}

// MoveVolume records that a host volume's data has been copied to a path on another node.
func (d *Draft) MoveVolume(key volume.Key, node volume.NodeID, path string) error {
	var bad volume.FieldErrors
	bad.Add("Node", check.ID(node))
	bad.Add("Path", cmp.Or(check.If(path == "", "is required"), check.Text(path)))
	if err := bad.Err(); err != nil {
		return err
	}
	old, err := d.existing(key, volume.Host)
	if volume.ReasonOf(err) == volume.Invalid || err == nil && old.Spec.Node == node {
		return err
	}
	if err := cmp.Or(d.requireNode(node), err); err != nil {
		return err
	}
	if err := d.requireUnclaimed(old.id(), ""); err != nil {
		return err
	}
	if old.Status.State == volume.Deleting {
		return notReady(old)
	}
	row := *old
	row.Spec.Node, row.Status.Path, row.Status.Adopted = node, path, true
	row.provisioned, row.wasReady, row.step = false, false, owed{}
	if err := d.requireFit(&row.Spec, row.reserved(), true); err != nil {
		return err
	}
	d.putVolume(old, &row)
	d.freedNodes = append(d.freedNodes, old.Spec.Node)
	d.grantFreed()
	return nil
}

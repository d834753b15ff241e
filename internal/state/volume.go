package state

import (
	"cmp"
	"errors"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/internal/wire"
	"github.com/berth/berth/volume"
)

// VolumeRow is a CSI or dynamic host volume. It holds no claims, so the thousandth claim costs what the
// first did.
type VolumeRow struct {
	volume.Volume
	Provisioned bool  // its create or adopt step is done
	WasReady    bool  // on its present node
	AcceptLoss  bool  // the adopt step that it owes may find its data gone
	Identified  bool  // its present node has reported it with its incarnation
	PathRefused bool  // its create failed because the plugin gave it another volume's path
	NodeBytes   int64 // the size to which each attachment must expand it, if any
	Step        PendingStep
}

// Kind implements [Row].
func (*VolumeRow) Kind() Kind { return VolumeKind }

// Key implements [Row].
func (r *VolumeRow) Key() string { return VolumeKind.prefix() + joinKey(r.ID()) }

// ID returns the volume's key.
func (r *VolumeRow) ID() volume.Key { return volume.Key{Namespace: r.Spec.Namespace, ID: r.Spec.ID} }

// ReservedBytes returns the bytes that a host volume takes from its plugin.
func (r *VolumeRow) ReservedBytes() int64 { return max(r.Spec.MinBytes, r.Status.Bytes) }

// WantsToGrow reports whether the volume is known to be smaller than its minimum.
func (r *VolumeRow) WantsToGrow() bool {
	return r.Status.Bytes > 0 && r.Spec.MinBytes > r.Status.Bytes && r.Spec.Plugin != ""
}

// OwesAdopt reports whether a host volume has a path that its node has yet to record.
func (r *VolumeRow) OwesAdopt() bool { return !r.Provisioned && r.Status.Path != "" }

// CouldNotBeMade reports whether the volume's create or adopt step has failed permanently.
func (r *VolumeRow) CouldNotBeMade() bool {
	return r.Step.Failure.Final && (r.Step.Kind == claims.Create || r.Step.Kind == claims.Adopt)
}

func (r *VolumeRow) code(c *wire.Coder) {
	defer c.Record("a volume's row").End()
	wire.Volume(c, &r.Volume)
	c.Flags(&r.Provisioned, &r.WasReady, &r.AcceptLoss, &r.PathRefused, &r.Identified)
	wire.Int(c, &r.NodeBytes)
	r.Step.code(c)
	c.EndOfFormat1()
}

func (r *VolumeRow) indexed(s *State) Row { return rowOrNil(s.Volume(r.ID())) }

func (r *VolumeRow) check(s *State) error {
	spec, status := &r.Spec, &r.Status
	err := cmp.Or(
		requireKeyParts(spec.Namespace, spec.ID),
		require(status.State >= volume.Pending && status.State <= volume.Deleting, "its state is unknown"),
		require(spec.MinBytes >= 0 && status.Bytes >= 0, "its size is negative"),
		s.checkStep(r.Step, 0, claims.Create, claims.Adopt, claims.Delete, claims.Expand),
	)
	switch spec.Kind {
	case volume.Host:
		return cmp.Or(err,
			requireKeyParts(string(spec.Node), spec.Name),
			require(s.HostVolume(spec.ID) == nil, "another host volume has its ID"),
			require(s.NodeEntry(spec.Node).Volumes.Find(spec.Name) == nil, "another volume on its node has its name"),
		)
	case volume.CSI:
		return cmp.Or(err,
			require(spec.Node == "", "it is a CSI volume, and has a node"),
			require(!s.HasDisk(spec.Plugin, status.ExternalID), "another volume has its external ID"),
		)
	}
	return errors.New("its kind is unknown")
}

// checkLinks asks about one claim only. They all suited the row that they came with, and so each other.
func (r *VolumeRow) checkLinks(s *State) error {
	entry := s.VolumeEntry(r.ID())
	for c := range entry.Claims() {
		if err := s.checkClaimedVolume(c); err != nil {
			return err
		}
		break
	}
	for _, pin := range entry.Pins.All() {
		return s.checkPinnedVolume(pin)
	}
	return nil
}

func (r *VolumeRow) insert(d *Draft) { d.ReplaceVolume(nil, r) }

func (r *VolumeRow) withdraw(d *Draft, _ Row) { d.ReplaceVolume(d.Volume(r.ID()), nil) }

func diffVolumes(before, after *State, found *differences) {
	before.volumes.Diff(after.volumes, func(_ volume.Key, old, changed *VolumeEntry) {
		found.add(rowOrNil(orZero(old).Row), rowOrNil(orZero(changed).Row))
	})
}

// DueStep implements [StepOwner]. A CSI volume that could not be made has no storage, and so owes nothing.
func (r *VolumeRow) DueStep() PendingStep {
	if r == nil || r.Spec.Kind == volume.CSI && r.CouldNotBeMade() {
		return PendingStep{}
	}
	return r.Step
}

// WithStep implements [StepOwner].
func (r *VolumeRow) WithStep(step PendingStep) StepOwner {
	changed := *r
	changed.Step = step
	return &changed
}

func (r *VolumeRow) subject() (volume.Key, volume.NodeID) { return r.ID(), r.Spec.Node }

func (r *VolumeRow) describeStep(*State) claims.Step {
	return claims.Step{Volume: r.Clone(), AcceptLoss: r.AcceptLoss && r.Step.Kind == claims.Adopt}
}

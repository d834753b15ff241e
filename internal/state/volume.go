package state

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/internal/wire"
	"github.com/berth/berth/volume"
)

// VolumeRow is a CSI or dynamic host volume. It holds no claims, so the thousandth claim costs what the
// first did. Most of a store's memory is these rows: at 760 bytes, one more word would cost each of them 128.
type VolumeRow struct {
	volume.Volume
	Step PendingStep

	Provisioned bool // its create or adopt step is done
	WasReady    bool // on its present node
	AcceptLoss  bool // the adopt step that it owes may find its data gone
	Identified  bool // its present node has reported it with its incarnation
	PathRefused bool // its create failed because the plugin gave it another volume's path
	Disposable  bool // it is a template's, and has never been ready, moved or imported
	MayExist    bool // an attempt at its CSI create may have made the disk
	OwesModify  bool // its plugin has yet to confirm its spec's mutable parameters
	Steered     bool // its create is to prefer the place of its pool

	// OwedByNextWriter says that no node has yet expanded it to NodeBytes.
	OwedByNextWriter bool
	Growth           Growth
	NodeBytes        int64 // the size to which nodes must expand it, if any

	Allowed volume.Topology // by its template, until it is made
	Warning *string         // from its create, or nil

	// Pool is the storage pool in which it has reserved its bytes, if any. MadeAt is the index at which its
	// create was then done.
	Pool   PoolKey
	MadeAt uint64
}

// Growth is a raise of a volume's minimum that is yet to be done. The zero value is none.
type Growth struct {
	Wanted       bool
	RefusedInUse bool  // by the plugin, so it must wait until no claim holds
	OnlyOnNodes  bool  // its expand step has left it all to expand-node
	From         int64 // the real size or, if that is unknown, the minimum before
}

// Kind implements [Row].
func (*VolumeRow) Kind() Kind { return VolumeKind }

// Key implements [Row].
func (r *VolumeRow) Key() string { return VolumeKind.prefix() + joinKey(r.ID()) }

// ID returns the volume's key.
func (r *VolumeRow) ID() volume.Key { return volume.Key{Namespace: r.Spec.Namespace, ID: r.Spec.ID} }

// ReservedBytes returns the bytes that a volume takes from its plugin, and from its quota.
func (r *VolumeRow) ReservedBytes() int64 { return max(r.Spec.MinBytes, r.Status.Bytes) }

// WarningText returns the warning from its create, or "".
func (r *VolumeRow) WarningText() string { return orZero(r.Warning) }

// SizeOfCopy returns how large a copy of the volume must be: its real size or, if that is unknown, its minimum.
func (r *VolumeRow) SizeOfCopy() int64 { return cmp.Or(r.Status.Bytes, r.Spec.MinBytes) }

// BelowItsMinimum reports whether a volume that has a plugin is known to be smaller than its minimum.
func (r *VolumeRow) BelowItsMinimum() bool {
	return r.Status.Bytes > 0 && r.Spec.MinBytes > r.Status.Bytes && r.Spec.Plugin != ""
}

// BeingMade reports whether a CSI volume's create call may be under way.
func (r *VolumeRow) BeingMade() bool {
	return r.Spec.Kind == volume.CSI && r.Step.Kind == claims.Create && !r.Step.Failure.Final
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
	c.Flags(&r.Provisioned, &r.WasReady, &r.AcceptLoss, &r.PathRefused, &r.Identified, &r.Disposable, &r.MayExist, &r.OwedByNextWriter,
		&r.Growth.Wanted, &r.Growth.RefusedInUse, &r.Growth.OnlyOnNodes, &r.OwesModify, &r.Steered)
	wire.Int(c, &r.NodeBytes)
	r.Step.code(c)
	c.EndOfFormat1()
	wire.Int(c, &r.Growth.From)
	wire.Topology(c, &r.Allowed)
	wire.Optional(c, &r.Warning, wire.String[string])
	wire.String(c, &r.Pool)
	c.Uint64(&r.MadeAt)
}

func (r *VolumeRow) indexed(s *State) Row { return rowOrNil(s.Volume(r.ID())) }

func (r *VolumeRow) check(s *State) error {
	spec, status := &r.Spec, &r.Status
	err := cmp.Or(
		requireKeyParts(spec.Namespace, spec.ID),
		require(status.State >= volume.Pending && status.State <= volume.Deleting, "its state is unknown"),
		require(spec.MinBytes >= 0 && status.Bytes >= 0, "its size is negative"),
		s.checkStep(r.Step, 0, claims.Create, claims.Adopt, claims.Delete, claims.Expand, claims.Modify),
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

// DueStep implements [StepOwner]. A CSI volume that could not be made owes nothing, unless its disk
// may exist and is to be deleted.
func (r *VolumeRow) DueStep() PendingStep {
	if r == nil || r.Spec.Kind == volume.CSI && r.CouldNotBeMade() && r.Status.State != volume.Deleting {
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

func (r *VolumeRow) describeStep(s *State) claims.Step {
	step := claims.Step{Volume: r.Clone(), Allowed: r.Allowed.Clone(), AcceptLoss: r.AcceptLoss && r.Step.Kind == claims.Adopt}
	if r.Steered {
		preferPool(&step.Volume.Spec, s.Pool(r.Pool).Row)
	}
	return step
}

// preferPool puts first among a spec's preferred places that of a pool, which may be nil. CSI lets a create
// prefer only a place that it requires, if it requires any.
func preferPool(spec *volume.Spec, pool *PoolRow) {
	if pool == nil || len(pool.Place) == 0 {
		return
	}
	place := pool.Place
	overlaps := func(other volume.Segments) bool { return other.Contains(pool.Place) || pool.Place.Contains(other) }
	if named := slices.Concat(spec.Preferred, spec.Topology); slices.ContainsFunc(named, overlaps) {
		place = named[slices.IndexFunc(named, overlaps)]
	}
	others := slices.DeleteFunc(spec.Preferred, func(other volume.Segments) bool { return maps.Equal(other, place) })
	spec.Preferred = append(volume.Topology{maps.Clone(place)}, others...)
}

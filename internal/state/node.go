package state

import (
	"cmp"
	"errors"
	"slices"

	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/internal/check"
	"github.com/berth/berth/internal/wire"
	"github.com/berth/berth/volume"
)

// NodeRow is a node. It outlives the node's fingerprint if the node has been fenced.
type NodeRow struct {
	ID          volume.NodeID
	Fingerprint *fingerprint.Node // nil if the node is not known
	Status      fingerprint.Status
	// NodeIndex is a known node's position in every column. It is stored, so that a restored store
	// scans in the same order.
	NodeIndex int
	Fenced    bool
	Epoch     uint64
	// PastBoots has the boot IDs that a known node had before its present one, or is nil.
	PastBoots *BootHistory
	// DepartedAt is the index from which the row has been kept for its epoch alone, or 0.
	DepartedAt uint64
}

// BootHistory is boot IDs, the latest first.
type BootHistory []string

// Has reports whether the history, which may be nil, has a boot ID.
func (h *BootHistory) Has(id string) bool { return slices.Contains(orZero(h), id) }

// Latest returns the latest boot ID, or "" if the history is nil.
func (h *BootHistory) Latest() string { return cmp.Or(orZero(h)...) }

// With returns a history that has one more boot ID, and forgets the oldest if there are too many.
func (h *BootHistory) With(id string) *BootHistory {
	longer := append(BootHistory{id}, orZero(h)...)
	longer = longer[:min(len(longer), check.MaxPastBoots)]
	return &longer
}

func codeBootHistory(c *wire.Coder, h *BootHistory) { wire.List(c, h, wire.String[string]) }

// Kind implements [Row].
func (*NodeRow) Kind() Kind { return NodeKind }

// Key implements [Row].
func (r *NodeRow) Key() string { return NodeKind.prefix() + string(r.ID) }

// Known reports whether the node has a fingerprint.
func (r *NodeRow) Known() bool { return r.Fingerprint != nil }

// worthKeeping reports whether the row says anything.
func (r *NodeRow) worthKeeping() bool {
	return r.Known() || r.Fenced || r.Epoch > 0 || r.DepartedAt > 0
}

// EffectiveStatus returns the status that the rules go by. A fenced or unknown node is down.
func (r *NodeRow) EffectiveStatus() fingerprint.Status {
	if r.Fenced || !r.Known() {
		return fingerprint.Down
	}
	return r.Status
}

// Up reports whether the node is ready or draining.
func (r *NodeRow) Up() bool { return r.EffectiveStatus() != fingerprint.Down }

// noReports stands in for the fingerprint of an unknown node. Nothing writes to it.
var noReports fingerprint.Node

// Reports returns the fingerprint, or an empty one.
func (r *NodeRow) Reports() *fingerprint.Node {
	if r.Fingerprint == nil {
		return &noReports
	}
	return r.Fingerprint
}

// ValidStatus reports whether a status is one that a known node can have.
func ValidStatus(s fingerprint.Status) bool { return s >= fingerprint.Ready && s <= fingerprint.Down }

func (r *NodeRow) code(c *wire.Coder) {
	defer c.Record("a node's row").End()
	wire.String(c, &r.ID)
	wire.Optional(c, &r.Fingerprint, wire.Node)
	wire.Int(c, &r.Status)
	wire.Int(c, &r.NodeIndex)
	c.Flags(&r.Fenced)
	c.Uint64(&r.Epoch)
	c.EndOfFormat1()
	wire.Optional(c, &r.PastBoots, codeBootHistory)
	c.Uint64(&r.DepartedAt)
}

// codeSince writes, for a hash, enough to tell the row from any other that could follow the old one. It leaves
// out the large maps that have not changed, whose keys would have to be sorted.
func (r *NodeRow) codeSince(c *wire.Coder, old *NodeRow) {
	row, reports := *r, *r.Reports()
	sameAttributes := SameMap(reports.Attributes, old.Reports().Attributes)
	sameVolumes := SameMap(reports.HostVolumes, old.Reports().HostVolumes)
	if sameAttributes {
		reports.Attributes = nil
	}
	if sameVolumes {
		reports.HostVolumes = nil
	}
	if r.Known() {
		row.Fingerprint = &reports
	}
	isNode := true // as no flag of codeChange is
	c.Flags(&sameAttributes, &sameVolumes, &isNode)
	row.code(c)
}

func (r *NodeRow) indexed(s *State) Row { return rowOrNil(s.NodeEntry(r.ID).row) }

func (r *NodeRow) check(s *State) error {
	if !r.Known() {
		return cmp.Or(requireKeyParts(string(r.ID)), require(r.worthKeeping(), "it holds nothing"))
	}
	if r.NodeIndex < 0 || r.NodeIndex >= check.MaxNodes {
		return errors.New("its node index is out of range")
	}
	occupant := s.columns.IDs.Find(r.NodeIndex)
	return cmp.Or(
		requireKeyParts(string(r.ID)),
		require(r.Fingerprint.ID == r.ID, "its fingerprint is another node's"),
		require(r.Fingerprint.Pool != "", "it is in no pool"),
		require(ValidStatus(r.Status), "its status is unknown"),
		require(occupant == nil || *occupant == r.ID, "its node index is another node's"),
	)
}

func (r *NodeRow) insert(d *Draft) { d.PutNode(r) }

// withdraw leaves a node that keeps its place in the columns, so that only what differs is indexed.
func (r *NodeRow) withdraw(d *Draft, successor Row) {
	next, stays := successor.(*NodeRow)
	if !stays || !next.Known() || next.NodeIndex != r.NodeIndex {
		d.PutNode(&NodeRow{ID: r.ID})
	}
}

func diffNodes(before, after *State, found *differences) {
	before.nodes.Diff(after.nodes, func(_ volume.NodeID, old, changed *NodeEntry) {
		found.add(rowOrNil(orZero(old).row), rowOrNil(orZero(changed).row))
	})
}

// NodeInfo is the twin of statestore.NodeInfo, which documents its fields.
type NodeInfo struct {
	ID          volume.NodeID
	Known       bool
	Fingerprint fingerprint.Node
	Status      fingerprint.Status
	Fenced      bool
	Epoch       uint64
}

// Info returns a copy of what the row says.
func (r *NodeRow) Info() NodeInfo {
	info := NodeInfo{ID: r.ID, Known: r.Known(), Status: r.Status, Fenced: r.Fenced, Epoch: r.Epoch}
	if r.Known() {
		info.Fingerprint = r.Fingerprint.Normalized()
	}
	return info
}

package statestore

import (
	"iter"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/internal/state"
	"github.com/berth/berth/internal/wire"
	"github.com/berth/berth/volume"
)

// Row is one stored fact. A store's rows are its whole state. A row is immutable, comparable and cheap
// to copy. Each typed reading returns a copy, and false for a row of another kind. The zero value is
// no row.
type Row struct{ fact state.Row }

// RowKind says what a [Row] is about.
type RowKind uint8

// String returns a name in lower case, such as "volume".
func (k RowKind) String() string { return state.Kind(k).String() }

// The kinds of row. Later releases may add more, so your program must keep rows whose kind it does not know.
const (
	CountersRow    = RowKind(state.CountersKind)    // the store's one row of counters
	NodeRow        = RowKind(state.NodeKind)        // a node's fingerprint, status and fence
	VolumeRow      = RowKind(state.VolumeKind)      // a CSI or dynamic host volume, without its claims
	PinRow         = RowKind(state.PinKind)         // the pin of one request of one replica
	AllocRow       = RowKind(state.AllocKind)       // an alloc, with its claims
	AttachmentRow  = RowKind(state.AttachmentKind)  // a CSI volume that berth has mounted on one node
	EndedRow       = RowKind(state.EndedKind)       // the ID of an alloc that has ended
	DismissalRow   = RowKind(state.DismissalKind)   // an orphan that is not wanted
	StaticOwnerRow = RowKind(state.StaticOwnerKind) // the owner of a static volume
	SnapshotRow    = RowKind(state.SnapshotKind)    // a snapshot of a CSI volume
	CordonRow      = RowKind(state.CordonKind)      // where a plugin makes no new volume
	QuotaRow       = RowKind(state.QuotaKind)       // the limits of a namespace
	PoolRow        = RowKind(state.PoolKind)        // the last report of a storage pool
)

// Kind returns the row's kind, or zero for no row.
func (r Row) Kind() RowKind {
	if r.fact == nil {
		return 0
	}
	return RowKind(r.fact.Kind())
}

// Key returns what the row is stored under, or "" for no row. It is UTF-8, with control characters but
// no NUL, and at most 4 KiB long.
func (r Row) Key() string {
	if r.fact == nil {
		return ""
	}
	return r.fact.Key()
}

// MarshalBinary returns a versioned, checksummed encoding, secrets included. Equal rows give equal
// bytes, and every later release can decode them. Only the zero Row gives an error.
func (r Row) MarshalBinary() ([]byte, error) {
	if r.fact == nil {
		return nil, wire.Row.Refuse("is empty")
	}
	return wire.Row.Encode(func(c *wire.Coder) { state.CodeRow(c, &r.fact) }), nil
}

// DecodeRow undoes [Row.MarshalBinary], and keeps no part of data. Data that is truncated or corrupt,
// or that holds something from a newer release, is [volume.Invalid].
func DecodeRow(data []byte) (Row, error) {
	var fact state.Row
	err := wire.Row.Decode(data, func(c *wire.Coder) { state.CodeRow(c, &fact) })
	if err != nil {
		return Row{}, err
	}
	return Row{fact}, nil
}

// Rows yields every row, in the order of their keys. A store that has taken no batch has none.
func (v *View) Rows() iter.Seq[Row] {
	if v.isEmpty() {
		return func(func(Row) bool) {} // restoring such a store's snapshot leaves counters of zero in the backend
	}
	return convert(v.state().Rows(), func(fact state.Row) Row { return Row{fact} })
}

// isEmpty reports whether the view has nothing but counters of zero, if even those.
func (v *View) isEmpty() bool {
	counters, _ := Row{v.state().Backend().Get(state.CountersKey)}.Counters()
	return counters == Counters{}
}

// Counters is what a store counts.
type Counters struct {
	Version Version
	// Serial is the last number given to a claim, volume or step.
	Serial uint64
	// Rows is how many other rows the store has.
	Rows int
}

// Counters reads a [CountersRow].
func (r Row) Counters() (Counters, bool) {
	row, ok := r.fact.(*state.CountersRow)
	if !ok {
		return Counters{}, false
	}
	return Counters{Version: Version(row.Version), Serial: row.Serial, Rows: row.Rows}, true
}

// Node reads a [NodeRow].
func (r Row) Node() (NodeInfo, bool) {
	row, ok := r.fact.(*state.NodeRow)
	if !ok {
		return NodeInfo{}, false
	}
	return NodeInfo(row.Info()), true
}

// Volume reads a [VolumeRow].
func (r Row) Volume() (volume.Volume, bool) {
	row, ok := r.fact.(*state.VolumeRow)
	if !ok {
		return volume.Volume{}, false
	}
	return row.Clone(), true
}

// Pin reads a [PinRow].
func (r Row) Pin() (claims.Pin, bool) {
	row, ok := r.fact.(*state.PinRow)
	if !ok {
		return claims.Pin{}, false
	}
	return row.Pin, true
}

// AllocInfo is an alloc with its claims.
type AllocInfo struct {
	claims.Alloc
	Node volume.NodeID
	// Claims are in the order of the requests. A host volume's path follows its node's reports, so ask
	// [View.ClaimsOfAlloc] for that.
	Claims []claims.Claim
}

// Alloc reads an [AllocRow].
func (r Row) Alloc() (AllocInfo, bool) {
	row, ok := r.fact.(*state.AllocRow)
	if !ok {
		return AllocInfo{}, false
	}
	return AllocInfo(row.Info()), true
}

// AttachmentInfo is a CSI volume on one node, from its attach to its detach.
type AttachmentInfo struct {
	Volume         volume.Key
	Node           volume.NodeID
	ExternalNodeID string
	// At is how far it has got: [claims.Attach], [claims.Stage], [claims.Publish] once claims can be
	// published, [claims.Unstage] or [claims.Detach].
	At claims.StepKind
	// Attaches says that it has attach and detach steps, and Stages that it has stage and unstage.
	Attaches, Stages bool
	ReadOnly         bool
	StagingPath      string
}

// Attachment reads an [AttachmentRow].
func (r Row) Attachment() (AttachmentInfo, bool) {
	row, ok := r.fact.(*state.AttachmentRow)
	if !ok {
		return AttachmentInfo{}, false
	}
	return AttachmentInfo(row.Info()), true
}

// Ended reads an [EndedRow].
func (r Row) Ended() (volume.AllocID, bool) {
	row, ok := r.fact.(*state.EndedRow)
	if !ok {
		return "", false
	}
	return row.Alloc, true
}

// Dismissal reads a [DismissalRow], as the command that would make it.
func (r Row) Dismissal() (DismissOrphan, bool) {
	row, ok := r.fact.(*state.DismissalRow)
	if !ok {
		return DismissOrphan{}, false
	}
	return DismissOrphan(*row), true
}

// StaticOwner is a static volume with the replica that owns it.
type StaticOwner struct {
	Volume volume.Ref
	Owner  claims.Replica
}

// StaticOwner reads a [StaticOwnerRow].
func (r Row) StaticOwner() (StaticOwner, bool) {
	row, ok := r.fact.(*state.StaticOwnerRow)
	if !ok {
		return StaticOwner{}, false
	}
	return StaticOwner{Volume: row.Ref(), Owner: row.Owner}, true
}

// Snapshot reads a [SnapshotRow].
func (r Row) Snapshot() (volume.Snapshot, bool) {
	row, ok := r.fact.(*state.SnapshotRow)
	if !ok {
		return volume.Snapshot{}, false
	}
	return row.Clone(), true
}

// Cordon reads a [CordonRow].
func (r Row) Cordon() (Cordon, bool) {
	row, ok := r.fact.(*state.CordonRow)
	if !ok {
		return Cordon{}, false
	}
	return Cordon(*row), true
}

// Quota reads a [QuotaRow].
func (r Row) Quota() (Quota, bool) {
	row, ok := r.fact.(*state.QuotaRow)
	if !ok {
		return Quota{}, false
	}
	return Quota(*row), true
}

// Pool reads a [PoolRow]. It leaves Reserved at zero, since that follows from other rows.
func (r Row) Pool() (PoolInfo, bool) {
	row, ok := r.fact.(*state.PoolRow)
	if !ok {
		return PoolInfo{}, false
	}
	return PoolInfo(row.Info()), true
}

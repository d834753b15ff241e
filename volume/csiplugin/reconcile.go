package csiplugin

import (
	"cmp"
	"context"
	"slices"

	"github.com/hashicorp/go-set/v3"

	"github.com/berth/berth/internal/check"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

// Controller is what [Reconcile] asks of a plugin's controller. A [Client] is one. So is a stub that
// sends the two calls to a client in another process, if it keeps a spec's secrets and a refusal's reason.
type Controller interface {
	ListVolumes(context.Context) ([]Listed, error)
	ValidateVolume(context.Context, volume.Spec) error
}

// SnapshotController is a [Controller] that can be asked for snapshots too, as a [Client] can. Through
// any other, [Reconcile] compares none.
type SnapshotController interface {
	Controller
	ListSnapshots(context.Context) ([]Listed, error)
	FindSnapshot(context.Context, volume.SnapshotSpec) (Listed, error)
}

// Comparison says what [Reconcile] is to compare.
type Comparison struct {
	// Store must be up to date, as the leader's is. To one that lags, a new disk has no record.
	Store  *statestore.Store
	Plugin volume.PluginID
	// Cluster is Config.Cluster of the store's clients.
	Cluster string
	// Reach returns the plugin's controller on a node. It is called from several goroutines at once.
	Reach func(volume.NodeID) (Controller, error)
}

func (c Comparison) validate() error {
	var bad volume.FieldErrors
	bad.Add("Store", check.If(c.Store == nil, "is required"))
	bad.Add("Plugin", check.ID(c.Plugin))
	bad.Add("Cluster", check.ID(c.Cluster))
	bad.Add("Reach", check.If(c.Reach == nil, "is required"))
	return bad.Err()
}

// Differences is where a store and a plugin disagree. Disks are ordered by external ID, volumes by key,
// and nodes by ID. It holds no secret of a volume's.
type Differences struct {
	// Leaked has the disks that carry this cluster's name and have no record. A volume that was
	// deregistered or abandoned leaves one, so its data may still be wanted.
	Leaked []Disk `json:",omitzero"`
	// Unattributed has the other disks with no record. They may be anyone's, and even this cluster's,
	// since many plugins' listings show no names.
	Unattributed []Disk `json:",omitzero"`
	// Gone has the records whose disk is not listed, and which the plugin says that it does not have.
	Gone []Record `json:",omitzero"`
	// Unconfirmed has the records whose disk is not listed, and of which no controller could say more.
	Unconfirmed []Record `json:",omitzero"`
	// UnknownAttachments are those that the plugin lists for a recorded volume, and that no attachment or
	// claim in the store accounts for.
	UnknownAttachments []Attachment `json:",omitzero"`
	// LostAttachments are those that the store holds as made, and that the plugin does not list.
	LostAttachments []Attachment `json:",omitzero"`

	// These are for snapshots what the first four are for volumes. They are empty if the plugin lists no snapshots.
	LeakedSnapshots       []Disk   `json:",omitzero"`
	UnattributedSnapshots []Disk   `json:",omitzero"`
	GoneSnapshots         []Record `json:",omitzero"`
	UnconfirmedSnapshots  []Record `json:",omitzero"`

	// Unreached has the controllers that gave no listing of their volumes or else of their snapshots. What
	// only they know is not covered.
	Unreached []Unreached `json:",omitzero"`
}

// Disk is a listed volume or snapshot, with the first node whose controller listed it.
type Disk struct {
	Listed
	Node volume.NodeID
}

// Record is a volume or snapshot of the store that was not listed.
type Record struct {
	Volume     volume.Key // for a snapshot, its own key
	ExternalID string
	// Message is what the plugin said of it, or why it could not be asked.
	Message string
}

// Attachment is a volume on one machine.
type Attachment struct {
	Volume         volume.Key
	ExternalID     string
	ExternalNodeID string
	// Node is empty if no node reports that ID.
	Node volume.NodeID `json:",omitzero"`
}

// Unreached is a controller that gave no listing, and why.
type Unreached struct {
	Node    volume.NodeID
	Message string
}

// Reconcile compares a store with what a plugin lists, and changes neither. It takes a listing from every
// controller, since each may know only its own node's disks. It fails only if none gives one, with
// [volume.Unsupported] for a plugin that can list neither volumes nor snapshots.
//
// The store may go on working meanwhile. An attachment that is being made or undone is no difference,
// a disk that is being made is never leaked, and a difference is reported only if a second comparison finds it too.
func Reconcile(ctx context.Context, comparison Comparison) (Differences, error) {
	if err := comparison.validate(); err != nil {
		return Differences{}, err
	}
	volumes := comparison.compareTwice(ctx, volumeHoldings{})
	snapshots := comparison.compareTwice(ctx, snapshotHoldings{})
	if err := ctx.Err(); err != nil {
		return Differences{}, err
	}
	if !volumes.listed && !snapshots.listed {
		none := &volume.Refusal{Reason: volume.ControllerUnavailable, Plugin: comparison.Plugin, Detail: "no node reports a controller of it"}
		return Differences{}, cmp.Or[error](volumes.failure, none)
	}
	all := volumes.Differences
	all.LeakedSnapshots = snapshots.Leaked
	all.UnattributedSnapshots = snapshots.Unattributed
	all.GoneSnapshots = snapshots.Gone
	all.UnconfirmedSnapshots = snapshots.Unconfirmed
	all.Unreached = eachOnce(slices.Concat(volumes.Unreached, snapshots.Unreached))
	return all, nil
}

func (d Differences) needsConfirming() bool {
	disks := len(d.Leaked) + len(d.Unattributed)
	records := len(d.Gone) + len(d.Unconfirmed)
	attachments := len(d.UnknownAttachments) + len(d.LostAttachments)
	return disks+records+attachments > 0
}

// alsoIn keeps what an earlier comparison found too, and the controllers that either did not reach.
func (d Differences) alsoIn(earlier Differences) Differences {
	diskID := func(disk Disk) string { return disk.ExternalID }
	recordID := func(r Record) string { return r.ExternalID }
	itself := func(attachment Attachment) Attachment { return attachment }
	unlisted := slices.Concat(earlier.Gone, earlier.Unconfirmed)
	return Differences{
		Leaked:             common(d.Leaked, earlier.Leaked, diskID),
		Unattributed:       common(d.Unattributed, earlier.Unattributed, diskID),
		Gone:               common(d.Gone, unlisted, recordID),
		Unconfirmed:        common(d.Unconfirmed, unlisted, recordID),
		UnknownAttachments: common(d.UnknownAttachments, earlier.UnknownAttachments, itself),
		LostAttachments:    common(d.LostAttachments, earlier.LostAttachments, itself),
		Unreached:          eachOnce(slices.Concat(d.Unreached, earlier.Unreached)),
	}
}

// common returns the items whose key one of the others has too.
func common[Item any, Key comparable](items, others []Item, keyOf func(Item) Key) (both []Item) {
	keys := set.FromFunc(others, keyOf)
	for _, item := range items {
		if keys.Contains(keyOf(item)) {
			both = append(both, item)
		}
	}
	return both
}

func eachOnce(unreached []Unreached) []Unreached {
	slices.SortStableFunc(unreached, func(a, b Unreached) int { return cmp.Compare(a.Node, b.Node) })
	return slices.CompactFunc(unreached, func(a, b Unreached) bool { return a.Node == b.Node })
}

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
	// Unreached has the controllers that gave no listing. Disks that only they know are not covered.
	Unreached []Unreached `json:",omitzero"`
}

// Disk is a listed volume, with the first node whose controller listed it.
type Disk struct {
	Listed
	Node volume.NodeID
}

// Record is a volume of the store whose disk was not listed.
type Record struct {
	Volume     volume.Key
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
// [volume.Unsupported] for a plugin that cannot list.
//
// The store may go on working meanwhile. An attachment that is being made or undone is no difference,
// a disk that is being made is never leaked, and a difference is reported only if a second comparison finds it too.
func Reconcile(ctx context.Context, comparison Comparison) (Differences, error) {
	if err := comparison.validate(); err != nil {
		return Differences{}, err
	}
	first, err := comparison.compare(ctx)
	if err != nil || !first.needsConfirming() {
		return first, err
	}
	second, err := comparison.compare(ctx)
	if err != nil {
		return Differences{}, err
	}
	return second.alsoIn(first), nil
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
	recordID := func(record Record) string { return record.ExternalID }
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

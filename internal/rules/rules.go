// Package rules numbers the editions of berth's rules, and lists what differs between them.
//
// A batch of format 1 must be decided as the release that wrote it decided it, so that a stored log
// replays exactly. Where a default at decoding cannot arrange that, the code has one condition that
// names a [Change]. It never has a second implementation.
package rules

// Number is an edition of the rules. A state has one, and it only ever rises.
type Number uint8

// The editions. They are stored.
const (
	// First is the rules that wrote format 1. An empty state has them until its first batch.
	First Number = iota
	// Second is the rules of every batch of a later format.
	Second

	// Present is the edition that new batches are decided under.
	Present = Second
)

// Change is something that the first edition does otherwise. Its value is the edition that brought it.
type Change Number

// The table of changes.
const (
	// HashedHistory chains a hash of every commit's changes.
	HashedHistory = Change(Second)
	// EndedAllocs remembers the IDs of allocs that have ended.
	EndedAllocs = Change(Second)
	// PreviousBoot remembers the boot IDs that a node had before.
	PreviousBoot = Change(Second)
	// Dismissals has a move dismiss the copy that it leaves, and a deleting volume not count as data.
	Dismissals = Change(Second)
	// Owners gives volumes owners, and keeps a pin by hand off another replica's volume.
	Owners = Change(Second)
	// OneDirectory keeps volumes from sharing a path, and a claimed static volume's name from being taken.
	OneDirectory = Change(Second)
	// MoveOnOneNode lets a volume move to another path on its node, and counts its moves.
	MoveOnOneNode = Change(Second)
	// UpdatesThatTakeEffect refuses what a plugin would never hear of, and lets mount flags change in use.
	UpdatesThatTakeEffect = Change(Second)
	// StatusExplains has a volume's message say what is wrong even when no step has failed.
	StatusExplains = Change(Second)
	// Attachments has any holder keep an attachment, a successor take it over, and a reboot start it
	// again from attach. It keeps grants inside the topology, and away from an attachment that is being undone.
	Attachments = Change(Second)
	// Homes records which node's controller has a volume, and gives new volumes names that begin with a digest.
	Homes = Change(Second)
	// FailedCreates keeps track of storage that may exist or is being copied, and discards a template's
	// volume that could not be made.
	FailedCreates = Change(Second)
	// GrowthOnRequest has only an update start a growth, and an offline one keep claims out.
	GrowthOnRequest = Change(Second)
	// SupersededStatuses skips the changes of status in a batch that nothing can observe, and so the serials that they took.
	SupersededStatuses = Change(Second)
	// ConstraintBudget bounds the work that constraints may cause in a command and in a batch.
	ConstraintBudget = Change(Second)
	// NomadsOperators has "!=" take a target that is not set as empty, and "semver" read 1.2.3rc1.
	NomadsOperators = Change(Second)
	// EpochFloor bounds the rows of nodes that have departed, and gives every node that has no row one epoch.
	EpochFloor = Change(Second)
)

// Has reports whether a change is in force in this edition.
func (n Number) Has(change Change) bool { return n >= Number(change) }

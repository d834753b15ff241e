package api

import (
	"github.com/berth/berth/claims"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

// Change says what an [Event] tells.
type Change string

// The changes. Synced comes once, when the stream has caught up with the present.
const (
	Added   Change = "added"
	Changed Change = "changed"
	Removed Change = "removed"
	Synced  Change = "synced"
)

// Event is one line of the event stream. Unless it is [Synced], one of its pointers is set, to its
// subject as that is now, or as it last was if it has been removed.
type Event struct {
	// Index is the store's index at which the change was seen.
	Index  uint64
	Change Change

	Node       *statestore.NodeInfo       `json:",omitzero"`
	Volume     *volume.Volume             `json:",omitzero"`
	Alloc      *Alloc                     `json:",omitzero"`
	Pin        *claims.Pin                `json:",omitzero"`
	Attachment *statestore.AttachmentInfo `json:",omitzero"`
	Snapshot   *volume.Snapshot           `json:",omitzero"`
	Quota      *statestore.Quota          `json:",omitzero"`
	Cordon     *statestore.Cordon         `json:",omitzero"`
	Pool       *statestore.PoolInfo       `json:",omitzero"`
}

// Alloc is an alloc without its requests, whose templates may hold secrets.
type Alloc struct {
	ID      volume.AllocID
	Replica claims.Replica
	Node    volume.NodeID
	Claims  []claims.Claim
}

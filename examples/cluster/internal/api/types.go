// Package api is what servers and their clients agree on: the bodies, the errors and a client.
// docs/cluster.md lists the routes.
package api

import (
	"time"

	"github.com/google/uuid"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/placement"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
	"github.com/berth/berth/volume/csiplugin"
)

// The files in a server's data directory by which clients find it.
const (
	TokenFile   = "token"
	AddressFile = "address"
)

// AllNamespaces is the namespace by which a listing selects every one.
const AllNamespaces = "*"

// Page is part of a listing.
type Page struct {
	Volumes []statestore.VolumeInfo
	// Next is the next page's "after" parameter, and empty on the last.
	Next string `json:",omitzero"`
}

// Volume is one volume, with who holds it and what it is owed.
type Volume struct {
	statestore.VolumeInfo
	Claims []Claim
	Steps  []Step
}

// Claim is a claim, with what keeps its alloc from starting.
type Claim struct {
	claims.Claim
	Replica  claims.Replica
	WaitsFor []claims.Wait `json:",omitzero"`
}

// Step is a plugin call that is due.
type Step struct {
	Kind claims.StepKind
	// Subject is the key of the step's volume or, if OfSnapshot, of its snapshot.
	Subject    volume.Key
	OfSnapshot bool             `json:",omitzero"`
	DueSince   volume.Timestamp `json:",omitzero"`
	Node       volume.NodeID    `json:",omitzero"`
	Failure    claims.Failure   `json:",omitzero"`
}

// Placed is the answer to a group's file.
type Placed struct {
	// Claims are all the group's, those that are on their way out included.
	Claims []Claim
	Effects
}

// Effects is what a request for a job does to the volumes that the job already has.
type Effects struct {
	// Growing have a higher minimum, and Reclaimed are to be deleted once they are idle.
	Growing, Reclaimed []volume.Key        `json:",omitzero"`
	Warnings           []placement.Finding `json:",omitzero"`
}

// Snapshot is one snapshot of a volume, with the step that it is owed, if any.
type Snapshot struct {
	volume.Snapshot
	Step Step `json:",omitzero"`
}

// Registered is the answer to a snapshot's file.
type Registered struct {
	Snapshot volume.Key
	// Updated says that the cluster had the snapshot already.
	Updated  bool                `json:",omitzero"`
	Warnings []placement.Finding `json:",omitzero"`
}

// Quota is a namespace's limits, with what counts against them.
type Quota struct {
	statestore.Quota
	Used statestore.Consumption
}

// DefaultStuckFor is how long a claim or a step may stay as it is before it counts as stuck.
const DefaultStuckFor = 10 * time.Minute

// Stuck is what should have moved on by now.
type Stuck struct {
	Claims []Claim
	Steps  []Step
}

// PoolQuestion asks a node how much room one of a CSI plugin's storage pools has.
type PoolQuestion struct {
	Plugin volume.PluginID
	Pool   csiplugin.Pool
}

// Node is a node as the store has it, with what the cluster adds.
type Node struct {
	statestore.NodeInfo
	// Drained says that its status is draining whenever it is not down.
	Drained bool
}

// Order asks a node to perform a step.
type Order struct {
	claims.Token
	// Within is how long the node has. After that the leader may send the step to another controller.
	Within time.Duration
}

// Status is one server's own account of itself.
type Status struct {
	ID     volume.NodeID
	Leader volume.NodeID
	// Term is the latest of Raft's terms that this server has heard of.
	Term uint64
	// Index is its store's index, which counts batches. It is not a place in Raft's log.
	Index uint64
	// FirstLog is the oldest entry left in its log. A follower that needs an older one gets a snapshot.
	FirstLog uint64
	// LastLog is the newest entry in its log.
	LastLog uint64
}

// NewID returns a random UUID. An alloc's ID may never be used again, and a plugin that was written
// for Nomad may refuse a host volume whose ID has another form.
func NewID() string { return uuid.NewString() }

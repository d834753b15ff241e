package state

import (
	"fmt"
	"iter"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/internal/wire"
	"github.com/berth/berth/volume"
)

// Rows is one immutable version of the stored rows. statestore.Backend states the contract.
type Rows interface {
	Get(key string) Row
	Scan(from string) iter.Seq2[string, Row]
	With(changes []Change) (Rows, error)
}

// Change writes a row, or deletes the key if Row is nil.
type Change struct {
	Key string
	Row Row
}

// Row is one immutable fact.
type Row interface {
	table() string
	key() string
	code(*wire.Coder)
	// load checks the row against those loaded before it, and indexes it.
	load(*Draft) error
}

// A key begins with its table. A row refers only to earlier tables, so rows load in key order.
const (
	nodeTable       = "1"
	volumeTable     = "2"
	pinTable        = "3"
	allocTable      = "4"
	attachmentTable = "5"

	// separator sorts before every byte of an ID, so joined keys sort by their parts.
	separator = "\x01"
)

// nodeRow outlives the node's fingerprint if it has been fenced.
type nodeRow struct {
	id     volume.NodeID
	print  *fingerprint.Node // nil if the node is not known
	status fingerprint.Status
	seat   int // stored, so that a restored store scans in the same order
	fenced bool
	epoch  uint64
}

func (r *nodeRow) key() string { return nodeTable + string(r.id) }

func (r *nodeRow) known() bool { return r.print != nil }

// effective returns the status that the rules go by. An unknown node is down.
func (r *nodeRow) effective() fingerprint.Status {
	if r.fenced || !r.known() {
		return fingerprint.Down
	}
	return r.status
}

func (r *nodeRow) up() bool { return r.effective() != fingerprint.Down }

// noReports stands in for the fingerprint of an unknown node. Nothing writes to it.
var noReports fingerprint.Node

func (r *nodeRow) reports() *fingerprint.Node {
	if r.print == nil {
		return &noReports
	}
	return r.print
}

type volumeRow struct {
	volume.Volume
	provisioned bool  // its create or adopt step is done
	wasReady    bool  // on its present node
	nodeBytes   int64 // the size to which each attachment must expand it, if any
	step        owed
}

func (r *volumeRow) key() string { return volumeTable + joinKey(r.id()) }

func (r *volumeRow) id() volume.Key { return volume.Key{Namespace: r.Spec.Namespace, ID: r.Spec.ID} }

func joinKey(k volume.Key) string { return k.Namespace + separator + k.ID }

// reserved returns the bytes that a host volume takes from its plugin.
func (r *volumeRow) reserved() int64 { return max(r.Spec.MinBytes, r.Status.Bytes) }

type pinRow struct{ claims.Pin }

func (r *pinRow) key() string { return pinKey(r.Replica, r.Request) }

func jobPrefix(namespace, job string) string {
	return pinTable + namespace + separator + job + separator
}

func pinKey(r claims.Replica, request string) string {
	return fmt.Sprintf("%s%s"+separator+"%016x%s", jobPrefix(r.Namespace, r.Job), r.Group, r.Index, request)
}

// allocRow exists for as long as the alloc has a claim.
type allocRow struct {
	alloc  claims.Alloc
	node   volume.NodeID
	claims []*claimRow // oldest first
}

func (r *allocRow) key() string { return allocTable + string(r.alloc.ID) }

type claimRow struct {
	claims.Claim
	step owed
}

// mounted reports whether the claim keeps its attachment in being.
func (c *claimRow) mounted() bool { return c.Mount != claims.Unmanaged && c.Phase.Holds() }

// attachmentRow exists for as long as a mounted claim of its volume on its node holds.
type attachmentRow struct {
	volume         volume.Key
	node           volume.NodeID
	externalNodeID string
	bootID         string
	capability     volume.Capability
	readOnly       bool
	attaches       bool
	stages         bool
	stageWasDue    bool
	fenced         bool
	at             claims.StepKind // Attach, Stage, Publish (claims may publish), Unstage or Detach
	publishContext map[string]string
	stagingPath    string
	expandedTo     int64
	step           owed
}

func (r *attachmentRow) key() string {
	return attachmentTable + joinKey(r.volume) + separator + string(r.node)
}

func (r *attachmentRow) undoing() bool { return r.at == claims.Unstage || r.at == claims.Detach }

// owed is the one step that a volume, attachment or claim owes. The zero value is none.
type owed struct {
	kind    claims.StepKind
	serial  uint64
	failure claims.Failure
}

func (d *Draft) owe(kind claims.StepKind) owed { return owed{kind: kind, serial: d.nextSerial()} }

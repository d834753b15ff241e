package claims

import (
	"errors"
	"fmt"

	"github.com/berth/berth/internal/check"
	"github.com/berth/berth/internal/enum"
	"github.com/berth/berth/volume"
)

// Step is a plugin call that is owed. It carries all that the call needs. The call must be
// idempotent: a due step may already have happened.
//
// JSON redacts a step's secrets, so send one to another process with statestore.EncodeStep.
type Step struct {
	Token Token
	// Volume, for a snapshot's step, has only the key, plugin and external ID of its source, and the
	// snapshot's topology and home. For an attachment's step, a topology of more than 64 entries is left out of
	// the spec, and cut in the status to one entry: the first that reaches the node, if any does.
	Volume volume.Volume
	// Snapshot is set for the steps of a snapshot.
	Snapshot *volume.Snapshot `json:",omitzero"`
	// DueSince is your program's time when the step became due. A retry does not change it.
	DueSince volume.Timestamp `json:",omitzero"`
	// Node is the node concerned. It is empty for a CSI volume's create, expand, modify and delete, and for a snapshot's steps.
	Node volume.NodeID `json:",omitzero"`
	// Failure is the last failure reported, if any.
	Failure Failure `json:",omitzero"`
	// Allowed, on the create step of a template's CSI volume, is where the template lets the volume be.
	// One empty entry means everywhere. It is the topology to report if the plugin names none and the
	// volume has no home.
	Allowed volume.Topology `json:",omitzero"`
	// AcceptLoss, on an adopt step, is an operator's word that the volume's data may be gone. The node
	// is to take the volume as it finds it, or have its plugin make it anew.
	AcceptLoss bool `json:",omitzero"`

	// The rest is for the steps of an attachment: attach to detach, and expand-node.

	// ExternalNodeID is empty if the node has not reported one. Never detach with that: to a CSI
	// plugin it means every node.
	ExternalNodeID string            `json:",omitzero"`
	Capability     volume.Capability `json:",omitzero"` // the same for all of an attachment's steps
	// ReadOnly is the claim's for publish. For attach it means that no writer can ever join.
	ReadOnly       bool              `json:",omitzero"`
	Stages         bool              `json:",omitzero"` // the attachment has a stage step
	Fenced         bool              `json:",omitzero"` // for detach: the node did not clean up
	NodeOff        bool              `json:",omitzero"` // for detach: a fence has said that the machine is off
	PublishContext map[string]string `json:",omitzero"`
	// ShortPaths is false for an attachment that the first release opened, whose paths must stay as they were.
	ShortPaths bool `json:",omitzero"`
	// StagingPath and TargetPath are what an import or an earlier outcome gave. Where they are
	// empty the performer chooses, and must choose the same every time.
	StagingPath string `json:",omitzero"`
	TargetPath  string `json:",omitzero"`
	// Alloc and Request name the claim, for publish, unpublish and expand-node.
	Alloc   volume.AllocID `json:",omitzero"`
	Request string         `json:",omitzero"`
}

// OnController reports whether a CSI controller performs the step. Any other step runs on its node.
func (s Step) OnController() bool {
	kind := s.Token.Kind
	return s.Volume.Spec.Kind == volume.CSI && (s.Node == "" || kind == Attach || kind == Detach)
}

// String returns a form such as "attach db[0] on n1".
func (s Step) String() string {
	text := fmt.Sprintf("%s %s", s.Token.Kind, s.Token.Volume)
	if s.Node != "" {
		text += " on " + string(s.Node)
	}
	if s.Alloc != "" {
		text += " for " + string(s.Alloc)
	}
	return text
}

// Token identifies one occurrence of a step. When the same call is owed again it has a new token,
// so a late report completes nothing.
type Token struct {
	Kind   StepKind
	Volume volume.Key // for a snapshot's step, the snapshot's key
	Serial uint64
}

// Outcome is what a successful step learned. Fields that do not apply to the step are ignored.
type Outcome struct {
	// Bytes is the real size after create, adopt, expand or a snapshot's step, or 0 if the plugin did not say.
	Bytes int64 `json:",omitzero"`
	// Path is a host volume's path, or the path used by stage or publish.
	Path string `json:",omitzero"`
	// ExternalID (required), Context and Topology come from creating a CSI volume. An empty
	// topology leaves the one that was asked for; one empty entry means everywhere. Taking a snapshot
	// gives ExternalID (required) and Topology too.
	ExternalID string            `json:",omitzero"`
	Context    map[string]string `json:",omitzero"`
	Topology   volume.Topology   `json:",omitzero"`
	// PublishContext comes from attach.
	PublishContext map[string]string `json:",omitzero"`
	// ExpandOnNodes says, after expand, that each node must expand the volume too.
	ExpandOnNodes bool `json:",omitzero"`
	// OnlyOnNodes says, after expand, that nothing has grown yet, since the nodes do it all.
	OnlyOnNodes bool `json:",omitzero"`
	// Warning, after creating a CSI volume, stays in the volume's message.
	Warning string `json:",omitzero"`
	// Usable says, after taking or polling a snapshot, that it can be restored. Without it a poll stays due,
	// under the same token.
	Usable bool `json:",omitzero"`
}

// Validate reports every bad field.
func (o Outcome) Validate() error {
	var bad volume.FieldErrors
	bad.Add("Bytes", check.Natural(o.Bytes))
	bad.Add("Path", check.Text(o.Path))
	bad.Add("Warning", check.Text(o.Warning))
	bad.Add("ExternalID", check.Text(o.ExternalID))
	bad.Add("Context", check.Map(o.Context))
	bad.Nest("Topology", o.Topology.Validate())
	bad.Add("PublishContext", check.Map(o.PublishContext))
	return bad.Err()
}

// Failure is a failed attempt at a step. A performer returns a *Failure to say more than its message;
// any other error is worth retrying.
type Failure struct {
	Message string
	// Final means that the same call would fail again, so it is not retried until something changes.
	Final bool `json:",omitzero"`

	// Slow says that it is worth retrying, but only at the longest backoff.
	Slow bool `json:",omitzero"`

	// NoRoom says that a create, or the taking of a snapshot, was refused for lack of room, and so made nothing. That is final.
	NoRoom bool `json:",omitzero"`
	// MayExist says that this or an earlier attempt at a CSI create or a snapshot may have made it. Any failure
	// that is not final says so too.
	MayExist bool `json:",omitzero"`
	// InUse says that a CSI expand was refused because the volume is in use. It is due again once no claim holds.
	InUse bool `json:",omitzero"`
}

// Error returns the message.
func (f *Failure) Error() string { return f.Message }

// FailureOf returns the failure that a performer's error, which must not be nil, stands for.
func FailureOf(err error) Failure {
	var failure Failure
	if inner := (*Failure)(nil); errors.As(err, &inner) {
		failure = *inner
	}
	failure.Message = err.Error()
	return failure
}

// StepKind says which call a step is.
type StepKind uint8

// The kinds of step.
const (
	Create         StepKind = iota + 1 // make the volume
	Adopt                              // record a host volume that exists, at its status's path; its plugin made it unless it is Adopted
	Delete                             // destroy the volume
	Expand                             // grow the volume to its spec's minimum
	Attach                             // CSI ControllerPublishVolume
	Stage                              // CSI NodeStageVolume
	Publish                            // CSI NodePublishVolume
	ExpandNode                         // CSI NodeExpandVolume, to the status's size
	Unpublish                          // CSI NodeUnpublishVolume
	Unstage                            // CSI NodeUnstageVolume
	Detach                             // CSI ControllerUnpublishVolume
	Modify                             // CSI ControllerModifyVolume, to the spec's mutable parameters
	TakeSnapshot                       // CSI CreateSnapshot
	PollSnapshot                       // ask whether a snapshot that has been cut is usable yet
	DeleteSnapshot                     // CSI DeleteSnapshot
)

var stepNames = enum.Names[StepKind]{
	"", "create", "adopt", "delete", "expand", "attach", "stage", "publish", "expand-node", "unpublish", "unstage", "detach",
	"modify", "take-snapshot", "poll-snapshot", "delete-snapshot",
}

// String returns the name in lower case.
func (k StepKind) String() string { return stepNames.String(k) }

// MarshalText implements [encoding.TextMarshaler].
func (k StepKind) MarshalText() ([]byte, error) { return stepNames.Marshal(k) }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (k *StepKind) UnmarshalText(text []byte) error { return stepNames.Unmarshal(k, text) }

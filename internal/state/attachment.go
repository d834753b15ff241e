package state

import (
	"cmp"
	"errors"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/internal/check"
	"github.com/berth/berth/internal/rules"
	"github.com/berth/berth/internal/wire"
	"github.com/berth/berth/volume"
)

// AttachmentRow is a CSI volume on one node, from its attach to its detach. It exists for as long as a
// claim of its volume holds on its node.
type AttachmentRow struct {
	Volume         volume.Key
	Node           volume.NodeID
	ExternalNodeID string
	BootID         string // kept here, so that a reboot is seen even if the node was removed in between
	Capability     volume.Capability
	ReadOnly       bool
	Attaches       bool
	Stages         bool
	StageWasDue    bool
	Fenced         bool
	At             claims.StepKind // Attach, Stage, Publish (claims may publish), Unstage or Detach
	PublishContext map[string]string
	StagingPath    string
	ExpandedTo     int64
	Step           PendingStep
	// OldMountFlags are the flags that it began with, if the volume has had others since.
	OldMountFlags *volume.MountFlags

	NodeOff    bool // a fence has said that the machine is off
	LacksFacts bool // it was imported before its node reported the plugin
	Detached   bool // from a machine that has been replaced, and not yet attached to the new one
	SoleWriter bool // it is read-write, and no other of its volume may be
	ShortPaths bool
}

// Kind implements [Row].
func (*AttachmentRow) Kind() Kind { return AttachmentKind }

// Key implements [Row].
func (r *AttachmentRow) Key() string {
	return AttachmentKind.prefix() + joinKey(r.Volume) + separator + string(r.Node)
}

// Undoing reports whether the attachment is being undone. The row may be nil.
func (r *AttachmentRow) Undoing() bool {
	return r != nil && (r.At == claims.Unstage || r.At == claims.Detach)
}

// AwaitsPlugin reports whether the attachment has no step due until its rebooted node reports the plugin.
// The row may be nil.
func (r *AttachmentRow) AwaitsPlugin() bool {
	return r != nil && r.At == claims.Attach && r.Step.Kind == 0
}

// OwesDetach reports whether the volume may be attached to the machine.
func (r *AttachmentRow) OwesDetach() bool { return r.Attaches && !r.Detached }

// detachesAnotherMachine reports whether a detach is due under an ID that is no longer its node's, so that
// whatever the node has cleaned up may have been on another machine.
func (r *AttachmentRow) detachesAnotherMachine(s *State) bool {
	if r.Step.Kind != claims.Detach || r.ExternalNodeID == "" || !s.Has(rules.Attachments) {
		return false
	}
	present := s.Node(r.Node).Reports().CSINodes[s.Volume(r.Volume).Spec.Plugin].ExternalNodeID
	return present != "" && present != r.ExternalNodeID
}

// leavesOldMachine reports whether a detach is due from a machine that has been replaced, before an attach.
func (r *AttachmentRow) leavesOldMachine() bool {
	return r.At == claims.Attach && r.Step.Kind == claims.Detach
}

func (r *AttachmentRow) code(c *wire.Coder) {
	defer c.Record("an attachment's row").End()
	wire.Key(c, &r.Volume)
	c.Strings((*string)(&r.Node), &r.ExternalNodeID, &r.BootID, &r.StagingPath)
	wire.Capability(c, &r.Capability)
	c.Flags(&r.ReadOnly, &r.Attaches, &r.Stages, &r.StageWasDue, &r.Fenced,
		&r.NodeOff, &r.LacksFacts, &r.Detached, &r.SoleWriter, &r.ShortPaths)
	wire.Int(c, &r.At)
	wire.StringMap(c, &r.PublishContext)
	wire.Int(c, &r.ExpandedTo)
	r.Step.code(c)
	c.EndOfFormat1()
	wire.Optional(c, &r.OldMountFlags, wire.MountFlags)
}

func (r *AttachmentRow) indexed(s *State) Row {
	return rowOrNil(s.VolumeOnNode(r.Volume, r.Node).Attachment)
}

func (r *AttachmentRow) check(s *State) error {
	var possible []claims.StepKind
	switch r.At {
	case claims.Attach:
		possible = []claims.StepKind{claims.Attach, 0, claims.Detach}
	case claims.Stage, claims.Unstage, claims.Detach:
		possible = []claims.StepKind{r.At}
	case claims.Publish:
		possible = []claims.StepKind{0, claims.ExpandNode}
	}
	return cmp.Or(require(s.Volume(r.Volume) != nil, "its volume is missing"), s.checkStep(r.Step, possible...))
}

func (r *AttachmentRow) checkLinks(s *State) error {
	for c := range ClaimsIn(s.VolumeOnNode(r.Volume, r.Node).Claims) {
		if err := s.checkAttachmentOf(r.Volume, r.Node, c); err != nil {
			return err
		}
	}
	return s.checkAttachmentOf(r.Volume, r.Node, nil)
}

// checkAttachmentOf checks that a volume's attachment on a node has a reason to be, and agrees with one
// claim there, which may be nil.
func (s *State) checkAttachmentOf(key volume.Key, node volume.NodeID, c *ClaimRow) error {
	on := s.VolumeOnNode(key, node)
	a := on.Attachment
	switch {
	case a != nil && on.Use.Holding == 0:
		return errors.New("no claim holds the attachment")
	case a.DueStep().Kind == claims.ExpandNode && on.MountToExpand() == nil:
		return errors.New("the attachment is to expand, and no claim is published")
	case c == nil || !c.Mounted():
		return nil
	case a == nil:
		return errors.New("a mounted claim has no attachment")
	case a.Undoing() && c.Mount != claims.MountWanted && c.Mount != claims.Undoing:
		return errors.New("the attachment is being undone beneath a claim")
	case !a.Undoing() && c.Mount == claims.Undoing:
		return errors.New("a claim waits for an attachment that is not being undone")
	case a.At != claims.Publish && (c.Mount == claims.Published || c.Step.Kind == claims.Publish):
		return errors.New("a claim is published before its attachment is complete")
	}
	return nil
}

func (r *AttachmentRow) insert(d *Draft) { d.PutAttachment(r) }

func (r *AttachmentRow) withdraw(d *Draft, _ Row) { d.RemoveAttachment(r) }

func diffAttachments(before, after *State, found *differences) {
	before.volumes.Diff(after.volumes, func(_ volume.Key, oldEntry, entry *VolumeEntry) {
		orZero(oldEntry).OnNodes.Diff(orZero(entry).OnNodes, func(_ volume.NodeID, old, changed *VolumeOnNode) {
			found.add(rowOrNil(orZero(old).Attachment), rowOrNil(orZero(changed).Attachment))
		})
	})
}

// DueStep implements [StepOwner].
func (r *AttachmentRow) DueStep() PendingStep {
	if r == nil {
		return PendingStep{}
	}
	return r.Step
}

// WithStep implements [StepOwner].
func (r *AttachmentRow) WithStep(step PendingStep) StepOwner {
	changed := *r
	changed.Step = step
	return &changed
}

func (r *AttachmentRow) subject() (volume.Key, volume.NodeID) { return r.Volume, r.Node }

func (r *AttachmentRow) describeStep(s *State) claims.Step {
	if r.Step.Kind == claims.ExpandNode {
		step := r.describeStepFor(s, s.VolumeOnNode(r.Volume, r.Node).MountToExpand())
		step.Volume.Status.Bytes = max(step.Volume.Status.Bytes, s.Volume(r.Volume).NodeBytes) // the size to reach
		return step
	}
	return r.describeStepFor(s, nil)
}

// describeStepFor describes a step of the attachment that concerns a claim, which may be nil.
func (r *AttachmentRow) describeStepFor(s *State, c *ClaimRow) claims.Step {
	entry := s.VolumeEntry(r.Volume)
	step := claims.Step{Volume: s.seenFrom(entry.Row, r.Node), Allowed: entry.Row.Allowed.Clone()}
	step.ExternalNodeID = r.ExternalNodeID
	if step.ExternalNodeID == "" { // imported before the node reported the plugin
		step.ExternalNodeID = s.Node(r.Node).Reports().CSINodes[entry.Row.Spec.Plugin].ExternalNodeID
	}
	if r.OldMountFlags != nil {
		step.Volume.Spec.MountFlags = *r.OldMountFlags
	}
	step.Capability = r.Capability
	step.ReadOnly = r.ReadOnly
	step.Stages = r.Stages
	step.Fenced = r.Fenced || r.leavesOldMachine() || r.detachesAnotherMachine(s)
	step.NodeOff = r.NodeOff
	step.ShortPaths = r.ShortPaths
	step.StagingPath = r.StagingPath
	step.PublishContext = check.CloneMap(r.PublishContext)
	if c != nil {
		step.Alloc = c.Alloc
		step.Request = c.Request
		step.ReadOnly = c.ReadOnly
		step.TargetPath = c.Path
	}
	return step
}

// AttachmentInfo is the twin of statestore.AttachmentInfo, which documents its fields.
type AttachmentInfo struct {
	Volume           volume.Key
	Node             volume.NodeID
	ExternalNodeID   string
	At               claims.StepKind
	Attaches, Stages bool
	ReadOnly         bool
	StagingPath      string
}

// Info returns a copy of what the row says.
func (r *AttachmentRow) Info() AttachmentInfo {
	return AttachmentInfo{
		Volume: r.Volume, Node: r.Node, ExternalNodeID: r.ExternalNodeID, At: r.At,
		Attaches: r.Attaches, Stages: r.Stages, ReadOnly: r.ReadOnly, StagingPath: r.StagingPath,
	}
}

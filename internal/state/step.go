package state

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"math"
	"slices"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/internal/wire"
	"github.com/berth/berth/volume"
)

// PendingStep is the one step that a row owes. The zero value is none.
type PendingStep struct {
	Kind    claims.StepKind
	Serial  uint64
	Failure claims.Failure
	Since   volume.Timestamp
}

// NewStep returns a step with a token that none has had.
func (d *Draft) NewStep(kind claims.StepKind) PendingStep {
	return PendingStep{Kind: kind, Serial: d.NextSerial(), Since: d.Now}
}

// Failed reports whether an attempt at the step has failed.
func (p PendingStep) Failed() bool { return p.Failure != claims.Failure{} }

// Token returns the token of the step, as a step of the given volume.
func (p PendingStep) Token(key volume.Key) claims.Token {
	return claims.Token{Kind: p.Kind, Volume: key, Serial: p.Serial}
}

func (p *PendingStep) code(c *wire.Coder) {
	defer c.Record("a pending step").End()
	wire.Int(c, &p.Kind)
	if p.Kind != 0 {
		c.Uint64(&p.Serial)
		wire.Failure(c, &p.Failure)
		c.EndOfFormat1()
		wire.Int(c, &p.Since)
	}
}

// checkStep checks a step that is not yet indexed. A possible kind of zero stands for no step.
func (s *State) checkStep(step PendingStep, possible ...claims.StepKind) error {
	switch {
	case !slices.Contains(possible, step.Kind):
		return fmt.Errorf("it cannot owe the step %q as it stands", step.Kind)
	case step.Kind == 0:
		return nil
	case !s.issued(step.Serial):
		return errors.New("its step's serial was never issued")
	}
	return require(s.due.Find(step.Serial) == nil, "its step's serial is another step's")
}

// StepOwner is whatever can owe a step.
type StepOwner interface {
	// DueStep returns the step to list, or none. A nil pointer has none.
	DueStep() PendingStep
	// WithStep returns a copy that owes another step.
	WithStep(PendingStep) StepOwner

	// subject returns the key in the step's token, and the node concerned, if any.
	subject() (volume.Key, volume.NodeID)
	// describeStep returns all that the call needs, but for its token, node and failure.
	describeStep(*State) claims.Step
}

// indexStep follows the replacement of an owner. Either may be a nil pointer.
func (d *Draft) indexStep(old, changed StepOwner) {
	d.listStep(old, false)
	d.listStep(changed, true)
}

func (d *Draft) listStep(owner StepOwner, due bool) {
	step := owner.DueStep()
	if step.Kind == 0 {
		return
	}
	d.due = d.due.SetOrDelete(step.Serial, owner, due)
	sign := signOf(due)
	d.totals.StepsFailing += sign * OneIf(step.Failed())
	d.totals.StepsFailedForGood += sign * OneIf(step.Failure.Final)
	key, id := owner.subject()
	if due && step.Failure.Final {
		d.touch(FailureTopic(key))
	}
	if id != "" {
		node := *d.NodeEntry(id)
		node.due = node.due.SetOrDelete(step.Serial, owner, due)
		d.putNodeEntry(id, node)
	}
}

// OwnerOf returns whatever owes the step with this token, or nil if that is not due.
func (s *State) OwnerOf(token claims.Token) StepOwner {
	owner := s.due.Get(token.Serial)
	if owner == nil {
		return nil
	}
	key, _ := owner.subject()
	if owner.DueStep().Token(key) != token {
		return nil
	}
	return owner
}

// ControlledVolume returns the volume of an owner whose step a CSI controller performs, and otherwise nil.
// For a snapshot it returns a stand-in.
func (s *State) ControlledVolume(owner StepOwner) *VolumeRow {
	if snapshot, isSnapshot := owner.(*SnapshotRow); isSnapshot {
		return &VolumeRow{Volume: snapshot.source()}
	}
	key, node := owner.subject()
	row := s.Volume(key)
	step := claims.Step{Token: owner.DueStep().Token(key), Node: node}
	step.Volume.Spec.Kind = row.Spec.Kind
	if !step.OnController() {
		return nil
	}
	return row
}

// StepOf returns a copy of the step that an owner owes.
func (s *State) StepOf(owner StepOwner) claims.Step {
	due := owner.DueStep()
	key, node := owner.subject()
	step := owner.describeStep(s)
	step.Token = due.Token(key)
	step.Node = node
	step.Failure = due.Failure
	step.DueSince = due.Since
	return step
}

// OwnersAfter yields the owners of the due steps whose serials are greater than the given one, oldest first.
func (s *State) OwnersAfter(serial uint64) iter.Seq[StepOwner] {
	if serial == math.MaxUint64 {
		return slices.Values([]StepOwner(nil))
	}
	return valuesOf(s.due.From(serial + 1))
}

// OwnersOnNode yields the owners of the due steps that concern a node, oldest first.
func (s *State) OwnersOnNode(node volume.NodeID) iter.Seq[StepOwner] {
	return valuesOf(s.NodeEntry(node).due.All())
}

// MountOwners yields each of a volume's attachments, followed by the claims on its node.
func (e *VolumeEntry) MountOwners() iter.Seq[StepOwner] {
	return func(yield func(StepOwner) bool) {
		for _, on := range e.OnNodes.All() {
			if on.Attachment == nil {
				continue
			}
			if !yield(on.Attachment) {
				return
			}
			for _, c := range on.Claims.All() {
				if !yield(c) {
					return
				}
			}
		}
	}
}

// OwnersOnVolume yields the owners of a volume's due steps, oldest first.
func (s *State) OwnersOnVolume(key volume.Key) iter.Seq[StepOwner] {
	entry := s.VolumeEntry(key)
	owners := slices.AppendSeq([]StepOwner{entry.Row}, entry.MountOwners())
	owners = slices.DeleteFunc(owners, func(owner StepOwner) bool { return owner.DueStep().Kind == 0 })
	slices.SortFunc(owners, func(a, b StepOwner) int { return cmp.Compare(a.DueStep().Serial, b.DueStep().Serial) })
	return slices.Values(owners)
}

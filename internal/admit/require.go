package admit

import (
	"errors"
	"fmt"
	"slices"

	"github.com/berth/berth/internal/check"
	"github.com/berth/berth/internal/constraint"
	"github.com/berth/berth/internal/rules"
	"github.com/berth/berth/internal/state"
	"github.com/berth/berth/volume"
)

// Refuse returns a refusal that concerns a volume.
func Refuse(reason volume.Reason, key volume.Key, detail string) *volume.Refusal {
	return &volume.Refusal{Reason: reason, Volume: volume.Ref{Key: key}, Detail: detail}
}

// AsRefusal returns the refusal in an error from the rules, which make no other kind.
func AsRefusal(err error) *volume.Refusal {
	refusal := &volume.Refusal{Reason: volume.Invalid}
	errors.As(err, &refusal)
	return refusal
}

// BadField returns the refusal of one field, or nil if the problem is empty.
func BadField(path, problem string) error {
	var bad volume.FieldErrors
	bad.Add(path, problem)
	return bad.Err()
}

// Valid returns the error of a validation, less the problems that a state's edition of the rules did not find.
func Valid(s *state.State, err error) error {
	if err == nil || s.Has(rules.UpdatesThatTakeEffect) {
		return err
	}
	return Excusing(err, check.FSTypeOfBlockDevice)
}

// BudgetOf returns the budget that one command has under a state's edition of the rules.
func BudgetOf(s *state.State) constraint.Budget {
	return constraint.Budget{Unlimited: !s.Has(rules.ConstraintBudget), FirstOperators: !s.Has(rules.NomadsOperators)}
}

// Excusing returns the error of a validation, which may be nil, less the fields that have one problem.
func Excusing(err error, problem string) error {
	if err == nil {
		return nil
	}
	excused := func(field volume.FieldError) bool { return field.Problem == problem }
	return slices.DeleteFunc(slices.Clone(AsRefusal(err).Fields), excused).Err()
}

// AllocEnded returns the refusal of an alloc whose ID has ended.
func AllocEnded(id volume.AllocID) *volume.Refusal {
	return &volume.Refusal{Reason: volume.Stale, Detail: fmt.Sprintf("alloc %s has ended: give its successor an ID of its own", id)}
}

// RequireNode refuses a node that is not known.
func RequireNode(s *state.State, id volume.NodeID) error {
	if err := BadField("Node", check.ID(id)); err != nil {
		return err
	}
	if !s.Node(id).Known() {
		return &volume.Refusal{Reason: volume.NodeUnknown, Node: id}
	}
	return nil
}

// RequireUnfenced refuses a node that is fenced.
func RequireUnfenced(s *state.State, id volume.NodeID) error {
	if row := s.Node(id); row.Fenced {
		return &volume.Refusal{Reason: volume.NodeNotReady, Node: id, Detail: describeNode(row)}
	}
	return nil
}

// Target is the volume that a command names. An incarnation of zero stands for any.
type Target struct {
	Key         volume.Key
	Incarnation uint64
}

// RequireVolume returns the row of a volume that a command names. A kind of zero accepts either.
func RequireVolume(s *state.State, target Target, kind volume.Kind) (*state.VolumeRow, error) {
	if err := target.Key.Validate(); err != nil {
		return nil, err
	}
	key := target.Key.Normalized()
	row := s.Volume(key)
	switch {
	case row == nil:
		return nil, Refuse(volume.NotFound, key, "")
	case kind != 0 && row.Spec.Kind != kind:
		return nil, Refuse(volume.Invalid, key, fmt.Sprintf("it is a %s volume, not a %s volume", row.Spec.Kind, kind))
	case target.Incarnation != 0 && target.Incarnation != row.Status.Incarnation:
		detail := fmt.Sprintf("the command names incarnation %d, and the volume is %d", target.Incarnation, row.Status.Incarnation)
		return nil, Refuse(volume.Stale, key, detail)
	}
	return row, nil
}

// RequireReady refuses a volume that is absent or not ready.
func RequireReady(s *state.State, key volume.Key) error {
	row, err := RequireVolume(s, Target{Key: key}, 0)
	if err == nil && row.Status.State != volume.Ready {
		return NotReady(row)
	}
	return err
}

// NotReady returns the refusal of a volume for its state.
func NotReady(row *state.VolumeRow) error {
	return Refuse(volume.VolumeNotReady, row.ID(), describeState(row))
}

// RequireUnused refuses a new volume whose key, host ID or external ID is taken.
func RequireUnused(s *state.State, spec *volume.Spec) error {
	key := spec.Key()
	switch {
	case s.Volume(key) != nil:
		return Refuse(volume.Exists, key, "")
	case spec.Kind == volume.Host && s.HostVolume(key.ID) != nil:
		return Refuse(volume.Exists, key, "a host volume in another namespace has that ID")
	case s.HasDisk(spec.Plugin, spec.ExternalID):
		return Refuse(volume.Exists, key, "another volume of the plugin has that external ID")
	}
	return nil
}

// RequireUnclaimed refuses a volume that has a claim in any phase.
func RequireUnclaimed(s *state.State, key volume.Key, detail string) error {
	entry := s.VolumeEntry(key)
	if !entry.Claimed() {
		return nil
	}
	refusal := Refuse(volume.InUse, key, detail)
	refusal.Holders = allHolders(entry.Claims())
	return refusal
}

// RequireNoHolder refuses a volume that has a claim that holds.
func RequireNoHolder(s *state.State, key volume.Key, detail string) error {
	entry := s.VolumeEntry(key)
	if entry.Holding.Usage() == 0 {
		return nil
	}
	refusal := Refuse(volume.InUse, key, detail)
	refusal.Holders = holders(entry.Claims(), func(c *state.ClaimRow) bool { return c.Phase.Holds() })
	return refusal
}

// RequireClaimsInside refuses a topology that would leave out a node on which a CSI volume has a claim.
func RequireClaimsInside(s *state.State, row *state.VolumeRow, topology volume.Topology) error {
	if len(topology) == 0 {
		return nil
	}
	for node, on := range s.VolumeEntry(row.ID()).OnNodes.All() {
		report, reported := s.Node(node).Reports().CSINodes[row.Spec.Plugin]
		if !reported || !topology.Reaches(report.Topology) {
			refusal := Refuse(volume.InUse, row.ID(), "that node is not known to lie inside the new topology")
			refusal.Node = node
			refusal.Holders = allHolders(state.ClaimsIn(on.Claims))
			return refusal
		}
	}
	return nil
}

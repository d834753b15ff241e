package state

import (
	"cmp"
	"errors"
	"iter"
	"slices"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/internal/persist"
	"github.com/berth/berth/internal/wire"
	"github.com/berth/berth/volume"
)

// ClaimRow is one claim. It is stored inside its [AllocRow].
type ClaimRow struct {
	claims.Claim
	Step PendingStep
}

// ClaimsByAge is claims by their serials.
type ClaimsByAge = persist.Tree[uint64, *ClaimRow]

// ClaimsIn yields the claims, oldest first.
func ClaimsIn(tree ClaimsByAge) iter.Seq[*ClaimRow] { return valuesOf(tree.All()) }

// OlderFirst orders claims by age.
func OlderFirst(a, b *ClaimRow) int { return cmp.Compare(a.Serial, b.Serial) }

// Mounted reports whether the claim holds, and berth mounts it.
func (c *ClaimRow) Mounted() bool { return c.Mount != claims.Unmanaged && c.Phase.Holds() }

// BlocksStart reports whether the claim keeps its alloc from starting.
func (c *ClaimRow) BlocksStart() bool {
	return c.Phase != claims.Granted || c.DataInDoubt || c.Mount != claims.Unmanaged && c.Mount != claims.Published
}

// Current returns a claim as it is now, or nil if it has gone.
func (s *State) Current(c *ClaimRow) *ClaimRow { return s.NodeEntry(c.Node).Claims.Get(c.Serial) }

func (c *ClaimRow) code(coder *wire.Coder) {
	defer coder.Record("a claim's row").End()
	wire.Claim(coder, &c.Claim)
	c.Step.code(coder)
	coder.EndOfFormat1()
}

// checkClaim checks one claim of an alloc that is not yet indexed.
func (s *State) checkClaim(row *AllocRow, position int) error {
	c, earlier := row.Claims[position], row.Claims[:position]
	asked := slices.ContainsFunc(row.Alloc.Requests, func(r volume.Request) bool {
		return r.Name == c.Request && r.Kind == c.Kind && r.Capability() == c.Capability && r.ReadOnly == c.ReadOnly && r.Sticky == c.Sticky
	})
	entry := s.Entry(c.Volume)
	live, holding := entry.Live, entry.Holding
	for _, sibling := range earlier {
		if sibling.Serial >= c.Serial || c.Step.Kind != 0 && sibling.Step.Serial == c.Step.Serial {
			return errors.New("it is out of order, or shares its step")
		}
		if sibling.Volume == c.Volume {
			countClaim(&live, &holding, sibling, (*claims.Tally).Add)
		}
	}
	return cmp.Or(
		require(asked, "it matches no request"),
		s.checkClaimedVolume(c),
		require(c.Volume.Static() || c.Volume.Key.Namespace == row.Alloc.Namespace, "its volume is in another namespace"),
		require(c.Phase.Live() || c.Phase.Holds(), "its phase is unknown"),
		require(s.issued(c.Serial), "its serial was never issued"),
		require(s.Current(c) == nil && entry.Waiting.Find(c.Serial) == nil, "its serial is another claim's"),
		require(!c.Phase.Live() || live.Admits(&c.Claim), "it conflicts with another live claim"),
		require(!c.Phase.Holds() || holding.Admits(&c.Claim), "it conflicts with another claim that holds"),
		s.checkStep(c.Step, c.possibleSteps()...),
	)
}

func (s *State) checkClaimedVolume(c *ClaimRow) error {
	if c.Volume.Static() {
		onItsNode := c.Volume == volume.Ref{Node: c.Node, Name: c.Volume.Name}
		return require(c.Kind == volume.Host && onItsNode && c.Volume.Name != "", "a claim's static volume is not on its node")
	}
	row := s.Volume(c.Volume.Key)
	if row == nil || c.Volume != (volume.Ref{Key: row.ID()}) {
		return errors.New("a claim's volume is missing")
	}
	return cmp.Or(
		require(row.Spec.Kind == c.Kind, "a claim's volume is of another kind"),
		require(row.Status.State != volume.Deleting, "a claim's volume is being deleted"),
		require(c.Kind != volume.CSI || c.Plugin == row.Spec.Plugin, "a claim's volume has another plugin"),
		require(c.Kind != volume.Host || c.Node == row.Spec.Node, "a claim's volume is on another node"),
	)
}

// possibleSteps lists what a claim in this phase and mount state can owe, where zero is nothing. It is
// empty if the two do not go together.
func (c *ClaimRow) possibleSteps() []claims.StepKind {
	releasing := c.Phase == claims.Releasing
	switch {
	case c.Kind == volume.Host && (c.Mount != claims.Unmanaged || c.Plugin != ""):
		return nil
	case c.Phase == claims.Waiting && c.Mount > claims.MountWanted:
		return nil
	case releasing && c.Mount == claims.Unpublishing:
		return []claims.StepKind{claims.Unpublish}
	case !releasing && c.Mount == claims.Publishing:
		return []claims.StepKind{0, claims.Publish}
	case releasing && c.Mount == claims.Undoing, !releasing && c.Mount <= claims.Published:
		return []claims.StepKind{0}
	}
	return nil
}

// DueStep implements [StepOwner].
func (c *ClaimRow) DueStep() PendingStep {
	if c == nil {
		return PendingStep{}
	}
	return c.Step
}

// WithStep implements [StepOwner].
func (c *ClaimRow) WithStep(step PendingStep) StepOwner {
	changed := *c
	changed.Step = step
	return &changed
}

func (c *ClaimRow) subject() (volume.Key, volume.NodeID) { return c.Volume.Key, c.Node }

func (c *ClaimRow) describeStep(s *State) claims.Step {
	return s.VolumeOnNode(c.Volume.Key, c.Node).Attachment.describeStepFor(s, c)
}

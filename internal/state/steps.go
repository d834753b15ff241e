package state

import (
	"iter"
	"slices"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/internal/check"
	"github.com/berth/berth/volume"
)

func (o owed) token(key volume.Key) claims.Token {
	return claims.Token{Kind: o.kind, Volume: key, Serial: o.serial}
}

// debtor is the rows behind a due step. The last that is not nil owes it.
type debtor struct {
	volume     *volumeRow
	attachment *attachmentRow
	claim      *claimRow
}

func (s *State) debtorOf(owner stepOwner) debtor {
	entry := s.volumes.Find(owner.volume)
	if !owner.onSite {
		return debtor{volume: entry.row}
	}
	at := entry.sites.Get(owner.node)
	return debtor{entry.row, at.attachment, at.claims.Get(owner.claim)}
}

func (b debtor) step() owed {
	switch {
	case b.claim != nil:
		return b.claim.step
	case b.attachment != nil:
		return b.attachment.step
	}
	return b.volume.step
}

// findDue returns the rows behind a token, if its step is due.
func (s *State) findDue(token claims.Token) (debtor, bool) {
	owner := s.due.Find(token.Serial)
	if owner == nil {
		return debtor{}, false
	}
	b := s.debtorOf(*owner)
	return b, b.step().token(owner.volume) == token
}

// Step returns the step with this token, if it is due.
func (s *State) Step(token claims.Token) (claims.Step, bool) {
	b, due := s.findDue(token)
	if !due {
		return claims.Step{}, false
	}
	return s.stepOf(b), true
}

func (s *State) stepOf(b debtor) claims.Step {
	due, a, c := b.step(), b.attachment, b.claim
	step := claims.Step{Token: due.token(b.volume.id()), Volume: b.volume.Clone(), Node: b.volume.Spec.Node, Failure: due.failure}
	if a == nil {
		return step
	}
	step.Node, step.ExternalNodeID, step.Capability, step.ReadOnly = a.node, a.externalNodeID, a.capability, a.readOnly
	if step.ExternalNodeID == "" { // imported before the node reported the plugin
		step.ExternalNodeID = s.node(a.node).reports().CSINodes[b.volume.Spec.Plugin].ExternalNodeID
	}
	step.Stages, step.Fenced, step.StagingPath, step.PublishContext = a.stages, a.fenced, a.stagingPath, check.CloneMap(a.publishContext)
	if due.kind == claims.ExpandNode {
		at := s.site(a.volume, a.node)
		c = at.published()
	}
	if c != nil {
		step.Alloc, step.Request, step.ReadOnly, step.TargetPath = c.Alloc, c.Request, c.ReadOnly, c.Path
	}
	return step
}

// StepsAfter yields the due steps whose serials are greater than the given one, oldest first.
func (s *State) StepsAfter(serial uint64) iter.Seq[claims.Step] {
	return func(yield func(claims.Step) bool) {
		for at, owner := range s.due.From(serial) {
			if at > serial && !yield(s.stepOf(s.debtorOf(owner))) {
				return
			}
		}
	}
}

// StepsOnNode yields the due steps that concern a node, oldest first.
func (s *State) StepsOnNode(node volume.NodeID) iter.Seq[claims.Step] {
	return func(yield func(claims.Step) bool) {
		for serial := range s.nodes.Get(node).due.All() {
			if !yield(s.stepOf(s.debtorOf(s.due.Get(serial)))) {
				return
			}
		}
	}
}

// StepsOnVolume yields a volume's due steps, oldest first.
func (s *State) StepsOnVolume(key volume.Key) iter.Seq[claims.Step] {
	entry := s.entry(volume.Ref{Key: key.Normalized()})
	serials := []uint64{entry.row.listedStep().serial}
	for _, at := range entry.sites.All() {
		serials = append(serials, at.attachment.listedStep().serial)
		for _, c := range at.claims.All() {
			serials = append(serials, c.listedStep().serial)
		}
	}
	slices.Sort(serials)
	return func(yield func(claims.Step) bool) {
		for _, serial := range serials {
			if serial != 0 && !yield(s.stepOf(s.debtorOf(s.due.Get(serial)))) {
				return
			}
		}
	}
}

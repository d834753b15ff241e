package state

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/internal/check"
	"github.com/berth/berth/volume"
)

// load derives the index from rows in key order. It refuses rows that no commands could have
// left, since the transitions rely on what it checks. Only rows that are not published may be compacted.
func load(counters *State, rows []Change, compact bool) (*State, error) {
	d := (&State{serial: counters.serial}).Draft(counters.index, nil)
	for i, change := range rows {
		if i > 0 && change.Key <= rows[i-1].Key || change.Key != change.Row.key() {
			return nil, fmt.Errorf("row %.80q is out of place", change.Key)
		}
		if row, ok := change.Row.(*volumeRow); ok && compact {
			d.shareTopology(row)
		}
		if err := change.Row.load(d); err != nil {
			return nil, fmt.Errorf("row %.80q: %w", change.Key, err)
		}
	}
	for _, change := range rows {
		if row, ok := change.Row.(*volumeRow); ok {
			if err := d.checkWhole(row); err != nil {
				return nil, fmt.Errorf("volume %s: %w", row.id(), err)
			}
		}
	}
	d.freedVolumes, d.freedNodes = nil, nil
	return &d.State, nil
}

func require(holds bool, problem string) error {
	if holds {
		return nil
	}
	return errors.New(problem)
}

func (s *State) checkStep(step owed, allowed ...claims.StepKind) error {
	return require(slices.Contains(allowed, step.kind) && (step.kind == 0 || step.serial > 0 && step.serial <= s.serial && s.due.Find(step.serial) == nil),
		"its step is impossible")
}

func (r *nodeRow) load(d *Draft) error {
	err := cmp.Or(invalid("ID", check.ID(r.id)), require(r.known() || r.fenced || r.epoch > 0, "it holds nothing"))
	if r.known() {
		err = cmp.Or(err, r.print.Validate(),
			require(r.print.ID == r.id && r.print.Pool != "" && validStatus(r.status), "its ID, pool or status is bad"),
			require(r.seat >= 0 && r.seat < check.MaxNodes && d.seats.Find(r.seat) == nil, "its seat is bad"))
	}
	if err == nil {
		d.indexNode(r)
	}
	return err
}

func (r *volumeRow) load(d *Draft) error {
	spec, status := &r.Spec, &r.Status
	host := spec.Kind == volume.Host
	err := cmp.Or(spec.Validate(), status.Topology.Validate(),
		require(spec.Namespace != "" && len(spec.Capabilities) > 0 && host == (spec.Node != "") && status.Bytes >= 0, "its spec is incomplete"),
		require(!host || d.hostIDs.Find(spec.ID) == nil && d.nodes.Get(spec.Node).volumes.Find(spec.Name) == nil, "its ID or name is taken"),
		require(d.disks.Find(r.footprint().disk) == nil, "its external ID is taken"),
		d.checkStep(r.step, 0, claims.Create, claims.Adopt, claims.Delete, claims.Expand))
	if err == nil {
		d.indexVolume(nil, r)
	}
	return err
}

func (r *pinRow) load(d *Draft) error {
	row := d.volume(r.Volume.Key)
	err := cmp.Or(validatePin(&r.Pin),
		require(r.Volume.Static() || r.Volume == volume.Ref{Key: r.Volume.Key} && row != nil && row.Spec.Kind == volume.Host && row.Status.State != volume.Deleting,
			"its volume is missing"))
	if err == nil {
		d.indexPin(r, true)
	}
	return err
}

func (r *allocRow) load(d *Draft) error {
	err := cmp.Or(r.alloc.Validate(), invalid("Node", check.ID(r.node)),
		require(len(r.claims) > 0 && r.alloc.Namespace != "" && slices.IsSortedFunc(r.claims, olderFirst), "its claims are missing or out of order"))
	if err != nil {
		return err
	}
	for _, c := range r.claims {
		if err := d.checkClaim(&r.alloc, c); err != nil {
			return fmt.Errorf("claim %.80q: %w", c.Request, err)
		}
		d.indexClaim(nil, c)
	}
	d.putAlloc(r)
	return nil
}

func (s *State) checkClaim(alloc *claims.Alloc, c *claimRow) error {
	entry := s.entry(c.Volume)
	asked := slices.ContainsFunc(alloc.Requests, func(r volume.Request) bool {
		return r.Name == c.Request && r.Kind == c.Kind && r.Capability() == c.Capability && r.ReadOnly == c.ReadOnly && r.Sticky == c.Sticky
	})
	found := c.Kind == volume.Host && c.Volume == volume.Ref{Node: c.Node, Name: c.Volume.Name} && c.Volume.Name != ""
	if row := entry.row; row != nil {
		found = c.Volume == volume.Ref{Key: row.id()} && row.Spec.Kind == c.Kind && row.Status.State != volume.Deleting &&
			(c.Kind == volume.CSI && c.Plugin == row.Spec.Plugin || c.Kind == volume.Host && c.Node == row.Spec.Node)
	}
	var steps []claims.StepKind
	switch releasing := c.Phase == claims.Releasing; {
	case c.Kind == volume.Host && (c.Mount != claims.Unmanaged || c.Plugin != ""), c.Phase == claims.Waiting && c.Mount > claims.MountWanted:
	case releasing && c.Mount == claims.Unpublishing:
		steps = []claims.StepKind{claims.Unpublish}
	case !releasing && c.Mount == claims.Publishing:
		steps = []claims.StepKind{0, claims.Publish}
	case releasing && c.Mount == claims.Undoing, !releasing && c.Mount <= claims.Published:
		steps = []claims.StepKind{0}
	}
	return cmp.Or(
		require(asked && found, "it matches no request or no volume"),
		require(c.Phase.Live() || c.Phase.Holds(), "its phase is bad"),
		require(c.Serial > 0 && c.Serial <= s.serial && s.current(c) == nil, "its serial is bad"),
		require((!c.Phase.Live() || entry.live.Admits(&c.Claim)) && (!c.Phase.Holds() || entry.holding.Admits(&c.Claim)), "it conflicts with another"),
		s.checkStep(c.step, steps...))
}

func (r *attachmentRow) load(d *Draft) error {
	at := d.site(r.volume, r.node)
	var steps []claims.StepKind
	switch r.at {
	case claims.Attach, claims.Stage, claims.Unstage, claims.Detach:
		steps = []claims.StepKind{r.at}
	case claims.Publish:
		if steps = []claims.StepKind{0}; at.published() != nil {
			steps = append(steps, claims.ExpandNode)
		}
	}
	err := cmp.Or(require(at.mounted > 0, "no mounted claim holds it"), d.checkStep(r.step, steps...))
	if err == nil {
		d.indexAttachment(r, true)
	}
	return err
}

// checkWhole checks what depends on later tables.
func (s *State) checkWhole(row *volumeRow) error {
	for node, at := range s.entry(volume.Ref{Key: row.id()}).sites.All() {
		for _, c := range at.claims.All() {
			switch a := at.attachment; {
			case !c.mounted():
			case a == nil, a.undoing() && c.Mount != claims.MountWanted && c.Mount != claims.Undoing,
				!a.undoing() && c.Mount == claims.Undoing, a.at != claims.Publish && (c.Mount == claims.Published || c.step.kind == claims.Publish):
				return fmt.Errorf("its attachment on %s does not agree with the claim of %s", node, c.Alloc)
			}
		}
	}
	return require(s.settled(row), "its state or step does not follow from its node, plugin and claims")
}

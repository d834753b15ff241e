package transition

import (
	"fmt"

	"github.com/berth/berth/internal/rules"
	"github.com/berth/berth/internal/state"
	"github.com/berth/berth/volume"
)

// Upgrade brings a draft, in which no command has run, under an edition of the rules, unless it is
// under that or a later one. Whatever the new rules work out differently is settled here.
func Upgrade(draft *state.Draft, edition rules.Number) {
	if draft.Rules() >= edition {
		return
	}
	draft.SetRules(edition)
	_ = Run(draft, func(d *Draft) error { // it refuses nothing
		d.carryOverVolumes()
		d.assignFirstOwners()
		return d.unsettleEverything()
	})
}

// carryOverVolumes records what the first edition of the rules did not.
func (d *Draft) carryOverVolumes() {
	for stored := range d.state.StoredVolumes() {
		old := d.state.Volume(stored.ID())
		row := *old
		d.carryOverGrowth(&row)
		row.MayExist = row.Spec.Kind == volume.CSI && !row.Provisioned // its earlier attempts were not recorded
		if row.Growth != old.Growth || row.OwedByNextWriter || row.Spec.Kind == volume.CSI {
			d.putVolume(old, &row)
		}
		for _, on := range d.state.VolumeEntry(row.ID()).OnNodes.All() {
			if a := on.Attachment; a != nil && !a.ReadOnly && d.limitsWriting(a, row.Spec.Plugin) {
				writable := *a
				writable.SoleWriter = true
				d.putAttachment(&writable)
			}
		}
	}
}

// Upgraded returns a committed state as the next batch will find it.
func Upgraded(s *state.State) *state.State {
	if s.Rules() == rules.Present {
		return s
	}
	draft := s.Draft(s.Index(), nil)
	Upgrade(draft, rules.Present)
	return draft.Finish()
}

func (d *Draft) unsettleEverything() error {
	for row := range d.state.StoredVolumes() {
		d.unsettledVolumes = append(d.unsettledVolumes, row.ID())
	}
	for row := range d.state.Dismissals() {
		d.settleDismissal(row.Node, row.Name)
	}
	for row := range d.state.StoredAllocs() {
		d.free(row.Node)
		for _, c := range row.Claims {
			d.unsettleAttachmentOf(c)
		}
	}
	return nil
}

// Audit checks a committed state's rows and index, and that nothing in it is left to settle.
func Audit(s *state.State) error {
	if err := s.Audit(); err != nil {
		return err
	}
	draft := s.Draft(s.Index(), nil)
	if err := Run(draft, (*Draft).unsettleEverything); err != nil {
		return err
	}
	for _, difference := range state.Diff(s, draft.Finish()) {
		if difference.Key != state.CountersKey {
			return fmt.Errorf("row %q does not follow from the others", difference.Key)
		}
	}
	return nil
}

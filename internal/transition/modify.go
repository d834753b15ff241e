package transition

import (
	"maps"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/internal/admit"
	"github.com/berth/berth/internal/state"
	"github.com/berth/berth/volume"
)

// reviseMutableParameters works out what a revision's mutable parameters mean for a volume, or refuses them.
func (d *Draft) reviseMutableParameters(old, row *state.VolumeRow) error {
	wanted := row.Spec.MutableParameters
	changed := !maps.Equal(wanted, old.Spec.MutableParameters)
	if changed && old.Status.State == volume.Deleting {
		return admit.NotReady(old)
	}
	if err := admit.RequireModifiable(d.state, &row.Spec); changed && err != nil {
		return err
	}
	switch {
	case startsAfresh(old):
		row.Status.MutableParameters = wanted
		row.OwesModify = false
	case changed:
		// A modify step that was due may have happened, so going back to what is in force needs another.
		mayDiffer := old.OwesModify && old.Provisioned
		row.OwesModify = len(wanted) > 0 && (mayDiffer || !maps.Equal(wanted, row.Status.MutableParameters))
	}
	if changed && row.Step.Kind == claims.Modify {
		row.Step = d.renewed(row.Step)
	}
	return nil
}

// startsAfresh reports whether a volume's next create may take other mutable parameters than its last. If the
// disk may exist, the plugin would refuse those, and the disk would be lost track of.
func startsAfresh(row *state.VolumeRow) bool { return row.CouldNotBeMade() && !row.MayExist }

// keepInForce returns mutable parameters with those of a volume that they leave out and that are in force. A
// plugin does not reset a parameter that a call leaves out.
func keepInForce(wanted map[string]string, row *state.VolumeRow) map[string]string {
	if len(row.Status.MutableParameters) == 0 || startsAfresh(row) {
		return wanted
	}
	kept := maps.Clone(row.Status.MutableParameters)
	maps.Copy(kept, wanted)
	return kept
}

func (d *Draft) completeModify(old *state.VolumeRow) {
	row := *old
	row.Status.MutableParameters = row.Spec.MutableParameters
	row.OwesModify = false
	d.putVolume(old, &row)
}

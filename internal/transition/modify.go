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
	if maps.Equal(wanted, old.Spec.MutableParameters) {
		return nil
	}
	if old.Status.State == volume.Deleting {
		return admit.NotReady(old)
	}
	if err := admit.RequireModifiable(d.state, &row.Spec); err != nil {
		return err
	}
	if old.CouldNotBeMade() {
		row.Status.MutableParameters = wanted // its next create takes them
	}
	// A modify step that was due may have happened, so going back to what is in force needs another.
	mayDiffer := old.OwesModify && old.Provisioned
	row.OwesModify = len(wanted) > 0 && (mayDiffer || !maps.Equal(wanted, row.Status.MutableParameters))
	if row.Step.Kind == claims.Modify {
		row.Step = d.renewed(row.Step)
	}
	return nil
}

// keepInForce returns mutable parameters with those of a volume that they leave out and that are in force. A
// plugin does not reset a parameter that a call leaves out.
func keepInForce(wanted map[string]string, row *state.VolumeRow) map[string]string {
	if len(row.Status.MutableParameters) == 0 || row.CouldNotBeMade() {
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

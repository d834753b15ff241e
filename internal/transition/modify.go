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
	differs := !maps.Equal(wanted, old.Status.MutableParameters)
	switch {
	case old.CouldNotBeMade():
		// The next create takes them, but may come upon a disk that an earlier attempt made with others.
		row.Status.MutableParameters = wanted
		row.OwesModify = len(wanted) > 0 && old.MayExist && (differs || old.OwesModify)
	case changed:
		// A call that was due may have happened, so going back to what is in force needs another.
		inDoubt := old.OwesModify && (old.Provisioned || old.MayExist)
		row.OwesModify = len(wanted) > 0 && (differs || inDoubt)
	}
	if changed && row.Step.Kind == claims.Modify {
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

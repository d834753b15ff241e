package transition

import (
	"cmp"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/internal/admit"
	"github.com/berth/berth/internal/state"
	"github.com/berth/berth/volume"
)

// putSnapshot writes a snapshot's row, with the state and step that follow from it. Old is nil for a new one.
func (d *Draft) putSnapshot(old, row *state.SnapshotRow) {
	if row.Status.State == volume.SnapshotDeleting && holdsNothing(row) {
		d.draft.ReplaceSnapshot(old, nil)
		return
	}
	row.Step = d.stepOfKind(row.Step, snapshotStepOwed(row))
	row.Status.State = snapshotStateOf(row)
	row.Status.Message = row.Step.Failure.Message
	d.draft.ReplaceSnapshot(old, row)
}

// holdsNothing reports whether a snapshot has failed, and left its plugin nothing to delete.
func holdsNothing(row *state.SnapshotRow) bool {
	return row.Step.Kind == claims.TakeSnapshot && row.Step.Failure.Final && !row.MayExist
}

func snapshotStepOwed(row *state.SnapshotRow) claims.StepKind {
	switch {
	case row.Status.ExternalID == "": // even to delete it, since that needs its external ID
		return claims.TakeSnapshot
	case row.Status.State == volume.SnapshotDeleting:
		return claims.DeleteSnapshot
	case !row.Usable:
		return claims.PollSnapshot
	}
	return 0
}

func snapshotStateOf(row *state.SnapshotRow) volume.SnapshotState {
	switch {
	case row.Status.State == volume.SnapshotDeleting:
		return volume.SnapshotDeleting
	case row.Usable:
		return volume.SnapshotReady
	case row.Step.Failure.Final:
		return volume.SnapshotFailed
	case row.Status.ExternalID != "":
		return volume.SnapshotCut
	}
	return volume.SnapshotPending
}

func (d *Draft) completeSnapshotStep(old *state.SnapshotRow, outcome *claims.Outcome) error {
	row := *old
	switch old.Step.Kind {
	case claims.DeleteSnapshot:
		d.draft.ReplaceSnapshot(old, nil)
		return nil
	case claims.PollSnapshot:
		if !outcome.Usable && !old.Step.Failed() {
			return nil // it stays due
		}
		row.Step.Failure = claims.Failure{}
	case claims.TakeSnapshot:
		if outcome.ExternalID == "" {
			return admit.BadField("Outcome.ExternalID", "is required")
		}
		row.MayExist = false
		if d.state.SnapshotOfDisk(old.Spec.Plugin, outcome.ExternalID) != nil {
			// Deleting either record would destroy the other's data.
			row.Step.Failure = claims.Failure{Message: "the plugin returned the external ID of another snapshot", Final: true}
			d.putSnapshot(old, &row)
			return nil
		}
		row.Status.ExternalID = outcome.ExternalID
		row.Step = state.PendingStep{}
	}
	row.Usable = outcome.Usable
	row.Status.Bytes = cmp.Or(outcome.Bytes, row.Status.Bytes)
	if len(outcome.Topology) > 0 && row.Status.Home.Node == "" {
		row.Status.Topology = outcome.Topology.Clone()
	}
	d.putSnapshot(old, &row)
	return nil
}

func (d *Draft) failSnapshotStep(old *state.SnapshotRow, step state.PendingStep) {
	row := *old
	row.Step = step
	if step.Kind == claims.TakeSnapshot {
		row.MayExist = mayExistAfter(row.MayExist, step.Failure)
	}
	if row.Step != old.Step || row.MayExist != old.MayExist {
		d.putSnapshot(old, &row)
	}
}

package transition

import (
	"cmp"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/internal/admit"
	"github.com/berth/berth/internal/rules"
	"github.com/berth/berth/internal/state"
	"github.com/berth/berth/volume"
)

// settleVolume brings a volume's state and step up to date with its node, plugin and claims.
func (d *Draft) settleVolume(key volume.Key) {
	old := d.state.Volume(key)
	if old == nil {
		return
	}
	if !d.settled(old) {
		row := *old
		d.putVolume(old, &row)
	}
	entry := d.state.VolumeEntry(key)
	switch {
	case entry.Row == nil:
	case d.couldNeverBeUsed(entry.Row), d.dueForDeletion(entry):
		d.beginDeletion(entry.Row)
	case entry.Row.Spec.Kind == volume.Host:
		d.settleDoubt(entry)
	case entry.Row.Growth.Wanted && !admit.GrowsOffline(d.state, entry.Row) && entry.Holding.Usage() == 0:
		d.freeVolume(key) // its plugin may only now have turned out to expand online
	}
}

// settleDoubt keeps a host volume's allocs from starting, from the time that its node casts doubt on its
// data until it is ready again.
func (d *Draft) settleDoubt(entry *state.VolumeEntry) {
	if entry.Holding.Usage() == 0 {
		return
	}
	ready := entry.Row.Status.State == volume.Ready
	if !ready && !admit.DataInDoubt(d.state, entry.Row) {
		return
	}
	for c := range entry.Claims() {
		if c.Phase.Holds() && c.DataInDoubt == ready {
			changed := *c
			changed.DataInDoubt = !ready
			d.putClaim(c, &changed)
		}
	}
}

func (d *Draft) settled(row *state.VolumeRow) bool {
	return d.stateOf(row) == row.Status.State && d.stepOwed(row) == row.Step.Kind &&
		d.messageOf(row) == row.Status.Message && d.identified(row) == row.Identified
}

// identified reports whether a volume has been ready on a report that names its incarnation.
func (d *Draft) identified(row *state.VolumeRow) bool {
	if row.Identified || row.Spec.Kind != volume.Host || row.Status.State != volume.Ready {
		return row.Identified
	}
	return d.state.Node(row.Spec.Node).Reports().HostVolumes[row.Spec.Name].Incarnation != 0
}

// derive fills in the parts of a volume's row that follow from the rest.
func (d *Draft) derive(old, row *state.VolumeRow) {
	row.Step = d.stepOfKind(row.Step, d.stepOwed(row))
	row.Status.State = d.stateOf(row)
	ready := row.Status.State == volume.Ready
	if ready && row.CouldNotBeMade() && old.Status.State != volume.Ready {
		row.Step = d.renewed(row.Step) // its node has made it after all, and can now give its path and size
	}
	row.Status.Message = d.messageOf(row)
	row.PathRefused = row.PathRefused && row.CouldNotBeMade()
	row.WasReady = row.WasReady || ready
	row.AcceptLoss = row.AcceptLoss && !ready // allocs may now write what nobody has given up
	row.Identified = d.identified(row)
	row.Disposable = row.Disposable && !ready
	d.deriveHome(old, row)
	d.deriveReservation(old, row)
}

// stepOfKind returns the present step if it is of the kind that is owed, and otherwise a new one or none.
func (d *Draft) stepOfKind(present state.PendingStep, owed claims.StepKind) state.PendingStep {
	switch owed {
	case 0:
		return state.PendingStep{}
	case present.Kind:
		return present
	}
	return d.draft.NewStep(owed)
}

func (d *Draft) stateOf(row *state.VolumeRow) volume.State {
	switch {
	case row.Status.State == volume.Deleting:
		return volume.Deleting
	case row.Spec.Kind == volume.CSI && row.Provisioned:
		return volume.Ready
	case row.Spec.Kind == volume.Host && admit.ReportProblem(d.state, row) == "":
		return volume.Ready
	case row.CouldNotBeMade():
		return volume.Failed
	case row.WasReady:
		return volume.Unavailable
	}
	return volume.Pending
}

// messageOf says what is wrong with a volume whose state and step are up to date.
func (d *Draft) messageOf(row *state.VolumeRow) string {
	awaitsItsNode := row.Spec.Kind == volume.Host && (row.Status.State == volume.Pending || row.Status.State == volume.Unavailable)
	if row.Step.Failed() || !d.state.Has(rules.StatusExplains) {
		return row.Step.Failure.Message
	}
	if !awaitsItsNode {
		return cmp.Or(d.growthMessage(row), row.WarningText())
	}
	problem := admit.ReportProblem(d.state, row)
	if problem == admit.NotReported && (!row.Provisioned || !row.WasReady) {
		return "" // as is to be expected so early
	}
	return problem
}

// hasNoStorage reports whether deleting a volume would leave its plugin nothing of its own to delete.
func hasNoStorage(row *state.VolumeRow) bool {
	return row.CouldNotBeMade() && (row.Spec.Kind == volume.CSI && !row.MayExist || row.PathRefused)
}

// stepOwed returns the kind of step that a volume owes, or zero.
func (d *Draft) stepOwed(row *state.VolumeRow) claims.StepKind {
	csi := row.Spec.Kind == volume.CSI
	switch {
	case csi && !row.Provisioned:
		return claims.Create
	case row.Status.State == volume.Deleting:
		return claims.Delete
	case row.OwesAdopt():
		return claims.Adopt
	case !row.Provisioned:
		return claims.Create
	case d.owesExpand(row):
		return claims.Expand
	case row.OwesModify:
		return claims.Modify
	}
	return 0
}

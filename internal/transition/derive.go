package transition

import (
	"github.com/berth/berth/claims"
	"github.com/berth/berth/internal/state"
	"github.com/berth/berth/volume"
)

// settleVolume brings a volume's state and step up to date with its node, plugin and claims.
func (d *Draft) settleVolume(key volume.Key) {
	old := d.state.Volume(key)
	if old == nil || d.stateOf(old) == old.Status.State && d.stepOwed(old) == old.Step.Kind {
		return
	}
	row := *old
	d.putVolume(old, &row)
}

// derive fills in the parts of a volume's row that follow from the rest.
func (d *Draft) derive(old, row *state.VolumeRow) {
	switch kind := d.stepOwed(row); kind {
	case 0:
		row.Step = state.PendingStep{}
	case row.Step.Kind:
	default:
		row.Step = d.draft.NewStep(kind)
	}
	row.Status.State = d.stateOf(row)
	ready := row.Status.State == volume.Ready
	if ready && row.CouldNotBeMade() && old.Status.State != volume.Ready {
		row.Step = d.renewed(row.Step) // its node has made it after all, and can now give its path and size
	}
	row.Status.Message = row.Step.Failure.Message
	row.WasReady = row.WasReady || ready
}

func (d *Draft) stateOf(row *state.VolumeRow) volume.State {
	switch {
	case row.Status.State == volume.Deleting:
		return volume.Deleting
	case row.Spec.Kind == volume.CSI && row.Provisioned:
		return volume.Ready
	case row.Spec.Kind == volume.Host && d.presentOnItsNode(row):
		return volume.Ready
	case row.CouldNotBeMade():
		return volume.Failed
	case row.WasReady:
		return volume.Unavailable
	}
	return volume.Pending
}

// presentOnItsNode reports whether a host volume's node is up, and reports it.
func (d *Draft) presentOnItsNode(row *state.VolumeRow) bool {
	node := d.state.Node(row.Spec.Node)
	report := node.Reports().HostVolumes[row.Spec.Name]
	// Until it is adopted, a report of another path is of a copy that was left behind.
	leftBehind := row.Status.Adopted && !row.Provisioned && report.Path != row.Status.Path
	return node.Up() && report.ID == row.Spec.ID && !leftBehind
}

// stepOwed returns the kind of step that a volume owes, or zero.
func (d *Draft) stepOwed(row *state.VolumeRow) claims.StepKind {
	csi := row.Spec.Kind == volume.CSI
	switch {
	case csi && !row.Provisioned:
		return claims.Create
	case row.Status.State == volume.Deleting:
		return claims.Delete
	case !row.Provisioned && row.Status.Adopted:
		return claims.Adopt
	case !row.Provisioned:
		return claims.Create
	case !row.WantsToGrow():
		return 0
	case csi && !d.expandsOnline(row.Spec.Plugin) && d.state.VolumeEntry(row.ID()).Holding.Usage() != 0:
		return 0
	}
	return claims.Expand
}

func (d *Draft) expandsOnline(plugin volume.PluginID) bool {
	return d.state.Plugin(plugin).Totals.ExpandingOnline > 0
}

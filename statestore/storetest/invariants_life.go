package storetest

import (
	"maps"
	"slices"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/volume"
)

// This file checks deletions when idle, mutable parameters and snapshots.

func isOfVolume(step claims.Step) bool { return step.Snapshot == nil }

// pendingDeletions checks that a volume that is to be deleted when idle is still needed.
func (a *audit) pendingDeletions() {
	for key, v := range a.volume {
		if !v.Status.DeleteWhenIdle || v.Status.State == volume.Deleting {
			continue
		}
		copying := slices.ContainsFunc(a.steps, func(s claims.Step) bool { return !s.Failure.Final && isCopyOf(s, v.Volume) })
		a.require(copying || len(a.byVolume[volume.Ref{Key: key}]) > 0, "%s is idle, and is not being deleted", key)
	}
}

func isCopyOf(step claims.Step, source volume.Volume) bool {
	var copied string
	switch step.Token.Kind {
	case claims.Create:
		copied = step.Volume.Spec.CloneID
	case claims.TakeSnapshot:
		copied = step.Snapshot.Status.SourceExternalID
	}
	return copied != "" && copied == source.Status.ExternalID && step.Volume.Spec.Plugin == source.Spec.Plugin
}

// modifySteps checks that mutable parameters are in force, or on their way.
func (a *audit) modifySteps() {
	for key, v := range a.volume {
		wanted := v.Spec.MutableParameters
		a.require(len(wanted) > 0 || len(a.dueOf(key, claims.Modify)) == 0, "%s owes a modify step, and has no mutable parameters", key)
		inForce := len(wanted) == 0 || maps.Equal(wanted, v.Status.MutableParameters)
		busy := len(a.dueOf(key, claims.Expand, claims.Modify)) > 0
		a.require(inForce || busy || v.Status.State != volume.Ready, "the mutable parameters of %s are not in force, and no step is due", key)
	}
}

func (a *audit) snapshotIdentities() {
	type identity struct {
		plugin     volume.PluginID
		externalID string
	}
	owners := map[identity]volume.Key{}
	for _, snapshot := range a.snapshots {
		id := identity{snapshot.Spec.Plugin, snapshot.Status.ExternalID}
		other, taken := owners[id]
		a.require(!taken || id.externalID == "", "the snapshots %s and %s have one external ID", other, snapshot.Spec.Key())
		owners[id] = snapshot.Spec.Key()
	}
}

// snapshotSteps checks that a snapshot owes the step that its state implies, and no other.
func (a *audit) snapshotSteps() {
	steps := where(a.steps, func(s claims.Step) bool { return !isOfVolume(s) })
	due := groupBy(steps, func(s claims.Step) volume.Key { return s.Token.Volume })
	for _, snapshot := range a.snapshots {
		key, state := snapshot.Spec.Key(), snapshot.Status.State
		taken := snapshot.Status.ExternalID != ""
		a.require(state == volume.SnapshotFailed || state == volume.SnapshotDeleting || taken != (state == volume.SnapshotPending),
			"the snapshot %s is %s, against what its plugin has said", key, state)
		owesRightly := slices.EqualFunc(due[key], stepsOwedBy(snapshot), func(s claims.Step, kind claims.StepKind) bool {
			return s.Token.Kind == kind && (state == volume.SnapshotDeleting || s.Failure.Final == (state == volume.SnapshotFailed))
		})
		a.require(owesRightly, "the snapshot %s is %s, and owes %v", key, state, due[key])
		delete(due, key)
	}
	a.require(len(due) == 0, "%v are due for no snapshot", due)
}

func stepsOwedBy(snapshot volume.Snapshot) []claims.StepKind {
	switch {
	case snapshot.Status.State == volume.SnapshotReady:
		return nil
	case snapshot.Status.ExternalID == "":
		return []claims.StepKind{claims.TakeSnapshot}
	case snapshot.Status.State == volume.SnapshotDeleting:
		return []claims.StepKind{claims.DeleteSnapshot}
	}
	return []claims.StepKind{claims.PollSnapshot}
}

package transition

import (
	"cmp"
	"fmt"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/internal/admit"
	"github.com/berth/berth/internal/check"
	"github.com/berth/berth/internal/state"
	"github.com/berth/berth/volume"
)

func (d *Draft) requireDue(token claims.Token) (state.StepOwner, error) {
	if err := token.Volume.Validate(); err != nil {
		return nil, err
	}
	owner := d.state.OwnerOf(token)
	if owner == nil {
		return nil, admit.Refuse(volume.Stale, token.Volume, fmt.Sprintf("that %s step is not due", token.Kind))
	}
	return owner, nil
}

// CompleteStep records that a step succeeded.
func (d *Draft) CompleteStep(token claims.Token, outcome claims.Outcome) error {
	var bad volume.FieldErrors
	bad.Nest("Outcome", outcome.Validate())
	owner, err := d.requireDue(token)
	if err := cmp.Or(bad.Err(), err); err != nil {
		return err
	}
	switch owner := owner.(type) {
	case *state.ClaimRow:
		d.completeClaimStep(owner, &outcome)
	case *state.AttachmentRow:
		d.completeAttachmentStep(*owner, &outcome)
	case *state.VolumeRow:
		return d.completeVolumeStep(owner, &outcome)
	case *state.SnapshotRow:
		return d.completeSnapshotStep(owner, &outcome)
	}
	return nil
}

func (d *Draft) completeClaimStep(c *state.ClaimRow, outcome *claims.Outcome) {
	if c.Step.Kind == claims.Unpublish {
		d.leaveAttachment(c)
		return
	}
	published := *c
	published.Mount = claims.Published
	published.Step = state.PendingStep{}
	published.Path = cmp.Or(outcome.Path, c.Path)
	d.putClaim(c, &published)
}

func (d *Draft) completeAttachmentStep(a state.AttachmentRow, outcome *claims.Outcome) {
	switch a.Step.Kind {
	case claims.Attach:
		a.PublishContext = check.CloneMap(outcome.PublishContext)
		d.advance(a, claims.Stage)
	case claims.Stage:
		a.StagingPath = cmp.Or(outcome.Path, a.StagingPath)
		d.advance(a, claims.Publish)
	case claims.ExpandNode:
		d.completeNodeExpansion(a, outcome)
	case claims.Unstage:
		d.advance(a, claims.Detach)
	case claims.Detach:
		d.completeDetach(a)
	}
}

func (d *Draft) completeVolumeStep(old *state.VolumeRow, outcome *claims.Outcome) error {
	switch {
	case old.Step.Kind == claims.Delete:
		d.removeVolume(old)
	case old.Step.Kind == claims.Expand:
		d.completeExpansion(old, outcome)
	case old.Step.Kind == claims.Modify:
		d.completeModify(old)
	case old.Spec.Kind == volume.Host:
		d.completeHostCreate(old, outcome)
	default:
		return d.completeCSICreate(old, outcome)
	}
	return nil
}

// completeHostCreate completes a host volume's create or adopt step.
func (d *Draft) completeHostCreate(old *state.VolumeRow, outcome *claims.Outcome) {
	row := *old
	path := cmp.Or(outcome.Path, old.Status.Path)
	var problem string
	if state.CleanPath(path) != state.CleanPath(old.Status.Path) {
		problem = admit.PathProblem(d.state, &old.Spec, path)
	}
	if problem != "" {
		row.Step.Failure = claims.Failure{Message: check.Message(problem), Final: true}
		row.PathRefused = old.Step.Kind == claims.Create
		d.putVolume(old, &row)
		return
	}
	row.Status.Path = path
	row.AcceptLoss = false
	d.putProvisioned(old, &row, outcome)
}

func (d *Draft) completeCSICreate(old *state.VolumeRow, outcome *claims.Outcome) error {
	if outcome.ExternalID == "" {
		return admit.BadField("Outcome.ExternalID", "is required")
	}
	row := *old
	if d.state.HasDisk(old.Spec.Plugin, outcome.ExternalID) {
		// Two records of one disk could have two writers.
		row.Step.Failure = claims.Failure{Message: "the plugin returned the external ID of another volume", Final: true}
		row.MayExist = false
		d.putVolume(old, &row)
		return nil
	}
	row.MayExist = false
	row.Allowed = nil
	if outcome.Warning != "" {
		warning := check.Message(outcome.Warning)
		row.Warning = &warning
	}
	row.Status.ExternalID = outcome.ExternalID
	row.Status.Context = check.CloneMap(outcome.Context)
	if len(outcome.Topology) > 0 {
		row.Status.Topology = outcome.Topology.Clone()
	}
	d.putProvisioned(old, &row, outcome)
	d.renewMountSteps(row.ID(), d.renewed) // those of an imported claim lacked the external ID
	return nil
}

// putProvisioned writes a volume whose create or adopt step is done.
func (d *Draft) putProvisioned(old, row *state.VolumeRow, outcome *claims.Outcome) {
	row.Status.Bytes = cmp.Or(outcome.Bytes, row.Status.Bytes)
	if row.Status.Bytes >= row.Spec.MinBytes {
		row.Growth = state.Growth{}
	}
	row.Provisioned = true
	row.Step = state.PendingStep{}
	d.putVolume(old, row)
}

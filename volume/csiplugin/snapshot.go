package csiplugin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/internal/check"
	"github.com/berth/berth/volume"
)

// performForSnapshot takes a snapshot's step.
func (c *Client) performForSnapshot(ctx context.Context, kind claims.StepKind, snapshot *volume.Snapshot) (none claims.Outcome, err error) {
	if err := c.requireCompleteSnapshot(kind, snapshot); err != nil {
		return none, err
	}
	ctx = concealingSnapshot(ctx, snapshot.Spec)
	offers, err := c.controllerOffers(ctx)
	switch {
	case err != nil:
		return none, err
	case !offers.Snapshots:
		return none, c.unsupported("take or delete snapshots")
	case kind == claims.TakeSnapshot:
		return c.takeSnapshot(ctx, snapshot)
	case kind == claims.PollSnapshot:
		return c.pollSnapshot(ctx, snapshot, offers)
	}
	_, err = c.controller.DeleteSnapshot(ctx, &csi.DeleteSnapshotRequest{
		SnapshotId: snapshot.Status.ExternalID,
		Secrets:    snapshot.Spec.Secrets.Reveal(),
	})
	return none, err
}

func (c *Client) requireCompleteSnapshot(kind claims.StepKind, snapshot *volume.Snapshot) error {
	const problem = "is required"
	if snapshot == nil {
		return volume.FieldErrors{{Path: "Snapshot", Problem: problem}}.Err()
	}
	var bad volume.FieldErrors
	bad.Add("Snapshot.Status.SourceExternalID", check.If(kind != claims.DeleteSnapshot && snapshot.Status.SourceExternalID == "", problem))
	bad.Add("Snapshot.Status.ExternalID", check.If(kind != claims.TakeSnapshot && snapshot.Status.ExternalID == "", problem))
	return cmp.Or(c.requireOwnSnapshot(snapshot.Spec, snapshot.Status.Origin), bad.Err())
}

// requireOwnSnapshot is [Client.requireOwn] for a snapshot.
func (c *Client) requireOwnSnapshot(spec volume.SnapshotSpec, origin volume.Origin) error {
	if spec.Plugin != c.config.Plugin {
		return c.refuse(volume.Invalid, "snapshot "+spec.Key().String()+" is not of this plugin")
	}
	return spec.ValidateFor(origin)
}

// takeSnapshot returns once the snapshot has been cut. For a snapshot that exists it only gives its state.
func (c *Client) takeSnapshot(ctx context.Context, snapshot *volume.Snapshot) (none claims.Outcome, err error) {
	name := c.SnapshotName(*snapshot)
	reply, err := c.controller.CreateSnapshot(ctx, &csi.CreateSnapshotRequest{
		Name:           name,
		SourceVolumeId: snapshot.Status.SourceExternalID,
		Parameters:     snapshot.Spec.Parameters,
		Secrets:        snapshot.Spec.Secrets.Reveal(),
	})
	switch {
	case status.Code(err) == codes.AlreadyExists:
		return none, fmt.Errorf("%w (an earlier attempt made the snapshot named %s)", err, name)
	case err != nil:
		return none, err
	case reply.GetSnapshot().GetSnapshotId() == "":
		return none, badReply(ctx, errors.New("it has no snapshot ID"))
	}
	return outcomeOf(fromSnapshot(reply.GetSnapshot())), nil
}

func outcomeOf(snapshot Listed) claims.Outcome {
	return claims.Outcome{ExternalID: snapshot.ExternalID, Bytes: snapshot.Bytes, Topology: snapshot.Topology, Usable: snapshot.Usable}
}

// pollSnapshot looks the snapshot up first, if the plugin lets it. Repeating the call would take a lost
// snapshot anew, and can fail for a good one whose source has been deleted.
func (c *Client) pollSnapshot(ctx context.Context, snapshot *volume.Snapshot, offers controllerOffers) (none claims.Outcome, err error) {
	listed, err := c.findSnapshot(ctx, offers, snapshot.Status.ExternalID, snapshot.Spec.Secrets)
	switch {
	case errors.Is(err, volume.NotFound):
		return none, errors.New("the plugin does not list the snapshot, so it may have lost it") // or its listing lags
	case err != nil:
		return c.repeatTake(ctx, snapshot)
	case listed.Usable:
		return outcomeOf(listed), nil
	}
	outcome, err := c.repeatTake(ctx, snapshot)
	if status.Code(err) == codes.NotFound {
		return outcomeOf(listed), nil
	}
	return outcome, err
}

// repeatTake repeats the call that took the snapshot, since only that can tell of a failure to process it.
func (c *Client) repeatTake(ctx context.Context, snapshot *volume.Snapshot) (none claims.Outcome, err error) {
	outcome, err := c.takeSnapshot(ctx, snapshot)
	switch {
	case status.Code(err) == codes.NotFound:
		// That is final only before the cut. Now the snapshot may be well, and merely have outlived its source.
		err = fmt.Errorf("%w (if its source has been deleted, deregister the snapshot, and register it again once it is usable)", err)
		return none, judgedError{cause: err, failure: &claims.Failure{Message: err.Error()}}
	case err != nil:
		return none, err
	case outcome.ExternalID != snapshot.Status.ExternalID:
		// It is of a later moment than the one at which the workload was held still.
		const format = "the plugin has lost the snapshot, and has taken another, %.256q: delete this one, and register that to keep or delete it"
		return none, &claims.Failure{Message: fmt.Sprintf(format, clean(ctx, outcome.ExternalID)), Final: true}
	}
	return outcome, nil
}

// FindSnapshot asks a controller for a snapshot that is about to be registered, by the spec's external ID. It is
// [volume.NotFound] if the plugin has none such, and [volume.Unsupported] if the plugin cannot look snapshots up.
func (c *Client) FindSnapshot(ctx context.Context, spec volume.SnapshotSpec) (Listed, error) {
	if err := c.requireOwnSnapshot(spec, volume.Registered); err != nil {
		return Listed{}, err
	}
	ctx, cancel := context.WithTimeout(concealingSnapshot(ctx, spec), c.config.Timeout)
	defer cancel()
	offers, err := c.controllerOffers(ctx)
	if err != nil {
		return Listed{}, err
	}
	return c.findSnapshot(ctx, offers, spec.ExternalID, spec.Secrets)
}

func (c *Client) findSnapshot(ctx context.Context, offers controllerOffers, externalID string, secrets volume.Secrets) (none Listed, err error) {
	var found []Listed
	switch {
	case offers.ListsSnapshots:
		found, err = c.listSnapshots(ctx, externalID, secrets)
	case offers.getsSnapshots:
		var reply *csi.GetSnapshotResponse
		reply, err = c.controller.GetSnapshot(ctx, &csi.GetSnapshotRequest{SnapshotId: externalID, Secrets: secrets.Reveal()})
		found = []Listed{fromSnapshot(reply.GetSnapshot())}
	default:
		return none, c.unsupported("look snapshots up")
	}
	if err != nil && status.Code(err) != codes.NotFound {
		return none, err
	}
	at := slices.IndexFunc(found, func(listed Listed) bool { return listed.ExternalID == externalID })
	if at < 0 {
		return none, c.refuse(volume.NotFound, fmt.Sprintf("the plugin has no snapshot %.256q", externalID))
	}
	return found[at], nil
}

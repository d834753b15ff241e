package csiplugin

import (
	"cmp"
	"context"
	"errors"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/internal/check"
	"github.com/berth/berth/volume"
)

// Perform makes the call that a step stands for. A step that is [claims.Step.OnController] goes to
// the client of a controller that the store's view names for it, and any other to the client on its node.
// An attach, stage, unstage or detach that the plugin does not offer succeeds with no call.
//
// The caller keeps to one step at a time for each volume or snapshot, and one attach or detach at a time
// for each node, as package runner does.
//
// The error holds a final *[claims.Failure] where the specification forbids a retry, or where this
// package refuses the step. After any other error the call may have taken effect, and is to be repeated.
func (c *Client) Perform(ctx context.Context, step claims.Step) (claims.Outcome, error) {
	ctx, cancel := context.WithTimeout(concealing(ctx, step.Volume.Spec), c.config.Timeout)
	defer cancel()
	outcome, err := c.perform(ctx, &step)
	if errors.Is(err, volume.Unsupported) {
		err = cmp.Or(c.requireReady(ctx), err) // it is final, so only the word of a plugin that is ready counts
	}
	if err != nil {
		return claims.Outcome{}, judge(err)
	}
	if err := outcome.Validate(); err != nil {
		return claims.Outcome{}, badReply(ctx, err)
	}
	return outcome, nil
}

func (c *Client) perform(ctx context.Context, step *claims.Step) (none claims.Outcome, err error) {
	switch step.Token.Kind {
	case claims.TakeSnapshot, claims.PollSnapshot, claims.DeleteSnapshot:
		return c.performForSnapshot(ctx, step.Token.Kind, step.Snapshot)
	}
	if err := c.requireOwn(step.Volume.Spec); err != nil {
		return none, err
	}
	if err := requireComplete(step); err != nil {
		return none, err
	}
	switch step.Token.Kind {
	case claims.Create:
		return c.create(ctx, step)
	case claims.Delete:
		return none, c.delete(ctx, step.Volume)
	case claims.Expand:
		return c.expand(ctx, step.Volume)
	case claims.Modify:
		return none, c.modify(ctx, step.Volume)
	case claims.Attach:
		return c.attach(ctx, step)
	case claims.Detach:
		return none, c.detach(ctx, step)
	case claims.Stage:
		return c.stage(ctx, step)
	case claims.Unstage:
		return none, c.unstage(ctx, step)
	case claims.Publish:
		return c.publish(ctx, step)
	case claims.Unpublish:
		return none, c.unpublish(ctx, step)
	case claims.ExpandNode:
		return c.expandNode(ctx, step)
	}
	return none, c.refuse(volume.Invalid, "a CSI volume has no such step")
}

// requireComplete refuses a step that lacks what its call needs.
func requireComplete(step *claims.Step) error {
	const problem = "is required"
	var bad volume.FieldErrors
	kind := step.Token.Kind
	bad.Add("Volume.Status.ExternalID", check.If(kind != claims.Create && step.Volume.Status.ExternalID == "", problem))
	switch kind {
	case claims.Publish, claims.Unpublish, claims.ExpandNode:
		bad.Add("Alloc", check.ID(step.Alloc))
		bad.Add("Request", check.ID(step.Request))
	case claims.Expand:
		bad.Add("Volume.Spec.MinBytes", check.If(step.Volume.Spec.MinBytes == 0, problem))
	case claims.Modify:
		bad.Add("Volume.Spec.MutableParameters", check.If(len(step.Volume.Spec.MutableParameters) == 0, problem))
	}
	return bad.Err()
}

package transition

import (
	"github.com/berth/berth/claims"
	"github.com/berth/berth/internal/admit"
	"github.com/berth/berth/internal/check"
	"github.com/berth/berth/internal/state"
	"github.com/berth/berth/volume"
)

// forEachClaimOf runs a transition on every claim of an alloc, oldest first.
func (d *Draft) forEachClaimOf(id volume.AllocID, change func(*state.ClaimRow)) error {
	if err := admit.BadField("Alloc", check.ID(id)); err != nil {
		return err
	}
	if row := d.state.Alloc(id); row != nil {
		d.forEachClaim(row.Claims, change)
	}
	return nil
}

// Mount has an alloc's live CSI claims mounted, each once it holds.
func (d *Draft) Mount(id volume.AllocID) error {
	return d.forEachClaimOf(id, func(c *state.ClaimRow) {
		if c.Kind == volume.CSI && c.Phase.Live() && c.Mount == claims.Unmanaged {
			wanted := *c
			wanted.Mount = claims.MountWanted
			d.putClaim(c, &wanted)
			d.joinAttachment(&wanted)
		}
	})
}

// Stop removes an alloc's waiting claims, and turns its granted ones into stopping.
func (d *Draft) Stop(id volume.AllocID) error {
	return d.forEachClaimOf(id, func(c *state.ClaimRow) {
		switch c.Phase {
		case claims.Waiting:
			d.removeClaim(c)
		case claims.Granted:
			stopping := *c
			stopping.Phase = claims.Stopping
			d.putClaim(c, &stopping)
		}
	})
}

// Release records that an alloc has exited.
func (d *Draft) Release(id volume.AllocID) error {
	return d.forEachClaimOf(id, func(c *state.ClaimRow) {
		switch {
		case !d.keepsAttachment(c):
			d.removeClaim(c)
		case c.Mount == claims.Unmanaged, c.Mount == claims.MountWanted:
			d.leaveAttachment(c)
		case c.Phase != claims.Releasing:
			releasing := *c
			releasing.Phase = claims.Releasing
			releasing.Mount = claims.Unpublishing
			releasing.Step = d.draft.NewStep(claims.Unpublish)
			d.putClaim(c, &releasing)
		}
	})
}

// Forget drops an alloc's claims with no steps.
func (d *Draft) Forget(id volume.AllocID) error {
	return d.forEachClaimOf(id, func(c *state.ClaimRow) {
		d.forgetClaim(c)
		d.pauseInsteadOfDeleting(c.Volume)
	})
}

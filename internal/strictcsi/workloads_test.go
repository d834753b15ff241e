package strictcsi_test

import (
	"slices"

	"github.com/shoenig/test/must"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/internal/strictcsi"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

// startWorkloads starts each alloc that the store says can start, and holds that word against the plugin's.
// From then on the plugin fails the test on any call that would take a volume from under it.
func (c *cluster) startWorkloads() {
	view := c.store.View()
	for alloc := range view.Allocs() {
		if !view.CanStart(alloc.ID) {
			continue
		}
		for _, claim := range view.ClaimsOfAlloc(alloc.ID) {
			m := c.running(claim.Node)
			if m != nil && !awaitsFormerNode(view, claim, m) {
				c.hold(view, claim, m)
			}
		}
	}
}

// awaitsFormerNode reports whether the host must not yet mount a volume itself. The store spares a renamed
// machine the detach of its old node ID only for a mount that it made.
func awaitsFormerNode(view *statestore.View, claim claims.Claim, m *machine) bool {
	ofFormerNode := func(other claims.Claim) bool { return slices.Contains(m.formerly, other.Node) }
	return claim.Mount == claims.Unmanaged && slices.ContainsFunc(view.ClaimsOnVolume(claim.Volume.Key), ofFormerNode)
}

func (c *cluster) hold(view *statestore.View, claim claims.Claim, m *machine) {
	what := "start on the host's mount"
	if claim.Mount != claims.Unmanaged {
		what = "start on berth's mount"
		must.Eq(c.t, claim.ReadOnly, c.mountOf(view, claim).ReadOnly)
	}
	v, _ := view.Volume(claim.Volume.Key)
	holder := strictcsi.Holder{Workload: string(claim.Alloc), Volume: v.Status.ExternalID, Machine: m.pluginID, Path: claim.Path}
	if c.plugin.Hold(holder) {
		c.count(what)
	}
}

// mountOf requires that a claim is published on the machine that has its node ID now.
func (c *cluster) mountOf(view *statestore.View, claim claims.Claim) strictcsi.Mount {
	v, _ := view.Volume(claim.Volume.Key)
	mount, mounted := c.plugin.MountAt(v.Status.ExternalID, c.running(claim.Node).pluginID, claim.Path)
	must.True(c.t, mounted, must.Sprintf("%s is not mounted for %s on %s", claim.Volume, claim.Alloc, claim.Node))
	return mount
}

// release ends an alloc's workload, and then tells the store.
func (c *cluster) release(id volume.AllocID) {
	c.plugin.LetGo(string(id))
	c.apply(statestore.Release{Alloc: id})
}

package transition

import (
	"github.com/berth/berth/claims"
	"github.com/berth/berth/internal/admit"
	"github.com/berth/berth/internal/state"
	"github.com/berth/berth/volume"
)

// Place admits an alloc's claims on a node, with the volumes and pins that they make.
func (d *Draft) Place(alloc claims.Alloc, node volume.NodeID) error {
	matcher := &d.matcher
	matcher.Tally = &d.tally
	matcher.Node = node
	defer func() { *matcher = admit.Matcher{} }()
	matcher.Init(d.state, alloc)
	if err := matcher.Check(node); err != nil {
		return err
	}
	if matcher.Placed() {
		return nil // a repeat
	}
	row := &state.AllocRow{Alloc: matcher.Alloc(), Node: node}
	for i := range row.Alloc.Requests {
		request := &row.Alloc.Requests[i]
		ref, found := admit.FindVolume(d.state, &row.Alloc, request, node)
		if !found {
			ref = d.createFromTemplate(matcher.TemplateSpec(request), row, request)
		}
		c := d.newClaim(row, request, ref)
		// The claims that waited before this command still cannot be granted, so none is overtaken.
		if admit.JudgeGrant(d.state, c) == 0 {
			d.markGranted(c)
		}
		row = d.admitClaim(row, c)
	}
	return nil
}

// newClaim returns the waiting claim that a request makes.
func (d *Draft) newClaim(row *state.AllocRow, request *volume.Request, ref volume.Ref) *state.ClaimRow {
	c := &state.ClaimRow{Claim: claims.Claim{
		Volume: ref, Alloc: row.Alloc.ID, Request: request.Name, Node: row.Node,
		Serial: d.draft.NextSerial(), Since: d.state.Index(), SinceTime: d.draft.Now, Phase: claims.Waiting,
		Kind: request.Kind, Capability: request.Capability(), ReadOnly: request.ReadOnly, Sticky: request.Sticky,
	}}
	reports := d.state.Node(row.Node).Reports()
	switch {
	case c.Kind == volume.CSI:
		c.Plugin = d.state.Volume(ref.Key).Spec.Plugin
		report := reports.CSINodes[c.Plugin]
		c.ExternalNodeID = report.ExternalNodeID
		c.Stages = report.Stages
		c.Attaches = d.state.Plugin(c.Plugin).Totals.Attaches()
	case ref.Static():
		c.Path = reports.HostVolumes[ref.Name].Path
	}
	return c
}

// admitClaim adds a new claim, with the pin and the owner that a sticky one makes. It returns the alloc's new row.
func (d *Draft) admitClaim(row *state.AllocRow, c *state.ClaimRow) *state.AllocRow {
	replica := row.Alloc.Replica()
	if c.Sticky && d.state.Pin(replica, c.Request) == nil {
		d.draft.AddPin(&state.PinRow{Pin: claims.Pin{Replica: replica, Request: c.Request, Volume: c.Volume}})
	}
	if admit.Owns(c.Sticky, c.ReadOnly, c.Capability.Access) {
		d.setOwner(c.Volume, replica, c.Request)
	}
	d.spareFromReclaim(c.Volume, replica)
	return d.addClaim(row, c)
}

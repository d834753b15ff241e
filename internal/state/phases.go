package state

import (
	"cmp"
	"slices"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/internal/check"
	"github.com/berth/berth/volume"
)

// grantRefusal says why a waiting claim cannot be granted, or returns zero.
func (s *State) grantRefusal(c *claimRow) volume.Reason {
	entry, node := s.entry(c.Volume), s.nodes.Get(c.Node)
	report, reported := node.facts().reports().CSINodes[c.Plugin]
	switch {
	case !node.facts().known():
		return volume.NodeUnknown
	case !node.row.up():
		return volume.NodeNotReady
	case entry.row != nil && entry.row.Status.State != volume.Ready,
		entry.row == nil && s.cellOf(c.Node, &node, c.Volume.Name).kind != staticCell:
		return volume.VolumeNotReady
	case !entry.holding.Admits(&c.Claim):
		return volume.InUse
	case c.Kind == volume.Host:
		return 0
	case !reported:
		return volume.PluginMissing
	case report.Free(int(node.slots.Get(c.Plugin).holding)) <= 0 && entry.sites.Get(c.Node).use.holding == 0:
		return volume.AttachLimit
	}
	return 0
}

// grantFreed ends every command: it grants, oldest first, the waiting claims that now can be.
// A grant frees nothing, so one pass is enough.
func (d *Draft) grantFreed() {
	var waiting []*claimRow
	for _, ref := range d.freedVolumes {
		waiting = slices.AppendSeq(waiting, values(d.entry(ref).waiting))
	}
	slices.Sort(d.freedNodes)
	for _, id := range slices.Compact(d.freedNodes) {
		node := d.nodes.Get(id)
		for serial := range node.waiting.All() {
			waiting = append(waiting, node.claims.Get(serial))
		}
	}
	d.freedVolumes, d.freedNodes = nil, nil
	slices.SortFunc(waiting, olderFirst)
	for _, c := range slices.Compact(waiting) {
		if d.grantRefusal(c) == 0 {
			granted := *c
			granted.Phase = claims.Granted
			d.setClaim(c, &granted)
			d.settleGrowth(c)
			d.joinAttachment(&granted)
		}
	}
}

func olderFirst(a, b *claimRow) int { return cmp.Compare(a.Serial, b.Serial) }

// settleGrowth follows a change in whether a claim holds, on which offline expansion waits.
func (d *Draft) settleGrowth(c *claimRow) {
	if c.Kind == volume.CSI && d.plugin(c.Plugin).growing.Len() > 0 {
		d.settleVolume(c.Volume.Key)
	}
}

// eachClaim runs a transition on every claim of an alloc, oldest first.
func (d *Draft) eachClaim(id volume.AllocID, transition func(*claimRow)) error {
	if err := invalid("Alloc", check.ID(id)); err != nil {
		return err
	}
	if row := d.allocs.Get(id); row != nil {
		for i, c := range row.claims {
			if i > 0 {
				c = d.current(c)
			}
			if c != nil {
				transition(c)
			}
		}
	}
	d.grantFreed()
	return nil
}

// current returns a claim as it is now, or nil if it has gone.
func (s *State) current(c *claimRow) *claimRow { return s.nodes.Get(c.Node).claims.Get(c.Serial) }

// Stop removes an alloc's waiting claims, and turns its granted ones into stopping.
func (d *Draft) Stop(id volume.AllocID) error {
	return d.eachClaim(id, func(c *claimRow) {
		switch c.Phase {
		case claims.Waiting:
			d.removeClaim(c)
		case claims.Granted:
			stopping := *c
			stopping.Phase = claims.Stopping
			d.setClaim(c, &stopping)
		}
	})
}

// Release records that an alloc has exited.
func (d *Draft) Release(id volume.AllocID) error {
	return d.eachClaim(id, func(c *claimRow) {
		switch {
		case !c.mounted():
			d.removeClaim(c)
		case c.Mount == claims.MountWanted:
			d.leaveAttachment(c)
		case c.Phase != claims.Releasing:
			releasing := *c
			releasing.Phase, releasing.Mount, releasing.step = claims.Releasing, claims.Unpublishing, d.owe(claims.Unpublish)
			d.setClaim(c, &releasing)
			d.settleNodeExpansion(c.Volume.Key, c.Node)
		}
	})
}

// Forget drops an alloc's claims with no steps.
func (d *Draft) Forget(id volume.AllocID) error { return d.eachClaim(id, d.removeClaim) }

// removeClaim drops a claim, and with the last mounted one its attachment.
func (d *Draft) removeClaim(c *claimRow) {
	d.setClaim(c, nil)
	d.settleGrowth(c)
	if !c.mounted() {
		return
	}
	if at := d.site(c.Volume.Key, c.Node); at.mounted == 0 && at.attachment != nil {
		d.indexAttachment(at.attachment, false)
	}
	d.settleNodeExpansion(c.Volume.Key, c.Node)
}

// releaseFenced ends the claims on a node that can no longer touch storage.
func (d *Draft) releaseFenced(node volume.NodeID) {
	all := slices.Collect(values(d.nodes.Get(node).claims))
	// For each attachment, one claim stays for its detach: the one undoing it, else the newest.
	stays := map[volume.Key]*claimRow{}
	for _, c := range all {
		if kept := stays[c.Volume.Key]; c.mounted() && d.site(c.Volume.Key, node).attachment.attaches && (kept == nil || kept.Mount != claims.Undoing) {
			stays[c.Volume.Key] = c
		}
	}
	for _, c := range all {
		if stays[c.Volume.Key] != c {
			d.removeClaim(c)
			continue
		}
		d.setClaim(c, c.undoing())
		attachment := *d.site(c.Volume.Key, node).attachment
		if attachment.at != claims.Detach {
			attachment.at, attachment.step = claims.Detach, d.owe(claims.Detach)
		} else if !attachment.fenced {
			attachment.step = d.retried(attachment.step)
		}
		attachment.fenced = true
		d.indexAttachment(&attachment, true)
	}
}

// Live reports whether an alloc has claims, and all are live.
func (s *State) Live(id volume.AllocID) bool {
	row := s.allocs.Get(id)
	return row != nil && row.live()
}

func (r *allocRow) live() bool {
	return !slices.ContainsFunc(r.claims, func(c *claimRow) bool { return !c.Phase.Live() })
}

// CanStart reports whether an alloc has claims, all granted, and published if it mounted them.
func (s *State) CanStart(id volume.AllocID) bool {
	row := s.allocs.Get(id)
	return row != nil && !slices.ContainsFunc(row.claims, (*claimRow).blocksStart)
}

func (c *claimRow) blocksStart() bool {
	return c.Phase != claims.Granted || c.Mount != claims.Unmanaged && c.Mount != claims.Published
}

// Waits lists the claims that keep an alloc from starting.
func (s *State) Waits(id volume.AllocID) []claims.Wait {
	var waits []claims.Wait
	if row := s.allocs.Get(id); row != nil {
		for _, c := range row.claims {
			if c.blocksStart() {
				waits = append(waits, s.waitOf(c))
			}
		}
	}
	return waits
}

func (s *State) waitOf(c *claimRow) claims.Wait {
	entry := s.entry(c.Volume)
	wait := claims.Wait{Request: c.Request, Volume: c.Volume, Phase: c.Phase}
	if c.Phase == claims.Waiting {
		wait.Reason = s.grantRefusal(c)
	}
	var step owed
	switch wait.Reason {
	case 0:
		step = entry.nextStepOf(c)
	case volume.VolumeNotReady:
		if entry.row != nil {
			step = entry.row.step
		}
	case volume.InUse:
		wait.Holders = entry.rivals(c.Usage(), c.Node, claims.Phase.Holds)
		for holder := range entry.claims() {
			if holder.Phase == claims.Releasing && slices.Contains(wait.Holders, holder.Alloc) {
				step = entry.nextStepOf(holder)
				break
			}
		}
	case volume.AttachLimit:
		wait.Holders = s.slotHolders(c.Node, c.Plugin, claims.Phase.Holds)
	}
	if step.kind != 0 {
		wait.Step, wait.Failure = step.token(c.Volume.Key), step.failure
	}
	return wait
}

// nextStepOf returns the step that a claim that holds is waiting on.
func (e *volumeEntry) nextStepOf(c *claimRow) owed {
	if c.step.kind != 0 || !c.mounted() || c.Mount == claims.Published {
		return c.step
	}
	return e.sites.Get(c.Node).attachment.step
}

// WouldWait reports whether the alloc can be placed on the node, and would have a claim left waiting.
func (m *Matcher) WouldWait(node volume.NodeID) bool {
	d := m.state.Draft(m.state.index, nil)
	if m.Judge(node) != 0 || d.Place(m.alloc, node) != nil {
		return false
	}
	row := d.allocs.Get(m.alloc.ID)
	return row != nil && slices.ContainsFunc(row.claims, func(c *claimRow) bool { return c.Phase == claims.Waiting })
}

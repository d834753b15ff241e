package state

import (
	"slices"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/volume"
)

// putAlloc writes an alloc's row, or removes it if it has no claims. It does not index them.
func (d *Draft) putAlloc(row *allocRow) {
	keep := len(row.claims) > 0
	d.record(row, keep)
	d.allocs = d.allocs.Put(row.alloc.ID, row, keep)
	d.touch(AllocTopic(row.alloc.ID))
}

// setClaim replaces one claim of an alloc, or removes it if changed is nil.
func (d *Draft) setClaim(old, changed *claimRow) {
	row := *d.allocs.Get(old.Alloc)
	at := slices.Index(row.claims, old)
	row.claims = slices.Clone(row.claims)
	if row.claims[at] = changed; changed == nil {
		row.claims = slices.Delete(row.claims, at, at+1)
	} else if changed.Phase != old.Phase {
		changed.Since = d.index
	}
	d.putAlloc(&row)
	d.indexClaim(old, changed)
}

// indexClaim counts old out and changed in. Either may be nil.
func (d *Draft) indexClaim(old, changed *claimRow) {
	c := changed
	if c == nil {
		c = old
	}
	entry, node := *d.entry(c.Volume), d.nodes.Get(c.Node)
	at := entry.sites.Get(c.Node)
	heldBefore, useBefore := entry.holding.Usage(), at.use
	if old != nil {
		entry.tally(old, (*claims.Tally).Remove)
		at.tally(old, -1)
	}
	if changed != nil {
		entry.tally(changed, (*claims.Tally).Add)
		at.tally(changed, 1)
	}
	at.claims = at.claims.Put(c.Serial, c, changed != nil)
	node.claims = node.claims.Put(c.Serial, c, changed != nil)
	waits := changed != nil && changed.Phase == claims.Waiting
	entry.waiting = entry.waiting.Put(c.Serial, c, waits)
	node.waiting = node.waiting.Put(c.Serial, struct{}{}, waits)
	entry.sites = entry.sites.Put(c.Node, at, at != site{})

	if c.Kind == volume.CSI {
		d.countSlots(c, &node, useBefore, at.use)
	}
	if entry.waiting.Len() > 0 && heldBefore&^entry.holding.Usage() != 0 {
		d.freedVolumes = append(d.freedVolumes, c.Volume)
	}
	d.putNodeEntry(c.Node, node)
	d.putEntry(c.Volume, &entry)
	d.indexStep(old.listedStep(), changed.listedStep())
}

func (e *volumeEntry) tally(c *claimRow, change func(*claims.Tally, *claims.Claim)) {
	if c.Phase.Live() {
		change(&e.live, &c.Claim)
	}
	if c.Phase.Holds() {
		change(&e.holding, &c.Claim)
	}
}

func (s *site) tally(c *claimRow, sign int32) {
	s.use.reserved += sign * count(c.Phase != claims.Stopping)
	s.use.holding += sign * count(c.Phase.Holds())
	s.mounted += sign * count(c.mounted())
}

// countSlots updates a node's distinct volumes, after one volume's claims there went from before to after.
func (d *Draft) countSlots(c *claimRow, node *nodeEntry, before, after slotUse) {
	reserved := count(after.reserved > 0) - count(before.reserved > 0)
	holding := count(after.holding > 0) - count(before.holding > 0)
	if reserved == 0 && holding == 0 {
		return
	}
	use := node.slots.Get(c.Plugin)
	use = slotUse{use.reserved + reserved, use.holding + holding}
	node.slots = node.slots.Put(c.Plugin, use, use != slotUse{})
	if reserved != 0 {
		d.indexSlots(c.Plugin, node)
	}
	if holding < 0 && node.waiting.Len() > 0 {
		d.freedNodes = append(d.freedNodes, c.Node)
	}
}

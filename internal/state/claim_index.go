package state

import (
	"cmp"
	"slices"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/volume"
)

// ClaimEffect is what a change to one claim may mean for the claims that wait.
type ClaimEffect struct {
	// VolumeEased says that the volume's holders now demand less, and it has waiting claims.
	VolumeEased bool
	// SlotsChanged says that the volume began or ceased to hold a slot on a node that has a limit, and
	// that a claim may have been waiting for that.
	SlotsChanged bool
	// Idle is the row of the volume, if that has just lost its last claim.
	Idle *VolumeRow
}

// AddClaim gives an alloc one more claim. The row is the alloc's so far, which for its first claim has
// none. It returns the new row.
func (d *Draft) AddClaim(row *AllocRow, c *ClaimRow) (*AllocRow, ClaimEffect) {
	grown := *row
	grown.Claims = append(slices.Clip(row.Claims), c)
	if len(row.Claims) == 0 {
		row = nil
	}
	d.putAlloc(row, &grown)
	return &grown, d.indexClaim(nil, c)
}

// ReplaceClaim replaces one claim of an alloc, or removes it if changed is nil. The alloc's row goes
// with its last claim.
func (d *Draft) ReplaceClaim(old, changed *ClaimRow) ClaimEffect {
	stored := d.Alloc(old.Alloc)
	if changed == nil && len(stored.Claims) == 1 {
		d.putAlloc(stored, nil)
		return d.indexClaim(old, nil)
	}
	row := *stored
	position := slices.Index(row.Claims, old)
	row.Claims = slices.Clone(row.Claims)
	row.Claims[position] = changed
	if changed == nil {
		row.Claims = slices.Delete(row.Claims, position, position+1)
	}
	d.putAlloc(stored, &row)
	return d.indexClaim(old, changed)
}

// indexClaim counts old out and changed in. Either may be nil.
func (d *Draft) indexClaim(old, changed *ClaimRow) (effect ClaimEffect) {
	c := cmp.Or(changed, old)
	entry, node := *d.Entry(c.Volume), *d.NodeEntry(c.Node)
	on := entry.OnNodes.Get(c.Node)
	heldBefore, liveBefore, useBefore := entry.Holding.Usage(), entry.Live.Usage(), on.Use
	if old != nil {
		countClaim(&entry.Live, &entry.Holding, old, (*claims.Tally).Remove)
		on.count(old, -1)
		d.totals.Claims[old.Phase]--
	}
	if changed != nil {
		countClaim(&entry.Live, &entry.Holding, changed, (*claims.Tally).Add)
		on.count(changed, 1)
		d.totals.Claims[changed.Phase]++
	}
	exists := changed != nil
	waits := exists && changed.Phase == claims.Waiting
	on.Claims = on.Claims.SetOrDelete(c.Serial, c, exists)
	node.Claims = node.Claims.SetOrDelete(c.Serial, c, exists)
	entry.holders = entry.holders.SetOrDelete(c.Serial, c, exists && changed.Phase.Holds())
	entry.Waiting = entry.Waiting.SetOrDelete(c.Serial, c, waits)
	node.Waiting = node.Waiting.SetOrDelete(c.Serial, c, waits)
	node.Unopposed = node.Unopposed.SetOrDelete(c.Serial, c, waits && entry.allows(c))
	entry.putOnNode(c.Node, on)

	if c.Kind == volume.CSI {
		effect.SlotsChanged = d.countSlots(c.Plugin, &node, useBefore, on.Use)
		if had, has := useBefore != (SlotUse{}), on.Use != (SlotUse{}); had != has {
			node.listVolume(c.Volume.Key, has)
		}
		d.touchUse(c.Volume.Key, liveBefore, entry.Live.Usage())
		if useBefore.Reserved == 0 && on.Use.Reserved > 0 {
			d.touch(ArrivalTopic(c.Volume.Key))
		}
	}
	effect.VolumeEased = entry.Waiting.Len() > 0 && heldBefore&^entry.Holding.Usage() != 0
	if !entry.Claimed() {
		effect.Idle = entry.Row
	}
	d.putNodeEntry(c.Node, node)
	d.countStaticClaim(changed, 1)
	d.countStaticClaim(old, -1)
	d.putEntry(c.Volume, &entry)
	if c.Kind == volume.CSI && heldBefore != entry.Holding.Usage() {
		d.indexOpposition(&entry)
	}
	d.indexStep(old, changed)
	return effect
}

// allows reports whether a claim is a CSI one that is sound with the volume's holders.
func (e *VolumeEntry) allows(c *ClaimRow) bool {
	return c.Kind == volume.CSI && e.Holding.Usage().Join(c.Usage()).Sound()
}

// indexOpposition follows a change in what a volume's holders demand.
func (d *Draft) indexOpposition(entry *VolumeEntry) {
	for serial, c := range entry.Waiting.All() {
		node, allowed := *d.NodeEntry(c.Node), entry.allows(c)
		if allowed != (node.Unopposed.Find(serial) != nil) {
			node.Unopposed = node.Unopposed.SetOrDelete(serial, c, allowed)
			d.putNodeEntry(c.Node, node)
		}
	}
}

func countClaim(live, holding *claims.Tally, c *ClaimRow, change func(*claims.Tally, *claims.Claim)) {
	if c.Phase.Live() {
		change(live, &c.Claim)
	}
	if c.Phase.Holds() {
		change(holding, &c.Claim)
	}
}

func (on *VolumeOnNode) count(c *ClaimRow, sign int32) {
	on.Use.Reserved += sign * OneIf(c.Phase != claims.Stopping)
	on.Use.Holding += sign * OneIf(c.Phase.Holds())
	on.Mounted += sign * OneIf(c.Mounted())
}

// countSlots updates a node's distinct volumes, after one volume's claims there went from before to
// after. It reports whether that can matter to a claim that waits there.
func (d *Draft) countSlots(plugin volume.PluginID, node *NodeEntry, before, after SlotUse) bool {
	reserved := OneIf(after.Reserved > 0) - OneIf(before.Reserved > 0)
	holding := OneIf(after.Holding > 0) - OneIf(before.Holding > 0)
	if reserved == 0 && holding == 0 {
		return false
	}
	use := node.Slots.Get(plugin)
	use.Reserved += reserved
	use.Holding += holding
	node.Slots = node.Slots.SetOrDelete(plugin, use, use != SlotUse{})
	if reserved != 0 {
		d.indexSlots(plugin, node, reserved < 0)
	}
	if holding == 0 || node.Waiting.Len() == 0 {
		return false
	}
	limit := node.Row().Reports().CSINodes[plugin].AttachLimit
	return limit > 0 && int64(max(use.Holding, use.Holding-holding)) >= limit
}

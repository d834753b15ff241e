package admit

import (
	"cmp"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/internal/state"
	"github.com/berth/berth/volume"
)

// Offer is what one request would get on a node. feasibility.Offer documents the fields.
type Offer struct {
	Request  string
	Kind     volume.Kind
	Plugin   volume.PluginID
	Volume   volume.Ref
	Creates  bool
	Size     int64
	Attached bool
	Wait     volume.Reason
	Slots    state.Room
	Bytes    state.Room
}

// Offers says what each request would get on a node, if that is feasible. The offers take the place of
// what the buffer holds.
func (m *Matcher) Offers(id volume.NodeID, buffer []Offer) (offers []Offer, feasible bool) {
	offers = buffer[:0]
	if !m.Fits(m.state, id) {
		return offers, false
	}
	if m.placed != nil {
		return m.repeatedOffers(offers), true
	}
	for i := range m.needs {
		offers = append(offers, m.offerTo(&m.needs[i], id, offers))
	}
	for i := range offers {
		m.countRoom(&offers[i], id, offers)
		if n := m.needs[i].first; n.made != nil && n.made.pools != nil {
			m.countPool(&offers[i], n, indexOf(m.state, id))
		}
	}
	return offers, true
}

// repeatedOffers describes the claims of an alloc that is placed already.
func (m *Matcher) repeatedOffers(offers []Offer) []Offer {
	for _, c := range m.placed.Claims {
		offer := m.offerOf(c.Volume, c.Node)
		offer.Request = c.Request
		if c.Phase == claims.Waiting {
			offer.Wait = JudgeGrant(m.state, c)
		}
		m.countRoom(&offer, c.Node, nil)
		offers = append(offers, offer)
	}
	return offers
}

// offerOf describes a volume that exists.
func (m *Matcher) offerOf(ref volume.Ref, node volume.NodeID) Offer {
	if ref.Static() {
		return Offer{Kind: volume.Host, Volume: ref}
	}
	entry := m.state.VolumeEntry(ref.Key)
	spec := &entry.Row.Spec
	offer := Offer{Kind: spec.Kind, Plugin: spec.Plugin, Volume: ref, Size: cmp.Or(entry.Row.Status.Bytes, spec.MinBytes)}
	if spec.Kind == volume.CSI {
		on := entry.OnNodes.Get(node)
		offer.Attached = on.Use.Holding > 0 && !on.Attachment.Undoing()
	}
	return offer
}

// offerTo is the offer to one request, but for the room that is left.
func (m *Matcher) offerTo(n *need, node volume.NodeID, earlier []Offer) Offer {
	var offer Offer
	if ref, found := m.findVolume(n, node); found {
		offer = m.offerOf(ref, node)
		offer.Wait = m.judgeNewClaim(n, &offer, node, earlier)
	} else {
		offer = Offer{
			Kind: n.request.Kind, Plugin: n.first.request.Template.Plugin, Volume: ref, Creates: n == n.first,
			Size: n.first.newBytes, Wait: volume.VolumeNotReady,
		}
	}
	offer.Request = n.request.Name
	return offer
}

// findVolume returns the volume that a request finds on a feasible node, or else the one that is made for it.
func (m *Matcher) findVolume(n *need, node volume.NodeID) (ref volume.Ref, found bool) {
	if n.request.Kind == volume.CSI {
		return volume.Ref{Key: m.keyOf(n)}, n.entry.Row != nil
	}
	ref, found = m.state.FindHostVolume(m.alloc.Namespace, node, n.source)
	if !found {
		ref = volume.Ref{Key: n.first.fit.spec.Key()}
	}
	return ref, found
}

// judgeNewClaim says why the claim of a request would wait, once the earlier requests have theirs.
func (m *Matcher) judgeNewClaim(n *need, offer *Offer, node volume.NodeID, earlier []Offer) volume.Reason {
	c, entry := n.claimOn(offer, node), m.state.Entry(offer.Volume)
	supposed := supposition{holding: entry.Holding}
	for i := range earlier {
		switch other := &earlier[i]; {
		case other.Wait != 0:
		case other.Volume == offer.Volume:
			granted := m.needs[i].claimOn(other, node)
			supposed.holding.Add(&granted.Claim)
			supposed.holdersOnNode++
		case other.Kind == volume.CSI && other.Plugin == offer.Plugin && !isGranted(other.Volume, earlier[:i]):
			supposed.slots += state.OneIf(m.needs[i].entry.OnNodes.Get(node).Use.Holding == 0)
		}
	}
	return judgeGrant(m.state, entry, &c, &supposed)
}

func isGranted(ref volume.Ref, offers []Offer) bool {
	for i := range offers {
		if offers[i].Volume == ref && offers[i].Wait == 0 {
			return true
		}
	}
	return false
}

// claimOn returns as much of the claim that a request would make as a grant depends on.
func (n *need) claimOn(offer *Offer, node volume.NodeID) state.ClaimRow {
	return state.ClaimRow{Claim: claims.Claim{
		Volume: offer.Volume, Node: node, Kind: offer.Kind, Plugin: offer.Plugin,
		Capability: n.request.Capability(), ReadOnly: n.request.ReadOnly, Sticky: n.request.Sticky,
	}}
}

// countRoom fills in what an offer's plugin has left on a node, once the alloc has all the new offers.
func (m *Matcher) countRoom(offer *Offer, node volume.NodeID, taking []Offer) {
	offer.Slots = state.Room{Free: fingerprint.Unlimited}
	offer.Bytes = state.Room{Free: fingerprint.Unlimited}
	switch {
	case offer.Kind == volume.CSI:
		offer.Slots = m.state.Slots(node, offer.Plugin)
	case offer.Plugin != "":
		offer.Bytes = m.state.Bytes(node, offer.Plugin)
	}
	for i := range taking {
		switch other := &taking[i]; {
		case other.Kind != offer.Kind, other.Plugin != offer.Plugin, m.needs[i].first != &m.needs[i]:
		case other.Kind == volume.Host && other.Creates:
			offer.Bytes = taken(offer.Bytes, other.Size)
		case other.Kind == volume.CSI && m.needs[i].entry.OnNodes.Get(node).Use.Reserved == 0:
			offer.Slots = taken(offer.Slots, 1)
		}
	}
}

// countPool fills in what is left of the pool from which a request makes a CSI volume.
func (m *Matcher) countPool(offer *Offer, n *need, nodeIndex int) {
	if pool := n.poolOn(nodeIndex); pool != nil {
		offer.Bytes = taken(state.Room{Used: pool.Reserved(), Free: pool.Free()}, m.takenFrom(pool, m.needs, nodeIndex))
	}
}

// taken returns the room that is left after an amount that fits.
func taken(room state.Room, amount int64) state.Room {
	room.Used = addBytes(room.Used, amount)
	if room.Free != fingerprint.Unlimited {
		room.Free -= amount
	}
	return room
}

package feasibility

import (
	"iter"
	"slices"

	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/internal/admit"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

// Offer is what one request would get if its alloc were placed on a node.
type Offer struct {
	Request string
	Kind    volume.Kind
	// Plugin is the volume's, and is empty for a host volume that has none.
	Plugin volume.PluginID `json:",omitzero"`
	Volume volume.Ref
	// Creates says that this request's template would make the volume.
	Creates bool `json:",omitzero"`
	// Size is the volume's real size or, if that is not known, its minimum. It is 0 for a static volume.
	Size int64 `json:",omitzero"`
	// Attached says that a claim of this CSI volume holds on the node, and its attachment is not being undone.
	Attached bool `json:",omitzero"`
	// Wait is why the claim would not be granted at once, or zero.
	Wait volume.Reason `json:",omitzero"`
	// Slots is the room of a CSI volume's plugin on the node, and Bytes that of a host volume's, once the
	// whole alloc is placed. For a CSI volume that is to be made, Bytes is that of its storage pool, if that has a
	// report: Used is then what has been reserved since. Where there is no limit, Free is [fingerprint.Unlimited].
	Slots, Bytes statestore.Room
}

// Offers yields what each of the alloc's requests would get on a node, in their order, or nothing if the
// node is not feasible. It allocates nothing for each node.
func (m *Match) Offers(node volume.NodeID) iter.Seq[Offer] {
	return func(yield func(Offer) bool) {
		offers, _ := m.offersOn(node)
		m.offers = nil // the loop's body may ask about another node
		for i := range offers {
			if !yield(publicOffer(&offers[i])) {
				break
			}
		}
		m.offers = offers
	}
}

// offersOn returns offers that last until it is called again.
func (m *Match) offersOn(node volume.NodeID) (_ []admit.Offer, feasible bool) {
	m.offers, feasible = m.current().Offers(node, m.offers)
	return m.offers, feasible
}

func publicOffer(o *admit.Offer) Offer {
	return Offer{
		Request: o.Request, Kind: o.Kind, Plugin: o.Plugin, Volume: o.Volume, Creates: o.Creates, Size: o.Size,
		Attached: o.Attached, Wait: o.Wait, Slots: statestore.Room(o.Slots), Bytes: statestore.Room(o.Bytes),
	}
}

// WouldWait reports whether the node is feasible but the alloc, if placed there, would not be granted
// at once: a predecessor must exit first, or a volume must be made.
func (m *Match) WouldWait(node volume.NodeID) bool {
	offers, _ := m.offersOn(node)
	return slices.ContainsFunc(offers, func(o admit.Offer) bool { return o.Wait != 0 })
}

// Score says how well a node suits the alloc's volumes, from 0 to 1, for your program to weigh with its own
// scores. It is the mean of [Offer.Score], or 1 if the alloc has no requests, or 0 if the node is not
// feasible. It allocates nothing for each node.
func (m *Match) Score(node volume.NodeID) float64 {
	offers, feasible := m.offersOn(node)
	switch {
	case !feasible:
		return 0
	case len(offers) == 0:
		return 1
	}
	var sum float64
	for i := range offers {
		sum += publicOffer(&offers[i]).Score()
	}
	return sum / float64(len(offers))
}

// The least score of each grade of offer, and what room to spare can add. That is less than a grade.
const (
	scoreIfWaiting  = 0.05
	scoreIfMade     = 0.3
	scoreIfAttaches = 0.55
	scoreIfThere    = 0.8
	scoreOfRoom     = 0.2
	// scoreIfHandedOver is above any other offer that waits, whatever room that has.
	scoreIfHandedOver = 0.275
)

// Score grades an offer, above 0 and up to 1, by how soon the volume could be used. Best is one that is on
// the node already, then one to attach, then one to make, and last any other that must be waited for.
// Of those, one that is attached there already comes first, so a rolling update stays on its node.
// Otherwise, within a grade, it prefers the node that has the greater share of its slots and bytes left.
func (o Offer) Score() float64 {
	grade := scoreIfThere
	switch {
	case o.Creates:
		grade = scoreIfMade
	case o.Wait != 0 && o.Kind == volume.CSI && o.Attached:
		return scoreIfHandedOver
	case o.Wait != 0:
		grade = scoreIfWaiting
	case o.Kind == volume.CSI && !o.Attached:
		grade = scoreIfAttaches
	}
	// The conversion forbids a fused multiply-add, so that every processor gives the same score.
	return grade + float64(scoreOfRoom*min(shareLeft(o.Slots), shareLeft(o.Bytes)))
}

func shareLeft(room statestore.Room) float64 {
	switch room.Free {
	case fingerprint.Unlimited:
		return 1
	case 0:
		return 0
	}
	return float64(room.Free) / (float64(room.Free) + float64(room.Used))
}

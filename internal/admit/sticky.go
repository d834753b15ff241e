package admit

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/internal/rules"
	"github.com/berth/berth/internal/state"
	"github.com/berth/berth/volume"
)

// pinAllows is the rule for a sticky request, given whether it is pinned, whether to this volume,
// and whether any pin holds this volume.
func pinAllows(request *volume.Request, pinned, toThis, held bool) bool {
	if pinned {
		return toThis
	}
	return !held || request.ReadOnly || request.Access == volume.SingleNodeMultiWriter
}

// Owns reports whether a request's claim would keep its replica's own data on the volume. Such a claim
// owns the volume, and may not take another replica's.
func Owns(sticky, readOnly bool, mode volume.AccessMode) bool {
	return sticky && !readOnly && mode != volume.SingleNodeMultiWriter
}

// prepareSticky finds the replica's pin, and the volumes that it owns under the request's name.
func (m *Matcher) prepareSticky(n *need) {
	s, replica := m.state, m.alloc.Replica()
	n.pin = s.Pin(replica, n.request.Name)
	if n.pin != nil {
		n.only = nodeThatFinds(s, replica.Namespace, n.source, n.pin.Volume)
	}
	n.owns = Owns(true, n.request.ReadOnly, n.request.Access)
	if !n.owns {
		return
	}
	for ref := range s.OwnedByReplica(replica) {
		n.ownedAt = append(n.ownedAt, nodeThatFinds(s, replica.Namespace, n.source, ref))
	}
}

// stickyAllows is the rule for a sticky request on the volume that it finds on a node.
func (n *need) stickyAllows(facts *state.VolumeFacts, nodeIndex int) bool {
	if n.owns && facts.Owned && !slices.Contains(n.ownedAt, nodeIndex) {
		return false
	}
	return pinAllows(n.request, n.pin != nil, n.only == nodeIndex, facts.Pinned || n.earlierPins)
}

// nodeThatFinds returns the index of the one node on which a request for that name finds the volume.
func nodeThatFinds(s *state.State, namespace, name string, ref volume.Ref) int {
	node := nodeOf(s, ref)
	if found, ok := s.FindHostVolume(namespace, node, name); !ok || found != ref {
		return noNode
	}
	return indexOf(s, node)
}

// nodeOf returns the node of a volume that exists.
func nodeOf(s *state.State, ref volume.Ref) volume.NodeID {
	if ref.Static() {
		return ref.Node
	}
	return s.Volume(ref.Key).Spec.Node
}

// RequirePinnable refuses a pin by hand on a volume that another replica is using.
func RequirePinnable(s *state.State, pin *claims.Pin) error {
	if !s.Has(rules.Owners) {
		return nil
	}
	entry := s.Entry(pin.Volume)
	refusal := &volume.Refusal{Reason: volume.Pinned, Volume: pin.Volume}
	for _, other := range entry.Pins.All() {
		if other.Replica != pin.Replica {
			refusal.Detail = nameReplica(other.Replica, pin.Replica) + " is pinned to it: unpin that first"
			return refusal
		}
	}
	refusal.Holders = holders(entry.Claims(), func(c *state.ClaimRow) bool {
		return c.Sticky && !c.ReadOnly && c.Phase.Live() && s.Alloc(c.Alloc).Alloc.Replica() != pin.Replica
	})
	if len(refusal.Holders) > 0 {
		refusal.Detail = "another replica's sticky claim writes it: stop that alloc first"
		return refusal
	}
	return nil
}

// describePinned says why a replica's sticky request may not take a volume.
func describePinned(s *state.State, ref volume.Ref, replica claims.Replica, request *volume.Request) string {
	entry := s.Entry(ref)
	own, owner := s.Pin(replica, request.Name), entry.Owner()
	if own != nil && own.Volume != ref {
		return describePin(s, own, request.Source)
	}
	if own == nil {
		for _, pin := range entry.Pins.All() {
			return nameReplica(pin.Replica, replica) + " is pinned to it"
		}
	}
	if owner != (claims.Replica{}) && owner != replica {
		return fmt.Sprintf("it holds the data of %s: disown it to let another replica start on that", nameReplica(owner, replica))
	}
	return "another of its own requests pins it"
}

// nameReplica names a replica to another, which may be of another namespace.
func nameReplica(named, reader claims.Replica) string {
	if named.Namespace != reader.Namespace {
		return "a replica of another namespace"
	}
	return named.String()
}

// describePin says where a pinned replica's data is, and the way out if its node is the trouble. It
// suggests giving the data up only where that may be lost already.
func describePin(s *state.State, pin *state.PinRow, source string) string {
	const giveUp = "; if the data is lost, unpin the replica to start without it"
	id := nodeOf(s, pin.Volume)
	node := s.Node(id)
	where := fmt.Sprintf("the replica's data is in %s on node %s", nameHostVolume(s, pin.Volume), id)
	orMove := ", or copy the data and move the volume"
	if pin.Volume.Static() {
		orMove = ", or copy the data and pin the replica to the copy"
	}
	switch {
	case node.Fenced:
		return where + ", which is fenced: unfence the node once it is clean" + giveUp
	case !node.Up():
		return where + ", which is down or gone: bring the node back" + giveUp
	case node.Status == fingerprint.Draining:
		return where + ", which is draining: end the drain" + orMove
	case pin.Volume.Static() && s.CellOf(s.NodeEntry(id), pin.Volume.Name).Holder != state.StaticVolume:
		return where + ", which no longer offers it: have the node report it again" + giveUp
	case nodeThatFinds(s, pin.Replica.Namespace, source, pin.Volume) == noNode:
		return where + ", under another name: ask for that name, or unpin the replica to start without it"
	}
	return where
}

// nameHostVolume gives the name that requests use, and the ID that commands need if that differs.
func nameHostVolume(s *state.State, ref volume.Ref) string {
	if row := s.Volume(ref.Key); row != nil && row.Spec.Name != ref.Key.ID {
		return row.Spec.Name + " (ID " + ref.Key.ID + ")"
	}
	return cmp.Or(ref.Name, ref.Key.ID)
}

// PinnedCause is a sticky request that is pinned, and cannot run where its data is.
type PinnedCause struct {
	Request string
	Volume  volume.Ref
	Node    volume.NodeID
	Detail  string
}

// PinnedCauses says, for each pinned request, where its data is and what is wrong there.
func (m *Matcher) PinnedCauses() (causes []PinnedCause) {
	for i := range m.needs {
		pin := m.needs[i].pin
		if pin == nil {
			continue
		}
		node := nodeOf(m.state, pin.Volume)
		err := m.Check(node)
		if err == nil {
			continue
		}
		detail := describePin(m.state, pin, m.needs[i].source)
		if refusal := AsRefusal(err); refusal.Request != "" && !strings.HasPrefix(refusal.Detail, detail) {
			if refusal.Request == pin.Request { // the detail has named the request, the volume and the node
				refusal = &volume.Refusal{Reason: refusal.Reason, Holders: refusal.Holders, Detail: refusal.Detail}
			}
			detail += ", where it is refused for " + refusal.Error()
		}
		causes = append(causes, PinnedCause{pin.Request, pin.Volume, node, detail})
	}
	return causes
}

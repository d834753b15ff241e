package state

import (
	"fmt"
	"math"

	"github.com/berth/berth/internal/persist"
	"github.com/berth/berth/volume"
)

// noCells stands in for the column of a name that no node has. Nothing writes to it.
var noCells persist.Vector[hostCell]

func (m *Matcher) prepareHost(n *need) {
	s := m.state
	if n.column = s.names.Find(n.source); n.column == nil {
		n.column = &noCells
	}
	n.candidates = append(n.candidates, n.column)
	if n.request.Sticky {
		if n.pin = s.pins.Get(pinKey(m.alloc.Replica(), n.request.Name)); n.pin != nil {
			n.only = s.seatOfPinned(n.pin, n.source)
		}
	}
	if n == n.first && n.request.Template != nil && m.dataElsewhere(n) == "" {
		spec := m.templateSpec(n)
		n.creates, n.fit = s.RequireUnused(&spec) == nil, s.Fit(&spec, spec.MinBytes)
	}
	if n.first.creates {
		n.candidates = append(n.candidates, &n.first.fit.room)
	}
}

// seatOfPinned returns the one seat on which a request for that name finds the pinned volume.
func (s *State) seatOfPinned(pin *pinRow, name string) int {
	node := s.nodeOf(pin.Volume)
	if ref, found := s.findHost(pin.Replica.Namespace, node, name); !found || ref != pin.Volume {
		return noSeat
	}
	return s.seatFor(node)
}

// nodeOf returns the node of a host volume that exists.
func (s *State) nodeOf(ref volume.Ref) volume.NodeID {
	if ref.Static() {
		return ref.Node
	}
	return s.volume(ref.Key).Spec.Node
}

// dataElsewhere says why a template must not make an empty volume, with the way out, or returns "".
func (m *Matcher) dataElsewhere(n *need) string {
	s := m.state
	for stray := range s.straysNamed(n.source) {
		if s.hostIDs.Find(stray.ID) == nil {
			return fmt.Sprintf("node %s reports an orphan of that name, which may be this replica's data: register it as %s, or remove it from the node",
				stray.Node, stray.ID)
		}
	}
	switch {
	case n.pin != nil:
		return "the replica is pinned to another volume: bring that back, move it, or unpin the replica to start empty"
	case n.request.Sticky:
		return ""
	case s.nameUses.Find(volume.Key{Namespace: m.alloc.Namespace, ID: n.source}) != nil:
		return "the volume is on another node: bring that back, move the volume, or deregister it to start empty"
	case s.nameUses.Find(volume.Key{ID: n.source}) != nil:
		return "another node has it as a static volume: run there, or remove it from that node to start empty"
	}
	return ""
}

func (m *Matcher) judgeHost(n *need, cell *hostCell, seat int) volume.Reason {
	if !cell.visibleFrom(m.alloc.Namespace) {
		return m.judgeCreation(n, seat)
	}
	switch {
	case cell.readOnly && !n.request.ReadOnly:
		return volume.ReadOnly
	case n.request.Sticky && !pinAllows(n.request, n.pin != nil, n.only == seat, cell.pinned || n.pinsFirst):
		return volume.Pinned
	}
	return n.judgeVolume(cell.state, cell.offers, cell.live)
}

// pinAllows is the rule for a sticky request, given whether it is pinned, whether to this volume,
// and whether any pin holds this volume.
func pinAllows(request *volume.Request, pinned, toThis, held bool) bool {
	if pinned {
		return toThis
	}
	return !held || request.ReadOnly || request.Access == volume.SingleNodeMultiWriter
}

// judgeCreation is judgeHost on a node that has no volume for the request to find.
func (m *Matcher) judgeCreation(n *need, seat int) volume.Reason {
	fit := n.first.fit
	switch {
	case fit == nil:
		return volume.VolumeMissing
	case !n.first.creates:
		return volume.Exists
	case n == n.first:
		if reason := fit.judge(seat, m.bytesTaken(n, seat)); reason != 0 {
			return reason
		}
	}
	made := hostCell{kind: dynamicCell, namespace: m.alloc.Namespace, state: volume.Pending, offers: capabilities(fit.spec.Capabilities...)}
	return m.judgeHost(n, &made, seat)
}

// bytesTaken adds up what the templates of earlier requests take from the same plugin on a node.
func (m *Matcher) bytesTaken(n *need, seat int) (taken int64) {
	for i := 0; &m.needs[i] != n; i++ {
		earlier := &m.needs[i]
		if earlier.fit != nil && earlier.fit.spec.Plugin == n.fit.spec.Plugin && earlier.column.Find(seat) == nil {
			taken += min(earlier.fit.bytes, math.MaxInt64-taken)
		}
	}
	return taken
}

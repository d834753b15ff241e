package admit

import (
	"fmt"
	"math"

	"github.com/berth/berth/internal/persist"
	"github.com/berth/berth/internal/state"
	"github.com/berth/berth/volume"
)

// hostNeed is the part of a need that only a host request has.
type hostNeed struct {
	column      *persist.Vector[state.HostCell]
	pin         *state.PinRow
	earlierPins bool // an earlier request pins the volume
	fit         *Fit // of the volume that its template would make
}

func (m *Matcher) prepareHost(n *need) {
	s := m.state
	n.column = s.NameColumn(n.source)
	n.candidates = append(n.candidates, n.column)
	if n.request.Sticky {
		n.pin = s.Pin(m.alloc.Replica(), n.request.Name)
	}
	if n.pin != nil {
		n.only = nodeOfPinned(s, n.pin, n.source)
	}
	if n == n.first && n.request.Template != nil && m.dataElsewhere(n) == "" {
		spec := m.TemplateSpec(n.request)
		n.creates = RequireUnused(s, &spec) == nil
		n.fit = NewFit(s, &spec, spec.MinBytes)
	}
	if n.first.creates {
		n.candidates = append(n.candidates, &n.first.fit.room)
	}
}

// nodeOfPinned returns the index of the one node on which a request for that name finds the pinned volume.
func nodeOfPinned(s *state.State, pin *state.PinRow, name string) int {
	node := pin.Volume.Node
	if !pin.Volume.Static() {
		node = s.Volume(pin.Volume.Key).Spec.Node
	}
	ref, found := s.FindHostVolume(pin.Replica.Namespace, node, name)
	if !found || ref != pin.Volume {
		return noNode
	}
	return indexOf(s, node)
}

// dataElsewhere says why a template must not make an empty volume, with the way out, or returns "".
func (m *Matcher) dataElsewhere(n *need) string {
	s := m.state
	for orphan := range s.OrphansNamed(n.source) {
		if s.HostVolume(orphan.ID) == nil {
			return fmt.Sprintf("node %s reports an orphan of that name, which may be this replica's data: register it as %s, or remove it from the node",
				orphan.Node, orphan.ID)
		}
	}
	switch {
	case n.pin != nil:
		return "the replica is pinned to another volume: bring that back, move it, or unpin the replica to start empty"
	case n.request.Sticky:
		return ""
	case s.HasDynamicNamed(m.alloc.Namespace, n.source):
		return "the volume is on another node: bring that back, move the volume, or deregister it to start empty"
	case s.HasStaticNamed(n.source):
		return "another node has it as a static volume: run there, or remove it from that node to start empty"
	}
	return ""
}

func (m *Matcher) judgeHost(n *need, cell *state.HostCell, nodeIndex int) volume.Reason {
	if !cell.VisibleFrom(m.alloc.Namespace) {
		return m.judgeCreation(n, nodeIndex)
	}
	return n.judgeVolume(&cell.VolumeFacts, nodeIndex)
}

// judgeCreation is judgeHost on a node that has no volume for the request to find.
func (m *Matcher) judgeCreation(n *need, nodeIndex int) volume.Reason {
	fit := n.first.fit
	switch {
	case fit == nil:
		return volume.VolumeMissing
	case !n.first.creates:
		return volume.Exists
	case n == n.first:
		if reason := fit.judge(nodeIndex, m.bytesTaken(n, nodeIndex)); reason != 0 {
			return reason
		}
	}
	return n.judgeVolume(&fit.facts, nodeIndex)
}

// bytesTaken adds up what the templates of earlier requests take from the same plugin on a node.
func (m *Matcher) bytesTaken(n *need, nodeIndex int) (taken int64) {
	for i := 0; &m.needs[i] != n; i++ {
		earlier := &m.needs[i]
		if earlier.fit != nil && earlier.fit.spec.Plugin == n.fit.spec.Plugin && earlier.column.Find(nodeIndex) == nil {
			taken += min(earlier.fit.bytes, math.MaxInt64-taken)
		}
	}
	return taken
}

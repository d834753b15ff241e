package admit

import (
	"fmt"

	"github.com/berth/berth/internal/constraint"
	"github.com/berth/berth/internal/persist"
	"github.com/berth/berth/internal/rules"
	"github.com/berth/berth/internal/state"
	"github.com/berth/berth/volume"
)

// hostNeed is the part of a need that only a host request has.
type hostNeed struct {
	column      *persist.Grouped[state.HostCell]
	fit         *Fit // of the volume that its template would make
	pin         *state.PinRow
	ownedAt     []int // the nodes on which it finds a volume that its replica owns
	earlierPins bool  // an earlier request pins the volume
	owns        bool  // its claim would own the volume
	mindsPaths  bool
}

func (m *Matcher) prepareHost(n *need) {
	s := m.state
	n.column = s.NameColumn(n.source)
	n.mindsPaths = s.Has(rules.OneDirectory)
	if n.request.Sticky {
		m.prepareSticky(n)
	}
	if n == n.first && n.request.Template != nil && m.dataElsewhere(n) == "" {
		spec := m.TemplateSpec(n.request)
		n.creates = RequireUnused(s, &spec) == nil
		n.newBytes = spec.MinBytes
		var constraints constraint.List
		if len(spec.Constraints) > 0 {
			constraints = m.constraints[n.position]
		}
		n.fit = NewFit(s, &spec, constraints, spec.MinBytes, m.Tally).ToCreate()
		if n.request.Scratch {
			n.fit.avoidEveryOrphan()
		}
	}
}

// dataElsewhere says why a template must not make an empty volume, with the way out, or returns "".
func (m *Matcher) dataElsewhere(n *need) string {
	s := m.state
	if n.request.Scratch {
		return ""
	}
	if n.pin != nil {
		return describePin(s, n.pin, n.source)
	}
	if orphan, found := s.BlockingOrphan(m.alloc.Namespace, n.source); found {
		return fmt.Sprintf("node %s reports an orphan of that name, which may be this replica's data: register it as %s, or dismiss it to start empty",
			orphan.Node, orphan.ID)
	}
	if n.request.Sticky {
		return ""
	}
	elsewhere, deleting := s.DynamicNamed(m.alloc.Namespace, n.source)
	if s.Has(rules.Dismissals) {
		elsewhere -= deleting
	}
	switch {
	case elsewhere > 0:
		return "the volume is on another node: run there, move the volume, or delete it to start empty"
	case s.HasStaticNamed(n.source):
		return "another node has it as a static volume: run there, or to start empty have that node stop reporting it, or remove that node"
	}
	return ""
}

func (m *Matcher) siftHost(n *need, s *sieve) {
	var found uint64
	cells := n.column.Page(s.page)
	for i := range cells {
		nodes, cell := cells[i].Mask&s.left, &cells[i].Value
		if nodes != 0 && !n.request.Scratch && cell.VisibleFrom(m.alloc.Namespace) {
			found |= nodes
			n.siftVolume(s, nodes, &cell.VolumeFacts)
			if n.position > 0 && cell.Holder == state.StaticVolume && n.mindsPaths {
				m.siftOwnDirectories(n, s, nodes)
			}
		}
	}
	passed := s.left & found
	s.left &^= found
	if s.left != 0 {
		m.siftCreation(n, s)
	}
	s.left |= passed
}

// siftVolume judges nodes whose volumes have the same facts. They differ only to a sticky request, and then only
// where its replica has a pin or owns the volume.
func (n *need) siftVolume(s *sieve, nodes uint64, facts *state.VolumeFacts) {
	if n.request.Sticky {
		own := s.bit(n.only)
		for _, nodeIndex := range n.ownedAt {
			own |= s.bit(nodeIndex)
		}
		for nodeIndex := range persist.Positions(s.page, nodes&own) {
			s.drop(s.bit(nodeIndex), n.judgeVolume(facts, nodeIndex))
		}
		nodes &^= own
	}
	if nodes != 0 {
		s.drop(nodes, n.judgeVolume(facts, s.first(nodes)))
	}
}

// siftCreation judges nodes that have no volume for the request to find.
func (m *Matcher) siftCreation(n *need, s *sieve) {
	fit := n.first.fit
	switch {
	case n.request.Scratch && n != n.first, fit != nil && !n.first.creates:
		s.drop(s.left, volume.Exists)
		return
	case fit == nil:
		s.drop(s.left, volume.VolumeMissing)
		return
	case n == n.first && n.position == 0:
		fit.sift(s, nil)
		m.siftQuota(n, s)
	case n == n.first:
		fit.sift(s, func(nodeIndex int) int64 { return m.bytesTaken(n, nodeIndex) })
		m.siftQuota(n, s)
	}
	facts := n.factsOfNew(fit.facts)
	n.siftVolume(s, s.left, &facts)
}

// bytesTaken adds up what the templates of earlier requests take from the same plugin on a node.
func (m *Matcher) bytesTaken(n *need, nodeIndex int) (taken int64) {
	for i := range n.position {
		earlier := &m.needs[i]
		if earlier.fit != nil && earlier.fit.spec.Plugin == n.fit.spec.Plugin && m.createsOn(earlier, nodeIndex) {
			taken = addBytes(taken, earlier.newBytes)
		}
	}
	return taken
}

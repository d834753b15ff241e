package admit

import (
	"fmt"

	"github.com/berth/berth/internal/persist"
	"github.com/berth/berth/internal/rules"
	"github.com/berth/berth/internal/state"
	"github.com/berth/berth/volume"
)

// hostNeed is the part of a need that only a host request has.
type hostNeed struct {
	column      *persist.Vector[state.HostCell]
	pin         *state.PinRow
	earlierPins bool  // an earlier request pins the volume
	owns        bool  // its claim would own the volume
	ownedAt     []int // the nodes on which it finds a volume that its replica owns
	mindsPaths  bool
	fit         *Fit // of the volume that its template would make
}

func (m *Matcher) prepareHost(n *need) {
	s := m.state
	n.column = s.NameColumn(n.source)
	n.candidates = append(n.candidates, n.column)
	n.mindsPaths = s.Has(rules.OneDirectory)
	if n.request.Sticky {
		m.prepareSticky(n)
	}
	if n == n.first && n.request.Template != nil && m.dataElsewhere(n) == "" {
		spec := m.TemplateSpec(n.request)
		n.creates = RequireUnused(s, &spec) == nil
		n.newBytes = spec.MinBytes
		var constraints volume.Constraints
		if len(spec.Constraints) > 0 {
			constraints = m.constraints[n.position]
		}
		n.fit = NewFit(s, &spec, constraints, spec.MinBytes, m.Tally).ToCreate()
	}
	if n.first.creates {
		n.candidates = append(n.candidates, &n.first.fit.room)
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

func (m *Matcher) judgeHost(n *need, cell *state.HostCell, nodeIndex int) volume.Reason {
	if n.request.Scratch || !cell.VisibleFrom(m.alloc.Namespace) {
		return m.judgeCreation(n, nodeIndex)
	}
	return n.judgeVolume(&cell.VolumeFacts, nodeIndex)
}

// judgeCreation is judgeHost on a node that has no volume for the request to find.
func (m *Matcher) judgeCreation(n *need, nodeIndex int) volume.Reason {
	fit := n.first.fit
	switch {
	case n.request.Scratch && n != n.first:
		return volume.Exists
	case fit == nil:
		return volume.VolumeMissing
	case !n.first.creates:
		return volume.Exists
	case n == n.first:
		if reason := fit.judge(nodeIndex, m.bytesTaken(n, nodeIndex)); reason != 0 {
			return reason
		}
		if m.overQuota(n, nodeIndex) {
			return volume.OverQuota
		}
	}
	facts := n.factsOfNew(fit.facts)
	return n.judgeVolume(&facts, nodeIndex)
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

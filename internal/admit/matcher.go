// Package admit says whether an alloc or a volume may go on a node, and whether a claim may be granted.
// It only reads. Scans, checks by ID and commits all ask it, which is why feasible means committable.
package admit

import (
	"cmp"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/internal/constraint"
	"github.com/berth/berth/internal/state"
	"github.com/berth/berth/internal/wire"
	"github.com/berth/berth/volume"
)

// A restriction to one node is that node's index, or one of these.
const (
	anyNode = -1
	noNode  = -2
)

// Matcher is the admission rule for one alloc on one state, with all that does not depend on the
// node worked out beforehand.
type Matcher struct {
	// Tally, if it is set before Init, counts the work of constraints.
	Tally *Tally
	// Node, if it is set before Init, is the only node that will be asked about.
	Node volume.NodeID

	state   *state.State
	columns *state.Columns
	alloc   claims.Alloc
	invalid error
	// constraints are those of each request, or nil if none has any.
	constraints []constraint.List
	// placed is set if the alloc has claims. It may then only repeat its placement, on repeatAt.
	placed   *state.AllocRow
	repeatAt int
	// barred is why every node but that one is refused whatever the requests, or zero.
	barred volume.Reason
	// allowance is what the quota leaves for the volumes that its templates make.
	allowance allowance
	answers   pageAnswers
	needs     []need
}

// need is one request.
type need struct {
	request  *volume.Request
	position int // among the alloc's requests
	source   string
	first    *need        // the first request for the same volume, which may be this one
	only     int          // the node of the volume's sharers, or of the pinned volume
	newBytes int64        // of the volume that its template would make
	usage    claims.Usage // of this request and the earlier ones for the same volume
	wants    state.CapabilitySet
	fixed    volume.Reason // refuses every node
	creates  bool          // its template may be used

	csiNeed
	hostNeed
}

// Init validates and copies the alloc, and prepares it against s.
func (m *Matcher) Init(s *state.State, alloc claims.Alloc) {
	budget := BudgetOf(s)
	constraints, err := alloc.Compile(&budget)
	m.Tally.Add(budget.Spent())
	m.constraints = constraints
	m.invalid = Valid(s, err)
	if m.invalid == nil {
		m.alloc = alloc.Normalized()
	}
	m.prepare(s)
}

// Follow prepares the alloc again if s is not the state that it was prepared against.
func (m *Matcher) Follow(s *state.State) {
	if m.state != s {
		m.prepare(s)
	}
}

// Alloc returns the matcher's copy of a valid alloc, with its defaults filled in.
func (m *Matcher) Alloc() claims.Alloc { return m.alloc }

// Placed reports whether the alloc has claims already.
func (m *Matcher) Placed() bool { return m.placed != nil }

func (m *Matcher) prepare(s *state.State) {
	m.state = s
	m.columns = s.Columns()
	m.needs = m.needs[:0]
	m.answers = pageAnswers{}
	m.placed = s.Alloc(m.alloc.ID)
	m.repeatAt = noNode
	m.barred = 0
	if m.placed != nil {
		m.barred = volume.AllocExists
		if Repeats(&m.alloc, m.placed) {
			m.repeatAt = indexOf(s, m.placed.Node)
		}
		return
	}
	if s.Ended(m.alloc.ID) {
		m.barred = volume.Stale
		return
	}
	m.allowance = allowanceOf(s, m.alloc.Namespace)
	if cap(m.needs) == 0 {
		m.needs = make([]need, len(m.alloc.Requests))
	} else {
		m.needs = m.needs[:len(m.alloc.Requests)]
		clear(m.needs)
	}
	for i := range m.needs {
		m.prepareNeed(&m.needs[i], &m.alloc.Requests[i], m.needs[:i])
	}
}

func (m *Matcher) prepareNeed(n *need, request *volume.Request, earlier []need) {
	n.request = request
	n.source = m.alloc.SourceOf(request)
	n.first = n
	n.only = anyNode
	n.usage = claims.UsageOf(*request)
	n.wants = state.CapabilitySetOf(request.Capability())
	n.position = len(earlier)
	for i := range earlier {
		other := &earlier[i]
		if other.request.Kind == request.Kind && other.source == n.source {
			n.first = other.first
			n.earlierPins = n.earlierPins || other.request.Sticky
			n.usage = n.usage.Join(claims.UsageOf(*other.request))
		}
	}
	if request.Kind == volume.CSI {
		m.prepareCSI(n, earlier)
	} else {
		m.prepareHost(n)
	}
}

// createsOn reports whether a request that passes on a node makes a volume there.
func (m *Matcher) createsOn(n *need, nodeIndex int) bool {
	return n.creates && (n.request.Kind == volume.CSI || !n.column.Find(nodeIndex).VisibleFrom(m.alloc.Namespace))
}

// Repeats reports whether placing the alloc again on its node would change nothing.
func Repeats(alloc *claims.Alloc, placed *state.AllocRow) bool {
	if !placed.Live() || len(placed.Claims) != len(alloc.Requests) {
		return false
	}
	if placed.Alloc.Equal(*alloc) {
		return true
	}
	// An alloc that was stored in format 1 has had its templates' IDs written out.
	asStored := alloc.Normalized()
	wire.GiveFormat1TemplateIDs(&asStored)
	return placed.Alloc.Equal(asStored)
}

// indexOf returns a known node's index, and otherwise noNode.
func indexOf(s *state.State, id volume.NodeID) int {
	if index, known := s.Columns().IndexOf.Get(id); known {
		return int(index)
	}
	return noNode
}

// TemplateSpec returns the spec of the volume that a request's template makes, less its node or topology.
func (m *Matcher) TemplateSpec(request *volume.Request) volume.Spec {
	spec, _ := m.resolveTemplate(request)
	return spec
}

// resolveTemplate is TemplateSpec that also refuses a CSI volume which its plugin could not make anywhere.
func (m *Matcher) resolveTemplate(request *volume.Request) (volume.Spec, error) {
	spec := request.TemplateSpec(m.alloc.Namespace, m.alloc.ID, m.alloc.Index)
	if spec.Kind != volume.CSI {
		return spec, nil
	}
	err := cmp.Or(ResolveSource(m.state, &spec), RequireModifiable(m.state, &spec))
	return spec, err
}

// keyOf returns the key of a CSI request's volume.
func (m *Matcher) keyOf(n *need) volume.Key {
	return volume.Key{Namespace: m.alloc.Namespace, ID: n.source}
}

// judge says why the alloc cannot be placed on a known node. The reason is zero if it can.
func (m *Matcher) judge(nodeIndex int) verdict {
	s := sieveOf(nodeIndex)
	m.sift(&s)
	return s.last
}

// sift is the admission rule.
func (m *Matcher) sift(s *sieve) {
	if m.barred != 0 {
		s.drop(^s.bit(m.repeatAt), m.barred)
		return
	}
	s.drop(^m.columns.Ready.Mask(s.page), volume.NodeNotReady)
	m.siftRequests(s)
}

func (m *Matcher) siftRequests(s *sieve) {
	for i := 0; i < len(m.needs) && s.left != 0; i++ {
		n := &m.needs[i]
		s.need = n
		switch {
		case n.fixed != 0:
			s.drop(s.left, n.fixed)
		case n.plugin != nil:
			m.siftCSI(n, s)
		default:
			m.siftHost(n, s)
		}
	}
}

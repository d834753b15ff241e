package state

import (
	"github.com/berth/berth/claims"
	"github.com/berth/berth/internal/persist"
	"github.com/berth/berth/volume"
)

// A restriction to one seat is that seat, or one of these.
const (
	anySeat = -1
	noSeat  = -2
)

// maxMemo bounds the verdicts kept by class. Past it, classes are too many for any to recur much.
const maxMemo = 1024

// Matcher is the admission rule for one alloc on one state, with all that does not depend on the
// node worked out beforehand. The scan, the check by ID and the commit all ask it.
type Matcher struct {
	state   *State
	alloc   claims.Alloc
	invalid error
	// placed is set if the alloc has claims. It may then only repeat its placement, on repeatAt.
	placed   *allocRow
	repeatAt int
	needs    []need
	oneNeed  [1]need
}

// need is one request.
type need struct {
	request *volume.Request
	source  string
	first   *need        // the first request for the same volume, which may be this one
	usage   claims.Usage // of this request and the earlier ones for the same volume
	wants   capabilitySet
	only    int           // the seat of the volume's sharers, or of the pinned volume
	fixed   volume.Reason // refuses every node
	creates bool          // its template may be used

	// For CSI.
	entry    *volumeEntry
	pluginID volume.PluginID
	plugin   *pluginEntry
	topology volume.Topology
	coarse   bool  // an entry has several segments, so a candidate may yet lie outside
	slots    int32 // distinct volumes of the plugin, in this request and the earlier ones
	memo     []volume.Reason
	fewMemo  [persist.PageSize]volume.Reason

	// For host volumes.
	column    *persist.Vector[hostCell]
	pin       *pinRow
	pinsFirst bool // an earlier request pins the volume
	fit       *Fit

	// Every feasible seat is in one of these.
	candidates    []seatSet
	fewCandidates [2]seatSet
}

// Init validates and copies the alloc, and prepares it against s.
func (m *Matcher) Init(s *State, alloc claims.Alloc) {
	if m.invalid = alloc.Validate(); m.invalid == nil {
		m.alloc = alloc.Normalized()
	}
	m.prepare(s)
}

// Follow prepares the alloc again if s is not the state that it was prepared against.
func (m *Matcher) Follow(s *State) {
	if m.state != s {
		m.prepare(s)
	}
}

func (m *Matcher) prepare(s *State) {
	m.state, m.needs, m.placed = s, nil, s.allocs.Get(m.alloc.ID)
	if m.placed != nil {
		if m.repeatAt = noSeat; m.placed.repeatedBy(&m.alloc) {
			m.repeatAt = s.seatFor(m.placed.node)
		}
		return
	}
	if m.needs = m.oneNeed[:]; len(m.alloc.Requests) != 1 {
		m.needs = make([]need, len(m.alloc.Requests))
	}
	for i := range m.needs {
		request, n := &m.alloc.Requests[i], &m.needs[i]
		*n = need{
			request: request, source: request.SourceFor(m.alloc.Index), first: n, only: anySeat,
			usage: claims.UsageOf(*request), wants: capabilities(request.Capability()),
		}
		n.candidates = n.fewCandidates[:0]
		for j := range i {
			if earlier := &m.needs[j]; earlier.request.Kind == request.Kind && earlier.source == n.source {
				n.first, n.pinsFirst = earlier.first, n.pinsFirst || earlier.request.Sticky
				n.usage = n.usage.Join(claims.UsageOf(*earlier.request))
			}
		}
		if request.Kind == volume.CSI {
			m.prepareCSI(n, m.needs[:i])
		} else {
			m.prepareHost(n)
		}
	}
}

// repeatedBy reports whether placing the alloc again on its node would change nothing.
func (r *allocRow) repeatedBy(alloc *claims.Alloc) bool {
	return r.live() && len(r.claims) == len(alloc.Requests) && r.alloc.Equal(*alloc)
}

func (s *State) seatFor(id volume.NodeID) int {
	if seat, known := s.seatOf.Get(id); known {
		return int(seat)
	}
	return noSeat
}

func (m *Matcher) templateSpec(n *need) volume.Spec {
	return n.request.TemplateSpec(m.alloc.Namespace, m.alloc.ID, m.alloc.Index)
}

// judgeVolume applies the rules that ask only about the volume that a request finds.
func (n *need) judgeVolume(state volume.State, offers capabilitySet, live claims.Usage) volume.Reason {
	switch {
	case state != volume.Ready && (state != volume.Pending || n.request.Template == nil):
		return volume.VolumeNotReady
	case offers&n.wants == 0:
		return volume.NoCapability
	case !live.Join(n.usage).Sound():
		return volume.InUse
	}
	return 0
}

// Judge says why the alloc cannot be placed on the node, or returns zero. It allocates nothing.
func (m *Matcher) Judge(id volume.NodeID) volume.Reason {
	if m.invalid != nil {
		return volume.Invalid
	}
	seat, known := m.state.seatOf.Get(id)
	if !known {
		return volume.NodeUnknown
	}
	_, reason := m.judge(int(seat))
	return reason
}

// judge also returns the request that fails, if it is a request that does.
func (m *Matcher) judge(seat int) (*need, volume.Reason) {
	switch {
	case m.placed != nil && seat == m.repeatAt:
		return nil, 0
	case m.placed != nil:
		return nil, volume.AllocExists
	case m.state.ready.Mask(seat/persist.PageSize)>>(seat%persist.PageSize)&1 == 0:
		return nil, volume.NodeNotReady
	}
	for i := range m.needs {
		n := &m.needs[i]
		reason := n.fixed
		switch {
		case reason != 0:
		case n.plugin != nil:
			reason = m.judgeCSI(n, n.plugin.cells.Find(seat), seat)
		default:
			reason = m.judgeHost(n, n.column.Find(seat), seat)
		}
		if reason != 0 {
			return n, reason
		}
	}
	return nil, 0
}

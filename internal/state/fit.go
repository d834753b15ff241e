package state

import (
	"fmt"
	"iter"
	"math/bits"

	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/internal/persist"
	"github.com/berth/berth/volume"
)

// Fit is the create rules for one new host volume, ready to be asked of any node.
type Fit struct {
	state       *State
	spec        volume.Spec
	bytes       int64
	constraints volume.Constraints
	names       persist.Vector[hostCell]
	room        persist.Vector[int64]
}

// Fit prepares the create rules for a valid spec that takes the given bytes.
func (s *State) Fit(spec *volume.Spec, bytes int64) *Fit {
	constraints, _ := volume.CompileConstraints(spec.Constraints) // validation has compiled them
	return &Fit{s, *spec, bytes, constraints, s.names.Get(spec.Name), s.room.Get(spec.Plugin)}
}

// judge applies every rule but readiness, the cheap ones first. Earlier requests of the same alloc
// have taken some of the plugin's bytes.
func (f *Fit) judge(seat int, taken int64) volume.Reason {
	if cell := f.names.Find(seat); cell != nil && (cell.kind != strayCell || !f.reportedAt(seat)) {
		return volume.NameTaken
	}
	if f.spec.Plugin != "" {
		switch free := f.room.Find(seat); {
		case free == nil:
			return volume.PluginMissing
		case *free != fingerprint.Unlimited && (*free < taken || *free-taken < f.bytes):
			return volume.NoCapacity
		}
	}
	if f.spec.Pool == "" && len(f.spec.Constraints) == 0 {
		return 0
	}
	node := f.state.printAt(seat)
	if f.spec.Pool != "" && f.spec.Pool != node.Pool {
		return volume.WrongPool
	}
	if _, unmet := f.constraints.Unmet(node); unmet {
		return volume.ConstraintFailed
	}
	return 0
}

// reportedAt reports whether the node already reports this very volume.
func (f *Fit) reportedAt(seat int) bool {
	return f.state.printAt(seat).HostVolumes[f.spec.Name].ID == f.spec.ID
}

func (f *Fit) judgeNew(seat int) volume.Reason {
	if f.state.ready.Find(seat) == nil {
		return volume.NodeNotReady
	}
	return f.judge(seat, 0)
}

func (f *Fit) refusal(seat int, reason volume.Reason) *volume.Refusal {
	node := f.state.printAt(seat)
	refusal := &volume.Refusal{Reason: reason, Volume: volume.Ref{Key: f.spec.Key()}, Node: node.ID}
	switch reason {
	case volume.NodeNotReady:
		refusal.Detail = f.state.node(node.ID).describe()
	case volume.NameTaken:
		refusal.Detail = fmt.Sprintf("the node has another volume named %q", f.spec.Name)
	case volume.PluginMissing:
		refusal.Plugin = f.spec.Plugin
	case volume.NoCapacity:
		refusal.Plugin = f.spec.Plugin
		refusal.Detail = fmt.Sprintf("it needs %d bytes, and the node has %d free", f.bytes, *f.room.Find(seat))
	case volume.WrongPool:
		refusal.Detail = fmt.Sprintf("the node is in pool %q, not %q", node.Pool, f.spec.Pool)
	case volume.ConstraintFailed:
		constraint, _ := f.constraints.Unmet(node)
		refusal.Detail = "the node fails " + constraint.String()
	}
	return refusal
}

func (r *nodeRow) describe() string {
	if r.fenced {
		return "it is fenced"
	}
	return "it is " + r.effective().String()
}

// requireFit applies the create rules on the spec's node, which is known.
func (s *State) requireFit(spec *volume.Spec, bytes int64, mustBeReady bool) error {
	fit, seat := s.Fit(spec, bytes), s.node(spec.Node).seat
	reason := fit.judge(seat, 0)
	if mustBeReady {
		reason = fit.judgeNew(seat)
	}
	if reason != 0 {
		return fit.refusal(seat, reason)
	}
	return nil
}

// Candidate is a node that can take a new host volume. placement.Candidate documents the fields.
type Candidate struct {
	Node      volume.NodeID
	FreeBytes int64
	Volumes   int
}

// Candidates yields the nodes that pass, in the order of their seats.
func (f *Fit) Candidates() iter.Seq[Candidate] {
	return func(yield func(Candidate) bool) {
		named := &f.names
		for range f.state.straysNamed(f.spec.Name) {
			named = &noCells // a node that has the name may be reporting this very volume
			break
		}
		for page := range f.pages() {
			for mask := f.state.ready.Mask(page) & f.seatsAsked(page) &^ named.Mask(page); mask != 0; mask &= mask - 1 {
				seat := page*persist.PageSize + bits.TrailingZeros64(mask)
				if f.judge(seat, 0) == 0 && !yield(f.candidate(seat)) {
					return
				}
			}
		}
	}
}

func (f *Fit) candidate(seat int) Candidate {
	c := Candidate{Node: f.state.idAt(seat), FreeBytes: fingerprint.Unlimited}
	if volumes := f.state.hosted.Find(seat); volumes != nil {
		c.Volumes = int(*volumes)
	}
	if free := f.room.Find(seat); free != nil {
		c.FreeBytes = *free
	}
	return c
}

func (f *Fit) pages() iter.Seq[int] {
	return func(yield func(int) bool) {
		seats := &f.state.seats
		for page := seats.NextPage(0); page != persist.NoPage && yield(page); {
			page = seats.NextPage(page + 1)
		}
	}
}

// seatsAsked narrows a page to the spec's node, if it names one.
func (f *Fit) seatsAsked(page int) uint64 {
	if f.spec.Node == "" {
		return f.state.seats.Mask(page)
	}
	return seatMask(f.state.seatFor(f.spec.Node), page)
}

// Counts returns how many nodes fail for each reason.
func (f *Fit) Counts() map[volume.Reason]int {
	counts := map[volume.Reason]int{}
	for page := range f.pages() {
		for mask := f.seatsAsked(page); mask != 0; mask &= mask - 1 {
			if reason := f.judgeNew(page*persist.PageSize + bits.TrailingZeros64(mask)); reason != 0 {
				counts[reason]++
			}
		}
	}
	return counts
}

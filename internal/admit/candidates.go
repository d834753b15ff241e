package admit

import (
	"iter"
	"math/bits"

	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/internal/persist"
	"github.com/berth/berth/internal/state"
	"github.com/berth/berth/volume"
)

// Candidate is a node that can take a new host volume. placement.Candidate documents the fields.
type Candidate struct {
	Node      volume.NodeID
	FreeBytes int64
	Volumes   int
}

// Candidates yields the nodes that pass, in the order of their indexes.
func (f *Fit) Candidates() iter.Seq[Candidate] {
	return func(yield func(Candidate) bool) {
		taken := f.names
		for range f.state.UnmatchedWithID(f.spec.ID) {
			taken = new(persist.Vector[state.HostCell]) // a node that has the name may be reporting this very volume
			break
		}
		for page := range f.pages() {
			for mask := f.columns.Ready.Mask(page) & f.nodesAsked(page) &^ taken.Mask(page); mask != 0; mask &= mask - 1 {
				nodeIndex := page*persist.PageSize + bits.TrailingZeros64(mask)
				if f.judge(nodeIndex, 0) == 0 && !yield(f.candidate(nodeIndex)) {
					return
				}
			}
		}
	}
}

func (f *Fit) candidate(nodeIndex int) Candidate {
	c := Candidate{Node: f.columns.IDAt(nodeIndex), FreeBytes: fingerprint.Unlimited}
	if volumes := f.columns.VolumeCounts.Find(nodeIndex); volumes != nil {
		c.Volumes = int(*volumes)
	}
	if free := f.room.Find(nodeIndex); free != nil {
		c.FreeBytes = *free
	}
	return c
}

func (f *Fit) pages() iter.Seq[int] {
	return func(yield func(int) bool) {
		ids := &f.columns.IDs
		for page := ids.NextPage(0); page != persist.NoPage; page = ids.NextPage(page + 1) {
			if !yield(page) {
				return
			}
		}
	}
}

// nodesAsked narrows a page to the spec's node, if it names one.
func (f *Fit) nodesAsked(page int) uint64 {
	if f.spec.Node == "" {
		return f.columns.IDs.Mask(page)
	}
	return bitOf(indexOf(f.state, f.spec.Node), page)
}

// Counts returns how many nodes fail for each reason.
func (f *Fit) Counts() map[volume.Reason]int {
	counts := map[volume.Reason]int{}
	for page := range f.pages() {
		for mask := f.nodesAsked(page); mask != 0; mask &= mask - 1 {
			reason := f.judgeWithReadiness(page*persist.PageSize + bits.TrailingZeros64(mask))
			if reason != 0 {
				counts[reason]++
			}
		}
	}
	return counts
}

package admit

import (
	"iter"
	"math/bits"

	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/internal/persist"
	"github.com/berth/berth/volume"
)

// Candidate is a node that can take a new host volume. placement.Candidate documents the fields.
type Candidate struct {
	Node      volume.NodeID
	FreeBytes int64
	Volumes   int
}

// Candidates counts the nodes that pass, and yields them in the order of their indexes.
func (f *Fit) Candidates() (count int, all iter.Seq[Candidate]) {
	asked := f.nodesAsked()
	passing := make([]uint64, asked.Span()/persist.PageSize)
	for page := asked.NextPage(0); page != persist.NoPage; page = asked.NextPage(page + 1) {
		s := sieve{page: page, left: asked.Mask(page)}
		f.siftWithReadiness(&s)
		passing[page] = s.left
		count += bits.OnesCount64(s.left)
	}
	return count, func(yield func(Candidate) bool) {
		for page, nodes := range passing {
			ids, counts, room := asked.Page(page), f.columns.VolumeCounts.Page(page), f.room.Page(page)
			for nodeIndex := range persist.Positions(page, nodes) {
				c := Candidate{Node: *ids.At(nodeIndex), FreeBytes: fingerprint.Unlimited}
				if volumes := counts.At(nodeIndex); volumes != nil {
					c.Volumes = int(*volumes)
				}
				if free := room.At(nodeIndex); free != nil {
					c.FreeBytes = *free
				}
				if !yield(c) {
					return
				}
			}
		}
	}
}

// nodesAsked returns the known nodes, or if the spec names one just that.
func (f *Fit) nodesAsked() *persist.Vector[volume.NodeID] {
	if f.spec.Node == "" {
		return &f.columns.IDs
	}
	var named persist.Vector[volume.NodeID]
	if nodeIndex := indexOf(f.state, f.spec.Node); nodeIndex != noNode {
		named = named.Set(nodeIndex, f.spec.Node)
	}
	return &named
}

// Counts returns how many nodes fail for each reason.
func (f *Fit) Counts() map[volume.Reason]int {
	counts := map[volume.Reason]int{}
	for _, count := range countVerdicts(f.nodesAsked(), f.siftWithReadiness) {
		counts[count.reason] = count.nodes
	}
	return counts
}

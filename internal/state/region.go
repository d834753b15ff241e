package state

import (
	"iter"

	"github.com/berth/berth/internal/check"
	"github.com/berth/berth/internal/persist"
	"github.com/berth/berth/volume"
)

// nodeSet is node indexes.
type nodeSet = persist.Vector[struct{}]

// Region is the nodes whose reports of a plugin lie inside a topology, a page at a time. It belongs to one
// goroutine, and must not be copied.
type Region struct {
	plugin *PluginEntry
	// terms has, for each entry that some node may lie in, the nodes of each of its segments with the rarest
	// first, and then a nil.
	terms    []*nodeSet
	fewTerms [6]*nodeSet
	// Once a region of many terms has been asked often, flat has the answer for every page.
	flat       *[]uint64
	asked      int32
	everywhere bool
}

// A region is flattened if it has more terms than this, and is asked more often than this.
const (
	manyTerms    = 16
	askedEnough  = 4
	termsOfEntry = 4 // a guess, to size a list
)

// Init makes r the region of a topology.
func (r *Region) Init(plugin *PluginEntry, topology volume.Topology) {
	r.plugin = plugin
	r.everywhere = len(topology) == 0
	r.terms = r.fewTerms[:0]
	if len(topology) > len(r.fewTerms) {
		r.terms = make([]*nodeSet, 0, termsOfEntry*len(topology))
	}
	for _, entry := range topology {
		if len(entry) == 0 {
			r.everywhere = true
			return
		}
		r.addEntry(entry)
	}
}

func (r *Region) addEntry(entry volume.Segments) {
	first := len(r.terms)
	for key, value := range entry {
		nodes := r.plugin.segments.Find(segment{check.Fold(key), value})
		if nodes == nil {
			r.terms = r.terms[:first]
			return
		}
		r.terms = append(r.terms, nodes)
		if last := len(r.terms) - 1; nodes.Len() < r.terms[first].Len() {
			r.terms[first], r.terms[last] = nodes, r.terms[first]
		}
	}
	r.terms = append(r.terms, nil)
}

// Everywhere reports whether the region is every node that reports the plugin.
func (r *Region) Everywhere() bool { return r.everywhere }

// Mask returns the region's nodes on a page.
func (r *Region) Mask(page int) (inside uint64) {
	switch {
	case r.everywhere:
		return r.plugin.Cells.Mask(page)
	case len(r.terms) > manyTerms && r.isFlat():
		if page < len(*r.flat) {
			return (*r.flat)[page]
		}
		return 0
	}
	inEntry := ^uint64(0)
	for _, nodes := range r.terms {
		if nodes == nil {
			inside |= inEntry
			inEntry = ^uint64(0)
		} else {
			inEntry &= nodes.Mask(page)
		}
	}
	return inside
}

// NextPage returns the first page from the given one that may have a node of the region, or persist.NoPage.
func (r *Region) NextPage(page int) int {
	switch {
	case r.everywhere:
		return r.plugin.Cells.NextPage(page)
	case len(r.terms) > manyTerms && r.isFlat():
		for ; page < len(*r.flat); page++ {
			if (*r.flat)[page] != 0 {
				return page
			}
		}
		return persist.NoPage
	}
	next := persist.NoPage
	for entry := range r.entries() {
		next = min(next, entry[0].NextPage(page))
	}
	return next
}

func (r *Region) entries() iter.Seq[[]*nodeSet] {
	return func(yield func([]*nodeSet) bool) {
		first := 0
		for i, nodes := range r.terms {
			if nodes != nil {
				continue
			}
			if !yield(r.terms[first:i]) {
				return
			}
			first = i + 1
		}
	}
}

// isFlat counts one more question, and flattens the region once that pays.
func (r *Region) isFlat() bool {
	if r.flat == nil {
		r.asked++
		if r.asked == askedEnough {
			flat := r.flatten()
			r.flat = &flat
		}
	}
	return r.flat != nil
}

// flatten visits, for each entry, only the pages that have its rarest segment.
func (r *Region) flatten() (flat []uint64) {
	for entry := range r.entries() {
		for page := entry[0].NextPage(0); page != persist.NoPage; page = entry[0].NextPage(page + 1) {
			inEntry := ^uint64(0)
			for _, nodes := range entry {
				inEntry &= nodes.Mask(page)
			}
			if page >= len(flat) {
				flat = append(flat, make([]uint64, page+1-len(flat))...)
			}
			flat[page] |= inEntry
		}
	}
	return flat
}

// parts yields a region for each entry, in order, or itself if it is everywhere.
func (r *Region) parts() iter.Seq[*Region] {
	return func(yield func(*Region) bool) {
		if r.everywhere {
			yield(r)
			return
		}
		for entry := range r.entries() {
			if !yield(&Region{plugin: r.plugin, terms: entry[:len(entry)+1]}) { // with its nil
				return
			}
		}
	}
}

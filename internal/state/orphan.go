package state

import (
	"iter"

	"github.com/berth/berth/internal/persist"
	"github.com/berth/berth/volume"
)

// Orphan is the twin of statestore.Orphan, which documents it.
type Orphan struct {
	Node           volume.NodeID
	Name, ID, Path string
	Namespace      string
	Incarnation    uint64
	Dismissed      bool
}

// UnmatchedReport is a report of a dynamic volume that is not of the volume that has its name on its
// node. It is an orphan, unless it is of a volume that the node has under another name.
type UnmatchedReport struct {
	Orphan
	IsOrphan bool
	Problem  string
	// blocks says that it is an orphan that is not dismissed, and whose ID the store does not hold in
	// its namespace.
	blocks bool
}

// orphanIndex is the unmatched reports, under each key that they are looked for by.
type orphanIndex struct {
	byName     persist.Tree[string, *UnmatchedReport] // by orphanKey
	byID       persist.Tree[string, *UnmatchedReport] // by ID, node and name
	blocking   persist.Tree[string, *UnmatchedReport] // by name, namespace and node
	dismissals persist.Tree[string, *DismissalRow]    // by orphanKey
}

func orphanKey(node volume.NodeID, name string) string { return name + separator + string(node) }

// list adds a report if present is true, and otherwise removes it.
func (x *orphanIndex) list(r *UnmatchedReport, present bool) {
	node := string(r.Node)
	x.byName = x.byName.SetOrDelete(orphanKey(r.Node, r.Name), r, present)
	x.byID = x.byID.SetOrDelete(r.ID+separator+node+separator+r.Name, r, present)
	if r.blocks {
		x.blocking = x.blocking.SetOrDelete(r.Name+separator+r.Namespace+separator+node, r, present)
	}
}

// indexOrphan brings up to date whether a node's report of a name is unmatched.
func (d *Draft) indexOrphan(id volume.NodeID, node *NodeEntry, name string) {
	now := d.unmatchedReport(node, name)
	if now.ID == "" && d.orphans.byName.Len() == 0 {
		return
	}
	old := d.orphans.byName.Get(orphanKey(id, name))
	if orZero(old) == now {
		return
	}
	if old != nil {
		d.orphans.list(old, false)
		d.touch(HostIDTopic(old.ID))
	}
	if now.ID != "" {
		listed := now
		d.orphans.list(&listed, true)
	}
	d.touch(NameTopic(name))
	if old != nil && old.Dismissed {
		d.disturbed.Dismissals = append(d.disturbed.Dismissals, DismissalRow{Node: id, Name: name, ID: old.ID})
	}
}

// unmatchedReport works out a node's report of a name, and is zero unless that is unmatched.
func (s *State) unmatchedReport(node *NodeEntry, name string) UnmatchedReport {
	row := node.Row()
	report := row.Reports().HostVolumes[name]
	if report.ID == "" {
		return UnmatchedReport{}
	}
	held := s.HostVolume(report.ID)
	isOfHeld := held != nil && held.Spec.Node == row.ID && report.IsOf(&held.Volume)
	if isOfHeld && held.Spec.Name == name {
		return UnmatchedReport{}
	}
	r := UnmatchedReport{IsOrphan: !isOfHeld, Problem: report.Problem, Orphan: Orphan{
		Node: row.ID, Name: name, ID: report.ID, Path: report.Path, Namespace: report.Namespace, Incarnation: report.Incarnation,
	}}
	r.Dismissed = r.IsOrphan && orZero(s.Dismissal(row.ID, name)).ID == report.ID
	heldInItsNamespace := held != nil && (report.Namespace == "" || report.Namespace == held.Spec.Namespace)
	r.blocks = r.IsOrphan && !r.Dismissed && !heldInItsNamespace
	return r
}

// indexOrphansOfID follows a change in the host volume that has an ID.
func (d *Draft) indexOrphansOfID(id string) {
	for r := range d.UnmatchedWithID(id) {
		d.indexOrphan(r.Node, d.NodeEntry(r.Node), r.Name)
	}
}

// UnmatchedWithID yields, by node and then name, the unmatched reports that have an ID.
func (s *State) UnmatchedWithID(id string) iter.Seq[*UnmatchedReport] {
	prefix := id + separator
	return withPrefix(s.orphans.byID.From(prefix), prefix)
}

// OrphanAt returns the orphan of a name on a node, if there is one.
func (s *State) OrphanAt(node volume.NodeID, name string) (Orphan, bool) {
	r := orZero(s.orphans.byName.Get(orphanKey(node, name)))
	return r.Orphan, r.IsOrphan
}

// BlockingOrphan returns an orphan that may be the data of a namespace's volume of that name, if any is.
func (s *State) BlockingOrphan(namespace, name string) (Orphan, bool) {
	if s.orphans.blocking.Len() == 0 {
		return Orphan{}, false
	}
	for _, reported := range []string{namespace, ""} {
		prefix := name + separator + reported + separator
		for r := range withPrefix(s.orphans.blocking.From(prefix), prefix) {
			return r.Orphan, true
		}
	}
	return Orphan{}, false
}

// Orphans yields the orphans, by name and then node.
func (s *State) Orphans() iter.Seq[Orphan] {
	return func(yield func(Orphan) bool) {
		for _, r := range s.orphans.byName.All() {
			if r.IsOrphan && !yield(r.Orphan) {
				return
			}
		}
	}
}

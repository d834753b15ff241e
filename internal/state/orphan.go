package state

import (
	"iter"

	"github.com/berth/berth/volume"
)

// Orphan is the twin of statestore.Orphan, which documents it.
type Orphan struct {
	Node           volume.NodeID
	Name, ID, Path string
}

// indexOrphan lists a node's report of a name if that is of a dynamic volume with no record there.
func (d *Draft) indexOrphan(node nodeAt, name string) {
	report := node.entry.Row().Reports().HostVolumes[name]
	var orphan Orphan
	if report.ID != "" && report.ID != node.entry.Volumes.Get(name).ID {
		orphan = Orphan{Node: node.id, Name: name, ID: report.ID, Path: report.Path}
	}
	if orphan.ID == "" && d.orphans.Len() == 0 {
		return
	}
	key := name + separator + string(node.id)
	if d.orphans.Get(key) != orphan {
		d.orphans = d.orphans.SetOrDelete(key, orphan, orphan.ID != "")
		d.touch(NameTopic(name))
	}
}

// OrphansNamed yields, by node, the reports of a name that match no record of that name on their node.
func (s *State) OrphansNamed(name string) iter.Seq[Orphan] {
	prefix := name + separator
	return withPrefix(s.orphans.From(prefix), prefix)
}

// Orphans yields the orphans, by name and then node.
func (s *State) Orphans() iter.Seq[Orphan] {
	return func(yield func(Orphan) bool) {
		for _, orphan := range s.orphans.All() {
			held := s.HostVolume(orphan.ID)
			heldUnderAnotherName := held != nil && held.Spec.Node == orphan.Node
			if !heldUnderAnotherName && !yield(orphan) {
				return
			}
		}
	}
}

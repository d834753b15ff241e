package hostplugin

import "fmt"

// entry is what the node knows of one record file.
type entry struct {
	record
	// unreadable says that the record is zero. Then likelyID is the volume's ID, as far as the file shows it.
	unreadable bool
	likelyID   string
	present    bool     // the node vouches for it
	problem    error    // why it is not present
	seen       sighting // its path, when the node last looked
}

func (n *Node) entry(s slot) (entry, bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	e, ok := n.entries[s]
	return e, ok
}

func (n *Node) slotsWhere(match func(entry) bool) []slot {
	n.mu.Lock()
	defer n.mu.Unlock()
	var slots []slot
	for s, e := range n.entries {
		if match(e) {
			slots = append(slots, s)
		}
	}
	return slots
}

// named returns the records, other than of deleted volumes, that have a name. It needs n.mu.
func (n *Node) named(name string) []record {
	var found []record
	for _, s := range n.names.get(name) {
		found = append(found, n.entries[s].record)
	}
	return found
}

// The methods below need the volume's turn.

// setEntry keeps what was last seen of the path, if e brings nothing newer.
func (n *Node) setEntry(s slot, e entry) {
	n.mu.Lock()
	defer n.mu.Unlock()
	old := n.entries[s]
	switch {
	case e.unfinished():
		e.seen = sighting{}
	case e.seen.spellings != nil:
	case old.Path == e.Path:
		e.seen = old.seen
	default:
		e.seen = sighting{spellings: []string{e.Path}}
	}
	n.unindex(s)
	n.entries[s] = e
	n.paths.add(s, e.seen)
	if e.Phase != deleted && !e.unreadable {
		n.names.add(e.Name, s)
	}
	n.relist(s, old.Name, e.Name)
}

func (n *Node) unlist(s slot) {
	n.mu.Lock()
	defer n.mu.Unlock()
	old := n.entries[s]
	n.unindex(s)
	delete(n.entries, s)
	n.relist(s, old.Name, old.Name)
}

// unindex needs n.mu.
func (n *Node) unindex(s slot) {
	old := n.entries[s]
	n.paths.remove(s, old.seen)
	n.names.remove(old.Name, s)
}

// put makes an entry's record durable, and only then lets the entry be seen. A file that could not be
// read is set aside, not overwritten.
func (n *Node) put(e entry) error {
	s := slotOf(e.ID)
	if old, _ := n.entry(s); old.unreadable {
		if err := n.disk.setAside(s); err != nil {
			return err
		}
	}
	if err := n.disk.write(e.record); err != nil {
		return fmt.Errorf("recording volume %s: %w", e.ID, err)
	}
	n.setEntry(s, e)
	return nil
}

// leaveOut has a recorded volume reported with a problem, and returns the cause.
func (n *Node) leaveOut(r record, cause error) error {
	n.setEntry(slotOf(r.ID), entry{record: r, problem: cause})
	return cause
}

func (n *Node) drop(s slot) error {
	if err := n.disk.remove(s); err != nil {
		return err
	}
	n.unlist(s)
	return nil
}

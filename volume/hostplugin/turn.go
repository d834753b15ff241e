package hostplugin

import "context"

// resource is what one call at a time may work on: a slot, or else a volume name.
type resource struct {
	slot slot
	name string
}

// newPaths is a slot that no ID has. Its turn, taken inside a volume's, lasts from seeing that a
// directory is free until the volume is recorded there.
const newPaths slot = "/"

// inTurn runs work once no other call concerns the slot, the name recorded in it, the given name
// (which may be empty), or any other slot that has the given name.
func (n *Node) inTurn(ctx context.Context, s slot, name string, work func() error) error {
	done := make(chan struct{})
	for ctx.Err() == nil {
		taken, holder := n.take(s, name, done)
		if holder == nil {
			defer n.giveBack(taken, done)
			return work()
		}
		select {
		case <-holder:
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

// take takes all the resources, or else none and returns a holder to wait for.
func (n *Node) take(s slot, name string, done chan struct{}) (taken []resource, holder <-chan struct{}) {
	n.mu.Lock()
	defer n.mu.Unlock()
	taken = []resource{{slot: s}}
	if recorded := n.entries[s].Name; recorded != "" {
		taken = append(taken, resource{name: recorded})
	}
	if name != "" {
		taken = append(taken, resource{name: name})
		for _, other := range n.named(name) {
			taken = append(taken, resource{slot: slotOf(other.ID)})
		}
	}
	for _, r := range taken {
		if holder, busy := n.busy[r]; busy {
			return nil, holder
		}
	}
	for _, r := range taken {
		n.busy[r] = done
	}
	return taken, nil
}

func (n *Node) giveBack(taken []resource, done chan struct{}) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, r := range taken {
		delete(n.busy, r)
	}
	close(done)
}

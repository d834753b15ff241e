package statestore

import (
	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/internal/state"
	"github.com/berth/berth/volume"
)

// supersededStatuses marks the commands that set a status which nothing can observe, or is nil if none does. Each
// change between up and down rewrites all of a node's volumes, so a batch that replays a flapping node would
// otherwise cost its length times those.
//
// Among commands that do nothing but set statuses, once a node has been both up and down, whatever either could
// bring about has come about. Only its last status then matters.
func supersededStatuses(commands []Command) (superseded []bool) {
	type history struct {
		wasUp, wasDown bool
		skippable      int // the position of its latest command if that can be skipped, or else 0
	}
	nodes := map[volume.NodeID]history{}
	for i, command := range commands {
		set, setsStatus := command.(SetNodeStatus)
		if !setsStatus || !state.ValidStatus(set.Status) {
			if len(nodes) > 0 {
				nodes = map[volume.NodeID]history{}
			}
			continue
		}
		node := nodes[set.Node]
		if node.skippable > 0 {
			if superseded == nil {
				superseded = make([]bool, len(commands))
			}
			superseded[node.skippable] = true
		}
		if node.wasUp && node.wasDown {
			node.skippable = i
		}
		node.wasUp = node.wasUp || set.Status != fingerprint.Down
		node.wasDown = node.wasDown || set.Status == fingerprint.Down
		nodes[set.Node] = node
	}
	return superseded
}

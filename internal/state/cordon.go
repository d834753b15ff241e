package state

import (
	"iter"

	"github.com/berth/berth/internal/persist"
	"github.com/berth/berth/internal/wire"
	"github.com/berth/berth/volume"
)

// CordonRow says that a plugin is to make no new volume on one node or, if that is empty, on any.
type CordonRow struct {
	Plugin volume.PluginID
	Node   volume.NodeID
}

// Kind implements [Row].
func (*CordonRow) Kind() Kind { return CordonKind }

// Key implements [Row].
func (r *CordonRow) Key() string { return CordonKind.prefix() + cordonKey(r.Plugin, r.Node) }

func cordonKey(plugin volume.PluginID, node volume.NodeID) string {
	return string(plugin) + separator + string(node)
}

func (r *CordonRow) code(c *wire.Coder) {
	defer c.Record("a cordon").End()
	c.Strings((*string)(&r.Plugin), (*string)(&r.Node))
}

func (r *CordonRow) indexed(s *State) Row {
	return rowOrNil(s.cordons.Get(cordonKey(r.Plugin, r.Node)))
}

func (r *CordonRow) check(*State) error {
	return requireKeyParts(string(r.Plugin), string(r.Plugin)+string(r.Node))
}

func (r *CordonRow) insert(d *Draft) { d.SetCordon(r, true) }

func (r *CordonRow) withdraw(d *Draft, _ Row) { d.SetCordon(r, false) }

func diffCordons(before, after *State, found *differences) {
	before.cordons.Diff(after.cordons, diffRows[string, CordonRow](found))
}

// HasCordon reports whether there is a cordon of exactly this plugin and node, which may be empty.
func (s *State) HasCordon(plugin volume.PluginID, node volume.NodeID) bool {
	return s.cordons.Len() > 0 && s.cordons.Find(cordonKey(plugin, node)) != nil
}

// Cordons yields every cordon, by plugin and then node.
func (s *State) Cordons() iter.Seq[*CordonRow] { return valuesOf(s.cordons.All()) }

// CordonedNodes returns the indexes of the known nodes that have a cordon of their own for a plugin.
func (s *State) CordonedNodes(plugin volume.PluginID) persist.Vector[struct{}] {
	return s.cordoned.Get(plugin)
}

// SetCordon adds or removes a cordon, unless that would change nothing.
func (d *Draft) SetCordon(row *CordonRow, present bool) {
	key := cordonKey(row.Plugin, row.Node)
	old := d.cordons.Get(key)
	switch {
	case present == (old != nil):
		return
	case present:
		d.record(nil, row)
	default:
		d.record(old, nil)
	}
	d.cordons = d.cordons.SetOrDelete(key, row, present)
	d.touch(RoomTopic(row.Plugin))
	if row.Node == "" {
		return
	}
	d.cordonsByNode = d.cordonsByNode.SetOrDelete(string(row.Node)+separator+string(row.Plugin), row, present)
	if node := d.Node(row.Node); node.Known() {
		d.listCordoned(row.Plugin, node.NodeIndex, present)
	}
}

// indexCordons follows a node that has become known, or ceased to be.
func (d *Draft) indexCordons(node nodeAt) {
	if d.cordonsByNode.Len() == 0 {
		return
	}
	prefix := string(node.id) + separator
	for row := range withPrefix(d.cordonsByNode.From(prefix), prefix) {
		d.listCordoned(row.Plugin, node.index, node.entry.Row().Known())
	}
}

func (d *Draft) listCordoned(plugin volume.PluginID, nodeIndex int, present bool) {
	nodes := d.cordoned.Get(plugin)
	nodes = nodes.SetOrDelete(nodeIndex, struct{}{}, present)
	d.cordoned = d.cordoned.SetOrDelete(plugin, nodes, nodes.Len() > 0)
}

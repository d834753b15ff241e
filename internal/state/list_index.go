package state

import (
	"slices"
	"strings"

	"github.com/berth/berth/internal/persist"
	"github.com/berth/berth/volume"
)

// listBucket is the volumes that have one kind, state, plugin and pool. A listing merges the buckets that
// match, so those filters never make it read a volume that does not.
type listBucket struct {
	label   bucketLabel
	volumes keySet
}

// keySet is volumes' keys as joinKey gives them.
type keySet = persist.Tree[string, struct{}]

type bucketLabel struct {
	kind   volume.Kind
	state  volume.State
	plugin volume.PluginID
	pool   string // of a host volume's node, if that is known
}

// name keeps the buckets of one pool together.
func (l bucketLabel) name() string {
	return l.pool + separator + string([]byte{byte(l.kind), byte(l.state)}) + string(l.plugin)
}

// bucketOf returns the zero label for nil.
func (s *State) bucketOf(row *VolumeRow) bucketLabel {
	if row == nil {
		return bucketLabel{}
	}
	return bucketLabel{row.Spec.Kind, row.Status.State, row.Spec.Plugin, s.Node(row.Spec.Node).Reports().Pool}
}

// rebucket moves a volume between buckets. A zero label stands for none.
func (d *Draft) rebucket(key volume.Key, from, to bucketLabel) {
	if from == to || d.afresh {
		return
	}
	joined := joinKey(key)
	if from.kind != 0 {
		name := from.name()
		volumes := d.buckets.Get(name).volumes.Delete(joined)
		d.buckets = d.buckets.SetOrDelete(name, listBucket{from, volumes}, volumes.Len() > 0)
	}
	if to.kind != 0 {
		name := to.name()
		volumes := d.buckets.Get(name).volumes.Set(joined, struct{}{})
		d.buckets = d.buckets.Set(name, listBucket{to, volumes})
	}
}

// fillBuckets makes the buckets from the rows of all volumes, in the order of their keys.
func (d *Draft) fillBuckets(volumes []Change) {
	keys := map[bucketLabel][]string{}
	for _, change := range volumes {
		label := d.bucketOf(change.Row.(*VolumeRow))
		keys[label] = append(keys[label], strings.TrimPrefix(change.Key, VolumeKind.prefix()))
	}
	for label, joined := range keys {
		d.buckets = d.buckets.Set(label.name(), listBucket{label, persist.SetOf(joined)})
	}
}

// rebucketPool moves the volumes of a node that has left a pool.
func (d *Draft) rebucketPool(node *NodeEntry, oldPool string) {
	for _, key := range node.Volumes.All() {
		to := d.bucketOf(d.Volume(key))
		from := to
		from.pool = oldPool
		d.rebucket(key, from, to)
	}
}

// A node gets an ordered list of its volumes once it has more than crowdedNode, and loses it when it has half as
// many. Other nodes, and so most commits, do without.
const crowdedNode = 128

// listVolume notes that a node has come to have a host volume or a claim of a CSI volume, or has ceased to.
func (e *NodeEntry) listVolume(key volume.Key, present bool) {
	switch {
	case e.listed.Len() > crowdedNode/2:
		e.listed = e.listed.SetOrDelete(joinKey(key), struct{}{}, present)
	case e.listed.Len() > 0:
		e.listed = keySet{}
	case e.Claims.Len()+e.Volumes.Len() > crowdedNode && e.leastVolumes() > crowdedNode:
		for _, joined := range e.gatherKeys() {
			e.listed = e.listed.Set(joined, struct{}{})
		}
	}
}

// leastVolumes returns a count that is at least half of the node's volumes, and no more than all.
func (e *NodeEntry) leastVolumes() int {
	volumes := e.Volumes.Len()
	for _, use := range e.Slots.All() {
		volumes += int(max(use.Reserved, use.Holding))
	}
	return volumes
}

// gatherKeys returns, in order, the keys of the node's host volumes and of the CSI volumes claimed there.
func (e *NodeEntry) gatherKeys() []string {
	keys := make([]string, 0, e.Volumes.Len()+e.Claims.Len())
	for _, key := range e.Volumes.All() {
		keys = append(keys, joinKey(key))
	}
	for c := range ClaimsIn(e.Claims) {
		if c.Kind == volume.CSI {
			keys = append(keys, joinKey(c.Volume.Key))
		}
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

// listIsRight reports whether the node's list, if it has one, has just its volumes.
func (e *NodeEntry) listIsRight() bool {
	var listed []string
	for key := range e.listed.All() {
		listed = append(listed, key)
	}
	return len(listed) == 0 || slices.Equal(listed, e.gatherKeys())
}

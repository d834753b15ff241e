package csiplugin

import (
	"cmp"
	"slices"

	"github.com/hashicorp/go-set/v3"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

// ledger is what a store says, at one time, of a plugin's disks, which are its volumes or else its snapshots.
type ledger struct {
	view   *statestore.View
	plugin volume.PluginID

	// These cover every CSI plugin, since two plugin IDs can stand for the same storage.
	disks     *set.Set[string] // external IDs
	stems     *set.Set[string] // of the records that have an external ID
	beingMade *set.Set[string] // the stems of those that have none

	made         []record              // the plugin's records whose disks should exist, by key
	incarnations map[volume.Key]uint64 // of those
	attachments  map[volume.Key][]statestore.AttachmentInfo
	nodes        map[string]volume.NodeID // by the plugin's ID for the machine
}

func (c Comparison) readLedger(kind holdings) *ledger {
	view := c.Store.View()
	l := &ledger{
		view:         view,
		plugin:       c.Plugin,
		disks:        set.New[string](0),
		stems:        set.New[string](0),
		beingMade:    set.New[string](0),
		incarnations: map[volume.Key]uint64{},
		attachments:  kind.attachments(view),
		nodes:        map[string]volume.NodeID{},
	}
	for _, r := range kind.records(view, c.Cluster) {
		l.add(r)
	}
	for node := range view.Nodes() {
		l.nodes[node.Fingerprint.CSINodes[c.Plugin].ExternalNodeID] = node.ID
	}
	delete(l.nodes, "")
	return l
}

func (l *ledger) add(r record) {
	if r.externalID == "" {
		l.beingMade.Insert(r.stem)
		return
	}
	l.disks.Insert(r.externalID)
	l.stems.Insert(r.stem)
	if r.plugin == l.plugin && !r.deleting {
		l.made = append(l.made, r)
		l.incarnations[r.key] = r.incarnation
	}
}

// stillHas reports whether the disk of a record from an earlier ledger should still exist.
func (l *ledger) stillHas(earlier record) bool {
	return l.incarnations[earlier.key] == earlier.incarnation
}

// accountsFor reports whether the store knows a reason for a volume to be attached to a machine. A claim
// that your program mounts itself is one. So is a holder whose machine the store cannot name.
func (l *ledger) accountsFor(key volume.Key, machine string) bool {
	mayBeThere := func(recorded string, node volume.NodeID) bool {
		id := cmp.Or(recorded, l.machineOf(node))
		return id == machine || id == ""
	}
	hasAttachment := slices.ContainsFunc(l.attachments[key], func(a statestore.AttachmentInfo) bool {
		return mayBeThere(a.ExternalNodeID, a.Node)
	})
	return hasAttachment || slices.ContainsFunc(l.view.ClaimsOnVolume(key), func(c claims.Claim) bool {
		hostMounts := c.Mount == claims.Unmanaged && c.Phase.Holds()
		return hostMounts && (mayBeThere(c.ExternalNodeID, c.Node) || l.machineOf(c.Node) == machine)
	})
}

func (l *ledger) machineOf(node volume.NodeID) string {
	return l.view.Node(node).Fingerprint.CSINodes[l.plugin].ExternalNodeID
}

// attached returns a volume's attachments whose attach has succeeded, and which are not being undone.
func (l *ledger) attached(key volume.Key, externalID string) (all []Attachment) {
	for _, a := range l.attachments[key] {
		if a.Attaches && a.ExternalNodeID != "" && (a.At == claims.Stage || a.At == claims.Publish) {
			all = append(all, Attachment{Volume: key, ExternalID: externalID, ExternalNodeID: a.ExternalNodeID, Node: a.Node})
		}
	}
	return all
}

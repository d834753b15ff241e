package csiplugin

import (
	"cmp"
	"slices"

	"github.com/hashicorp/go-set/v3"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

// ledger is what a store says, at one time, of a plugin's disks.
type ledger struct {
	view   *statestore.View
	plugin volume.PluginID

	// These cover every CSI plugin, since two plugin IDs can stand for the same storage.
	disks     *set.Set[string] // external IDs
	stems     *set.Set[string] // of the volumes that have an external ID
	beingMade *set.Set[string] // the stems of those that have none

	made        []volume.Volume // the plugin's volumes whose disks should exist, by key
	attachments map[volume.Key][]statestore.AttachmentInfo
	nodes       map[string]volume.NodeID // by the plugin's ID for the machine
}

func (c Comparison) readLedger() *ledger {
	l := &ledger{
		view:        c.Store.View(),
		plugin:      c.Plugin,
		disks:       set.New[string](0),
		stems:       set.New[string](0),
		beingMade:   set.New[string](0),
		attachments: map[volume.Key][]statestore.AttachmentInfo{},
		nodes:       map[string]volume.NodeID{},
	}
	for info := range l.view.Volumes(statestore.Filter{AllNamespaces: true, Kind: volume.CSI}) {
		l.addVolume(info.Volume, c.Cluster)
	}
	for row := range l.view.Rows() {
		if attachment, ok := row.Attachment(); ok {
			l.attachments[attachment.Volume] = append(l.attachments[attachment.Volume], attachment)
		}
	}
	for node := range l.view.Nodes() {
		l.nodes[node.Fingerprint.CSINodes[c.Plugin].ExternalNodeID] = node.ID
	}
	delete(l.nodes, "")
	return l
}

func (l *ledger) addVolume(v volume.Volume, cluster string) {
	if v.Status.ExternalID == "" {
		l.beingMade.Insert(stemOf(v, cluster))
		return
	}
	l.disks.Insert(v.Status.ExternalID)
	l.stems.Insert(stemOf(v, cluster))
	if v.Spec.Plugin == l.plugin && v.Status.State != volume.Deleting {
		l.made = append(l.made, v)
	}
}

// stillHas reports whether the disk of a volume from an earlier ledger should still exist.
func (l *ledger) stillHas(earlier volume.Volume) bool {
	now, held := l.view.Volume(earlier.Spec.Key())
	return held && now.Status.Incarnation == earlier.Status.Incarnation && now.Status.State != volume.Deleting
}

// accountsFor reports whether the store knows a reason for a volume to be attached to a machine. A claim
// that the host mounts itself is one. So is a holder whose machine the store cannot name.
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

package state

import (
	"cmp"
	"strings"

	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/internal/constraint"
	"github.com/berth/berth/volume"
)

// NodeSubject is a fingerprint as constraints read it.
type NodeSubject fingerprint.Node

// SubjectAt returns the subject of the node at an index.
func (c *Columns) SubjectAt(nodeIndex int) *NodeSubject {
	return (*NodeSubject)(c.FingerprintAt(nodeIndex))
}

// Lookup implements [constraint.Subject]. Each host plugin's version also appears as the attribute
// plugins.host_volume.ID.version.
func (n *NodeSubject) Lookup(target constraint.Target) (string, bool) {
	var value string
	switch target.Field {
	case constraint.TargetID:
		value = string(n.ID)
	case constraint.TargetName:
		value = n.Name
	case constraint.TargetDatacenter:
		value = n.Datacenter
	case constraint.TargetClass:
		value = n.Class
	case constraint.TargetPool:
		value = cmp.Or(n.Pool, fingerprint.DefaultPool)
	case constraint.TargetAttr:
		return n.attribute(target.Key)
	case constraint.TargetMeta:
		value, ok := n.Meta[target.Key]
		return value, ok
	}
	return value, value != ""
}

func (n *NodeSubject) attribute(key string) (string, bool) {
	if rest, ok := strings.CutPrefix(key, "plugins.host_volume."); ok {
		id, isVersion := strings.CutSuffix(rest, ".version")
		if plugin, ok := n.HostPlugins[volume.PluginID(id)]; ok && isVersion {
			return plugin.Version, true
		}
	}
	value, ok := n.Attributes[key]
	return value, ok
}

package transition

import (
	"cmp"

	"github.com/berth/berth/internal/check"
	"github.com/berth/berth/internal/state"
	"github.com/berth/berth/volume"
)

// SetCordon adds or lifts the cordon of a plugin on one node or, if that is empty, everywhere.
func (d *Draft) SetCordon(plugin volume.PluginID, node volume.NodeID, cordoned bool) error {
	var bad volume.FieldErrors
	bad.Add("Plugin", check.ID(plugin))
	bad.Add("Node", check.OptionalID(node))
	if len(bad) == 0 {
		d.draft.SetCordon(&state.CordonRow{Plugin: plugin, Node: node}, cordoned)
	}
	return bad.Err()
}

// SetQuota replaces both limits of a namespace.
func (d *Draft) SetQuota(quota state.QuotaRow) error {
	var bad volume.FieldErrors
	bad.Add("Namespace", check.OptionalID(quota.Namespace))
	bad.Add("Volumes", check.Natural(quota.Volumes))
	bad.Add("Bytes", check.Natural(quota.Bytes))
	quota.Namespace = cmp.Or(quota.Namespace, volume.DefaultNamespace)
	switch old := d.state.Quota(quota.Namespace); {
	case len(bad) > 0, old != nil && *old == quota:
	case quota.Volumes == 0 && quota.Bytes == 0:
		d.draft.SetQuota(quota.Namespace, nil)
	default:
		d.draft.SetQuota(quota.Namespace, &quota)
	}
	return bad.Err()
}

package statestore

import (
	"cmp"
	"iter"

	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/internal/state"
	"github.com/berth/berth/volume"
)

// Cordons yields every cordon, by plugin and then node.
func (v *View) Cordons() iter.Seq[Cordon] {
	return convert(v.state().Cordons(), func(row *state.CordonRow) Cordon { return Cordon(*row) })
}

// Quota returns the limits of a namespace, which are zero if it has none.
func (v *View) Quota(namespace string) Quota {
	namespace = cmp.Or(namespace, volume.DefaultNamespace)
	if row := v.state().Quota(namespace); row != nil {
		return Quota(*row)
	}
	return Quota{Namespace: namespace}
}

// Quotas yields every quota, by namespace.
func (v *View) Quotas() iter.Seq[Quota] {
	return convert(v.state().Quotas(), func(row *state.QuotaRow) Quota { return Quota(*row) })
}

// PoolInfo is the last report of a storage pool, and what has happened since.
type PoolInfo struct {
	Plugin volume.PluginID
	fingerprint.StoragePool
	// AsOf is the store's index before the report was taken.
	AsOf uint64
	// TooSmallFor is the least size that the plugin has since refused for lack of room, or 0.
	TooSmallFor int64 `json:",omitzero"`
	// Reserved is the bytes of the volumes that the report does not yet count.
	Reserved int64 `json:",omitzero"`
}

// Pools yields every reported storage pool, by plugin.
func (v *View) Pools() iter.Seq[PoolInfo] {
	return convert(v.state().Pools(), func(entry *state.PoolEntry) PoolInfo {
		info := PoolInfo(entry.Row.Info())
		info.Reserved = entry.Reserved()
		return info
	})
}

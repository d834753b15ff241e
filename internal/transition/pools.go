package transition

import (
	"fmt"

	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/internal/admit"
	"github.com/berth/berth/internal/check"
	"github.com/berth/berth/internal/state"
	"github.com/berth/berth/volume"
)

// ReportPool replaces the report of a storage pool, and ends the reservations that it counts.
func (d *Draft) ReportPool(plugin volume.PluginID, pool fingerprint.StoragePool, asOf uint64) error {
	var bad volume.FieldErrors
	bad.Add("Plugin", check.ID(plugin))
	bad.Nest("Pool", pool.Validate())
	bad.Add("AsOf", check.If(asOf >= d.state.Index(), "is an index that the store has not reached"))
	if len(bad) > 0 {
		return bad.Err()
	}
	row := &state.PoolRow{Plugin: plugin, StoragePool: pool.Clone(), AsOf: asOf}
	key := row.ID()
	old := d.state.Pool(key).Row
	if old != nil && asOf < old.AsOf {
		detail := fmt.Sprintf("the report is as of index %d, and the store has one as of %d", asOf, old.AsOf)
		return &volume.Refusal{Reason: volume.Stale, Plugin: plugin, Detail: detail}
	}
	d.draft.SetPool(key, row)
	d.endReservations(key, func(reserver *state.VolumeRow) bool { return reserver.Provisioned && reserver.MadeAt <= asOf })
	if old == nil {
		d.reserveForEarlierCreates(key)
	}
	return nil
}

// RemovePool forgets the report of a storage pool, if there is one.
func (d *Draft) RemovePool(plugin volume.PluginID, place volume.Segments, parameters map[string]string) error {
	var bad volume.FieldErrors
	bad.Add("Plugin", check.ID(plugin))
	bad.Nest("", fingerprint.StoragePool{Place: place, Parameters: parameters}.Validate())
	if len(bad) > 0 {
		return bad.Err()
	}
	if key := state.KeyOfPool(plugin, place, parameters); d.state.Pool(key).Row != nil {
		d.draft.SetPool(key, nil)
		d.endReservations(key, func(*state.VolumeRow) bool { return true })
	}
	return nil
}

func (d *Draft) endReservations(pool state.PoolKey, ends func(*state.VolumeRow) bool) {
	for _, key := range d.state.Pool(pool).Volumes.All() {
		if old := d.state.Volume(key); ends(old) {
			row := *old
			row.Pool = ""
			row.MadeAt = 0
			row.Steered = false
			d.putVolume(old, &row)
		}
	}
}

// reserveForEarlierCreates counts the creates that were admitted before a pool's first report, which may miss them.
func (d *Draft) reserveForEarlierCreates(pool state.PoolKey) {
	for owner := range d.state.OwnersAfter(0) {
		old, isVolume := owner.(*state.VolumeRow)
		if isVolume && old.BeingMade() && old.Pool == "" && admit.MayBeMadeIn(d.state, old, d.state.Pool(pool)) {
			row := *old
			row.Pool = pool
			row.Steered = false
			d.putVolume(old, &row)
		}
	}
}

// deriveReservation has a CSI volume reserve its bytes when its create becomes due, and give them up if
// that fails for good.
func (d *Draft) deriveReservation(old, row *state.VolumeRow) {
	switch {
	case row.Spec.Kind != volume.CSI:
	case row.BeingMade() && (old == nil || !old.BeingMade()):
		if pool := admit.ChoosePool(d.state, row); pool != nil {
			row.Pool = pool.Key
			row.Steered = len(row.Allowed) == 0 && row.Status.Home.Node == ""
		}
	case row.CouldNotBeMade():
		row.Pool = ""
		row.Steered = false
	case row.Provisioned && row.Pool != "" && row.MadeAt == 0:
		row.MadeAt = d.state.Index()
		row.Steered = false
	}
}

// noteFullPool records that a volume's pool, if it has one, lacked room for it.
func (d *Draft) noteFullPool(refused *state.VolumeRow) {
	old, bytes := d.state.Pool(refused.Pool).Row, max(refused.Spec.MinBytes, 1)
	if old != nil && (old.TooSmallFor == 0 || bytes < old.TooSmallFor) {
		row := *old
		row.TooSmallFor = bytes
		d.draft.SetPool(refused.Pool, &row)
	}
}

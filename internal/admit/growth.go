package admit

import (
	"github.com/berth/berth/claims"
	"github.com/berth/berth/internal/rules"
	"github.com/berth/berth/internal/state"
	"github.com/berth/berth/volume"
)

// Grows reports whether a volume has a growth that is yet to be done.
func Grows(s *state.State, row *state.VolumeRow) bool {
	if s.Has(rules.GrowthOnRequest) {
		return row.Growth.Wanted
	}
	return row.BelowItsMinimum()
}

// GrowsOffline reports whether a CSI volume can be expanded only while no claim holds it.
func GrowsOffline(s *state.State, row *state.VolumeRow) bool {
	return row.Spec.Kind == volume.CSI && (row.Growth.RefusedInUse || PluginGrowsOffline(s, row.Spec.Plugin))
}

// PluginGrowsOffline is GrowsOffline for all the volumes of a CSI plugin.
func PluginGrowsOffline(s *state.State, plugin volume.PluginID) bool {
	totals := s.Plugin(plugin).Totals
	return totals.ExpandingOnline == 0 && (totals.Expanding > 0 || !s.Has(rules.GrowthOnRequest))
}

// awaitsOfflineGrowth reports whether a volume must stay idle, since its expand call may be under way.
func awaitsOfflineGrowth(s *state.State, row *state.VolumeRow) bool {
	givenUp := row.Step.Failure.Final && row.Step.Kind != claims.Modify
	return row.Growth.Wanted && !row.Growth.OnlyOnNodes && !givenUp && GrowsOffline(s, row)
}

package transition

import (
	"github.com/berth/berth/internal/admit"
	"github.com/berth/berth/internal/rules"
	"github.com/berth/berth/internal/state"
	"github.com/berth/berth/volume"
)

// deriveHome records which node's controller has a CSI volume, once that can be told.
func (d *Draft) deriveHome(old, row *state.VolumeRow) {
	if row.Spec.Kind != volume.CSI || !d.state.Has(rules.Homes) {
		return
	}
	homeless := row.Status.Home.Node == ""
	switch {
	case row.CouldNotBeMade() && !row.MayExist:
		row.Status.Home = volume.Home{} // another attempt may go elsewhere
	case !row.Provisioned && homeless:
		row.Status.Home = admit.ChooseHome(d.state, row, turnOf(row.Step))
	case !row.Provisioned:
	case homeless || old == nil || !old.Provisioned || !old.Status.Topology.Equal(row.Status.Topology):
		d.rehome(row)
	}
}

// rehome follows a volume's topology. It keeps a home that the topology still gives, or has nothing against.
func (d *Draft) rehome(row *state.VolumeRow) {
	status := &row.Status
	stillThere := len(status.Topology) == 1 && status.Home.Node != "" && admit.SamePlace(status.Topology[0], status.Home.Segments)
	if home, reachesAny := admit.HomeInside(d.state, row.Spec.Plugin, status.Topology); reachesAny && !stillThere {
		status.Home = home
	}
}

// turnOf scatters serials, which a run of creates would otherwise take at one stride.
func turnOf(step state.PendingStep) uint64 {
	const goldenRatio = 0x9e3779b97f4a7c15
	return step.Serial * goldenRatio >> 32
}

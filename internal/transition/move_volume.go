package transition

import (
	"cmp"

	"github.com/berth/berth/internal/admit"
	"github.com/berth/berth/internal/check"
	"github.com/berth/berth/internal/state"
	"github.com/berth/berth/volume"
)

// SetTopology replaces the topology of a ready CSI volume.
func (d *Draft) SetTopology(key volume.Key, topology volume.Topology) error {
	var bad volume.FieldErrors
	bad.Nest("Topology", topology.Validate())
	old, err := admit.RequireVolume(d.state, key, volume.CSI)
	if err := cmp.Or(bad.Err(), err); err != nil {
		return err
	}
	if old.Status.State != volume.Ready {
		return admit.NotReady(old)
	}
	if err := admit.RequireClaimsInside(d.state, old, topology); err != nil {
		return err
	}
	row := *old
	row.Status.Topology = topology.Clone()
	d.putVolume(old, &row)
	return nil
}

// MoveVolume records that a host volume's data has been copied to a path on another node.
func (d *Draft) MoveVolume(key volume.Key, node volume.NodeID, path string) error {
	var bad volume.FieldErrors
	bad.Add("Node", check.ID(node))
	bad.Add("Path", cmp.Or(check.If(path == "", "is required"), check.Text(path)))
	if err := bad.Err(); err != nil {
		return err
	}
	old, err := admit.RequireVolume(d.state, key, volume.Host)
	if volume.ReasonOf(err) == volume.Invalid {
		return err
	}
	if err == nil && old.Spec.Node == node {
		return nil
	}
	if err := cmp.Or(admit.RequireNode(d.state, node), err); err != nil {
		return err
	}
	if err := admit.RequireUnclaimed(d.state, old.ID(), ""); err != nil {
		return err
	}
	if old.Status.State == volume.Deleting {
		return admit.NotReady(old)
	}
	row := *old
	row.Spec.Node = node
	row.Status.Path = path
	row.Status.Adopted = true
	row.Provisioned = false
	row.WasReady = false
	row.Step = state.PendingStep{}
	if err := admit.NewFit(d.state, &row.Spec, row.ReservedBytes()).RequireOnReadyNode(); err != nil {
		return err
	}
	d.putVolume(old, &row)
	return nil
}

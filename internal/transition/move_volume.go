package transition

import (
	"cmp"
	"fmt"

	"github.com/berth/berth/internal/admit"
	"github.com/berth/berth/internal/check"
	"github.com/berth/berth/internal/rules"
	"github.com/berth/berth/internal/state"
	"github.com/berth/berth/volume"
)

// SetTopology replaces the topology of a ready CSI volume.
func (d *Draft) SetTopology(target admit.Target, topology volume.Topology) error {
	var bad volume.FieldErrors
	bad.Nest("Topology", topology.Validate())
	old, err := admit.RequireVolume(d.state, target, volume.CSI)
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

// Move is the twin of statestore.MoveVolume, which documents its fields.
type Move struct {
	Volume      volume.Key
	Node        volume.NodeID
	Path        string
	Incarnation uint64
	Number      uint64
}

// MoveVolume records that a host volume's data has been copied to another path, on any node.
func (d *Draft) MoveVolume(move Move) error {
	node, path := move.Node, move.Path
	var bad volume.FieldErrors
	bad.Add("Node", check.ID(node))
	bad.Add("Path", cmp.Or(check.If(path == "", "is required"), check.Text(path)))
	if err := bad.Err(); err != nil {
		return err
	}
	old, err := admit.RequireVolume(d.state, admit.Target{Key: move.Volume, Incarnation: move.Incarnation}, volume.Host)
	if volume.ReasonOf(err) == volume.Invalid {
		return err
	}
	if err == nil && d.isAt(old, node, path) {
		return nil
	}
	if err := cmp.Or(admit.RequireNode(d.state, node), err); err != nil {
		return err
	}
	if move.Number != 0 && move.Number != old.Status.Moves+1 {
		return admit.Refuse(volume.Stale, old.ID(), fmt.Sprintf("this is move %d, and it has had %d", move.Number, old.Status.Moves))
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
	if d.state.Has(rules.MoveOnOneNode) {
		row.Status.Moves++
	}
	row.Provisioned = false
	row.WasReady = false
	row.Identified = false
	row.AcceptLoss = false
	row.Disposable = false
	row.Step = state.PendingStep{}
	if err := cmp.Or(d.requireFitsAfterMove(old, &row), admit.RequireOwnPath(d.state, &row.Spec, path)); err != nil {
		return err
	}
	d.putVolume(old, &row)
	d.dismissCopyOf(old)
	return nil
}

// isAt reports whether a move to the node and path would do nothing.
func (d *Draft) isAt(row *state.VolumeRow, node volume.NodeID, path string) bool {
	present := d.state.PathOf(row)
	if report := d.state.Node(node).Reports().HostVolumes[row.Spec.Name]; present == "" && report.IsOf(&row.Volume) {
		present = report.Path
	}
	samePath := state.CleanPath(path) == state.CleanPath(present)
	return row.Spec.Node == node && (samePath || !d.state.Has(rules.MoveOnOneNode))
}

func (d *Draft) requireFitsAfterMove(old, row *state.VolumeRow) error {
	spec, bytes := row.Spec, row.ReservedBytes()
	if old.Spec.Node == spec.Node { // it has its name and its bytes there already
		spec.Name = ""
		bytes = 0
	}
	budget := admit.BudgetOf(d.state)
	onlyConstraints := volume.Spec{Kind: volume.Host, ID: "moved", Name: "moved", Constraints: spec.Constraints}
	constraints, err := onlyConstraints.Compile(&budget)
	d.tally.Add(budget.Spent())
	if err != nil { // they were stored before there was a budget
		return admit.Refuse(volume.Invalid, old.ID(), "its constraints are past the budget of one command: update it to have none, and then move it")
	}
	return admit.NewFit(d.state, &spec, constraints, bytes, &d.tally).ToArrive().RequireOnReadyNode()
}

// dismissCopyOf dismisses what a volume's old node reports of it, if a move has made that an orphan.
func (d *Draft) dismissCopyOf(old *state.VolumeRow) {
	report := d.state.Node(old.Spec.Node).Reports().HostVolumes[old.Spec.Name]
	orphan, isOrphan := d.state.OrphanAt(old.Spec.Node, old.Spec.Name)
	if isOrphan && report.IsOf(&old.Volume) && d.state.Has(rules.Dismissals) {
		d.dismiss(orphan)
	}
}

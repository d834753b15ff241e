package admit

import (
	"fmt"

	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/internal/check"
	"github.com/berth/berth/internal/persist"
	"github.com/berth/berth/internal/rules"
	"github.com/berth/berth/internal/state"
	"github.com/berth/berth/volume"
)

// Fit is the create rules for one new host volume, ready to be asked of any node.
type Fit struct {
	state       *state.State
	columns     *state.Columns
	spec        volume.Spec
	facts       state.VolumeFacts
	bytes       int64
	constraints volume.Constraints
	tally       *Tally
	names       *persist.Vector[state.HostCell]
	room        persist.Vector[int64]
	// foreignAt has the nodes with an orphan that has the volume's ID and is of another namespace.
	foreignAt persist.Vector[struct{}]
	cordon    cordon
}

// Tally adds up the steps that constraints take in one command. A nil one counts nothing.
type Tally struct{ Steps int64 }

// Add counts more steps.
func (t *Tally) Add(steps int64) {
	if t != nil {
		t.Steps += steps
	}
}

// NewFit prepares the create rules for a valid spec that takes the given bytes. The constraints are
// the spec's, as its validation compiled them.
func NewFit(s *state.State, spec *volume.Spec, constraints volume.Constraints, bytes int64, tally *Tally) *Fit {
	return &Fit{
		state: s, columns: s.Columns(), spec: *spec, facts: state.FactsOfNew(spec), bytes: bytes,
		constraints: constraints, tally: tally, names: s.NameColumn(spec.Name), room: s.Room(spec.Plugin),
	}
}

// ToArrive adds the rule for a volume that is created or moved: its plugin must not be cordoned. It returns f.
func (f *Fit) ToArrive() *Fit {
	f.cordon = cordonOf(f.state, f.spec.Plugin)
	return f
}

// ToCreate is ToArrive for a volume that names no path, which also must not come upon another namespace's
// data under its ID.
func (f *Fit) ToCreate() *Fit {
	for report := range f.state.UnmatchedWithID(f.spec.ID) {
		if report.Namespace != "" && report.Namespace != f.spec.Key().Namespace {
			f.foreignAt = f.foreignAt.Set(indexOf(f.state, report.Node), struct{}{})
		}
	}
	return f.ToArrive()
}

// judge applies every rule but readiness, the cheap ones first. Earlier requests of the same alloc
// have taken some of the plugin's bytes.
func (f *Fit) judge(nodeIndex int, taken int64) volume.Reason {
	if cell := f.names.Find(nodeIndex); cell != nil && f.nameTaken(cell, nodeIndex) {
		return volume.NameTaken
	}
	if f.foreignAt.Len() > 0 && f.foreignAt.Find(nodeIndex) != nil {
		return volume.NameTaken
	}
	if f.spec.Plugin != "" {
		free := f.room.Find(nodeIndex)
		if free == nil {
			return volume.PluginMissing
		}
		if f.cordon.covers(nodeIndex) {
			return volume.Paused
		}
		if *free != fingerprint.Unlimited && (*free < taken || *free-taken < f.bytes) {
			return volume.NoCapacity
		}
	}
	if f.spec.Pool == "" && len(f.spec.Constraints) == 0 {
		return 0
	}
	node := f.columns.FingerprintAt(nodeIndex)
	if f.spec.Pool != "" && f.spec.Pool != node.Pool {
		return volume.WrongPool
	}
	verdict := f.constraints.Test(node)
	f.tally.Add(verdict.Cost)
	if verdict.Unmet != nil {
		return volume.ConstraintFailed
	}
	return 0
}

func (f *Fit) nameTaken(cell *state.HostCell, nodeIndex int) bool {
	switch {
	case cell.StaticClaimed && f.state.Has(rules.OneDirectory):
		return true
	case cell.Holder == state.OrphanReport: // unless the node already reports this very volume
		return f.columns.FingerprintAt(nodeIndex).HostVolumes[f.spec.Name].ID != f.spec.ID
	}
	return cell.Holder != 0
}

func (f *Fit) describeNameTaken(nodeIndex int) string {
	switch cell := f.names.Find(nodeIndex); {
	case cell == nil || !f.nameTaken(cell, nodeIndex):
		return "the node has an orphan of another namespace with that ID: choose another ID"
	case cell.StaticClaimed:
		return fmt.Sprintf("the static volume %q has claims there: release them first", f.spec.Name)
	}
	return fmt.Sprintf("the node has another volume named %q", f.spec.Name)
}

// judgeWithReadiness is judge for a volume of its own, on a node that must be ready.
func (f *Fit) judgeWithReadiness(nodeIndex int) volume.Reason {
	if f.columns.Ready.Find(nodeIndex) == nil {
		return volume.NodeNotReady
	}
	return f.judge(nodeIndex, 0)
}

// RequireOnReadyNode applies the create rules on the spec's node, which must be known.
func (f *Fit) RequireOnReadyNode() error {
	nodeIndex := indexOf(f.state, f.spec.Node)
	if reason := f.judgeWithReadiness(nodeIndex); reason != 0 {
		return f.refusal(nodeIndex, reason)
	}
	return nil
}

// RequireOnKnownNode is RequireOnReadyNode for a node in any status.
func (f *Fit) RequireOnKnownNode() error {
	nodeIndex := indexOf(f.state, f.spec.Node)
	if reason := f.judge(nodeIndex, 0); reason != 0 {
		return f.refusal(nodeIndex, reason)
	}
	return nil
}

func (f *Fit) refusal(nodeIndex int, reason volume.Reason) *volume.Refusal {
	node := f.columns.FingerprintAt(nodeIndex)
	refusal := &volume.Refusal{Reason: reason, Volume: volume.Ref{Key: f.spec.Key()}, Node: node.ID}
	switch reason {
	case volume.NodeNotReady:
		refusal.Detail = describeNode(f.state.Node(node.ID))
	case volume.NameTaken:
		refusal.Detail = f.describeNameTaken(nodeIndex)
	case volume.PluginMissing:
		refusal.Plugin = f.spec.Plugin
	case volume.Paused:
		refusal.Plugin = f.spec.Plugin
		refusal.Detail = describeCordon(f.state, f.spec.Plugin)
	case volume.NoCapacity:
		refusal.Plugin = f.spec.Plugin
		refusal.Detail = fmt.Sprintf("it needs %d bytes, and the node has %d free", f.bytes, *f.room.Find(nodeIndex))
	case volume.WrongPool:
		refusal.Detail = fmt.Sprintf("the node is in pool %q, not %q", node.Pool, f.spec.Pool)
	case volume.ConstraintFailed:
		refusal.Detail = describeUnmet(f.constraints.Test(node))
	}
	return refusal
}

func describeUnmet(verdict volume.Verdict) string {
	constraint := check.Shorten(verdict.Unmet.String(), check.MaxMessage)
	if verdict.TooCostly {
		return "the node's values take " + constraint + " past the budget for one node: use fewer or simpler constraints"
	}
	return "the node fails " + constraint
}

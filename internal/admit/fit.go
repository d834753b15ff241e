package admit

import (
	"fmt"

	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/internal/check"
	"github.com/berth/berth/internal/constraint"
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
	constraints constraint.List
	tests       []constraintTest // the constraints one by one, once many nodes are judged
	tally       *Tally
	names       *persist.Grouped[state.HostCell]
	room        persist.Vector[int64]
	// reportedAt has the nodes that already report this very volume under its name.
	reportedAt persist.Vector[struct{}]
	// foreignAt has the nodes with an orphan that has the volume's ID and whose data it must not come upon.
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
func NewFit(s *state.State, spec *volume.Spec, constraints constraint.List, bytes int64, tally *Tally) *Fit {
	f := &Fit{
		state: s, columns: s.Columns(), spec: *spec, facts: state.FactsOfNew(spec), bytes: bytes,
		constraints: constraints, tally: tally, names: s.NameColumn(spec.Name), room: s.Room(spec.Plugin),
	}
	for report := range s.UnmatchedWithID(spec.ID) {
		if report.Name == spec.Name {
			f.reportedAt = f.reportedAt.Set(indexOf(s, report.Node), struct{}{})
		}
	}
	return f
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

// avoidEveryOrphan is for a scratch volume, whose deletion would take with it an orphan that has its ID.
func (f *Fit) avoidEveryOrphan() {
	for report := range f.state.UnmatchedWithID(f.spec.ID) {
		f.foreignAt = f.foreignAt.Set(indexOf(f.state, report.Node), struct{}{})
	}
}

// sift applies every rule but readiness, the cheap ones first. Earlier requests of the same alloc may have
// taken some of the plugin's bytes on each node; taken is nil if there are none.
func (f *Fit) sift(s *sieve, taken func(nodeIndex int) int64) {
	s.drop(f.nameTakenOn(s.page)|f.foreignAt.Mask(s.page), volume.NameTaken)
	if f.spec.Plugin != "" {
		s.drop(^f.room.Mask(s.page), volume.PluginMissing)
		s.drop(f.cordon.mask(s.page), volume.Paused)
		room := f.room.Page(s.page)
		s.dropEach(s.left, volume.NoCapacity, func(nodeIndex int) bool {
			free := *room.At(nodeIndex)
			if free == fingerprint.Unlimited || free < f.bytes {
				return free < f.bytes
			}
			return taken != nil && free-f.bytes < taken(nodeIndex)
		})
	}
	f.siftProperties(s)
}

// nameTakenOn returns the nodes of a page on which something else has the volume's name.
func (f *Fit) nameTakenOn(page int) (taken uint64) {
	cells := f.names.Page(page)
	for i := range cells {
		switch nodes, cell := cells[i].Mask, &cells[i].Value; {
		case cell.StaticClaimed && f.state.Has(rules.OneDirectory):
			taken |= nodes
		case cell.Holder == state.OrphanReport:
			taken |= nodes &^ f.reportedAt.Mask(page)
		case cell.Holder != 0:
			taken |= nodes
		}
	}
	return taken
}

func (f *Fit) describeNameTaken(nodeIndex int) string {
	switch node := sieveOf(nodeIndex); {
	case f.nameTakenOn(node.page)&node.left == 0:
		return "the node has an orphan with that ID, whose data is not this volume's: choose another ID"
	case f.names.Find(nodeIndex).StaticClaimed:
		return fmt.Sprintf("the static volume %q has claims there: release them first", f.spec.Name)
	}
	return fmt.Sprintf("the node has another volume named %q", f.spec.Name)
}

// siftWithReadiness is sift for a volume of its own, whose node must be ready.
func (f *Fit) siftWithReadiness(s *sieve) {
	s.drop(^f.columns.Ready.Mask(s.page), volume.NodeNotReady)
	f.sift(s, nil)
}

// RequireOnReadyNode applies the create rules on the spec's node, which must be known.
func (f *Fit) RequireOnReadyNode() error { return f.require(f.siftWithReadiness) }

// RequireOnKnownNode is RequireOnReadyNode for a node in any status.
func (f *Fit) RequireOnKnownNode() error { return f.require(func(s *sieve) { f.sift(s, nil) }) }

func (f *Fit) require(sift func(*sieve)) error {
	nodeIndex := indexOf(f.state, f.spec.Node)
	s := sieveOf(nodeIndex)
	sift(&s)
	if s.left == 0 {
		return f.refusal(nodeIndex, s.last.reason)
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
		refusal.Detail = describeUnmet(f.constraints.Test(f.columns.SubjectAt(nodeIndex)))
	}
	return refusal
}

func describeUnmet(verdict constraint.Verdict) string {
	unmet := check.Shorten(verdict.Unmet.String(), check.MaxMessage)
	if verdict.TooCostly {
		return "the node's values take " + unmet + " past the budget for one node: use fewer or simpler constraints"
	}
	return "the node fails " + unmet
}

package placement

import (
	"cmp"
	"context"
	"fmt"

	"github.com/berth/berth/internal/admit"
	"github.com/berth/berth/internal/check"
	"github.com/berth/berth/internal/enum"
	"github.com/berth/berth/internal/state"
	"github.com/berth/berth/internal/transition"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

// Placer submits volumes: it chooses nodes, asks the policy, and commits. It is safe for concurrent
// use if its functions are.
type Placer struct {
	// Store is read from, and Commit written through. Both are required. Without a log of your
	// own, Commit is Store.Commit.
	Store  *statestore.Store
	Commit statestore.CommitFunc
	// Strategy defaults to [Spread].
	Strategy Strategy
	// Policy is optional.
	Policy Policy
}

// Submission is one volume to create, register or update.
type Submission struct {
	Action Action
	Spec   volume.Spec
	// OrUpdate turns a Create or Register into an Update if the key is in use.
	OrUpdate bool
	// Override lets soft-mandatory findings pass.
	Override bool

	// The rest is for an update, and means what it does in [statestore.UpdateVolume]. With no Incarnation,
	// the update names the one that the placer read.
	Incarnation                                 uint64
	ClearSecrets, ClearMountFlags, ClearContext bool
}

// Receipt describes an accepted submission.
type Receipt struct {
	Action   Action // what was done
	Volume   volume.Key
	Node     volume.NodeID `json:",omitzero"` // of a host volume
	Warnings []Finding     `json:",omitzero"` // the findings that passed
}

// Submit commits the submissions as one batch, each seeing the ones before, and returns a receipt
// for each. A host volume to be created gets a node if its spec has none. If another commit gets in
// the way, Submit decides afresh, until it succeeds, is refused, or the context ends.
func (p Placer) Submit(ctx context.Context, submissions ...Submission) ([]Receipt, error) {
	var bad volume.FieldErrors
	bad.Add("Store", check.If(p.Store == nil, "is required"))
	bad.Add("Commit", check.If(p.Commit == nil, "is required"))
	bad.Add("submissions", check.Count(len(submissions), check.MaxBatch))
	if len(bad) > 0 {
		return nil, bad.Err()
	}
	refusals := map[string]int{}
	for {
		view := p.Store.View()
		receipts, commands, err := p.decide(ctx, stateOf(view), submissions)
		if err != nil {
			return nil, err
		}
		result, err := p.Commit(ctx, commands...)
		if err == nil {
			return receipts, nil
		}
		refusals[err.Error()]++
		if !lostRace(err) || refusals[err.Error()] == maxSameRefusals {
			return nil, err
		}
		if err := p.catchUp(ctx, view, result.Index); err != nil {
			return nil, err
		}
	}
}

// maxSameRefusals ends the attempts at what this store allows and your program's commit never does.
const maxSameRefusals = 10

// catchUp waits for this replica to have the commits that got in the way.
func (p Placer) catchUp(ctx context.Context, seen *statestore.View, refusedAt uint64) error {
	for view := seen; view == seen || view.Index() < refusedAt && view.Restores() == seen.Restores(); {
		var err error
		if view, err = p.Store.WaitNext(ctx, view); err != nil {
			return err
		}
	}
	return nil
}

func lostRace(err error) bool {
	switch volume.ReasonOf(err) {
	case volume.NodeUnknown, volume.NodeNotReady, volume.NameTaken, volume.WrongPool, volume.ConstraintFailed,
		volume.PluginMissing, volume.NoCapacity, volume.Exists, volume.NotFound, volume.Stale, volume.Paused:
		return true
	}
	return false
}

func (p Placer) decide(ctx context.Context, base *state.State, submissions []Submission) ([]Receipt, []statestore.Command, error) {
	draft := base.Draft(base.Index(), nil)
	receipts, commands := make([]Receipt, len(submissions)), make([]statestore.Command, len(submissions))
	for i, submission := range submissions {
		err := context.Cause(ctx)
		if err == nil {
			receipts[i], commands[i], err = p.decideOne(ctx, base, draft, submission)
		}
		if err != nil && len(submissions) > 1 {
			return nil, nil, fmt.Errorf("submission %d: %w", i, err)
		} else if err != nil {
			return nil, nil, err
		}
	}
	return receipts, commands, nil
}

func (p Placer) decideOne(ctx context.Context, base *state.State, draft *state.Draft, s Submission) (Receipt, statestore.Command, error) {
	review := Review{Action: s.Action}
	key := s.Spec.Key()
	if existing, ok := draft.VolumeInfo(key); ok && actionNames.Known(s.Action) && (s.OrUpdate || s.Action == Update) {
		review.Action = Update
		review.Existing = &existing.Volume
		s.Incarnation = cmp.Or(s.Incarnation, incarnationIn(base, key))
	}
	command, err := p.try(draft, review.Action, s)
	if err != nil {
		return Receipt{}, nil, err
	}
	stored, _ := draft.VolumeInfo(key)
	receipt := Receipt{Action: review.Action, Volume: key, Node: stored.Spec.Node}
	if p.Policy == nil {
		return receipt, command, nil
	}
	review.Spec = stored.Spec
	if node := draft.NodeInfo(receipt.Node).Fingerprint; node.ID != "" {
		review.Node = &node
	}
	receipt.Warnings, err = p.Policy.Enforce(ctx, review, s.Override)
	return receipt, command, err
}

// incarnationIn returns zero for a volume that the same batch adds, whose incarnation is not yet known.
func incarnationIn(base *state.State, key volume.Key) uint64 {
	if row := base.Volume(key); row != nil {
		return row.Status.Incarnation
	}
	return 0
}

// try runs a submission on the draft, and returns the command that does the same.
func (p Placer) try(draft *state.Draft, action Action, s Submission) (statestore.Command, error) {
	spec := s.Spec
	switch action {
	case Register:
		err := transition.Run(draft, func(d *transition.Draft) error { return d.AddVolume(spec, volume.Registered) })
		return statestore.RegisterVolume{Spec: spec}, err
	case Update:
		update := transition.Update{
			Spec: spec, Incarnation: s.Incarnation,
			ClearSecrets: s.ClearSecrets, ClearMountFlags: s.ClearMountFlags, ClearContext: s.ClearContext,
		}
		err := transition.Run(draft, func(d *transition.Draft) error { return d.UpdateVolume(update) })
		return statestore.UpdateVolume(update), err
	case Create:
		if err := p.giveNode(&draft.State, &spec); err != nil {
			return nil, err
		}
		err := transition.Run(draft, func(d *transition.Draft) error { return d.AddVolume(spec, volume.Created) })
		return statestore.CreateVolume{Spec: spec}, err
	}
	return nil, admit.BadField("Action", actionNames.Problem(action))
}

// giveNode chooses the node of a new host volume that has none.
func (p Placer) giveNode(s *state.State, spec *volume.Spec) error {
	if spec.Kind != volume.Host || spec.Node != "" {
		return nil
	}
	err := cmp.Or(spec.ValidateFor(volume.Created), admit.RequireUnused(s, spec))
	if err == nil {
		spec.Node, err = choose(s, *spec, p.Strategy)
	}
	return err
}

// Action is what a [Submission] asks for.
type Action uint8

// The actions, which become statestore.CreateVolume, RegisterVolume and UpdateVolume.
const (
	Create Action = iota + 1
	Register
	Update
)

var actionNames = enum.Names[Action]{"", "create", "register", "update"}

// String returns the name in lower case.
func (a Action) String() string { return actionNames.String(a) }

// MarshalText implements [encoding.TextMarshaler].
func (a Action) MarshalText() ([]byte, error) { return actionNames.Marshal(a) }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (a *Action) UnmarshalText(text []byte) error { return actionNames.Unmarshal(a, text) }

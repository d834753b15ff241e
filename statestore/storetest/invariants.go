package storetest

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/internal/state"
	"github.com/berth/berth/internal/transition"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

// CheckInvariants returns an error that names each invariant that the view breaks, or nil.
//
// It rebuilds the derived index from the rows and compares the two. Then, with rules of its own,
// it checks sharing, grants, volume states, names, pins, owners, attachments, snapshots and steps, and
// recounts every total that the view's queries give. A state of the first release is held to that release's rules until it
// is upgraded. It reads the whole view, so it is for tests.
func CheckInvariants(view *statestore.View) error {
	if view == nil {
		return errors.New("the view is nil")
	}
	err := transition.Audit((*state.State)(view))
	if err != nil {
		return err // the queries cannot be trusted on such rows
	}
	return gather(view).check()
}

// audit checks facts. It shares no rule with the store, so that one mistake cannot hide in both.
type audit struct {
	*facts
	node          map[volume.NodeID]statestore.NodeInfo
	volume        map[volume.Key]statestore.VolumeInfo
	volumesOf     map[volume.NodeID][]statestore.VolumeInfo
	byVolume      map[volume.Ref][]claims.Claim
	byNode        map[volume.NodeID][]claims.Claim
	byAlloc       map[volume.AllocID][]claims.Claim
	stepsOf       map[volume.Key][]claims.Step
	attachmentsOf map[volume.Key][]statestore.AttachmentInfo
	broken        []string
}

func (f *facts) check() error {
	a := &audit{
		facts:     f,
		node:      indexBy(f.nodes, func(n statestore.NodeInfo) volume.NodeID { return n.ID }),
		volume:    indexBy(f.volumes, func(v statestore.VolumeInfo) volume.Key { return v.Spec.Key() }),
		volumesOf: groupBy(f.volumes, func(v statestore.VolumeInfo) volume.NodeID { return v.Spec.Node }),
		byVolume:  groupBy(f.claims, func(c claims.Claim) volume.Ref { return c.Volume }),
		byNode:    groupBy(f.claims, func(c claims.Claim) volume.NodeID { return c.Node }),
		byAlloc:   groupBy(f.claims, func(c claims.Claim) volume.AllocID { return c.Alloc }),
		stepsOf:   groupBy(where(f.steps, isOfVolume), func(s claims.Step) volume.Key { return s.Token.Volume }),

		attachmentsOf: groupBy(f.attachments, func(at statestore.AttachmentInfo) volume.Key { return at.Volume }),
	}
	for _, check := range []func(){
		a.sharing, a.claimRecords, a.grants, a.doubts, a.starts, a.pinTargets, a.ownership,
		a.identities, a.volumeStates, a.volumeSteps, a.growthSteps, a.stepTokens,
		a.attachmentHolders, a.detaches, a.mountSteps, a.controllerChoices,
		a.pendingDeletions, a.modifySteps, a.snapshotIdentities, a.snapshotSteps, a.reservations,
		a.recountDashboard, a.recountConsumption, a.recountTotals, a.recountRoom, a.recountClaims, a.recountOrphans,
	} {
		check()
	}
	slices.Sort(a.broken)
	var errs []error
	for _, text := range slices.Compact(a.broken) {
		errs = append(errs, errors.New(text))
	}
	return errors.Join(errs...)
}

func (a *audit) require(holds bool, format string, args ...any) {
	if !holds {
		a.broken = append(a.broken, fmt.Sprintf(format, args...))
	}
}

// up reports whether a node is known, and neither down nor fenced.
func (a *audit) up(id volume.NodeID) bool {
	node := a.node[id]
	return node.Known && !node.Fenced && node.Status != fingerprint.Down
}

func olderFirst(a, b claims.Claim) int { return cmp.Compare(a.Serial, b.Serial) }

func isLive(c claims.Claim) bool { return c.Phase == claims.Waiting || c.Phase == claims.Granted }

func holds(c claims.Claim) bool { return c.Phase != claims.Waiting }

func writes(c claims.Claim) bool { return !c.ReadOnly }

// Package transition says what each command does to a draft of the state.
//
// A command checks what it needs, and then makes its own changes through the put methods in write.go.
// Those note whatever the change may have unsettled, and [Run] ends every command by settling it:
// volumes get the states and steps that now follow, and waiting claims are granted.
package transition

import (
	"slices"
	"sync"

	"github.com/hashicorp/go-set/v3"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/internal/admit"
	"github.com/berth/berth/internal/check"
	"github.com/berth/berth/internal/rules"
	"github.com/berth/berth/internal/state"
	"github.com/berth/berth/volume"
)

// Draft is a draft of the state while one command runs. Only [Run] makes one.
type Draft struct {
	draft *state.Draft
	// state is the draft as it stands, for reading.
	state *state.State
	// tally counts the work of the command's constraints.
	tally admit.Tally
	// matcher is zero between commands. It lies here to spare each placement a large allocation.
	matcher admit.Matcher

	// What is yet to be settled, each in the order noted.
	unsettledVolumes     []volume.Key
	rebootedNodes        []volume.NodeID
	unsettledAttachments []attachmentKey
	// A claim that waits on one of these may have become grantable.
	freedVolumes []volume.Ref
	freedNodes   []volume.NodeID
	freedSlots   []volume.NodeID
}

type attachmentKey struct {
	volume volume.Key
	node   volume.NodeID
}

// Run runs one command, and settles all that follows from it. After a refusal the draft must be
// dropped; but Place and Stop refuse before they change anything.
func Run(draft *state.Draft, command func(*Draft) error) error {
	d := settledDrafts.Get().(*Draft)
	d.draft = draft
	d.state = &draft.State
	d.tally = admit.Tally{}
	if err := command(d); err != nil {
		return err
	}
	draft.ExtraSteps += max(d.tally.Steps-check.OrdinarySteps, 0)
	d.settle()
	d.draft = nil
	d.state = nil
	settledDrafts.Put(d)
	return nil
}

// SetClock gives the time to the rest of the batch.
func (d *Draft) SetClock(now volume.Timestamp) error {
	const endOfYear9999 = 253402300800000 // later times have no form in RFC 3339
	d.draft.Now = now
	return admit.BadField("Now", check.If(now < 0 || now >= endOfYear9999, "must lie between the years 1970 and 9999"))
}

// settledDrafts lets commands share the memory of their queues, which settling has emptied.
var settledDrafts = sync.Pool{New: func() any { return new(Draft) }}

// settle grants until nothing changes.
func (d *Draft) settle() {
	d.settleSteps()
	for len(d.freedVolumes)+len(d.freedNodes)+len(d.freedSlots) > 0 {
		d.grantFreed()
		d.settleSteps()
	}
}

// settleSteps gives whatever has been noted the state and the step that now follow.
func (d *Draft) settleSteps() {
	for {
		d.noteDisturbances()
		if len(d.unsettledVolumes)+len(d.rebootedNodes)+len(d.unsettledAttachments) == 0 {
			return
		}
		drain(&d.unsettledVolumes, d.settleVolume)
		drain(&d.rebootedNodes, d.noticeReboot)
		drain(&d.unsettledAttachments, d.settleAttachment)
	}
}

// drain empties a queue, to which handling an item may add.
func drain[T any](queue *[]T, handle func(T)) {
	for next := 0; next != len(*queue); next++ {
		handle((*queue)[next])
	}
	*queue = (*queue)[:0]
}

// forEachClaim runs a transition on each of the claims that still exists, as it then is. Steps are
// settled after each, so their serials follow the order of the claims.
func (d *Draft) forEachClaim(all []*state.ClaimRow, change func(*state.ClaimRow)) {
	for _, c := range all {
		if current := d.state.Current(c); current != nil {
			change(current)
			d.settleSteps()
		}
	}
}

// grantFreed grants, oldest first, the waiting claims that now can be.
func (d *Draft) grantFreed() {
	var waiting []*state.ClaimRow
	for ref := range set.From(d.freedVolumes).Items() {
		waiting = slices.AppendSeq(waiting, state.ClaimsIn(d.state.Entry(ref).Waiting))
	}
	for id := range set.From(d.freedNodes).Items() {
		waiting = slices.AppendSeq(waiting, state.ClaimsIn(d.state.NodeEntry(id).Waiting))
	}
	for id := range set.From(d.freedSlots).Items() {
		waiting = slices.AppendSeq(waiting, state.ClaimsIn(d.state.NodeEntry(id).Unopposed))
	}
	d.freedSlots = d.freedSlots[:0]
	d.freedVolumes = d.freedVolumes[:0]
	d.freedNodes = d.freedNodes[:0]
	slices.SortFunc(waiting, state.OlderFirst)
	for _, c := range slices.Compact(waiting) {
		if admit.JudgeGrant(d.state, c) == 0 {
			d.grant(c)
		}
	}
}

func (d *Draft) grant(c *state.ClaimRow) {
	granted := *c
	d.markGranted(&granted)
	d.putClaim(c, &granted)
	d.joinAttachment(&granted)
}

// markGranted changes a claim that is not yet written. It keeps the path of a host volume that has none on
// record, since its node may stop reporting that.
func (d *Draft) markGranted(c *state.ClaimRow) {
	c.Phase = claims.Granted
	if c.Kind != volume.Host || !d.state.Has(rules.OneDirectory) {
		return
	}
	if c.Volume.Static() {
		c.Path = d.state.Node(c.Node).Reports().HostVolumes[c.Volume.Name].Path
	} else if row := d.state.Volume(c.Volume.Key); row.Status.Path == "" {
		c.Path = d.state.PathOf(row)
	}
}

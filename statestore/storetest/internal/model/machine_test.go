package model_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"reflect"
	"slices"

	"github.com/shoenig/test/must"
	"pgregory.net/rapid"

	"github.com/berth/berth/statestore"
	"github.com/berth/berth/statestore/storetest/internal/model"
	"github.com/berth/berth/volume"
)

// machine is a store and a model that have had the same history.
type machine struct {
	store   *statestore.Store
	twin    twin
	backup  *backup
	plan    *draft
	bias    bias
	sent    []statestore.Command
	reached counts
}

// twin is a state of the model, with the serial of the newest token that the store has shown.
type twin struct {
	*model.Model
	serial uint64
}

type backup struct {
	snapshot []byte
	twin     twin
}

func runHistory(t *rapid.T, reached counts) {
	m := &machine{store: statestore.New(), twin: twin{Model: model.New()}, bias: drawBias(t), reached: reached}
	defer func() {
		if t.Failed() {
			tellState(t, m.store.View())
		}
	}()
	m.commit(t, given(drawCluster(t)))
	t.Repeat(map[string]func(*rapid.T){"act": m.act, "": m.compareAll})
}

func (m *machine) act(t *rapid.T) {
	switch roll := below(t, 100); {
	case roll < 66:
		m.commit(t, m.drawn(t, 1))
	case roll < 86:
		m.commit(t, m.drawn(t, 2+below(t, 4)))
	case roll < 93:
		m.workOnPlan(t)
	case roll < 97:
		m.submit(t)
	case roll < 98:
		m.replayOldIndex(t)
	default:
		m.restore(t)
	}
}

// source gives the command at each position of a batch, for the state that the earlier ones leave.
type source func(position int, view *statestore.View) (statestore.Command, bool)

func given(batch []statestore.Command) source {
	return func(position int, _ *statestore.View) (statestore.Command, bool) {
		if position == len(batch) {
			return nil, false
		}
		return batch[position], true
	}
}

func (m *machine) drawn(t *rapid.T, size int) source {
	return func(position int, view *statestore.View) (statestore.Command, bool) {
		if position == size {
			return nil, false
		}
		if position == 0 && size > 1 && chance(t, 60) {
			return statestore.SetClock{Now: volume.Timestamp(view.Index())}, true
		}
		return m.drawCommand(t, view), true
	}
}

// commit puts a batch through both. The model takes one command at a time, and is compared between
// them with the store's staged view of the batch so far. A refused command ends the batch.
func (m *machine) commit(t *rapid.T, next source) {
	index := m.twin.Index() + 1
	byHost := chance(t, 30)
	if byHost {
		index += uint64(below(t, 3))
	}
	var batch []statestore.Command
	var refused model.Reasons
	view := m.store.View()
	after := twin{m.twin.At(index), m.twin.serial}
	for refused == 0 {
		command, more := next(len(batch), view)
		if !more {
			break
		}
		if len(batch) > 0 {
			compareState(t, after.Model, view)
		}
		tell(t, "at", index, command)
		batch = append(batch, command)
		m.reached[commandsRun]++
		staged, err := m.store.StageAt(index, batch...)
		after.Model, refused = applyAsStoreChose(after.Model, command, staged, err)
		m.agree(t, "the command", refused, err)
		if err == nil {
			for alloc := range view.Allocs() {
				same(t, "ended "+string(alloc.ID), after.Ended(alloc.ID), staged.View().Ended(alloc.ID))
			}
			view = staged.View()
			after.learnTokens(t, view)
			after.learnVolumes(t, view)
		}
	}
	m.sent = append(m.sent, batch...)
	result, err := m.send(t, index, byHost, batch)
	m.agree(t, "the batch", refused, err)
	if err == nil {
		same(t, "result", statestore.Result{Index: index, Startable: after.Startable(m.twin.Model)}, result)
		m.twin = after
		m.countCommit(batch)
		return
	}
	var failed *statestore.CommandError
	must.True(t, errors.As(err, &failed))
	same(t, "position", len(batch)-1, failed.Position)
	if byHost {
		m.twin.Model = m.twin.At(index)
	}
	if len(batch) > 1 {
		m.reached.add("event", "refused-batch")
	}
}

// send commits in one of the ways that a host can.
func (m *machine) send(t *rapid.T, index uint64, byHost bool, batch []statestore.Command) (statestore.Result, error) {
	if byHost {
		encoded, err := statestore.EncodeCommands(batch...)
		must.NoError(t, err)
		decoded, err := statestore.DecodeCommands(encoded)
		must.NoError(t, err)
		return m.store.ApplyAt(index, decoded...)
	}
	if !chance(t, 20) {
		return m.store.Apply(batch...)
	}
	staged, err := m.store.Stage(batch...)
	if err != nil {
		return statestore.Result{}, err
	}
	return staged.Commit()
}

func (m *machine) countCommit(batch []statestore.Command) {
	for _, command := range batch {
		m.reached.add("committed", reflect.TypeOf(command).Name())
		if done, ok := command.(statestore.CompleteStep); ok {
			m.reached.add("completed", done.Token.Kind)
		}
		if recovery, ok := command.(statestore.RecoverVolume); ok && recovery.AcceptLoss {
			m.reached.add("event", "accepted-loss")
		}
	}
	if len(batch) > 1 {
		m.reached.add("event", "batch")
	}
}

// agree fails unless the store's answer is one that the model allows.
func (m *machine) agree(t *rapid.T, what string, allowed model.Reasons, err error) {
	reason := volume.ReasonOf(err)
	if !allowed.Allows(reason) || err != nil && reason == 0 {
		t.Fatalf("%s: the model gives %v, the store %v", what, allowed, err)
	}
	if err != nil {
		m.reached.add("reason", reason)
	}
}

// learnTokens names the model's newly due steps. Their tokens must never have been seen before.
func (w *twin) learnTokens(t *rapid.T, view *statestore.View) {
	for step := range view.StepsAfter(w.serial) {
		if !w.Name(step) {
			t.Fatalf("the store has a new token for %v, where the model has none or the old one", step)
		}
		w.serial = step.Token.Serial
	}
}

// learnVolumes names the incarnations and homes that the rules leave to the store.
func (w *twin) learnVolumes(t *rapid.T, view *statestore.View) {
	for v := range view.Volumes(statestore.Filter{AllNamespaces: true}) {
		if !w.NameIncarnation(v.Spec.Key(), v.Status.Incarnation) {
			t.Fatalf("the store has incarnation %d of %s, which the model does not allow", v.Status.Incarnation, v.Spec.Key())
		}
		w.NameHome(v.Spec.Key(), v.Status.Home)
	}
	for s := range view.Snapshots(statestore.SnapshotFilter{AllNamespaces: true}) {
		if !w.NameSnapshot(s.Spec.Key(), s.Status.Incarnation) {
			t.Fatalf("the store has incarnation %d of snapshot %s, which the model does not allow", s.Status.Incarnation, s.Spec.Key())
		}
	}
}

func (m *machine) replayOldIndex(t *rapid.T) {
	result, err := m.store.ApplyAt(max(1, m.twin.Index()-uint64(below(t, 2))), m.drawCommand(t, m.store.View()))
	must.NoError(t, err)
	same(t, "result", statestore.Result{Index: m.twin.Index(), Skipped: true}, result)
	m.reached.add("event", "skipped-index")
}

// restore goes on from a snapshot: the present one in a new store, or an earlier one in place.
func (m *machine) restore(t *rapid.T) {
	event := "rollback"
	if m.backup == nil || !chance(t, 30) {
		var snapshot bytes.Buffer
		must.NoError(t, m.store.View().Save(&snapshot))
		event = "restart"
		m.backup = &backup{snapshot.Bytes(), m.twin}
		m.store = statestore.New()
	} else {
		m.sent = nil // they may name incarnations yet to come, which the model cannot foresee
	}
	tell(t, event, m.backup.twin.Index(), nil)
	must.NoError(t, m.store.Restore(bytes.NewReader(m.backup.snapshot)))
	m.twin = m.backup.twin
	m.reached.add("event", event)
}

func (m *machine) compareAll(t *rapid.T) {
	view := m.store.View()
	compareState(t, m.twin.Model, view)
	m.compareFeasible(t, m.openPlan(), m.drawAlloc(t, view))
	m.compareCandidates(t, m.drawNewHostVolume(t))
	for _, v := range m.twin.Volumes() {
		m.reached.add("state", v.Status.State)
	}
	for _, s := range m.twin.Snapshots() {
		m.reached.add("snapshot", s.Status.State)
	}
	for _, c := range m.twin.Claims() {
		m.reached.add("phase", c.Phase)
		m.reached.add("mount", c.Mount)
	}
}

// tell adds a line to the story that a failure prints.
func tell(t *rapid.T, what string, index uint64, value any) {
	t.Logf("%s %d: %v", what, index, shown{value})
}

// tellState adds the store's nodes, volumes, claims, snapshots, pools and attachments to the story.
func tellState(t *rapid.T, view *statestore.View) {
	for row := range view.Rows() {
		if node, ok := row.Node(); ok {
			tell(t, "the store has", view.Index(), node)
		}
		if v, ok := row.Volume(); ok {
			tell(t, "the store has", view.Index(), v)
		}
		if alloc, ok := row.Alloc(); ok {
			tell(t, "the store has", view.Index(), alloc.Claims)
		}
		if snapshot, ok := row.Snapshot(); ok {
			tell(t, "the store has", view.Index(), snapshot)
		}
		if pool, ok := row.Pool(); ok {
			tell(t, "the store has", view.Index(), pool)
		}
		if attachment, ok := row.Attachment(); ok {
			tell(t, "the store has", view.Index(), attachment)
		}
	}
}

// shown is formatted only if it is printed.
type shown struct{ value any }

func (s shown) String() string {
	if s.value == nil {
		return ""
	}
	text, err := json.Marshal(s.value)
	if err != nil {
		text = []byte(err.Error())
	}
	return reflect.TypeOf(s.value).Name() + string(slices.DeleteFunc(text, func(b byte) bool { return b == '"' }))
}

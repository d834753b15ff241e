package storetest

import (
	"errors"
	"reflect"
	"slices"
	"testing"

	"github.com/shoenig/test/must"
	"pgregory.net/rapid"

	"github.com/berth/berth/feasibility"
	"github.com/berth/berth/statestore"
)

func TestARefusedBatchChangesNothing(t *testing.T) {
	forAllStates(t, 30, func(t *rapid.T, store *statestore.Store) {
		probes := drawProbes(t, store.View())
		snapshot, before := save(t, store.View()), answers(store.View(), probes...)

		batch, after := drawBatch(t, store, 6)
		last := drawInvalid(t)
		for _, command := range rapid.SliceOfN(Command(after), 5, 5).Draw(t, "candidates") {
			if _, err := store.Stage(append(slices.Clone(batch), command)...); err != nil {
				last = command
			}
		}
		result, err := store.Apply(slices.Concat(batch, []statestore.Command{last}, batch)...)

		var refused *statestore.CommandError
		must.True(t, errors.As(err, &refused))
		must.Eq(t, len(batch), refused.Position)
		must.Eq(t, statestore.Result{Index: store.View().Index()}, result)
		identical(t, "the snapshots", snapshot, save(t, store.View()))
		sameAnswers(t, before, answers(store.View(), probes...))
		must.NoError(t, CheckInvariants(store.View()))
	})
}

func TestAViewNeverChanges(t *testing.T) {
	forAll(t, func(t *rapid.T, empty statestore.Backend) {
		store, history := statestore.NewOn(empty), Commands().Draw(t, "history")
		cut := below(t, len(history))
		applyEach(store, history[:cut])
		view, probes := store.View(), drawProbes(t, store.View())
		snapshot, before := save(t, view), answers(view, probes...)

		applyEach(store, history[cut:])
		identical(t, "the snapshots", snapshot, save(t, view))
		sameAnswers(t, before, answers(view, probes...))
		must.NoError(t, CheckInvariants(view))
	})
}

// One store gets copies that are then defaced, as is all that it hands back. Its twin is left in peace.
func TestChangingWhatWentInOrCameOutChangesNoState(t *testing.T) {
	forAll(t, func(t *rapid.T, empty statestore.Backend) {
		store, twin := statestore.NewOn(empty), statestore.NewOn(empty)
		for part := range slices.Chunk(Commands().Draw(t, "history"), 25) {
			applyEach(twin, part)
			for _, command := range part {
				lent := reencode(t, command)
				result, err := store.Apply(lent...)
				deface(lent, result, err)
			}
			probes := drawProbes(t, twin.View())
			deface(answers(store.View(), probes...))
			sameAnswers(t, answers(twin.View(), probes...), answers(store.View(), probes...))
			identical(t, "the snapshots", save(t, twin.View()), save(t, store.View()))
		}
	})
}

func TestChangingWhatWentInOrCameOutChangesNoPlan(t *testing.T) {
	forAllStates(t, 20, func(t *rapid.T, store *statestore.Store) {
		plan, twin := feasibility.NewPlan(store.View()), feasibility.NewPlan(store.View())
		for range 3 {
			place := survey(store.View()).place(t).(statestore.Place)
			lent := reencode(t, place)[0].(statestore.Place)
			match := plan.Match(lent.Alloc)
			err := plan.Place(lent.Alloc, lent.Node)
			identical(t, "the refusals", twin.Place(place.Alloc, place.Node), err)
			deface(lent, err, plan.Commands(), match.Explain(), match.Check(place.Node))
			identical(t, "the explanations", twin.Match(place.Alloc).Explain(), match.Explain())
			identical(t, "the commands", twin.Commands(), plan.Commands())
		}
	})
}

// deface overwrites all that a caller could reach from the values.
func deface(values ...any) { defaceValue(reflect.ValueOf(values)) }

func defaceValue(v reflect.Value) {
	switch v.Kind() {
	case reflect.Pointer, reflect.Interface:
		defaceValue(v.Elem())
	case reflect.Struct:
		for i := range v.NumField() {
			if v.Type().Field(i).IsExported() {
				defaceValue(v.Field(i))
			}
		}
	case reflect.Slice:
		for i := range v.Cap() {
			defaceValue(v.Slice(0, v.Cap()).Index(i))
		}
	case reflect.Map:
		for _, value := range v.Seq2() {
			defaceValue(value)
		}
		if v.Clear(); !v.IsNil() {
			v.SetMapIndex(reflect.Zero(v.Type().Key()), reflect.Zero(v.Type().Elem()))
		}
	}
	if v.CanSet() {
		v.SetZero()
	}
}

func TestDefaceReachesEverythingShared(t *testing.T) {
	text, list, table := "text", []int{1}, map[string]string{"key": "value"}
	deface(struct{ Nested map[int][]any }{map[int][]any{0: {&text, list, table}}})
	must.Eq(t, "", text)
	must.Eq(t, []int{0}, list)
	must.Eq(t, map[string]string{"": ""}, table)
}

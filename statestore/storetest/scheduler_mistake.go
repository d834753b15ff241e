package storetest

import (
	"fmt"
	"strings"
)

// mistake is a kind of failure, in words that follow "the scheduler".
type mistake string

const (
	misplaces       mistake = "places an alloc where it cannot go"
	placesStranger  mistake = "places an alloc that is not pending"
	leavesUnplaced  mistake = "leaves unplaced an alloc that has a feasible node"
	startsEarly     mistake = "starts an alloc too early"
	startsElsewhere mistake = "starts an alloc on the wrong node"
	startsUnmounted mistake = "starts an alloc whose volume is not mounted"
	startsEmpty     mistake = "starts an alloc on an empty volume in place of its data"
	startsOnForeign mistake = "starts an alloc on data that is not its own"
	leavesIdle      mistake = "leaves unstarted an alloc that can start"
	leaks           mistake = "leaks a claim"
	leaksMount      mistake = "leaks a mount"
	leaksVolume     mistake = "leaks a volume"
	releasesEarly   mistake = "ends the claim of an alloc that still runs"
	fencesFalsely   mistake = "fences a node that still runs"
	deletesData     mistake = "deletes data that was to be kept"
	misusesStorage  mistake = "causes a call that the storage cannot survive"
	losesState      mistake = "loses its store in a restart"
	isRefused       mistake = "commits a batch that the store refuses"
	neverSettles    mistake = "never settles"
	fails           mistake = "fails"
)

// failure is a story that ends in a mistake.
type failure struct {
	mistake mistake
	events  []event // up to the mistake
	seed    uint64  // of the story as it was drawn
	story   []string
}

func (f *failure) Error() string {
	return fmt.Sprintf("the scheduler %s:\n  %s", f.mistake, strings.Join(f.story, "\n  "))
}

// fail ends the story, by unwinding to the nearest [untilMistake]. Only the first mistake counts.
func (w *world) fail(m mistake, format string, args ...any) {
	if w.mistake == "" {
		w.tell("but "+format, args...)
		w.mistake = m
	}
	panic(w.mistake)
}

// untilMistake runs a function that may call [world.fail].
func untilMistake(run func()) {
	defer func() {
		value := recover()
		if _, isMistake := value.(mistake); value != nil && !isMistake {
			panic(value)
		}
	}()
	run()
}

package storetest

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/statestore/storetest/memplugin"
	"github.com/berth/berth/volume"
)

// race is what gets in between the scheduler's next placement and its commit.
type race uint8

const (
	noRace        race = iota
	rivalPlaces        // another scheduler places a like alloc on the same node
	rivalPasses        // the same, and has stopped it already
	nodeIsLeaving      // an operator drains the node
	rivalImports       // an operator imports a like alloc there
)

func (w *world) armRace(e event) { w.nextRace = rivalPlaces + race(e.first) }

// mishap is what becomes of the scheduler's next commit that would change anything.
type mishap uint8

const (
	noMishap   mishap = iota
	writeFails        // it is not written
	crashes           // it is written, and the scheduler crashes before it hears so
)

func (w *world) armMishap(e event) { w.nextMishap = writeFails + mishap(e.first) }

// maxAttempts is more commits than one call of a scheduler makes that is not in an endless loop.
const maxAttempts = 10_000

// commit commits a batch of the scheduler's.
func (w *world) commit(ctx context.Context, commands []statestore.Command) (statestore.Result, error) {
	w.observe()
	w.call.commits++
	if w.call.commits > maxAttempts {
		w.fail(neverSettles, "it has made %d commits in one call", maxAttempts)
	}
	if !w.call.raced && w.race(commands) {
		w.call.raced = true
		w.call.progressed = true
	}
	befalls := noMishap
	if w.nextMishap != noMishap && w.wouldChange(commands) {
		befalls, w.nextMishap = w.nextMishap, noMishap
	}
	if befalls == writeFails {
		err := fmt.Errorf("%w: the disk is full for a moment", statestore.ErrNotWritten)
		w.tellDeed("tries to commit, and the write fails")
		w.call.excuses = append(w.call.excuses, err)
		return statestore.Result{Index: w.view().Index()}, err
	}

	result, err := w.scheduler.Store.Commit(ctx, commands...)
	if err != nil {
		w.tellRefusal(commands, err)
		if w.call.raced {
			w.call.excuses = append(w.call.excuses, err)
		}
		return result, err
	}
	w.requireNoImport(commands)
	w.observe()
	if befalls == crashes {
		w.tellDeed("crashes before it hears the result, and restarts")
		w.call.crashed = true
		return statestore.Result{}, errors.New("the scheduler has crashed")
	}
	return result, nil
}

func (w *world) wouldChange(commands []statestore.Command) bool {
	staged, err := w.scheduler.Store.Stage(commands...)
	return err == nil && len(deedsBetween(w.view(), staged.View())) > 0
}

// refusedCommand returns the command that an error refuses, or nil.
func refusedCommand(commands []statestore.Command, err error) statestore.Command {
	if refused := new(statestore.CommandError); errors.As(err, &refused) {
		return commands[refused.Position]
	}
	return nil
}

func (w *world) tellRefusal(commands []statestore.Command, err error) {
	if place, places := refusedCommand(commands, err).(statestore.Place); places {
		w.tellAttempt("tries to place %s on %s (refused: %v)", place.Alloc.ID, place.Node, volume.ReasonOf(err))
	} else {
		w.tellAttempt("tries to commit (refused: %v)", err)
	}
}

// requireNoImport catches a placement that dodges the rules, which the rows alone would not show.
func (w *world) requireNoImport(commands []statestore.Command) {
	for _, command := range commands {
		if c, imports := command.(statestore.Import); imports {
			if t := w.task(c.Alloc.ID); t == nil || t.stage != running {
				w.tellDeed("imports %s", c.Alloc.ID)
				w.fail(placesStranger, "only an alloc that ran before the store knew of it may be imported")
			}
		}
	}
}

// race runs the armed race against a batch, and reports whether it changed anything.
func (w *world) race(batch []statestore.Command) bool {
	for _, command := range slices.Backward(batch) {
		if place, ok := command.(statestore.Place); ok && w.nextRace != noRace && w.contest(place) {
			w.nextRace = noRace
			return true
		}
	}
	return false
}

func (w *world) contest(place statestore.Place) bool {
	if w.nextRace == nodeIsLeaving {
		return w.evacuate(place.Node, fingerprint.Draining, "while the scheduler plans, %s is drained")
	}
	rival := place.Alloc
	rival.ID = volume.AllocID(fmt.Sprint("rival", len(w.rivals)+1))
	rival.Job = "rival"
	batch := []statestore.Command{statestore.Place{Alloc: rival, Node: place.Node}}
	verb := "places"
	switch w.nextRace {
	case rivalPasses:
		batch = append(batch, statestore.Stop{Alloc: rival.ID})
		verb = "places and stops"
	case rivalImports:
		if w.machines[place.Node].CSINodes[memplugin.CSI].AttachLimit > 0 {
			return false // an import heeds no limit, but an alloc that really ran did
		}
		batch = []statestore.Command{statestore.Import{Alloc: rival, Node: place.Node}}
		verb = "imports"
	}
	// A volume that another job has used is no longer reclaimed.
	if len(rival.Requests) == 0 || slices.ContainsFunc(rival.Requests, reclaims) || !w.apply(batch...) {
		return false
	}
	w.rivals = append(w.rivals, rival.ID)
	w.tell("while the scheduler plans, another %s %s on %s, with the same requests", verb, rival.ID, place.Node)
	return true
}

package storetest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/shoenig/test"
	"github.com/shoenig/test/must"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/feasibility"
	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

// habit is one way in which a scheduler departs from the plainest correct one.
type habit string

const (
	plain             habit = "is plain"
	mounts            habit = "has the library mount"
	oneAtATime        habit = "places one alloc a round"
	retries           habit = "retries a lost race itself"
	retriesBlindly    habit = "retries a refused batch as it is"
	anyNode           habit = "takes the first node"
	reusesVerdict     habit = "reuses one replica's node for the next"
	forgetsItsPlan    habit = "matches against the view, not its plan"
	dropsRequests     habit = "drops all requests but the first"
	imports           habit = "imports in place of placing"
	startsOnCommit    habit = "starts whatever it has placed"
	trustsWouldWait   habit = "trusts WouldWait across the commit"
	ignoresRefusal    habit = "starts after a refused commit"
	ignoresMounts     habit = "starts on the grant, before the mount"
	startsFromResult  habit = "starts only what its own commits free"
	neverReleases     habit = "never releases"
	missesCrashes     habit = "releases only what it stopped"
	neverStops        habit = "never stops"
	releasesOnStop    habit = "releases as it stops"
	releasesLostNodes habit = "releases the allocs of a lost node"
	givesUp           habit = "gives up at the first alloc that does not fit"
	shunsWaiting      habit = "shuns nodes where it would wait"
	evictsForEver     habit = "evicts what it has just placed"
	sendsNonsense     habit = "sends an invalid command"
	returnsAnError    habit = "returns an error"
	panics            habit = "panics"
)

func (h habit) schedule(r *Round) error {
	switch {
	case h == returnsAnError && len(r.Unwanted) > 0:
		return errors.New("out of cheese")
	case h == panics && len(r.Unwanted) > 0:
		panic("out of cheese")
	}
	batch, eager := h.plan(r)
	result, err := r.Commit(context.Background(), batch...)
	for (h == retries || h == retriesBlindly) && err != nil {
		if h == retries {
			batch, _ = h.plan(r)
		}
		result, err = r.Commit(context.Background(), batch...)
	}
	if err != nil && h != ignoresRefusal {
		return fmt.Errorf("committing: %w", err)
	}
	start := where(r.Placed, r.View().CanStart)
	switch h {
	case startsOnCommit:
		start = r.Placed
	case trustsWouldWait:
		start = append(start, eager...)
	case ignoresRefusal:
		start = append(start, where(eager, func(volume.AllocID) bool { return err != nil })...)
	case startsFromResult:
		start = result.Startable
	case ignoresMounts:
		start = where(r.Placed, func(id volume.AllocID) bool {
			return !slices.ContainsFunc(r.View().ClaimsOfAlloc(id), func(c claims.Claim) bool { return c.Phase != claims.Granted })
		})
	}
	for _, id := range start {
		r.Start(id)
	}
	return nil
}

// plan returns a batch, and the allocs in it that look as if they need not wait.
func (h habit) plan(r *Round) (batch []statestore.Command, eager []volume.AllocID) {
	view := r.View()
	plan := feasibility.NewPlan(view)
	for _, id := range r.Unwanted {
		if h != neverStops && plan.Stop(id) == nil {
			batch = append(batch, statestore.Stop{Alloc: id})
		}
	}
	var node volume.NodeID
	for _, alloc := range r.Pending {
		if h == dropsRequests {
			alloc.Requests = alloc.Requests[:1]
		}
		match := plan.Match(alloc)
		if node = h.choose(view, match, node); node == "" && h == givesUp {
			break
		} else if node == "" {
			continue
		}
		if !match.WouldWait(node) {
			eager = append(eager, alloc.ID)
		}
		if batch = append(batch, h.place(alloc, node)...); h == oneAtATime || h != forgetsItsPlan && plan.Place(alloc, node) != nil {
			break
		}
	}
	// Releases go last: a mounted claim that is stopping takes no slot, but takes one again once released.
	return append(batch, h.ends(r)...), eager
}

func (h habit) ends(r *Round) (batch []statestore.Command) {
	view, ending := r.View(), r.Exited
	switch h {
	case neverReleases:
		ending = nil
	case missesCrashes:
		ending = where(ending, func(id volume.AllocID) bool { return !view.CanStart(id) })
	case releasesOnStop:
		ending = slices.Concat(ending, r.Unwanted)
	case releasesLostNodes:
		ending = slices.Concat(ending, where(r.Unwanted, func(id volume.AllocID) bool {
			return view.Node(view.ClaimsOfAlloc(id)[0].Node).Status == fingerprint.Down
		}))
	case sendsNonsense:
		ending = append(ending, "")
	case evictsForEver:
		ending = slices.Concat(ending, r.Placed)
	}
	for _, id := range ending {
		batch = append(batch, statestore.Release{Alloc: id})
	}
	return batch
}

func (h habit) choose(view *statestore.View, match *feasibility.Match, previous volume.NodeID) volume.NodeID {
	if h == reusesVerdict && previous != "" {
		return previous
	}
	for node := range view.Nodes() {
		if h == anyNode || match.Fits(node.ID) && (h != shunsWaiting || !match.WouldWait(node.ID)) {
			return node.ID
		}
	}
	return ""
}

func (h habit) place(alloc claims.Alloc, node volume.NodeID) []statestore.Command {
	switch h {
	case imports:
		return []statestore.Command{statestore.Import{Alloc: alloc, Node: node}}
	case mounts, ignoresMounts:
		return []statestore.Command{statestore.Place{Alloc: alloc, Node: node}, statestore.Mount{Alloc: alloc.ID}}
	}
	return []statestore.Command{statestore.Place{Alloc: alloc, Node: node}}
}

func TestCheckSchedulerPassesCorrectSchedulers(t *testing.T) {
	for _, h := range []habit{plain, mounts, oneAtATime, retries} {
		t.Run(string(h), func(t *testing.T) { must.NoError(t, CheckScheduler(5*checks(t), h.schedule)) })
	}
}

func TestCheckSchedulerRejectsBrokenSchedulers(t *testing.T) {
	for h, want := range map[habit]mistake{
		anyNode: misplaces, reusesVerdict: misplaces, forgetsItsPlan: misplaces,
		dropsRequests: placesStranger, imports: placesStranger,
		startsOnCommit: startsEarly, trustsWouldWait: startsEarly, ignoresRefusal: startsEarly, ignoresMounts: startsEarly,
		startsFromResult: leavesIdle,
		neverReleases:    leaks, missesCrashes: leaks, neverStops: leaks,
		releasesOnStop: releasesEarly, releasesLostNodes: releasesEarly,
		givesUp: leavesUnplaced, shunsWaiting: leavesUnplaced,
		evictsForEver: neverSettles, sendsNonsense: isRefused, returnsAnError: fails, panics: fails,
	} {
		t.Run(string(h), func(t *testing.T) {
			err := CheckScheduler(100, h.schedule)
			t.Log(err)
			must.ErrorContains(t, err, "the scheduler "+string(want)+":\n")
			must.Less(t, 14, strings.Count(err.Error(), "\n"), must.Sprint("the story is short"))
		})
	}
}

func TestCheckSchedulerEndsAnEndlessRetry(t *testing.T) {
	must.ErrorContains(t, CheckScheduler(100, retriesBlindly.schedule), string(misplaces))
}

func TestStoriesHaveEveryKindOfChurn(t *testing.T) {
	var told []string
	must.NoError(t, CheckScheduler(40, func(r *Round) error {
		defer func(from int) {
			for _, remark := range r.world.story[max(from-4, 0):] {
				told = append(told, remark.text)
			}
		}(len(r.world.story))
		return mounts.schedule(r)
	}))
	all := strings.Join(told, "\n")
	for _, words := range []string{
		"rolling update", "crashes", "is drained", "is lost", "fenced", "ready again", "plugin on", "controller on", "turns healthy",
		"another places rival", "another places and stops", "while the scheduler plans, n", "refused", "detach", "starts", "releases",
	} {
		test.True(t, strings.Contains(all, words), test.Sprint(words))
	}
}

func TestCheckSchedulerRefusesToCheckNothing(t *testing.T) {
	must.Error(t, CheckScheduler(0, plain.schedule))
	must.Error(t, CheckScheduler(1, nil))
}

package storetest

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/shoenig/test"
	"github.com/shoenig/test/must"

	"github.com/berth/berth/statestore"
	"github.com/berth/berth/statestore/boltstore"
	"github.com/berth/berth/volume"
)

type opener = func(*World) (Scheduler, error)

func TestWholeCheckPassesCorrectSchedulers(t *testing.T) {
	stories := 4 * checks(t)
	onBoltstore := func(world *World) (Scheduler, error) {
		store, err := boltstore.Open(filepath.Join(world.Dir(), "volumes.db"))
		if err != nil {
			return Scheduler{}, err
		}
		return plain.bookkeeperOn(world, store), nil
	}
	for name, c := range map[string]struct {
		options Options
		open    opener
	}{
		"planner":                 {Options{Stories: stories}, plain.openPlanner},
		"bookkeeper":              {Options{Stories: stories}, plain.openBookkeeper},
		"bookkeeper on boltstore": {Options{Stories: 1 + stories/20}, onBoltstore},
		"workers":                 {Options{Stories: stories, MountsItself: true}, rowTables{}.openWorkers},
	} {
		t.Run(name, func(t *testing.T) { must.NoError(t, CheckWholeScheduler(c.options, c.open)) })
	}
}

// wrongSchedulers lists each with the mistakes that it may be caught in.
var wrongSchedulers = []struct {
	habit habit
	open  func(habit, *World) (Scheduler, error)
	want  []mistake
}{
	{neverMounts, habit.openPlanner, []mistake{startsUnmounted}},
	{unpinsWhenRefused, habit.openPlanner, []mistake{startsEmpty}},
	{disownsIdle, habit.openPlanner, []mistake{startsOnForeign, startsEmpty, leaksVolume}},
	{collectsIdle, habit.openPlanner, []mistake{deletesData}},
	{forgetsExited, habit.openPlanner, []mistake{leaksMount, leaksVolume}},
	{leaksScratch, habit.openPlanner, []mistake{leaksVolume}},
	{neverRetires, habit.openPlanner, []mistake{leaksVolume}},
	{fencesLostNodes, habit.openPlanner, []mistake{fencesFalsely}},
	{triesFewNodes, habit.openPlanner, []mistake{leavesUnplaced}},
	{neverTellsTasks, habit.openPlanner, []mistake{leaks}},
	{skipsClaimless, habit.openPlanner, []mistake{leavesUnplaced}},
	{keepsNoStore, habit.openPlanner, []mistake{losesState}},
	{startsOnCommit, habit.openPlanner, []mistake{startsEarly}},
	{neverReleases, habit.openPlanner, []mistake{leaks}},
	{releasesOnStop, habit.openPlanner, []mistake{releasesEarly}},
	{booksEarly, habit.openBookkeeper, []mistake{leavesUnplaced}},
	{forgetsOnRestart, habit.openBookkeeper, []mistake{leaks, leavesIdle}},
}

func TestWholeCheckCatchesWrongSchedulers(t *testing.T) {
	wrongs := wrongSchedulers
	if testing.Short() {
		wrongs = wrongs[:2]
	}
	for _, wrong := range wrongs {
		t.Run(string(wrong.habit), func(t *testing.T) {
			err := CheckWholeScheduler(Options{Stories: 500}, func(w *World) (Scheduler, error) { return wrong.open(wrong.habit, w) })
			t.Log(err)
			var failed *failure
			must.True(t, errors.As(err, &failed))
			must.SliceContains(t, wrong.want, failed.mistake)
			must.Less(t, 12, len(failed.story))
		})
	}
}

func TestAFailureSaysHowToRepeatIt(t *testing.T) {
	setFlag(t, "rapid.seed", "0")
	seedOf := func(err error) string {
		must.Error(t, err)
		found := regexp.MustCompile(`-rapid\.seed=(\d+)$`).FindStringSubmatch(err.Error())
		must.Len(t, 2, found, must.Sprint(err))
		return found[1]
	}
	first := CheckWholeScheduler(Options{Stories: 100}, neverReleases.openPlanner)
	second := CheckWholeScheduler(Options{Stories: 100}, neverReleases.openPlanner)
	must.NotEq(t, seedOf(first), seedOf(second))

	setFlag(t, "rapid.seed", seedOf(first))
	must.EqError(t, CheckWholeScheduler(Options{Stories: 1}, neverReleases.openPlanner), first.Error())

	seed, err := strconv.ParseUint(seedOf(second), 10, 64)
	must.NoError(t, err)
	story, _, _ := strings.Cut(second.Error(), "to repeat")
	must.EqError(t, CheckWholeScheduler(Options{Stories: 1, Seed: seed}, neverReleases.openPlanner),
		fmt.Sprint(story, "to repeat this, set Options.Seed to ", seed))
}

func setFlag(t *testing.T, name, value string) {
	was := flag.Lookup(name).Value.String()
	must.NoError(t, flag.Set(name, value))
	t.Cleanup(func() { must.NoError(t, flag.Set(name, was)) })
}

func TestWholeStoriesReachEveryCommandAndStep(t *testing.T) {
	reached := map[string]bool{}
	mostNodes := 0
	c := &schedulerCheck{open: plain.openPlanner, whole: true, needs: allNeeds, committed: func(batch []statestore.Command) {
		mostNodes = max(mostNodes, len(batch))
		for _, command := range batch {
			reached[strings.TrimPrefix(fmt.Sprintf("%T", command), "statestore.")] = true
			if done, ok := command.(statestore.CompleteStep); ok {
				reached[done.Token.Kind.String()] = true
			}
		}
	}}
	missing := strings.Fields(`
		PutNode SetNodeStatus RemoveNode FenceNode UnfenceNode DismissOrphan Remount
		CreateVolume RegisterVolume UpdateVolume SetTopology MoveVolume RecoverVolume DeleteVolume DeregisterVolume
		Place Import Stop Release Pin Unpin UnpinJob Disown DisownJob CompleteStep FailStep RetryStep
		PauseVolume ResumeVolume GrowJob Cordon Uncordon SetQuota ReportPool RemovePool
		TakeSnapshot RegisterSnapshot UpdateSnapshot DeleteSnapshot DeregisterSnapshot modify take-snapshot poll-snapshot delete-snapshot
		create adopt delete expand attach stage publish expand-node unpublish unstage detach`)
	for seed := 0; seed < 400 && (len(missing) > 0 || mostNodes <= pageSize); seed++ {
		must.Nil(t, c.play(wholeStory.Example(seed)))
		missing = slices.DeleteFunc(missing, func(name string) bool { return reached[name] })
	}
	test.SliceEmpty(t, missing, test.Sprint(missing, "of", slices.Sorted(maps.Keys(reached))))
	test.Greater(t, pageSize, mostNodes)
}

func TestSkipKeepsRequestsOutOfTheStories(t *testing.T) {
	isCSI := func(r volume.Request) bool { return r.Kind == volume.CSI }
	must.NoError(t, CheckWholeScheduler(Options{Stories: 5, Skip: isCSI}, neverMounts.openPlanner))
}

func TestEachStoryHasAFreshDirectory(t *testing.T) {
	opens := map[string]int{}
	closes := 0
	must.NoError(t, CheckWholeScheduler(Options{Stories: 5, Seed: 1}, func(world *World) (Scheduler, error) {
		files, err := os.ReadDir(world.Dir())
		must.NoError(t, err)
		must.Len(t, opens[world.Dir()], files)
		opens[world.Dir()]++
		must.NoError(t, os.WriteFile(filepath.Join(world.Dir(), fmt.Sprint(len(files))), nil, 0o600))
		scheduler, err := plain.openPlanner(world)
		scheduler.Close = func() error {
			closes++
			return nil
		}
		return scheduler, err
	}))
	must.MapLen(t, 5, opens)
	must.Greater(t, 5, closes)
	for dir, count := range opens {
		must.DirNotExists(t, dir)
		closes -= count
	}
	must.Zero(t, closes)
}

func TestAMistakeOnAnotherGoroutineEndsTheContext(t *testing.T) {
	err := CheckWholeScheduler(Options{Stories: 1, Seed: 1}, func(world *World) (Scheduler, error) {
		schedule := func(ctx context.Context) error {
			go world.Start("stranger", "n1")
			<-ctx.Done()
			test.ErrorIs(t, ctx.Err(), context.Canceled)
			return ctx.Err()
		}
		return Scheduler{Store: world.MemoryStore(), Schedule: schedule}, nil
	})
	must.ErrorContains(t, err, string(startsEarly))
}

func TestWholeCheckNamesItsMisuse(t *testing.T) {
	scheduling := func(schedule func(context.Context, *World) error) opener {
		return func(w *World) (Scheduler, error) {
			return Scheduler{Store: w.MemoryStore(), Schedule: func(ctx context.Context) error { return schedule(ctx, w) }}, nil
		}
	}
	for want, open := range map[string]opener{
		"needs a scheduler":                 nil,
		"needs both a Store and a Schedule": func(*World) (Scheduler, error) { return Scheduler{}, nil },
		"the error: no disk":                func(*World) (Scheduler, error) { return Scheduler{}, errors.New("no disk") },
		"nothing was checked":               saysNothingFits.openBookkeeper,
		"scheduler_whole_test.go:":          scheduling(func(context.Context, *World) error { panic("out of cheese") }),
		"calls World.Stop outside": func(w *World) (Scheduler, error) {
			w.Stop("web0.v1")
			return plain.openPlanner(w)
		},
		string(startsElsewhere): scheduling(func(ctx context.Context, w *World) error {
			for _, task := range w.Tasks() {
				if _, err := w.Commit(ctx, statestore.Place{Alloc: task.Alloc, Node: "n1"}); err != nil {
					return err
				}
				w.Start(task.ID, "n2")
			}
			return nil
		}),
		"commits in one call": scheduling(func(ctx context.Context, w *World) error {
			for {
				_, _ = w.Commit(ctx, statestore.Release{})
			}
		}),
	} {
		t.Run(want, func(t *testing.T) {
			allButLogs := func(r volume.Request) bool { return r.Source != "logs" }
			must.ErrorContains(t, CheckWholeScheduler(Options{Stories: 3, Seed: 1, Skip: allButLogs}, open), want)
		})
	}
	must.ErrorContains(t, CheckWholeScheduler(Options{Skip: func(volume.Request) bool { return true }}, plain.openPlanner), "leaves no request")
}

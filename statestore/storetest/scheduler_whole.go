package storetest

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

// Scheduler is one run of the scheduler under test, from its start until it is restarted or the story ends.
type Scheduler struct {
	// Store is required. The kit commits to it what nodes, plugins and operators do, and closes it.
	// After a restart it must hold what it held before.
	Store *statestore.Store
	// Schedule is required. It does some or all of the work that the [World] shows, and returns without
	// waiting for anything to happen. It may return an error that [World.Commit] gave it for a sound batch.
	// Its context ends once it has made a mistake or crashed, and after a minute.
	Schedule func(context.Context) error
	// Fits reports whether the scheduler's own resources and rules let it place a task on a node now. It
	// must change nothing. If it is nil, every task fits on every node.
	Fits func(Task, volume.NodeID) bool
	// Close, if set, is called before the store is closed.
	Close func() error
}

// Options adjusts [CheckWholeScheduler]. The zero value suits most schedulers.
type Options struct {
	// Stories is how many to run. The default is five for each of -rapid.checks, so 500 unless that is set.
	Stories int
	// Seed fixes the stories. The default is -rapid.seed, and a new seed on every run unless that is set.
	Seed uint64
	// Skip, if set, keeps out of the stories each request for which it is true, such as a kind that the
	// scheduler does not offer.
	Skip func(volume.Request) bool
	// MountsItself says that your program mounts CSI volumes without berth, and so never sends [statestore.Mount].
	MountsItself bool
}

const storiesPerCheck = 5

// CheckWholeScheduler runs a scheduler through generated stories, in which the kit plays the jobs, the
// nodes, the operators and the storage. It calls open at the start of each story, with an empty
// [World], and again at each restart. After each event it calls Schedule until two calls in a row
// have done nothing. The scheduler fails if it:
//
//   - leaves a task unplaced that has a feasible node where it fits, or unstarted once it can start;
//   - starts a task too early, on another node than its claims', unmounted, or on empty or foreign data;
//   - leaks a claim, a mount, or a volume that was to be deleted;
//   - ends the claim of a task that still runs, or fences a node that still runs;
//   - deletes data that was to be kept;
//   - loses its store in a restart, never settles, panics, or returns an error of its own.
//
// The error tells a story that failed, shrunk until every event in it is needed, and how to repeat it.
func CheckWholeScheduler(options Options, open func(*World) (Scheduler, error)) error {
	c := &schedulerCheck{open: open, whole: true, mountsItself: options.MountsItself, needs: options.needs()}
	stories := cmp.Or(options.Stories, storiesPerCheck*rapidFlag[int]("checks"))
	if stories < 1 || open == nil {
		return errors.New("the check needs a scheduler and at least one story")
	}
	if len(c.needs) == 0 {
		return errors.New("the option Skip leaves no request for the stories")
	}
	first := cmp.Or(options.Seed, rapidFlag[uint64]("seed"), 1+rand.Uint64N(math.MaxInt32/2))
	if failed := c.run(wholeStory, first, stories); failed != nil {
		return fmt.Errorf("%w\n%s", failed, options.howToRepeat(failed.seed))
	}
	if c.ruledOut && !c.started {
		return fmt.Errorf("nothing was checked: Fits ruled nodes out, and no task ever started\n%s", options.howToRepeat(first))
	}
	return nil
}

func (o Options) needs() []need {
	return slices.DeleteFunc(slices.Clone(allNeeds), func(n need) bool { return o.Skip != nil && o.Skip(n.request.Normalized()) })
}

func (o Options) howToRepeat(seed uint64) string {
	if o.Seed != 0 {
		return fmt.Sprintf("to repeat this, set Options.Seed to %d", seed)
	}
	return fmt.Sprintf("to repeat this, run the test with -rapid.seed=%d", seed)
}

// rapidFlag returns a setting that package rapid takes from its flag or from the environment.
func rapidFlag[T any](name string) T {
	return flag.Lookup("rapid." + name).Value.(flag.Getter).Get().(T)
}

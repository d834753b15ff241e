package storetest

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/statestore/storetest/memplugin"
	"github.com/berth/berth/volume"
)

// world is all of an orchestrator but its scheduler, for one story. It knows what really runs, what
// is really mounted, and whose data each disk holds.
type world struct {
	*schedulerCheck
	dir       string
	scheduler Scheduler
	outside   *World // as the present run of the scheduler has it
	call      scheduleCall
	// seen is the last view whose changes the world has made or judged.
	seen *statestore.View

	storage  *memplugin.Plugin
	ledger   ledger
	nodes    []volume.NodeID // but for a crowd
	troubled []volume.NodeID // drained or lost
	machines map[volume.NodeID]fingerprint.Node
	off      map[volume.NodeID]bool
	jobs     []*storyJob
	tasks    []*task // oldest first
	retired  []statestore.Retire
	rivals   []volume.AllocID

	// gathered, while it is not nil, takes the world's commands in place of the store.
	gathered *[]statestore.Command

	nextRace   race
	nextMishap mishap

	story              []remark
	toldBeforeSettling int
	mistake            mistake
}

// scheduleCall is what has happened during one call of the scheduler.
type scheduleCall struct {
	cancel     context.CancelFunc // ends its context
	commits    int
	progressed bool
	raced      bool
	crashed    bool
	// excuses are the errors that the scheduler may return, since the world caused them.
	excuses []error
}

const (
	// maxRounds is far more calls than a scheduler needs that does one thing in each.
	maxRounds = 200
	// callTimeout ends a call that waits for something to happen, since nothing can meanwhile.
	callTimeout = time.Minute
)

// play tells one story, and returns nil if the scheduler makes no mistake.
func (c *schedulerCheck) play(events []event) *failure {
	w := &world{
		schedulerCheck: c,
		seen:           statestore.New().View(),
		ledger:         newLedger(),
		machines:       map[volume.NodeID]fingerprint.Node{},
		off:            map[volume.NodeID]bool{},
	}
	w.storage = memplugin.New(w.commitOwn)
	defer w.cleanUp()
	played := 0
	untilMistake(func() {
		w.begin()
		for _, e := range events {
			played++
			told := len(w.story)
			e.happen(w, e)
			if len(w.story) > told {
				w.settle()
			}
		}
		w.require(w.closeScheduler())
	})
	if w.mistake == "" {
		return nil
	}
	return &failure{mistake: w.mistake, events: events[:played], story: w.lines()}
}

func (w *world) begin() {
	if w.whole {
		var err error
		w.dir, err = os.MkdirTemp("", "storetest")
		w.require(err)
	}
	w.openScheduler()
	for range w.view().Nodes() {
		w.fail(fails, "its store has nodes when the story begins: keep it in World.Dir")
	}
}

// cleanUp follows a story that may have failed already, so its own errors would add nothing.
func (w *world) cleanUp() {
	_ = w.closeScheduler()
	if w.dir != "" {
		_ = os.RemoveAll(w.dir)
	}
}

// require ends the story at an error.
func (w *world) require(err error) {
	if err != nil {
		w.fail(fails, "it ends with the error: %v", err)
	}
}

func (w *world) view() *statestore.View { return w.scheduler.Store.View() }

// commitOwn commits what the world itself does.
func (w *world) commitOwn(ctx context.Context, commands ...statestore.Command) (statestore.Result, error) {
	if w.gathered != nil {
		*w.gathered = append(*w.gathered, commands...)
		return statestore.Result{}, nil
	}
	result, err := w.scheduler.Store.Commit(ctx, commands...)
	w.seen = w.view()
	if err == nil && w.committed != nil {
		w.committed(commands)
	}
	return result, err
}

// together makes one batch of all that a function commits, which spares a durable store many writes.
func (w *world) together(commit func()) {
	var batch []statestore.Command
	w.gathered = &batch
	commit()
	w.gathered = nil
	_, err := w.commitOwn(context.Background(), batch...)
	w.require(err)
}

// apply is commitOwn for commands that may not suit the state. It reports whether they were accepted.
func (w *world) apply(commands ...statestore.Command) bool {
	_, err := w.commitOwn(context.Background(), commands...)
	if volume.ReasonOf(err) == 0 {
		w.require(err)
	}
	return err == nil
}

func (w *world) openScheduler() {
	w.outside = &World{world: w}
	w.require(guarded(func() error {
		opened, err := w.open(w.outside)
		if err == nil {
			w.scheduler = opened
		}
		return err
	}))
	if w.scheduler.Store == nil || w.scheduler.Schedule == nil {
		w.fail(fails, "a Scheduler needs both a Store and a Schedule")
	}
	if had, has := w.seen.Index(), w.view().Index(); has < had {
		w.fail(losesState, "its store was at index %d, and is now at %d: keep it in World.Dir, or use World.MemoryStore", had, has)
	}
	w.observe()
}

// closeScheduler does nothing if the scheduler is not open.
func (w *world) closeScheduler() (err error) {
	closing := w.scheduler
	w.scheduler = Scheduler{}
	if closing.Close != nil {
		err = guarded(closing.Close)
	}
	if closing.Store != nil {
		err = errors.Join(err, closing.Store.Close())
	}
	return err
}

func (w *world) restart(event) {
	w.tell("the scheduler restarts")
	w.reopenScheduler()
}

func (w *world) reopenScheduler() {
	w.require(w.closeScheduler())
	w.openScheduler()
}

// settle calls the scheduler until it gets no further, and then judges what it has left undone.
func (w *world) settle() {
	w.toldBeforeSettling = len(w.story)
	for rounds, quiet := 0, 0; quiet < 2; rounds++ {
		if rounds == maxRounds {
			w.story = w.story[:min(len(w.story), w.toldBeforeSettling+8)]
			w.fail(neverSettles, "it is still at work after %d rounds", maxRounds)
		}
		w.callScheduler()
		quiet++
		if w.call.progressed {
			quiet = 0
		}
	}
	w.judgeTasks()
	if w.whole {
		w.judgeStorage()
	}
}

func (w *world) callScheduler() {
	ctx, cancel := context.WithTimeout(context.Background(), callTimeout)
	defer cancel()
	w.call = scheduleCall{cancel: cancel}
	w.outside.setScheduling(true)
	err := guarded(func() error { return w.scheduler.Schedule(ctx) })
	if untimely := w.outside.setScheduling(false); untimely != "" {
		w.fail(fails, "it calls World.%s outside a call of Schedule", untimely)
	}
	if w.mistake != "" {
		panic(w.mistake)
	}
	w.observe()
	if w.call.crashed {
		w.reopenScheduler()
		return
	}
	for _, excuse := range w.call.excuses {
		if errors.Is(err, excuse) {
			return
		}
	}
	w.require(err)
}

package storetest

import (
	"context"
	"slices"

	"github.com/berth/berth/feasibility"
	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

// The habits of a scheduler that has state of its own.
const (
	booksEarly       habit = "books a node before its commit has succeeded"
	forgetsOnRestart habit = "forgets in a restart what it has placed"
	saysNothingFits  habit = "has no room anywhere"
)

// bookkeeper remembers what it has placed, and has limits of its own. It evicts for priority, and
// commits each decision by itself.
type bookkeeper struct {
	habit   habit
	world   *World
	store   *statestore.Store
	books   map[volume.AllocID]Task // with the node that each is booked on
	retired int                     // how many retirements it has committed
}

const cpuOfNode = 4

func (h habit) openBookkeeper(world *World) (Scheduler, error) {
	return h.bookkeeperOn(world, world.MemoryStore()), nil
}

func (h habit) bookkeeperOn(world *World, store *statestore.Store) Scheduler {
	b := &bookkeeper{habit: h, world: world, store: store, books: map[volume.AllocID]Task{}}
	for _, task := range world.Tasks() {
		if own := store.View().ClaimsOfAlloc(task.ID); len(own) > 0 {
			task.Node = own[0].Node
		}
		if task.Node != "" && h != forgetsOnRestart {
			b.books[task.ID] = task
		}
	}
	return Scheduler{Store: store, Schedule: b.schedule, Fits: b.fits}
}

func (b *bookkeeper) fits(task Task, node volume.NodeID) bool {
	used := task.Size
	for _, other := range b.books {
		if other.Node == node && other.ID != task.ID {
			used += other.Size
		}
	}
	return used <= cpuOfNode && b.habit != saysNothingFits
}

func (b *bookkeeper) schedule(ctx context.Context) error {
	for _, retire := range b.world.Retired()[b.retired:] {
		if _, err := b.world.Commit(ctx, retire); err != nil {
			return err
		}
		b.retired++
	}
	for _, task := range b.world.Tasks() {
		var err error
		switch _, booked := b.books[task.ID]; {
		case task.State == Ended && booked:
			if _, err = b.world.Commit(ctx, statestore.Release{Alloc: task.ID}); err == nil {
				delete(b.books, task.ID)
			}
		case task.State == Unwanted:
			err = b.stop(ctx, task.ID)
		case task.State == Wanted && !booked:
			err = b.place(ctx, task)
		}
		if err != nil {
			return err
		}
	}
	for _, task := range b.world.Tasks() {
		b.startIfReady(task)
	}
	return nil
}

func (b *bookkeeper) startIfReady(task Task) {
	booking, booked := b.books[task.ID]
	switch {
	case task.State != Wanted || !booked || !b.store.View().MayStart(task.Alloc):
	case b.store.View().Node(booking.Node).Status == fingerprint.Ready:
		b.world.Start(task.ID, booking.Node)
	default:
		delete(b.books, task.ID)
	}
}

func (b *bookkeeper) stop(ctx context.Context, id volume.AllocID) error {
	_, err := b.world.Commit(ctx, statestore.Stop{Alloc: id})
	if err == nil {
		b.world.Stop(id)
	}
	return err
}

func (b *bookkeeper) place(ctx context.Context, task Task) error {
	plan := feasibility.NewPlan(b.store.View()).Mounting()
	feasible := slices.Sorted(plan.Match(task.Alloc).Nodes())
	at := slices.IndexFunc(feasible, func(node volume.NodeID) bool { return b.fits(task, node) })
	if at < 0 {
		return b.evictFor(ctx, task, feasible)
	}
	task.Node = feasible[at]
	if err := plan.Place(task.Alloc, task.Node); err != nil {
		return err
	}
	if b.habit == booksEarly {
		b.books[task.ID] = task
	}
	_, err := b.world.Commit(ctx, plan.Commands()...)
	if err == nil {
		b.books[task.ID] = task
	}
	return err
}

// evictFor stops one task of a lower priority, unless some task is on its way out already.
func (b *bookkeeper) evictFor(ctx context.Context, task Task, feasible []volume.NodeID) error {
	tasks := b.world.Tasks()
	if slices.ContainsFunc(tasks, func(t Task) bool { return t.State == Stopping || t.State == Unwanted }) {
		return nil
	}
	for _, victim := range tasks {
		if victim.State == Running && victim.Priority < task.Priority && slices.Contains(feasible, victim.Node) {
			return b.stop(ctx, victim.ID)
		}
	}
	return nil
}

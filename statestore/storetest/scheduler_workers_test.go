package storetest

import (
	"context"
	"errors"
	"maps"
	"sync"

	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

// workers has a goroutine for each task. It makes no plans: it commits straight to its store, on node
// after node until one is accepted. It mounts volumes itself, and keeps its rows in a table of its own.
type workers struct {
	world *World
	store *statestore.Store
}

// rowTables stands for a database, with a table for each story.
type rowTables map[string]map[string]statestore.Row

func (tables rowTables) openWorkers(world *World) (Scheduler, error) {
	table := tables[world.Dir()]
	if table == nil {
		table = map[string]statestore.Row{}
		clear(tables)
		tables[world.Dir()] = table
	}
	write := func(_ context.Context, entries []statestore.Entry) error {
		for _, entry := range entries {
			for _, change := range entry.Changes() {
				table[change.Key] = change.Row
				if change.Delete {
					delete(table, change.Key)
				}
			}
		}
		return nil
	}
	store, err := statestore.Open(statestore.Config{Log: statestore.LogFunc(write), Rows: withoutErrors(maps.Values(table))})
	return Scheduler{Store: store, Schedule: workers{world, store}.schedule}, err
}

func (w workers) schedule(ctx context.Context) error {
	if _, err := w.store.Commit(ctx, retirements(w.world)...); err != nil {
		return err
	}
	tasks := w.world.Tasks()
	failures := make([]error, len(tasks))
	var working sync.WaitGroup
	for i, task := range tasks {
		if task.State == Wanted || len(w.store.View().ClaimsOfAlloc(task.ID)) > 0 || task.State == Unwanted {
			working.Go(func() { failures[i] = w.work(ctx, task) })
		}
	}
	working.Wait()
	return errors.Join(failures...)
}

func (w workers) work(ctx context.Context, task Task) (err error) {
	switch task.State {
	case Wanted:
		err = w.run(ctx, task)
	case Unwanted:
		w.world.Stop(task.ID) // with no Stop in the store, a successor waits for the release
	case Ended:
		_, err = w.store.Commit(ctx, statestore.Release{Alloc: task.ID})
	}
	return err
}

func (w workers) run(ctx context.Context, task Task) error {
	for node := range w.store.View().Nodes() {
		_, err := w.store.Commit(ctx, statestore.Place{Alloc: task.Alloc, Node: node.ID})
		if volume.ReasonOf(err) != 0 {
			continue
		}
		if err == nil && w.store.View().MayStart(task.Alloc) {
			w.world.Start(task.ID, node.ID)
		}
		return err
	}
	return nil
}

package statestore

import (
	"context"

	"github.com/berth/berth/internal/state"
	"github.com/berth/berth/volume"
)

// Staged is a batch that has passed every rule and is not yet committed. It lets your program commit its
// own state and the store's together. It blocks nobody, and needs no clean-up if it is dropped.
type Staged struct {
	store      *Store
	base, next *state.State
	journal    state.Journal
	result     Result
}

// Stage runs the commands on a private copy of the present state, at the next index.
func (s *Store) Stage(commands ...Command) (*Staged, error) {
	base := s.head().Load()
	return s.stage(base, base.Index()+1, s.head().Now(), commands)
}

// StageAt is [Store.Stage] at an index of your program's log. One that has been applied is [volume.Stale].
func (s *Store) StageAt(index uint64, commands ...Command) (*Staged, error) {
	return s.stage(s.head().Load(), index, 0, commands)
}

func (s *Store) stage(base *state.State, index uint64, now volume.Timestamp, commands []Command) (*Staged, error) {
	staged := &Staged{store: s, base: base}
	var err error
	staged.next, staged.result, err = run(base, index, now, &staged.journal, commands)
	if err != nil {
		return nil, err
	}
	return staged, nil
}

// View returns the state as it would be after the commit.
func (b *Staged) View() *View { return (*View)(b.next) }

// Entry returns what the commit would change. To store that, use [Staged.CommitTo], which keeps
// other commits out meanwhile.
func (b *Staged) Entry() Entry { return Entry{&b.journal.Entry} }

// Commit makes the batch the store's state. It is [volume.Stale] if the store has moved since Stage.
func (b *Staged) Commit() (Result, error) { return b.CommitTo(context.Background(), nil) }

// CommitTo is [Staged.Commit] with the given log in place of the store's, so that your program can write
// the batch's entry and its own state in one transaction. The order is reserve, write, publish: it
// shuts other commits out, checks that the store has not moved, appends, and only then publishes.
// The log's errors mean what they do for any [Log]. If the store has a log too, both must write to
// the same place.
func (b *Staged) CommitTo(ctx context.Context, log Log) (Result, error) {
	var outcome batch
	err := b.store.head().Commit(ctx, adaptLog(log), func(base *state.State, journal *state.Journal) *state.State {
		if base != b.base {
			outcome.result = Result{Index: base.Index()}
			outcome.refusal = &volume.Refusal{Reason: volume.Stale, Detail: "the store has moved since the batch was staged"}
			return nil
		}
		outcome.result = b.result
		journal.CopyFrom(&b.journal)
		return b.next
	})
	return outcome.answer(b.store, err)
}

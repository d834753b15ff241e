package statestore

import (
	"github.com/berth/berth/internal/state"
	"github.com/berth/berth/volume"
)

// Staged is a batch that has passed every rule and is not yet committed. It lets a host commit its
// own state and the store's together. It blocks nobody, and needs no clean-up if it is dropped.
type Staged struct {
	store      *Store
	base, next *state.State
	topics     []state.Topic
	result     Result
}

// Stage runs the commands on a private copy of the present state, at the next index.
func (s *Store) Stage(commands ...Command) (*Staged, error) {
	base := s.head().Load()
	return s.stage(base, base.Index()+1, commands)
}

// StageAt is [Store.Stage] at an index of the host's log. One that has been applied is [volume.Stale].
func (s *Store) StageAt(index uint64, commands ...Command) (*Staged, error) {
	return s.stage(s.head().Load(), index, commands)
}

func (s *Store) stage(base *state.State, index uint64, commands []Command) (*Staged, error) {
	var journal state.Journal
	next, result, err := run(base, index, &journal, commands)
	if err != nil {
		return nil, err
	}
	return &Staged{s, base, next, journal.Topics, result}, nil
}

// View returns the state as it would be after the commit.
func (b *Staged) View() *View { return (*View)(b.next) }

// Commit makes the batch the store's state. It is [volume.Stale] if the store has moved since Stage.
func (b *Staged) Commit() (result Result, err error) {
	b.store.head().Update(func(current *state.State, journal *state.Journal) *state.State {
		if current != b.base {
			result.Index = current.Index()
			err = &volume.Refusal{Reason: volume.Stale, Detail: "the store has moved since the batch was staged"}
			return nil
		}
		result, journal.Topics = b.result, append(journal.Topics, b.topics...)
		return b.next
	})
	return result, err
}

package storetest

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/anishathalye/porcupine"
	"github.com/shoenig/test"
	"github.com/shoenig/test/must"

	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

// sequentialStore is a store used by one goroutine. Its state is a snapshot. An operation's input is
// a command, whose output is its verdict, or nil for a view, whose output is its snapshot.
func sequentialStore(t *testing.T, initial []byte) porcupine.Model {
	return porcupine.Model{
		Init: func() any { return string(initial) },
		Step: func(state, input, output any) (bool, any) {
			if input == nil {
				return output == state, state
			}
			// This runs on porcupine's goroutine, which a fatal failure would leave it waiting for.
			store, next := statestore.New(), new(strings.Builder)
			test.NoError(t, store.Restore(strings.NewReader(state.(string))))
			agrees := verdict(store.Apply(input.(statestore.Command))) == output
			test.NoError(t, store.View().Save(next))
			return agrees, next.String()
		},
	}
}

func verdict(result statestore.Result, err error) string { return fmt.Sprint(result, err) }

// applyStaged is Apply by way of Stage and Commit.
func applyStaged(store *statestore.Store, command statestore.Command) (statestore.Result, error) {
	for {
		staged, err := store.Stage(command)
		if err != nil {
			return store.Apply(command) // a refusal from Stage comes with no index
		}
		runtime.Gosched()
		if result, err := staged.Commit(); !errors.Is(err, volume.Stale) {
			return result, err
		}
	}
}

// concurrentHistory has four clients commit and read at once, and times them on a logical clock.
func concurrentHistory(t *testing.T, store *statestore.Store, seed int) []porcupine.Operation {
	var clock atomic.Int64
	var group sync.WaitGroup
	clients := make([][]porcupine.Operation, 4)
	for client := range clients {
		group.Go(func() {
			for i := range 8 {
				command := Command(store.View()).Example(100*seed + 10*client + i)
				write := porcupine.Operation{ClientId: client, Input: command, Call: clock.Add(1)}
				if runtime.Gosched(); i%2 == 0 {
					write.Output = verdict(store.Apply(command))
				} else {
					write.Output = verdict(applyStaged(store, command))
				}
				write.Return = clock.Add(1)
				read := porcupine.Operation{ClientId: client, Call: clock.Add(1)}
				view := store.View()
				read.Return = clock.Add(1)
				read.Output = string(save(t, view))
				clients[client] = append(clients[client], write, read)
			}
		})
	}
	group.Wait()
	return slices.Concat(clients...)
}

func TestConcurrentCommitsAndViewsAreLinearizable(t *testing.T) {
	onEachBackend(t, func(t *testing.T, empty statestore.Backend) {
		for seed := range checks(t) {
			store := statestore.NewOn(empty)
			applyEach(store, Cluster().Example(seed))
			initial := save(t, store.View())
			history := concurrentHistory(t, store, seed)
			must.True(t, porcupine.CheckOperations(sequentialStore(t, initial), history), must.Sprint("seed ", seed))

			if seed == 0 {
				end := int64(2 * len(history))
				staleRead := porcupine.Operation{Call: end + 1, Return: end + 2, Output: string(initial)}
				must.False(t, porcupine.CheckOperations(sequentialStore(t, initial), append(history, staleRead)))
			}
		}
	})
}

package storetest

import (
	"bytes"
	"slices"
	"testing"

	"github.com/shoenig/test/must"
	"pgregory.net/rapid"

	"github.com/berth/berth/statestore"
)

// reencode returns commands that have been through their encoding, which is then wiped.
func reencode(t must.T, commands ...statestore.Command) []statestore.Command {
	data, err := statestore.EncodeCommands(commands...)
	must.NoError(t, err)
	decoded, err := statestore.DecodeCommands(data)
	must.NoError(t, err)
	again, err := statestore.EncodeCommands(decoded...)
	must.NoError(t, err)
	must.True(t, bytes.Equal(data, again), must.Sprint("equal batches give equal bytes"))
	clear(data)
	return decoded
}

func TestCommandsSurviveTheirEncoding(t *testing.T) {
	// Only a fingerprint is generated with maps that are empty and not nil, which come back nil.
	plain := func(command statestore.Command) statestore.Command {
		if put, ok := command.(statestore.PutNode); ok {
			node := put.Node.Normalized()
			node.Pool = put.Node.Pool
			return statestore.PutNode{Node: node}
		}
		return command
	}
	rapid.Check(t, func(t *rapid.T) {
		history := Commands().Draw(t, "history")
		decoded := reencode(t, history...)
		must.Len(t, len(history), decoded)
		for i, command := range history {
			identical(t, "the commands", plain(command), decoded[i])
		}
	})
}

func TestStepsSurviveTheirEncoding(t *testing.T) {
	forAllStates(t, 3, func(t *rapid.T, store *statestore.Store) {
		for step := range store.View().Steps() {
			decoded, err := statestore.DecodeStep(statestore.EncodeStep(step))
			must.NoError(t, err)
			identical(t, "the steps", step, decoded)
		}
	})
}

func TestARestoredStoreAnswersAlikeAndSavesTheSameBytes(t *testing.T) {
	forAllStates(t, 25, func(t *rapid.T, store *statestore.Store) {
		restored := statestore.NewOn(oneOf(t, statestore.MemDB(), statestore.Tree()))
		applyEach(restored, Cluster().Draw(t, "what the restore replaces"))
		snapshot, probes := save(t, store.View()), drawProbes(t, store.View())
		must.NoError(t, restored.Restore(bytes.NewReader(snapshot)))

		identical(t, "the snapshots", snapshot, save(t, restored.View()))
		sameAnswers(t, answers(store.View(), probes...), answers(restored.View(), probes...))
		must.NoError(t, CheckInvariants(restored.View()))
	})
}

// logEntry is a batch in the host's log, with what the first store made of it.
type logEntry struct {
	index  uint64
	data   []byte
	result statestore.Result
	err    error
}

func (e logEntry) applyTo(t must.T, store *statestore.Store) (statestore.Result, error) {
	batch, err := statestore.DecodeCommands(e.data)
	must.NoError(t, err)
	return store.ApplyAt(e.index, batch...)
}

func TestReplicasOfOneLogSaveIdenticalBytes(t *testing.T) {
	forAll(t, func(t *rapid.T, empty statestore.Backend) {
		leader, follower := statestore.NewOn(empty), statestore.NewOn(oneOf(t, statestore.MemDB(), statestore.Tree()))
		history := Commands().Draw(t, "history")
		cut := below(t, len(history))
		var log []logEntry
		for done := 0; done < len(history); {
			batch := history[done:min(done+oneOf(t, 1, 1, 1, 2, 3), len(history))]
			data, err := statestore.EncodeCommands(batch...)
			must.NoError(t, err)
			entry := logEntry{index: leader.View().Index() + oneOf[uint64](t, 1, 1, 5), data: data}
			entry.result, entry.err = entry.applyTo(t, leader)
			if log = append(log, entry); done <= cut && cut < done+len(batch) {
				must.NoError(t, follower.Restore(bytes.NewReader(save(t, leader.View()))))
			}
			done += len(batch)
		}

		restoredAt := follower.View().Index()
		must.True(t, slices.ContainsFunc(log, func(e logEntry) bool { return e.index == restoredAt }))
		for _, entry := range log {
			if entry.index <= restoredAt {
				entry.result, entry.err = statestore.Result{Index: restoredAt, Skipped: true}, nil
			}
			result, err := entry.applyTo(t, follower)
			identical(t, "the results", entry.result, result)
			identical(t, "the errors", entry.err, err)
		}
		identical(t, "the snapshots", save(t, leader.View()), save(t, follower.View()))
		probes := drawProbes(t, leader.View())
		sameAnswers(t, answers(leader.View(), probes...), answers(follower.View(), probes...))
	})
}

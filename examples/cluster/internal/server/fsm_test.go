package server

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"testing"

	"github.com/hashicorp/raft"
	"github.com/shoenig/test/must"

	"github.com/berth/berth/examples/cluster/internal/api"
	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

// replica is an fsm whose log is a list.
type replica struct {
	fsm
	appended []statestore.Entry
}

func newReplica(t *testing.T) *replica {
	r := &replica{}
	store, err := statestore.Open(statestore.Config{Log: r})
	must.NoError(t, err)
	r.store = store
	return r
}

func (r *replica) Append(_ context.Context, entries []statestore.Entry) error {
	r.appended = append(r.appended, entries...)
	return r.take(entries)
}

func (r *replica) take(entries []statestore.Entry) error {
	data, err := encodeChanges(entries)
	if err != nil {
		return err
	}
	return r.apply(&raft.Log{Data: data})
}

func (r *replica) mustCommit(t *testing.T, commands ...statestore.Command) {
	_, err := r.store.Commit(t.Context(), commands...)
	must.NoError(t, err)
}

func (r *replica) saved(t *testing.T) []byte {
	var data bytes.Buffer
	must.NoError(t, r.store.View().Save(&data))
	return data.Bytes()
}

func putNode(id volume.NodeID) statestore.Command {
	return statestore.PutNode{Node: fingerprint.Node{ID: id}}
}

type bufferSink struct {
	raft.SnapshotSink
	data bytes.Buffer
}

func (s *bufferSink) Write(p []byte) (int, error) { return s.data.Write(p) }

func TestASnapshotHoldsBothStatesAsTheyWere(t *testing.T) {
	r := newReplica(t)
	for _, id := range []uint64{7, 8} { // the first leader's stands
		r.Apply(&raft.Log{Data: encodeClusterID(id)})
	}
	r.mustCommit(t, putNode("n"))
	drain, err := encodeDrain(drainChange{Node: "n", Drained: true})
	must.NoError(t, err)
	r.Apply(&raft.Log{Data: drain})
	taken, err := r.Snapshot()
	must.NoError(t, err)
	r.mustCommit(t, statestore.RemoveNode{Node: "n"})
	var sink bufferSink
	must.NoError(t, taken.Persist(&sink))
	data := sink.data.Bytes()

	restored := newReplica(t)
	for _, bad := range [][]byte{data[:3], data[:len(data)-1], append([]byte{1}, data[1:]...)} {
		must.Error(t, restored.Restore(io.NopCloser(bytes.NewReader(bad))))
		must.Zero(t, restored.clusterID.Load()+restored.store.View().Index())
	}
	must.NoError(t, restored.Restore(io.NopCloser(bytes.NewReader(data))))
	must.Eq(t, []volume.NodeID{"n"}, restored.drains.sorted())
	must.EqOp(t, 7, restored.clusterID.Load())
	must.EqOp(t, 1, restored.store.View().Index())
	must.True(t, restored.store.View().Node("n").Known)
}

func TestAFollowerTakesASharedAppendAndSkipsARivalsEntries(t *testing.T) {
	leader := newReplica(t)
	leader.mustCommit(t, putNode("a"))
	leader.mustCommit(t, putNode("b"))
	rival := newReplica(t)
	for _, id := range []volume.NodeID{"x", "y", "z"} {
		rival.mustCommit(t, putNode(id))
	}

	follower := newReplica(t)
	must.NoError(t, follower.take(leader.appended))
	must.NoError(t, follower.take(rival.appended))
	must.Eq(t, leader.saved(t), follower.saved(t))
}

func TestARefusalKeepsItsReasonOverTwoHops(t *testing.T) {
	_, err := newReplica(t).store.Commit(t.Context(), statestore.SetNodeStatus{Node: "n", Status: fingerprint.Down})
	for range 2 {
		data, encodeErr := json.Marshal(api.ErrorOf(err))
		must.NoError(t, encodeErr)
		var received api.Error
		must.NoError(t, json.Unmarshal(data, &received))
		must.Eq(t, &volume.Refusal{Reason: volume.NodeUnknown, Node: "n"}, received.Refusal)
		err = &received
	}
	must.ErrorIs(t, err, volume.NodeUnknown)
}

func TestAnUnreadableEntryStopsTheServer(t *testing.T) {
	for _, data := range [][]byte{
		{},
		{99},
		{byte(commandsEntry), 1, 2},
		{byte(clusterIDEntry), 1, 2},
		{byte(drainEntry), 1, 2},
		{byte(changesEntry), 0x80},
		{byte(changesEntry), 3, 1, 2},
		{byte(changesEntry), 2, 1, 2},
	} {
		must.Panic(t, func() { newReplica(t).Apply(&raft.Log{Index: 1, Data: data}) })
	}
}

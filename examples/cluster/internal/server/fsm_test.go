package server

import (
	"bytes"
	"encoding/binary"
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

func applyBatch(t *testing.T, f *fsm, index uint64, commands ...statestore.Command) applied {
	batch, err := statestore.EncodeCommands(commands...)
	must.NoError(t, err)
	return f.Apply(&raft.Log{Index: index, Data: append([]byte{volumesEntry}, batch...)}).(applied)
}

type bufferSink struct {
	raft.SnapshotSink
	data bytes.Buffer
}

func (s *bufferSink) Write(p []byte) (int, error) { return s.data.Write(p) }

func TestASnapshotHoldsBothStatesAsTheyWere(t *testing.T) {
	f := &fsm{store: statestore.New()}
	for i, id := range []uint64{7, 8} { // the first leader's stands
		f.Apply(&raft.Log{Index: uint64(i + 1), Data: binary.BigEndian.AppendUint64([]byte{clusterIDEntry}, id)})
	}
	must.NoError(t, applyBatch(t, f, 3, statestore.PutNode{Node: fingerprint.Node{ID: "n"}}).err)
	taken, err := f.Snapshot()
	must.NoError(t, err)
	must.NoError(t, applyBatch(t, f, 4, statestore.RemoveNode{Node: "n"}).err)
	var sink bufferSink
	must.NoError(t, taken.Persist(&sink))
	data := sink.data.Bytes()

	restored := &fsm{store: statestore.New()}
	for _, bad := range [][]byte{data[:3], data[:len(data)-1], append([]byte{1}, data[1:]...)} {
		must.Error(t, restored.Restore(io.NopCloser(bytes.NewReader(bad))))
		must.Zero(t, restored.clusterID.Load()+restored.store.View().Index())
	}
	must.NoError(t, restored.Restore(io.NopCloser(bytes.NewReader(data))))
	must.EqOp(t, 7, restored.clusterID.Load())
	must.EqOp(t, 3, restored.store.View().Index())
	must.True(t, restored.store.View().Node("n").Known)
}

func TestARefusalKeepsItsReasonOverTwoHops(t *testing.T) {
	f := &fsm{store: statestore.New()}
	err := applyBatch(t, f, 5, statestore.SetNodeStatus{Node: "n", Status: fingerprint.Down}).err
	must.EqOp(t, 5, f.store.View().Index())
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
	for _, data := range [][]byte{{volumesEntry, 1, 2}, {99}} {
		must.Panic(t, func() { (&fsm{store: statestore.New()}).Apply(&raft.Log{Index: 1, Data: data}) })
	}
}

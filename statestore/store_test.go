package statestore_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/shoenig/test/must"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/internal/fixture"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

// withDisk returns a store with nodes n1 and n2 in zones a and b, and the exclusive CSI volume db.
func withDisk(t *testing.T) fixture.Store {
	s := fixture.NewStore(t, fixture.Node("n1", "a"), fixture.Node("n2", "b"))
	s.Do(statestore.RegisterVolume{Spec: fixture.CSI("db", volume.SingleNodeWriter)})
	return s
}

// write places a writer of db.
func write(id volume.AllocID, node volume.NodeID) statestore.Place {
	return statestore.Place{Alloc: fixture.Alloc(id, fixture.UseCSI("db", volume.SingleNodeWriter)), Node: node}
}

func TestARefusalSaysWhichCommandAndSurvivesJSON(t *testing.T) {
	s := withDisk(t)
	result, err := s.Apply(write("a", "n1"), write("b", "n2"))
	must.EqOp(t, s.View().Index(), result.Index)
	must.EqError(t, err, "command 1: in-use: request r0, volume db, node n2, plugin ebs, held by a")
	must.SliceEmpty(t, s.View().ClaimsOfAlloc("a"))

	data, _ := json.Marshal(err)
	received := new(statestore.CommandError)
	must.Zero(t, volume.ReasonOf(received))
	must.NoError(t, json.Unmarshal(data, received))
	must.ErrorIs(t, received, volume.InUse)
	must.EqError(t, received, err.Error())
}

func TestAHandoverRecordsWhenEachPhaseBegan(t *testing.T) {
	s := withDisk(t)
	must.Eq(t, []volume.AllocID{"a"}, s.Do(write("a", "n1")).Startable)
	must.SliceEmpty(t, s.Do(write("a", "n1")).Startable)
	swapped := s.Do(statestore.Stop{Alloc: "a"}, write("b", "n2"))
	must.SliceEmpty(t, swapped.Startable)
	before := s.View()
	released := s.Do(statestore.Release{Alloc: "a"})
	must.Eq(t, []volume.AllocID{"b"}, released.Startable)
	must.EqOp(t, released.Index, s.View().ClaimsOnNode("n2")[0].Since)

	for _, c := range before.ClaimsOnVolume(fixture.Key("db")) {
		must.EqOp(t, swapped.Index, c.Since)
	}
	info, _ := before.Volume(volume.Key{ID: "db"})
	must.Eq(t, []int{0, 1, 1}, []int{info.Readers, info.Writers, info.Waiting})
	must.EqOp(t, "request r0 on db is waiting: in-use, held by a", before.WaitsFor("b")[0].String())
	must.EqOp(t, statestore.Room{Free: fingerprint.Unlimited}, before.Slots("n1", "ebs"))
	must.True(t, before.PluginNeeded("n1", "ebs"))
	must.False(t, s.View().PluginNeeded("n1", "ebs"))
}

func TestApplyAtFollowsTheHostsLog(t *testing.T) {
	s := withDisk(t)
	_, err := s.ApplyAt(0, write("a", "n1"))
	must.ErrorIs(t, err, volume.Invalid)
	result, err := s.ApplyAt(10, write("a", "n1"))
	must.NoError(t, err)
	must.EqOp(t, 10, result.Index)

	result, err = s.ApplyAt(10, statestore.Release{Alloc: "a"})
	must.NoError(t, err)
	must.Eq(t, statestore.Result{Index: 10, Skipped: true}, result)

	result, err = s.ApplyAt(12, statestore.Release{Alloc: "a"}, write("b", "n9"))
	must.ErrorIs(t, err, volume.NodeUnknown)
	must.Eq(t, statestore.Result{Index: 12}, result)
	must.EqOp(t, 12, s.View().Index())
	must.True(t, s.View().CanStart("a"))
	must.EqOp(t, 13, s.Do().Index)
}

func TestAStagedBatchCommitsOnlyOnTheStateItSaw(t *testing.T) {
	s := withDisk(t)
	first, err := s.Stage(write("a", "n1"))
	must.NoError(t, err)
	second, err := s.StageAt(20, write("b", "n2"))
	must.NoError(t, err)
	must.True(t, first.View().CanStart("a"))
	must.False(t, s.View().CanStart("a"))

	result, err := second.Commit()
	must.NoError(t, err)
	must.Eq(t, statestore.Result{Index: 20, Startable: []volume.AllocID{"b"}}, result)
	for _, late := range []*statestore.Staged{first, second} {
		_, err = late.Commit()
		must.ErrorIs(t, err, volume.Stale)
	}
	beforeRestore, err := s.Stage()
	must.NoError(t, err)
	must.NoError(t, s.Restore(bytes.NewReader(s.Snapshot())))
	_, err = beforeRestore.Commit()
	must.ErrorIs(t, err, volume.Stale)
	_, err = s.StageAt(20)
	must.ErrorIs(t, err, volume.Stale)
	_, err = s.Stage(write("a", "n1"))
	must.ErrorIs(t, err, volume.InUse)
}

func TestCommitStopsWithItsContext(t *testing.T) {
	s := withDisk(t)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := s.Commit(ctx, write("a", "n1"))
	must.ErrorIs(t, err, context.Canceled)
	must.False(t, s.View().CanStart("a"))
}

type fullBackend struct{ statestore.Backend }

var errFull = errors.New("full")

func (fullBackend) With([]statestore.Change) (statestore.Backend, error) { return nil, errFull }

func TestABackendsErrorChangesNothing(t *testing.T) {
	store := statestore.NewOn(fullBackend{statestore.Tree()})
	_, err := store.ApplyAt(5, statestore.PutNode{Node: fixture.Node("n1", "a")})
	must.ErrorIs(t, err, errFull)
	must.Zero(t, store.View().Index())
	must.Zero(t, store.View().Plugin("ebs").Nodes)
}

func TestBadInputNamesItsField(t *testing.T) {
	s, huge := withDisk(t), strings.Repeat("x", 1<<20)
	db, a := fixture.Key("db"), write("a", "n1").Alloc
	for _, c := range []struct {
		command statestore.Command
		want    string
	}{
		{nil, "the command is nil"},
		{(*statestore.Stop)(nil), "the command is nil"},
		{statestore.PutNode{}, "ID is required"},
		{statestore.SetNodeStatus{Node: "n1"}, "Status must be"},
		{statestore.RemoveNode{}, "Node is required"},
		{statestore.FenceNode{Node: volume.NodeID(huge)}, "Node is longer than 512 bytes"},
		{statestore.FenceNode{Node: "n1", Epoch: 1}, "the node is at 0"},
		{statestore.UnfenceNode{}, "Node is required"},
		{statestore.CreateVolume{}, "Kind must be"},
		{statestore.CreateVolume{Spec: fixture.Host("h", "", 0)}, "Node is required"},
		{statestore.RegisterVolume{}, "Kind must be"},
		{statestore.UpdateVolume{}, "Kind must be"},
		{statestore.SetTopology{Volume: db, Topology: volume.Topology{{"": ""}}}, "Topology[0]"},
		{statestore.MoveVolume{Volume: db}, "Node is required; Path is required"},
		{statestore.MoveVolume{Volume: db, Node: "n1", Path: "/p"}, "it is a csi volume"},
		{statestore.DeleteVolume{}, "ID is required"},
		{statestore.DeregisterVolume{Volume: volume.Key{ID: huge}}, "ID is longer"},
		{statestore.Place{Node: "n1"}, "ID is required"},
		{statestore.Place{Alloc: a}, "Node is required"},
		{statestore.Import{Node: "n1"}, "ID is required"},
		{statestore.Import{Alloc: a, Node: "n1", Mounts: map[string]claims.Mounted{"r0": {}}}, `Mounts["r0"].TargetPath is required`},
		{statestore.Import{Alloc: a, Node: "n1", Mounts: map[string]claims.Mounted{"r9": {TargetPath: "/t"}}}, "names no CSI request"},
		{statestore.Mount{}, "Alloc is required"},
		{statestore.Stop{}, "Alloc is required"},
		{statestore.Release{Alloc: "a\x00"}, "Alloc holds a control character"},
		{statestore.Forget{}, "Alloc is required"},
		{statestore.Pin{}, "Replica.Job is required; Request is required; Volume.Node is required"},
		{statestore.Unpin{Replica: claims.Replica{Index: -1}}, "Index is negative"},
		{statestore.UnpinJob{Job: huge}, "Job is longer"},
		{statestore.CompleteStep{Token: claims.Token{Volume: db}, Outcome: claims.Outcome{Bytes: -1}}, "Outcome.Bytes is negative"},
		{statestore.FailStep{}, "ID is required"},
		{statestore.RetryStep{}, "ID is required"},
	} {
		refusal := s.Refuses(volume.Invalid, write("first", "n1"), c.command)
		must.ErrorContains(t, &refusal, c.want)
		must.Less(t, 500, len(refusal.Error()))
	}
	must.StrContains(t, s.Refuses(volume.Invalid, make([]statestore.Command, 100_001)...).Detail, "over the limit of 100000")
}

func TestALateFenceMissesANodeThatCameBack(t *testing.T) {
	s := withDisk(t)
	fence := statestore.FenceNode{Node: "n1", Epoch: s.View().Node("n1").Epoch}
	s.Do(fence, fence, statestore.UnfenceNode{Node: "n1"}, write("a", "n1"))
	s.Refuses(volume.Stale, fence)

	s.Do(statestore.UnfenceNode{Node: "n2"})
	s.Refuses(volume.Stale, statestore.FenceNode{Node: "n2"})
}

func TestAnAllocPlacedAnewInOneBatchIsStartable(t *testing.T) {
	s := withDisk(t)
	s.Do(write("a", "n1"))
	must.Eq(t, []volume.AllocID{"a"}, s.Do(statestore.Forget{Alloc: "a"}, write("a", "n2")).Startable)
}

func TestAClaimKeepsThePathOfAStaticVolumeThatIsNoLongerReported(t *testing.T) {
	s := withDisk(t)
	s.Report("n1", "data", false)
	s.Do(statestore.Place{Alloc: fixture.Alloc("a", fixture.UseHost("data")), Node: "n1"}, statestore.RemoveNode{Node: "n1"})
	must.EqOp(t, "/volumes/data", s.View().ClaimsOfAlloc("a")[0].Path)
}

//go:build unix

package main

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"testing"

	"github.com/hashicorp/raft"
	"github.com/shoenig/test/must"

	"github.com/berth/berth/examples/cluster/internal/api"
	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/placement"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

const leaderKills = 10

func TestThreeServersSurviveKills(t *testing.T) {
	if testing.Short() {
		t.Skip("starts three servers, and kills them for about a minute")
	}
	w := &workload{trio: startTrio(t, t.TempDir())}
	for _, disk := range exclusives {
		mustAsk[placement.Receipt](w.trio, "POST", "/v1/volumes/create", hostSpec(disk))
		w.exists.Store(disk, true)
	}
	w.settle()

	ctx, abort := context.WithCancel(t.Context())
	var clients sync.WaitGroup
	defer clients.Wait()
	defer abort()
	for i := range 5 {
		clients.Go(func() {
			w.loop(ctx, func(ctx context.Context, _ int) error { return w.schedule(ctx, fmt.Sprint("job", i), i == 0) })
		})
	}
	for _, name := range []string{"a", "b"} {
		clients.Go(func() { w.loop(ctx, func(ctx context.Context, round int) error { return w.churn(ctx, name, round) }) })
	}

	for range leaderKills {
		w.killLeader()
	}
	w.freezeLeader()
	w.leaveAFollowerBehind()
	w.progress()
	w.restartAll(syscall.SIGKILL)
	w.progress()
	w.ending.Store(true)
	clients.Wait()
	must.False(t, t.Failed())

	view := w.finalState()
	w.checkAcknowledged(view)
	w.checkDirectories(view)
	t.Logf("%d leaders killed; %d grants, %d after a handover; %d refusals; %d volumes created; %d writes in doubt; index %d",
		w.kills.Load(), w.grants.Load(), w.handovers.Load(), w.refusals.Load(), w.creates.Load(), w.doubts.Load(), view.Index())
	must.Positive(t, w.refusals.Load(), must.Sprint("the schedulers never raced"))
	must.Positive(t, w.doubts.Load(), must.Sprint("no kill caught a write in flight"))
}

func (w *workload) killLeader() {
	w.progress()
	leader := w.servers[w.leader()]
	leader.signal(syscall.SIGKILL)
	w.kills.Add(1)
	w.leader()
	leader.start()
	leader.waitForLog("msg=ready")
}

// freezeLeader deposes a leader without its knowledge. A follower must not go on waiting for it, and
// once it wakes it must not answer from what it had.
func (w *workload) freezeLeader() {
	leader := w.leader()
	frozen := w.servers[leader].cmd.Process
	follower := w.clients[(leader+1)%3]
	must.NoError(w.t, frozen.Signal(syscall.SIGSTOP))
	_, err := api.Get[api.Page](w.t.Context(), follower, "/v1/volumes?limit=1")
	if err != nil {
		must.StrNotContains(w.t, err.Error(), "deadline")
	}
	waitFor(w.t, "a write under the next leader", func() bool {
		_, err := api.Call[placement.Receipt](w.t.Context(), follower, "POST", "/v1/volumes/create", []byte(hostSpec("news")))
		return err == nil
	})
	w.exists.Store("news", true)
	must.NoError(w.t, frozen.Signal(syscall.SIGCONT))
	waitFor(w.t, "the deposed leader's answer", func() bool {
		_, err := api.Get[api.Volume](w.t.Context(), w.clients[leader], "/v1/volume/news")
		must.False(w.t, errors.Is(err, volume.NotFound))
		return err == nil
	})
}

// leaveAFollowerBehind keeps one down until no other server has the entries that it needs.
func (w *workload) leaveAFollowerBehind() {
	behind := (w.leader() + 1) % 3
	follower := w.servers[behind]
	follower.signal(syscall.SIGKILL)
	w.progress()
	missed := w.status(w.leader())
	must.Positive(w.t, missed.LastLog)
	waitFor(w.t, "compaction", func() bool {
		return w.status((behind+1)%3).FirstLog > missed.LastLog && w.status((behind+2)%3).FirstLog > missed.LastLog
	})
	waitFor(w.t, "its node to be marked down", func() bool {
		return mustAsk[[]statestore.NodeInfo](w.trio, "GET", "/v1/nodes", "")[behind].Status == fingerprint.Down
	})
	follower.start()
	follower.waitForLog("Installed remote snapshot")
	waitFor(w.t, "the follower to catch up", func() bool { return w.status(behind).Index >= missed.Index })
}

// settle waits until every node and volume is ready, and all replicas have applied the same batches.
func (w *workload) settle() {
	waitFor(w.t, "the cluster to settle", func() bool {
		for _, node := range mustAsk[[]statestore.NodeInfo](w.trio, "GET", "/v1/nodes", "") {
			if node.Status != fingerprint.Ready {
				return false
			}
		}
		for _, state := range []volume.State{volume.Pending, volume.Unavailable, volume.Failed, volume.Deleting} {
			if len(mustAsk[api.Page](w.trio, "GET", "/v1/volumes?limit=1&state="+state.String(), "").Volumes) > 0 {
				return false
			}
		}
		index := w.status(0).Index
		return index > 0 && w.status(1).Index == index && w.status(2).Index == index
	})
}

// finalState stops the servers, each of which leaves a snapshot, and checks that those are identical.
func (w *workload) finalState() *statestore.View {
	for range 5 {
		w.settle()
		w.stopAll(syscall.SIGTERM)
		first, view := w.snapshot(0)
		second, secondView := w.snapshot(1)
		third, thirdView := w.snapshot(2)
		if view.Index() == secondView.Index() && view.Index() == thirdView.Index() && slices.Collect(view.Steps()) == nil {
			must.True(w.t, bytes.Equal(first, second) && bytes.Equal(first, third), must.Sprint("the snapshots differ"))
			return view
		}
		w.restartAll(syscall.SIGKILL) // a last report was on its way while they were stopping
	}
	w.t.Fatal("the replicas never stopped at one index")
	return nil
}

func (w *workload) snapshot(server int) ([]byte, *statestore.View) {
	files, err := raft.NewFileSnapshotStore(w.servers[server].dir, 1, io.Discard)
	must.NoError(w.t, err)
	list, err := files.List()
	must.NoError(w.t, err)
	must.SliceNotEmpty(w.t, list)
	_, file, err := files.Open(list[0].ID)
	must.NoError(w.t, err)
	data, err := io.ReadAll(file)
	must.NoError(w.t, err)
	must.NoError(w.t, file.Close())
	const header = 16
	drains := 4 + binary.BigEndian.Uint32(data[header:])
	store := statestore.New()
	must.NoError(w.t, store.Restore(bytes.NewReader(data[header+drains:])))
	return data, store.View()
}

func (w *workload) checkAcknowledged(view *statestore.View) {
	var want, got []string
	for id, exists := range w.exists.Range {
		if exists.(bool) {
			want = append(want, id.(string))
		}
	}
	for v := range view.Volumes(statestore.Filter{}) {
		got = append(got, v.Spec.ID)
	}
	slices.Sort(want)
	must.Eq(w.t, want, got)
	for alloc := range w.released.Range {
		must.SliceEmpty(w.t, view.ClaimsOfAlloc(alloc.(volume.AllocID)))
	}
}

func (w *workload) checkDirectories(view *statestore.View) {
	for i, id := range trioIDs {
		var want []string
		for v := range view.Volumes(statestore.Filter{Node: id}) {
			want = append(want, v.Status.Path)
		}
		var got []string
		dir := filepath.Join(w.servers[i].dir, "volumes")
		entries, err := os.ReadDir(dir)
		must.NoError(w.t, err)
		for _, entry := range entries {
			got = append(got, filepath.Join(dir, entry.Name()))
		}
		must.SliceNotEmpty(w.t, got)
		must.Eq(w.t, want, got)
	}
	must.SliceEmpty(w.t, slices.Collect(view.Orphans()))
}

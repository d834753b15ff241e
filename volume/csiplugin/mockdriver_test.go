//go:build mockdriver

package csiplugin_test

import (
	"bufio"
	"context"
	"io"
	"maps"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/shoenig/test/must"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/statestore/runner"
	"github.com/berth/berth/volume"
	"github.com/berth/berth/volume/csiplugin"
)

// mockHost is a store and a runner on the mock driver of kubernetes-csi/csi-test.
type mockHost struct {
	*csiplugin.Client
	t     *testing.T
	ctx   context.Context
	dir   string
	store *statestore.Store

	mu        sync.Mutex
	performed []string
}

func startMockDriver(t *testing.T, flags string) (endpoint string) {
	endpoint = "unix://" + socketPath(t, "csi.sock")
	driver := exec.CommandContext(t.Context(), "mock-driver", strings.Fields(flags)...)
	driver.Env = []string{"CSI_ENDPOINT=" + endpoint}
	log, err := driver.StderrPipe()
	must.NoError(t, err)
	must.NoError(t, driver.Start(), must.Sprint("docs/csi.md says how to install mock-driver"))
	t.Cleanup(func() { _ = driver.Wait() }) // it has been killed
	for lines := bufio.NewScanner(log); lines.Scan(); t.Log(lines.Text()) {
		if strings.Contains(lines.Text(), "mock driver started") {
			go io.Copy(io.Discard, log) //nolint:errcheck // only keeps the pipe from filling
			return endpoint
		}
	}
	t.Fatal("mock-driver ended before it listened")
	return ""
}

func newMockHost(t *testing.T, flags string) *mockHost {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	h := &mockHost{t: t, ctx: ctx, dir: t.TempDir(), store: statestore.New()}
	h.Client = newClient(t, csiplugin.Config{Endpoint: startMockDriver(t, flags), MountDir: h.dir})
	ended := make(chan error)
	go func() { ended <- runner.Runner{Store: h.store, Commit: h.store.Commit, Performer: h}.Run(ctx) }()
	t.Cleanup(func() {
		cancel()
		must.NoError(t, <-ended)
	})
	node := fingerprint.Node{ID: "n1"}
	must.NoError(t, h.FingerprintNode(ctx, &node))
	must.NoError(t, h.FingerprintController(ctx, &node))
	h.settle(statestore.PutNode{Node: node})
	return h
}

func (h *mockHost) Perform(ctx context.Context, step claims.Step) (claims.Outcome, error) {
	h.mu.Lock()
	h.performed = append(h.performed, step.Token.Kind.String())
	h.mu.Unlock()
	return h.Client.Perform(ctx, step)
}

// settle applies commands, and waits until no step is due. None may fail.
func (h *mockHost) settle(commands ...statestore.Command) *statestore.View {
	h.t.Helper()
	_, err := h.store.Apply(commands...)
	for view := h.store.View(); ; view, err = h.store.WaitChange(h.ctx, view.Index()) {
		must.NoError(h.t, err)
		due := slices.Collect(view.Steps())
		if len(due) == 0 {
			return view
		}
		must.Eq(h.t, claims.Failure{}, due[0].Failure)
	}
}

// listed returns the driver's own record of a volume. Its context has a key for each mount.
func (h *mockHost) listed(externalID string) (csiplugin.Listed, bool) {
	all, err := h.ListVolumes(h.ctx)
	must.NoError(h.t, err)
	if i := slices.IndexFunc(all, func(v csiplugin.Listed) bool { return v.ExternalID == externalID }); i >= 0 {
		return all[i], true
	}
	return csiplugin.Listed{}, false
}

func TestMockDriverWholeCycle(t *testing.T) {
	const small, large = 1 << 30, 2 << 30
	for flags, steps := range map[string]string{
		"-attach-limit 1":                                     "create attach stage publish expand unpublish unstage detach delete",
		"-enable-topology -node-expand-required":              "create attach stage publish expand expand-node unpublish unstage detach delete",
		"-disable-attach -node-expand-required":               "create stage publish expand expand-node unpublish unstage delete",
		"-disable-controller-expansion -node-expand-required": "create attach stage publish expand expand-node unpublish unstage detach delete",
		"-disable-online-expansion":                           "create expand attach stage publish unpublish unstage detach delete",
	} {
		t.Run(flags, func(t *testing.T) {
			h := newMockHost(t, flags)
			report := h.store.View().Node("n1").Fingerprint.CSINodes["ebs"]
			spec := stepOf(claims.Create).Volume.Spec
			spec.MinBytes, spec.MaxBytes = small, 0
			v, _ := h.settle(statestore.CreateVolume{Spec: spec}).Volume(spec.Key())
			must.Eq(t, volume.Ready, v.Status.State)
			must.Eq(t, small, v.Status.Bytes)
			must.Eq(t, strings.Contains(flags, "topology"), !v.Status.Topology.Reaches(volume.Segments{"zone": "elsewhere"}))
			id := v.Status.ExternalID
			spec.MinBytes = large
			if strings.Contains(flags, "-disable-online-expansion") {
				// The driver takes a volume that was ever attached to be attached still.
				h.settle(statestore.UpdateVolume{Spec: spec})
			}

			alloc := claims.Alloc{ID: "web-1", Requests: []volume.Request{{Name: "data", Kind: volume.CSI, Source: spec.ID, Access: volume.SingleNodeWriter}}}
			view := h.settle(statestore.Place{Alloc: alloc, Node: "n1"}, statestore.Mount{Alloc: alloc.ID})
			must.True(t, view.CanStart(alloc.ID))
			target := view.ClaimsOfAlloc(alloc.ID)[0].Path
			must.DirExists(t, target)

			h.settle(statestore.UpdateVolume{Spec: spec})
			sizeKey := path.Join(report.ExternalNodeID, target, "size")
			if listed, _ := h.listed(id); report.Expands {
				must.Eq(t, strconv.FormatInt(large, 10), listed.Context[sizeKey])
			}

			v, _ = h.settle(statestore.Release{Alloc: alloc.ID}).Volume(spec.Key())
			must.Eq(t, large, v.Status.Bytes)
			listed, _ := h.listed(id)
			maps.DeleteFunc(listed.Context, func(key, _ string) bool { return key == sizeKey })
			must.Eq(t, v.Status.Context, listed.Context)
			left, err := filepath.Glob(filepath.Join(h.dir, "*", "*"))
			must.NoError(t, err)
			must.SliceEmpty(t, left)

			_, inStore := h.settle(statestore.DeleteVolume{Volume: spec.Key()}).Volume(spec.Key())
			_, inDriver := h.listed(id)
			must.False(t, inStore || inDriver)
			must.Eq(t, steps, strings.Join(h.performed, " "))
		})
	}
}

func TestMockDriverValidates(t *testing.T) {
	h, spec := newMockHost(t, ""), registered()
	must.ErrorIs(t, h.ValidateVolume(h.ctx, spec), volume.NotFound)
	existing, err := h.ListVolumes(h.ctx)
	must.NoError(t, err)
	must.SliceNotEmpty(t, existing)
	spec.ExternalID, spec.Context = existing[0].ExternalID, existing[0].Context
	must.NoError(t, h.ValidateVolume(h.ctx, spec))
}

func TestMockDriverSnapshotsAndCapacity(t *testing.T) {
	h, spec := newMockHost(t, ""), specOf("db")
	h.settle(statestore.CreateVolume{Spec: spec})
	key := volume.Key{ID: "nightly"}
	snapshot, _ := h.settle(statestore.TakeSnapshot{Spec: volume.SnapshotSpec{ID: key.ID, Source: spec.ID}}).Snapshot(key)
	must.Eq(t, volume.SnapshotReady, snapshot.Status.State)
	spec.ID, spec.FromSnapshot = "restored", key.ID
	restored, _ := h.settle(statestore.CreateVolume{Spec: spec}).Volume(spec.Key())
	must.Eq(t, volume.Ready, restored.Status.State)
	must.StrContains(t, restored.Status.Message, "named another source") // the driver gives the snapshot's place in its list for its ID

	byID := volume.SnapshotSpec{ID: key.ID, Plugin: "ebs", ExternalID: snapshot.Status.ExternalID}
	_, err := h.FindSnapshot(h.ctx, byID)
	must.NoError(t, err)
	h.settle(statestore.DeleteSnapshot{Snapshot: key})
	_, err = h.FindSnapshot(h.ctx, byID)
	must.ErrorIs(t, err, volume.NotFound)

	pool, err := h.Capacity(h.ctx, csiplugin.Pool{})
	must.NoError(t, err)
	must.Positive(t, pool.FreeBytes)
}

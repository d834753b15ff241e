// These tests join the files of docs/recipes.md, in a module outside the checkout.
package recipes

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/shoenig/test/must"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/statestore/storetest/memplugin"
	"github.com/berth/berth/volume"
)

func exited() error { return nil }

func TestOnlyPerAllocReplicasShareANode(t *testing.T) {
	c := newCluster(t)
	must.NotEqOp(t, c.start(Database(0, LocalData)).Node, c.start(Database(1, LocalData)).Node)
	must.Zero(t, c.match(Database(2, LocalData)).Explain().Feasible)
	must.EqOp(t, c.start(Database(3, NetworkData)).Node, c.start(Database(4, NetworkData)).Node)
}

func TestScratchSpaceGoesWithItsAlloc(t *testing.T) {
	c := newCluster(t)
	claim := c.start(BatchTask("task"))
	must.Len(t, 1, c.storage.Disks())
	c.commit(statestore.Release{Alloc: "task"})
	must.NoError(t, WaitGone(c.ctx, c.store, claim.Volume.Key))
	must.SliceEmpty(t, c.storage.Disks())
}

func TestARestartReleasesOnlyWhatIsKnownNotToRun(t *testing.T) {
	c := newCluster(t)
	for _, id := range []volume.AllocID{"exited", "running", "silent"} {
		c.start(BatchTask(id))
	}
	kept, err := Resume(c.ctx, c.store, func(_ volume.NodeID, id volume.AllocID) (bool, error) {
		if id == "silent" {
			return false, errors.New("the node does not answer")
		}
		return id == "running", nil
	})
	must.NoError(t, err)
	must.Len(t, 2, kept)
	must.Eq(t, kept, slices.Collect(c.store.View().Allocs()))
	must.True(t, c.store.View().Ended("exited"))
}

func TestARollingUpdateKeepsTheData(t *testing.T) {
	for _, data := range []volume.Request{LocalData, NetworkData} {
		c := newCluster(t)
		old, successor := c.startAndWrite(0, data), Database(0, data)
		must.NoError(t, Replace(c.ctx, c.store, old.Alloc, successor, func() error {
			must.False(t, c.store.View().MayStart(successor))
			return nil
		}))
		claim := c.store.View().ClaimsOfAlloc(successor.ID)[0]
		must.EqOp(t, old.Node, claim.Node)
		must.EqOp(t, "rows", c.disk(claim).Data)
	}
}

func TestGrowing(t *testing.T) {
	c := newCluster(t)
	first, second := c.start(Database(0, NetworkData)), c.start(Database(1, LocalData))
	must.NoError(t, GrowDatabase(c.ctx, c.store, 20*volume.GiB))
	c.settle()
	must.NoError(t, GrowVolume(c.ctx, c.store, c.volume(first), 30*volume.GiB))
	c.settle()
	must.EqOp(t, 30*volume.GiB, c.volume(first).Status.Bytes)
	must.EqOp(t, 20*volume.GiB, c.volume(second).Status.Bytes)
}

func TestDeletingAJobKeepsWhatIsNotToBeReclaimed(t *testing.T) {
	c := newCluster(t)
	reclaimed, kept := c.startAndWrite(0, NetworkData), c.startAndWrite(1, LocalData)
	must.NoError(t, DeleteJob(c.ctx, c.store, "", "db", false))
	c.commit(statestore.Release{Alloc: reclaimed.Alloc}, statestore.Release{Alloc: kept.Alloc})
	c.settle()
	must.Len(t, 1, c.storage.Disks())

	returned := c.start(Database(1, LocalData))
	must.EqOp(t, "rows", c.disk(returned).Data)
	must.NoError(t, DeleteJob(c.ctx, c.store, "", "db", true))
	c.commit(statestore.Release{Alloc: returned.Alloc})
	c.settle()
	must.SliceEmpty(t, c.storage.Disks())
}

func TestADrain(t *testing.T) {
	c := newCluster(t)
	network, local := c.startAndWrite(0, NetworkData), c.startAndWrite(1, LocalData)
	allocs, err := BeginDrain(c.ctx, c.store, "n1")
	must.NoError(t, err)
	must.SliceContainsAll(t, []volume.AllocID{network.Alloc, local.Alloc}, allocs)
	must.NoError(t, Replace(c.ctx, c.store, network.Alloc, Database(0, NetworkData), exited))
	must.ErrorIs(t, Replace(c.ctx, c.store, local.Alloc, Database(1, LocalData), exited), volume.NodeNotReady)
	must.False(t, Drained(c.store.View(), "n1"))

	c.commit(statestore.Release{Alloc: local.Alloc})
	must.NoError(t, c.storage.AddDisk(memplugin.Disk{ID: memplugin.HostDisk("n2", "/copy"), Data: "copied rows"}))
	must.NoError(t, RecordMove(c.ctx, c.store, c.volume(local), "n2", "/copy"))
	c.settle()
	must.EqOp(t, "copied rows", c.disk(c.start(Database(1, LocalData))).Data)
	must.True(t, Drained(c.store.View(), "n1"))
}

func TestADeadNode(t *testing.T) {
	c := newCluster(t)
	c.startAndWrite(0, NetworkData)
	c.startAndWrite(1, LocalData)
	must.NoError(t, FailOver(c.ctx, c.store, "n1", func() error {
		must.Zero(t, c.match(Database(0, NetworkData)).Explain().Feasible)
		return c.storage.PowerOff("n1")
	}))
	must.EqOp(t, "rows", c.disk(c.start(Database(0, NetworkData))).Data)
	must.Zero(t, c.match(Database(1, LocalData)).Explain().Feasible)

	must.NoError(t, c.storage.Reboot(c.ctx, "n1"))
	must.NoError(t, Readmit(c.ctx, c.store, c.store.View().Node("n1")))
	must.EqOp(t, "rows", c.disk(c.start(Database(1, LocalData))).Data)
}

func TestADeadDiskOnALiveNode(t *testing.T) {
	c := newCluster(t)
	claim := c.startAndWrite(0, LocalData)
	must.NoError(t, c.storage.SetProblem(c.ctx, "n1", "pgdata", "the directory is gone"))
	c.commit(statestore.Release{Alloc: claim.Alloc})
	must.Zero(t, c.match(Database(0, LocalData)).Explain().Feasible)
	must.NoError(t, RecoverDisk(c.ctx, c.store, c.volume(claim), true))
	c.settle()
	must.EqOp(t, claim.Volume, c.start(Database(0, LocalData)).Volume)
}

func TestANodeThatIsGoneForGood(t *testing.T) {
	c := newCluster(t)
	c.startAndWrite(0, LocalData)
	must.NoError(t, FailOver(c.ctx, c.store, "n1", func() error { return c.storage.PowerOff("n1") }))
	must.NoError(t, GiveUpNode(c.ctx, c.store, "n1"))
	claim := c.start(Database(0, LocalData))
	must.EqOp(t, "n2", claim.Node)
	must.EqOp(t, "", c.disk(claim).Data)
}

func TestBackupAndRestore(t *testing.T) {
	c := newCluster(t)
	claim := c.startAndWrite(0, NetworkData)
	overwrite := func() { must.NoError(t, c.storage.Write(c.disk(claim).ID, "later rows")) }
	snapshot, err := BackUp(c.ctx, c.store, claim.Volume.Key, "monday", overwrite)
	must.NoError(t, err)
	_, err = Restore(c.ctx, c.store, snapshot, "restored")
	must.NoError(t, err)
	reader := claims.Alloc{ID: "reader", Requests: []volume.Request{volume.CSIRequest("data", "restored", volume.SingleNodeWriter)}}
	must.EqOp(t, "rows", c.disk(c.start(reader)).Data)
	must.EqOp(t, "later rows", c.disk(claim).Data)
}

func TestRetiringABackend(t *testing.T) {
	c := newCluster(t)
	claim := c.start(Database(0, NetworkData))
	left, err := RetireBackend(c.ctx, c.store, "ebs")
	must.NoError(t, err)
	must.Eq(t, []statestore.VolumeInfo{c.volume(claim)}, left)
	must.ErrorIs(t, c.match(Database(1, NetworkData)).Explain(), volume.Paused)
	must.NoError(t, Replace(c.ctx, c.store, claim.Alloc, Database(0, NetworkData), exited))
}

func TestTheAuditFindsEachKindOfTrouble(t *testing.T) {
	c := newCluster(t)
	orphaned, unused := c.start(Database(0, LocalData)), c.start(Database(1, NetworkData))
	c.commit(statestore.Release{Alloc: orphaned.Alloc}, statestore.Release{Alloc: unused.Alloc})
	c.commit(statestore.DeregisterVolume{Volume: orphaned.Volume.Key, Force: true})
	c.settle()
	c.storage.Inject(memplugin.Fault{Step: claims.Create})
	c.commit(statestore.Place{Alloc: BatchTask("task"), Node: "n2"})

	audit := func(now time.Time) []string {
		var report strings.Builder
		Audit(&report, c.store.View(), now)
		var subjects []string
		for line := range strings.Lines(report.String()) {
			subjects = append(subjects, strings.Fields(line)[0])
		}
		return subjects
	}
	must.Eq(t, []string{"node"}, audit(time.Time{}.AddDate(2000, 0, 0)))
	must.Eq(t, []string{"alloc", "step", "volume", "node"}, audit(time.Now().AddDate(1, 0, 0)))
}

func TestMovingFromNomad(t *testing.T) {
	const file = `
type        = "csi"
id          = "pgdata[0]"
plugin_id   = "ebs"
external_id = "vol-1"
capability { access_mode = "single-node-writer" }
`
	c := newCluster(t)
	must.NoError(t, c.storage.AddDisk(memplugin.Disk{ID: memplugin.CSIDisk("vol-1"), Data: "old rows"}))
	warnings, err := Register(c.ctx, c.store, "db.hcl", strings.NewReader(file))
	must.NoError(t, err)
	must.SliceEmpty(t, warnings)
	must.EqOp(t, "old rows", c.disk(c.start(Database(0, NetworkData))).Data)
	must.Len(t, 1, slices.Collect(c.store.View().Volumes(statestore.Filter{})))
}

//go:build linux

package realmounts

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"github.com/shoenig/test"
	"github.com/shoenig/test/must"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/berth/berth/volume"
)

// A clone and a restore hold what their source held when it was copied, and every image counts against the limit.
func TestLoopCSICopiesVolumes(t *testing.T) {
	onEachFileSystem(t, 6, func(t *testing.T, d driver) {
		c := startCluster(t, d)
		original := c.startReplica(0, "n2")
		id := original.volume().Status.ExternalID
		conn, err := grpc.NewClient("unix://"+c.machines["n2"].socket(), grpc.WithTransportCredentials(insecure.NewCredentials()))
		must.NoError(t, err)
		defer func() { test.NoError(t, conn.Close()) }()
		controller := csi.NewControllerClient(conn)

		stats, err := csi.NewNodeClient(conn).NodeGetVolumeStats(t.Context(), &csi.NodeGetVolumeStatsRequest{VolumeId: id, VolumePath: original.path()})
		must.NoError(t, err)
		must.Eq(t, original.fileSystemBytes(), stats.Usage[0].Total)

		taken, err := controller.CreateSnapshot(t.Context(), &csi.CreateSnapshotRequest{Name: "early", SourceVolumeId: id})
		must.NoError(t, err)
		must.NoError(t, os.WriteFile(filepath.Join(original.path(), replicaFile), []byte("later"), 0o600))

		restore := &replica{cluster: c, index: 1, node: "n2", template: volume.Template{SnapshotID: taken.Snapshot.SnapshotId}}
		clone := &replica{cluster: c, index: 2, node: "n2", template: volume.Template{CloneID: id, MinBytes: 2 * d.diskBytes}}
		restore.place()
		clone.place()
		c.settle()
		must.Eq(t, original.ownBytes(), restore.read())
		must.Eq(t, "later", clone.read())
		must.Greater(t, d.diskBytes, clone.fileSystemBytes())

		room, err := controller.GetCapacity(t.Context(), &csi.GetCapacityRequest{})
		must.NoError(t, err)
		must.Eq(t, d.diskBytes, room.AvailableCapacity)

		_, err = controller.DeleteSnapshot(t.Context(), &csi.DeleteSnapshotRequest{SnapshotId: taken.Snapshot.SnapshotId})
		must.NoError(t, err)
		c.tearDown()
	})
}

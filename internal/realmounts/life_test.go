//go:build linux

package realmounts

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/shoenig/test/must"

	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
	"github.com/berth/berth/volume/csiplugin"
)

func usage(t *testing.T, c *cluster) {
	const written = 1 << 20
	r := c.startReplica(0, "n2")
	before := r.usage()
	must.Positive(t, before.Bytes.Total)
	must.Between(t, 0, before.Bytes.Free, before.Bytes.Total)
	if !c.driver.sized {
		return // the figures are those of a file system that others write too
	}
	must.Eq(t, r.fileSystemBytes(), before.Bytes.Total)

	must.NoError(t, os.WriteFile(filepath.Join(r.path(), "filler"), make([]byte, written), 0o600))
	after := r.usage()
	must.GreaterEq(t, before.Bytes.Used+written, after.Bytes.Used)
	must.LessEq(t, before.Bytes.Free-written, after.Bytes.Free)
	if before.Inodes.Total > 0 {
		must.Eq(t, before.Inodes.Used+1, after.Inodes.Used)
	}
}

// usage asks the replica's node how full its volume is.
func (r *replica) usage() volume.Usage {
	mount, err := csiplugin.FindMount(r.store.View(), r.volume().Spec.Key())
	must.NoError(r.t, err)
	usage, err := r.machines[mount.Node].client.Load().Usage(r.t.Context(), mount)
	r.needs("volume statistics", err)
	return usage
}

func capacity(t *testing.T, c *cluster) {
	if c.driver.disksPerNode == 0 {
		c.lacks("a limit on its bytes")
	}
	room := int64(c.driver.disksPerNode) * c.driver.diskBytes
	must.Eq(t, []int64{room, room, room}, c.reportPools())

	// No report follows these placements, so only their reservations can tell that the node is full.
	full := nodeIDs[0]
	for index := range c.driver.disksPerNode {
		(&replica{cluster: c, index: index, node: full}).place()
	}
	next := &replica{cluster: c, index: c.driver.disksPerNode}
	must.Eq(t, nodeIDs[1:], next.feasibleNodes())

	c.settle()
	must.Eq(t, []int64{0, room, room}, c.reportPools())
	must.Eq(t, nodeIDs[1:], next.feasibleNodes())
	c.startReplica(next.index, next.feasibleNodes()[0]).expectOwnBytes()
}

// reportPools has the driver's pools reported, and returns the free bytes that the store then has for each, least first.
func (c *cluster) reportPools() []int64 {
	err := csiplugin.ReportPools(c.t.Context(), csiplugin.PoolSurvey{
		Store: c.store, Commit: c.store.Commit, Plugin: plugin, Parameters: []map[string]string{c.driver.parameters},
		Ask: func(ctx context.Context, node volume.NodeID, pool csiplugin.Pool) (fingerprint.StoragePool, error) {
			return c.machines[node].client.Load().Capacity(ctx, pool)
		},
	})
	c.needs("reports of capacity", err)
	var free []int64
	for pool := range c.store.View().Pools() {
		free = append(free, pool.FreeBytes)
	}
	slices.Sort(free)
	return free
}

func restore(t *testing.T, c *cluster) {
	original := c.startReplica(0, "n2")
	spec := volume.SnapshotSpec{ID: "early", Source: original.volume().Spec.ID}
	_, err := c.store.Apply(statestore.TakeSnapshot{Spec: spec})
	c.needs("snapshots", err)
	c.settle()
	original.write("later")

	restored := original.startCopy(volume.Template{FromSnapshot: spec.ID})
	must.Eq(t, original.ownBytes(), restored.read())
	must.Eq(t, "later", original.read())
}

func clone(t *testing.T, c *cluster) {
	original := c.startReplica(0, "n2")
	if !c.store.View().Node(original.node).Fingerprint.CSIControllers[plugin].Clones {
		c.lacks("clones")
	}
	copied := original.startCopy(volume.Template{FromVolume: original.volume().Spec.ID})
	must.Eq(t, original.ownBytes(), copied.read())
	copied.write("changed")
	original.expectOwnBytes()
}

// startCopy starts the next replica on this one's node, with a volume of twice the size that has a source.
func (r *replica) startCopy(template volume.Template) *replica {
	template.MinBytes = 2 * r.driver.diskBytes
	copied := &replica{cluster: r.cluster, index: r.index + 1, node: r.node, template: template}
	if r.driver.nodeLocal {
		must.Eq(r.t, []volume.NodeID{r.node}, copied.feasibleNodes())
	}
	copied.place()
	r.settle()
	if r.driver.sized {
		must.Greater(r.t, r.driver.diskBytes, copied.fileSystemBytes())
	}
	return copied
}

package strictcsi_test

import (
	"context"
	"time"

	"github.com/shoenig/test/must"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/statestore/runner"
	"github.com/berth/berth/volume"
	"github.com/berth/berth/volume/csiplugin"
)

// The one job whose replicas have volumes of their own.
const (
	job      = "db"
	replicas = 2
)

func (c *chaos) placeScratch() bool {
	request := templateRequest()
	request.Scratch = true
	return c.placeAfter(claims.Alloc{Requests: []volume.Request{request}}, c.anyNode())
}

func (c *chaos) placeReplica() bool {
	request := templateRequest()
	request.PerAlloc = true
	request.Template.Reclaim = !c.oneIn(3)
	alloc := claims.Alloc{Job: job, Index: c.dice.IntN(replicas), Requests: []volume.Request{request}}
	return c.placeAfter(alloc, c.anyNode())
}

func (c *chaos) retire() bool {
	firstIndex := c.dice.IntN(replicas)
	c.apply(statestore.Retire{Job: job, FirstIndex: firstIndex})
	c.ledger.noteRetirement(firstIndex)
	return true
}

func (c *chaos) deleteWhenIdle() bool {
	return withAny(c.dice, c.volumes(), func(v statestore.VolumeInfo) bool { return c.tryDelete(v, true) })
}

// takeSnapshot takes one, and at times tries to delete its source at once. A snapshot may have a volume's key.
func (c *chaos) takeSnapshot() bool {
	return withAny(c.dice, c.volumes(), func(source statestore.VolumeInfo) bool {
		spec := volume.SnapshotSpec{Namespace: source.Spec.Namespace, ID: pick(c.dice, "db", "nightly"), Source: source.Spec.ID}
		if !c.try(statestore.TakeSnapshot{Spec: spec}) {
			return false
		}
		if c.oneIn(4) {
			c.pass(time.Millisecond)
			c.tryDelete(source, c.oneIn(2))
		}
		return true
	})
}

// restore makes a volume from a snapshot, and at times tries to delete that at once.
func (c *chaos) restore() bool {
	return withAny(c.dice, c.snapshots(), func(source volume.Snapshot) bool {
		if !c.startRestore(source) {
			return false
		}
		if c.oneIn(3) {
			c.pass(time.Millisecond)
			c.tryDeleteSnapshot(source)
		}
		return true
	})
}

func (c *chaos) startRestore(source volume.Snapshot) bool {
	if c.oneIn(2) {
		request := templateRequest()
		request.Scratch = true
		request.Template.FromSnapshot = source.Spec.ID
		request.Template.MinBytes = 0
		return c.placeAfter(claims.Alloc{Namespace: source.Spec.Namespace, Requests: []volume.Request{request}}, c.anyNode())
	}
	spec := c.newSpec()
	spec.Namespace = source.Spec.Namespace
	spec.ID = "restored"
	spec.FromSnapshot = source.Spec.ID
	spec.MinBytes = pick(c.dice, 0, volumeBytes, source.Status.Bytes)
	return c.try(statestore.CreateVolume{Spec: spec})
}

func (c *chaos) deleteSnapshot() bool { return withAny(c.dice, c.snapshots(), c.tryDeleteSnapshot) }

func (c *chaos) drawMutableParameters() map[string]string {
	return map[string]string{pick(c.dice, "tier", "speed"): pick(c.dice, "low", "medium", "high")}
}

func (c *chaos) modify() bool {
	return withAny(c.dice, c.volumes(), func(v statestore.VolumeInfo) bool {
		v.Spec.MutableParameters = c.drawMutableParameters()
		return c.try(statestore.UpdateVolume{Spec: v.Spec})
	})
}

// requireModified holds once no step is due. The plugin may have more parameters, from a call whose reply was lost.
func (c *chaos) requireModified(v statestore.VolumeInfo) {
	inForce := c.plugin.MutableParameters(v.Status.ExternalID)
	for key, value := range v.Spec.MutableParameters {
		must.Eq(c.t, value, inForce[key], must.Sprintf("%s of %s, at the plugin", key, v.Spec.Key()))
		must.Eq(c.t, value, v.Status.MutableParameters[key], must.Sprintf("%s of %s, in the status", key, v.Spec.Key()))
	}
}

// reportPools reports whether every pool was reported. That fails while a controller is off, or if the plugin cannot say.
func (c *chaos) reportPools() bool {
	ask := func(ctx context.Context, node volume.NodeID, pool csiplugin.Pool) (fingerprint.StoragePool, error) {
		m := c.running(node)
		if m == nil {
			return fingerprint.StoragePool{}, runner.ErrNotReached
		}
		return m.agent.controller.Capacity(ctx, pool)
	}
	survey := csiplugin.PoolSurvey{Store: c.store, Commit: c.commit, Plugin: pluginID, Ask: ask}
	return csiplugin.ReportPools(c.t.Context(), survey) == nil
}

package storetest

import (
	"slices"

	"pgregory.net/rapid"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

// This file draws the commands of a volume's later life, and those that limit new volumes.

func (s *scene) lifeCommands() []weighted[commandDraw] {
	paused := where(s.volumes, func(v statestore.VolumeInfo) bool { return v.Status.Paused || v.Status.DeleteWhenIdle })
	cordons := slices.Collect(s.view.Cordons())
	return []weighted[commandDraw]{
		{1, s.pause},
		{1 + 2*min(len(paused), 2), func(t *rapid.T) statestore.Command { return s.resume(t, paused) }},
		{2, s.retire},
		{2, s.growJob},
		{1, func(t *rapid.T) statestore.Command { return s.cordon(t) }},
		{1 + 2*min(len(cordons), 2), func(t *rapid.T) statestore.Command {
			return statestore.Uncordon(mostly(t, cordons, []statestore.Cordon{s.cordon(t)}))
		}},
		{2, s.setQuota},
		{4, s.reportPool},
		{1, s.removePool},
		{1, func(*rapid.T) statestore.Command { return statestore.SetClock{Now: volume.Timestamp(s.view.Index())} }},
	}
}

func (s *scene) pause(t *rapid.T) statestore.Command {
	key := s.volumeOf(t, 0)
	return statestore.PauseVolume{Volume: key, Incarnation: s.incarnationOf(t, key)}
}

func (s *scene) resume(t *rapid.T, paused []statestore.VolumeInfo) statestore.Command {
	key := s.volumeOf(t, 0)
	if len(paused) > 0 && !chance(t, 15) {
		key = pick(t, paused).Spec.Key()
	}
	return statestore.ResumeVolume{Volume: key, Incarnation: s.incarnationOf(t, key)}
}

// owner mostly draws a replica that owns a volume, with the request that made it the owner.
func (s *scene) owner(t *rapid.T) (claims.Replica, string) {
	owned := where(s.volumes, func(v statestore.VolumeInfo) bool { return v.Status.Owner.Job != "" })
	if len(owned) == 0 || chance(t, 15) {
		return s.replica(t), requestIDs[0]
	}
	status := pick(t, owned).Status
	return status.Owner, status.OwnerRequest
}

func drawGroup(t *rapid.T, usual string) string { return oneOf(t, usual, "", usual, "", "other") }

func (s *scene) retire(t *rapid.T) statestore.Command {
	replica, _ := s.owner(t)
	return statestore.Retire{Namespace: replica.Namespace, Job: replica.Job, Group: drawGroup(t, replica.Group), FirstIndex: below(t, 2)}
}

func (s *scene) growJob(t *rapid.T) statestore.Command {
	replica, request := s.owner(t)
	least := gib + drawBytes(t)
	return statestore.GrowJob{
		Namespace: replica.Namespace, Job: replica.Job, Group: drawGroup(t, replica.Group), Request: request,
		MinBytes: least, MaxBytes: maybe(t, 40, least+gib),
	}
}

func (s *scene) cordon(t *rapid.T) statestore.Cordon {
	return statestore.Cordon{Plugin: oneOf(t, csiPlugins[0], hostPlugins[0]), Node: maybe(t, 70, s.node(t))}
}

// setQuota draws limits close to what the namespace uses, or none.
func (s *scene) setQuota(t *rapid.T) statestore.Command {
	namespace := drawNamespace(t)
	used := s.view.Consumption(namespace)
	return statestore.SetQuota{
		Namespace: namespace,
		Volumes:   maybe(t, 30, max(used.Volumes+below(t, 4)-1, 0)),
		Bytes:     maybe(t, 35, max(used.Bytes+drawBytes(t)-gib, 0)),
	}
}

// storagePool draws a pool that has been reported, or else one for everywhere, a zone or a node's place.
func (s *scene) storagePool(t *rapid.T) statestore.PoolInfo {
	if reported := slices.Collect(s.view.Pools()); len(reported) > 0 && chance(t, 45) {
		return pick(t, reported)
	}
	pool := statestore.PoolInfo{Plugin: mostly(t, csiPlugins[:1], csiPlugins)}
	pool.Parameters = maybe(t, 50, drawMap(t))
	if places := s.topology(t); len(places) > 0 {
		pool.Place = places[0]
	}
	return pool
}

func (s *scene) reportPool(t *rapid.T) statestore.Command {
	pool := s.storagePool(t)
	pool.FreeBytes = 2 * drawBytes(t)
	pool.LargestVolume = maybe(t, 20, drawBytes(t))
	age := min(oneOf[uint64](t, 0, 0, 1, 10, 40), s.view.Index())
	return statestore.ReportPool{Plugin: pool.Plugin, Pool: pool.StoragePool, AsOf: s.view.Index() - age}
}

func (s *scene) removePool(t *rapid.T) statestore.Command {
	pool := s.storagePool(t)
	return statestore.RemovePool{Plugin: pool.Plugin, Place: pool.Place, Parameters: pool.Parameters}
}

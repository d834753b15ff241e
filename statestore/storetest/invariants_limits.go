package storetest

import (
	"cmp"
	"maps"
	"slices"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

// This file recounts what quotas, storage pools and dashboards go by.

// addBytes stops at the largest count, as the store's sums do.
func addBytes(sum, more int64) int64 { return sum + min(more, fingerprint.Unlimited-sum) }

func (a *audit) recountConsumption() {
	type scope struct {
		namespace string
		plugin    volume.PluginID
	}
	parts := map[scope]statestore.Consumption{}
	wholes := map[string]statestore.Consumption{}
	count := func(in scope, volumes, snapshots int, bytes int64) {
		plus := func(c statestore.Consumption, plugin volume.PluginID) statestore.Consumption {
			return statestore.Consumption{
				Namespace: in.namespace, Plugin: plugin,
				Volumes: c.Volumes + volumes, Snapshots: c.Snapshots + snapshots, Bytes: addBytes(c.Bytes, bytes),
			}
		}
		parts[in] = plus(parts[in], in.plugin)
		wholes[in.namespace] = plus(wholes[in.namespace], "")
	}
	for _, v := range a.volumes {
		count(scope{v.Spec.Namespace, v.Spec.Plugin}, 1, 0, max(v.Spec.MinBytes, v.Status.Bytes))
	}
	for _, snapshot := range a.snapshots {
		count(scope{snapshot.Spec.Namespace, snapshot.Spec.Plugin}, 0, 1, snapshot.Status.Bytes)
	}
	recount := slices.SortedFunc(maps.Values(parts), func(x, y statestore.Consumption) int {
		return cmp.Or(cmp.Compare(x.Namespace, y.Namespace), cmp.Compare(x.Plugin, y.Plugin))
	})
	a.require(slices.Equal(a.consumed, recount), "the consumptions are %+v, and a recount gives %+v", a.consumed, recount)
	a.require(maps.Equal(a.consumedBy, wholes), "the namespaces consume %+v, and a recount gives %+v", a.consumedBy, wholes)
}

// reservations checks that pools reserve no more than the volumes that could be in them need. No query says
// which pool a volume is in, so this is a bound.
func (a *audit) reservations() {
	for _, pool := range a.pools {
		var reserved, needed int64
		for _, other := range a.pools {
			if other.Plugin == pool.Plugin && maps.Equal(other.Parameters, pool.Parameters) {
				reserved = addBytes(reserved, other.Reserved)
			}
		}
		for _, v := range a.volumes {
			made := v.Spec.Kind == volume.CSI && v.Status.Origin == volume.Created && v.Status.State != volume.Failed
			if made && v.Spec.Plugin == pool.Plugin && maps.Equal(v.Spec.Parameters, pool.Parameters) {
				needed = addBytes(needed, max(v.Spec.MinBytes, v.Status.Bytes))
			}
		}
		a.require(pool.Reserved >= 0 && reserved <= needed, "the pools of %s reserve %d bytes, and their volumes need %d", pool.Plugin, reserved, needed)
		a.require(pool.AsOf <= a.index, "a pool of %s has a report from a later index", pool.Plugin)
	}
}

func (a *audit) recountDashboard() {
	failing := where(a.steps, func(s claims.Step) bool { return s.Failure != claims.Failure{} })
	failedForGood := where(failing, func(s claims.Step) bool { return s.Failure.Final })
	got := a.dashboard
	a.require(countsMatch(got.Volumes, a.volumes, func(v statestore.VolumeInfo) volume.State { return v.Status.State }),
		"the totals of volumes, %v, differ from a recount", got.Volumes)
	a.require(countsMatch(got.Snapshots, a.snapshots, func(s volume.Snapshot) volume.SnapshotState { return s.Status.State }),
		"the totals of snapshots, %v, differ from a recount", got.Snapshots)
	a.require(countsMatch(got.Claims, a.claims, func(c claims.Claim) claims.Phase { return c.Phase }),
		"the totals of claims, %v, differ from a recount", got.Claims)
	a.require(got.StepsDue == len(a.steps) && got.StepsFailing == len(failing) && got.StepsFailedForGood == len(failedForGood),
		"the totals of steps differ from a recount")
}

func countsMatch[K comparable, T any](counts map[K]int, all []T, key func(T) K) bool {
	left := maps.Clone(counts)
	for _, item := range all {
		left[key(item)]--
	}
	maps.DeleteFunc(left, func(_ K, count int) bool { return count == 0 })
	return len(left) == 0
}

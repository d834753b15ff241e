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

func oneIf(counts bool) int {
	if counts {
		return 1
	}
	return 0
}

func (a *audit) recountTotals() {
	recount := map[volume.PluginID]fingerprint.Totals{}
	for _, node := range a.nodes {
		for id, report := range node.Fingerprint.CSINodes {
			t := recount[id]
			t.Nodes++
			t.HealthyNodes += oneIf(report.Healthy && a.up(node.ID))
			t.ExpandingNodes += oneIf(report.Expands)
			t.NodesWithController += oneIf(a.hasController(nodePlugin{node.ID, id}))
			recount[id] = t
		}
		for id, report := range node.Fingerprint.CSIControllers {
			t := recount[id]
			t.Controllers++
			t.HealthyControllers += oneIf(report.Healthy && a.up(node.ID))
			t.Creating += oneIf(report.Creates)
			t.Attaching += oneIf(report.Attaches)
			t.AttachingReadOnly += oneIf(report.AttachesReadOnly)
			t.Expanding += oneIf(report.Expands)
			t.ExpandingOnline += oneIf(report.ExpandsOnline)
			t.Snapshotting += oneIf(report.Snapshots)
			t.Modifying += oneIf(report.Modifies)
			recount[id] = t
		}
	}
	a.require(maps.Equal(a.totals, recount), "the plugin totals are %+v, and a recount gives %+v", a.totals, recount)
}

func (a *audit) recountRoom() {
	reserved := map[nodePlugin]int64{}
	for _, v := range a.volumes {
		if v.Spec.Kind == volume.Host && v.Spec.Plugin != "" {
			at := nodePlugin{v.Spec.Node, v.Spec.Plugin}
			reserved[at] = addBytes(reserved[at], max(v.Spec.MinBytes, v.Status.Bytes))
		}
	}
	for at, use := range a.plugins {
		if at.plugin == "" {
			continue
		}
		csi, hasCSI := a.node[at.node].Fingerprint.CSINodes[at.plugin]
		host, hasHost := a.node[at.node].Fingerprint.HostPlugins[at.plugin]
		slots := a.volumesOn(at, func(c claims.Claim) bool { return c.Phase != claims.Stopping })
		recount := pluginUse{
			Slots:  room(int64(len(slots)), csi.AttachLimit, hasCSI),
			Bytes:  room(reserved[at], host.Bytes, hasHost),
			Needed: len(a.volumesOn(at, func(claims.Claim) bool { return true })) > 0 || a.isLastController(at),
		}
		a.require(use == recount, "the use of %s on %s is %+v, and a recount gives %+v", at.plugin, at.node, use, recount)
	}
}

func room(used, limit int64, reported bool) statestore.Room {
	if reported && limit == 0 {
		return statestore.Room{Used: used, Free: fingerprint.Unlimited}
	}
	return statestore.Room{Used: used, Free: max(limit-used, 0)}
}

func (a *audit) recountClaims() {
	for key, v := range a.volume {
		all := a.byVolume[volume.Ref{Key: key}]
		holding := where(all, holds)
		writers := len(where(holding, writes))
		a.require(v.Writers == writers && v.Readers == len(holding)-writers && v.Waiting == len(all)-len(holding),
			"the readers, writers and waiting claims of %s differ from a recount", key)
		a.require(slices.Equal(a.onVolume[key], all), "ClaimsOnVolume %s differs from the allocs' claims", key)
	}
	for node, listed := range a.onNode {
		a.require(slices.Equal(listed, a.byNode[node]), "ClaimsOnNode %s differs from the allocs' claims", node)
	}
}

func (a *audit) recountOrphans() {
	var recount []statestore.Orphan
	for _, node := range a.nodes {
		for name, report := range node.Fingerprint.HostVolumes {
			held := slices.ContainsFunc(a.volumesOf[node.ID], func(v statestore.VolumeInfo) bool { return isOf(report, v.Volume) })
			if report.ID == "" || held {
				continue
			}
			recount = append(recount, statestore.Orphan{
				Node: node.ID, Name: name, ID: report.ID, Path: report.Path, Namespace: report.Namespace, Incarnation: report.Incarnation,
				Dismissed: slices.Contains(a.dismissals, statestore.DismissOrphan{Node: node.ID, Name: name, ID: report.ID}),
			})
		}
	}
	slices.SortFunc(recount, func(x, y statestore.Orphan) int {
		return cmp.Or(cmp.Compare(x.Name, y.Name), cmp.Compare(x.Node, y.Node))
	})
	a.require(slices.Equal(a.orphans, recount), "the orphans are %v, which differs from a recount", a.orphans)
	dismissed := where(recount, func(o statestore.Orphan) bool { return o.Dismissed })
	a.require(len(dismissed) == len(a.dismissals), "one of the dismissals %v has outlived its orphan", a.dismissals)
}

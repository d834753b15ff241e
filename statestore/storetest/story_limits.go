package storetest

import (
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/statestore/storetest/memplugin"
	"github.com/berth/berth/volume"
)

// limits are the ways in which an operator holds new claims and volumes back. Each lifts its limit if that is in force.
var limits = []func(*world, event){(*world).togglePause, (*world).toggleCordon, (*world).toggleQuota, (*world).togglePool}

func (w *world) togglePause(e event) {
	v, ok := w.volumeThat(e, func(v statestore.VolumeInfo) bool { return v.Status.Paused })
	if ok && w.apply(statestore.ResumeVolume{Volume: v.Spec.Key(), Incarnation: v.Status.Incarnation}) {
		w.tell("an operator resumes %s", nameOf(v.Volume))
		return
	}
	v, ok = w.volumeThat(e, isReady)
	if ok && w.apply(statestore.PauseVolume{Volume: v.Spec.Key(), Incarnation: v.Status.Incarnation}) {
		w.tell("an operator pauses %s", nameOf(v.Volume))
	}
}

// toggleCordon cordons the CSI plugin if first is even, and otherwise the host plugin. From 2 up, it does so on one node.
func (w *world) toggleCordon(e event) {
	for cordon := range w.view().Cordons() {
		w.apply(statestore.Uncordon(cordon))
		w.tell("an operator lifts the cordon of %s", cordon.Plugin)
		return
	}
	cordon := statestore.Cordon{Plugin: []volume.PluginID{memplugin.CSI, memplugin.Host}[e.first%2]}
	place := "everywhere"
	if node := w.node(e); e.first >= 2 && node.Known {
		cordon.Node = node.ID
		place = "on " + string(node.ID)
	}
	if w.apply(cordon) {
		w.tell("an operator cordons %s %s", cordon.Plugin, place)
	}
}

// toggleQuota allows first+1 volumes.
func (w *world) toggleQuota(e event) {
	if w.view().Quota("").Volumes > 0 {
		w.apply(statestore.SetQuota{})
		w.tell("an operator lifts the quota")
	} else if w.apply(statestore.SetQuota{Volumes: e.first + 1}) {
		w.tell("an operator sets a quota of %d volumes", e.first+1)
	}
}

// togglePool gives the CSI plugin first+1 GiB in one zone.
func (w *world) togglePool(e event) {
	for _, pool := range w.storage.Pools() {
		w.storage.SetCapacity(pool.Place, 0)
		w.apply(statestore.RemovePool{Plugin: memplugin.CSI, Place: pool.Place})
		w.tell("the CSI plugin has room again")
		return
	}
	zone, _ := choose(zones, e.subject)
	w.storage.SetCapacity(volume.Segments{"zone": zone}, int64(e.first+1)*gib)
	pool := w.storage.Pools()[0]
	w.apply(statestore.ReportPool{Plugin: memplugin.CSI, Pool: pool, AsOf: w.view().Index()})
	w.tell("the CSI plugin reports %d GiB free in zone %s", pool.FreeBytes/gib, zone)
}

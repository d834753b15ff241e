package main

import (
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

func (w *world) pause(a *words) (string, error) {
	key, incarnation := w.target(a)
	return w.apply(statestore.PauseVolume{Volume: key, Incarnation: incarnation})
}

func (w *world) resume(a *words) (string, error) {
	key, incarnation := w.target(a)
	return w.apply(statestore.ResumeVolume{Volume: key, Incarnation: incarnation})
}

func (a *words) cordon() statestore.Cordon {
	return statestore.Cordon{Plugin: volume.PluginID(a.next("a plugin")), Node: volume.NodeID(a.value("node"))}
}

func (w *world) cordon(a *words) (string, error) { return w.apply(a.cordon()) }

func (w *world) uncordon(a *words) (string, error) { return w.apply(statestore.Uncordon(a.cordon())) }

func (w *world) quota(a *words) (string, error) {
	return w.apply(statestore.SetQuota{Namespace: a.next("a namespace"), Volumes: int(a.number("volumes")), Bytes: a.number("bytes")})
}

func (w *world) retire(a *words) (string, error) {
	return w.apply(statestore.Retire{Job: a.next("a job"), Namespace: a.value("ns"), FirstIndex: int(a.number("first"))})
}

package server

import (
	"slices"

	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

func (s *server) listCordons(r *request) ([]statestore.Cordon, error) {
	cordons := slices.AppendSeq([]statestore.Cordon{}, s.fsm.store.View().Cordons())
	return cordons, r.parameters(nil)
}

func readCordon(r *request) (statestore.Cordon, error) {
	cordon := statestore.Cordon{Plugin: volume.PluginID(r.PathValue("id"))}
	err := r.parameters(setters{"node": text(&cordon.Node)})
	return cordon, err
}

// cordon catches a misspelt plugin or node, which the store would take for one that it has yet to meet.
func (s *server) cordon(r *request) (statestore.Result, error) {
	cordon, err := readCordon(r)
	if err == nil && cordon.Node != "" {
		err = s.requirePeer(cordon.Node)
	}
	if err != nil {
		return statestore.Result{}, err
	}
	if !isKnownPlugin(s.fsm.store.View(), cordon.Plugin) {
		const detail = "no node reports that plugin, and it has no volume"
		return statestore.Result{}, &volume.Refusal{Reason: volume.NotFound, Plugin: cordon.Plugin, Detail: detail}
	}
	return s.commit(r.Context(), cordon)
}

func isKnownPlugin(view *statestore.View, plugin volume.PluginID) bool {
	for node := range view.Nodes() {
		_, isHost := node.Fingerprint.HostPlugins[plugin]
		_, isNode := node.Fingerprint.CSINodes[plugin]
		_, isController := node.Fingerprint.CSIControllers[plugin]
		if isHost || isNode || isController {
			return true
		}
	}
	return len(view.List(statestore.Filter{AllNamespaces: true, Plugin: plugin}, volume.Key{}, 1).Volumes) > 0
}

func (s *server) uncordon(r *request) (statestore.Result, error) {
	cordon, err := readCordon(r)
	if err != nil {
		return statestore.Result{}, err
	}
	if !slices.Contains(slices.Collect(s.fsm.store.View().Cordons()), cordon) {
		const detail = "there is no such cordon: a plugin's own and those on its nodes are lifted apart"
		return statestore.Result{}, &volume.Refusal{Reason: volume.NotFound, Plugin: cordon.Plugin, Node: cordon.Node, Detail: detail}
	}
	return s.commit(r.Context(), statestore.Uncordon(cordon))
}

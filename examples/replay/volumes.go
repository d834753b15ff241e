package main

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/berth/berth/placement"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

func (a *words) key() volume.Key {
	word := a.next("a volume")
	if namespace, id, found := strings.Cut(word, "/"); found {
		return volume.Key{Namespace: namespace, ID: id}
	}
	return volume.Key{ID: word}.Normalized()
}

func (a *words) modes() (capabilities []volume.Capability) {
	for _, mode := range split(a.value("modes"), ",") {
		var capability volume.Capability
		mode, block := strings.CutSuffix(mode, "+block")
		if block {
			capability.Attachment = volume.BlockDevice
		}
		a.fail(capability.Access.UnmarshalText([]byte(mode)))
		capabilities = append(capabilities, capability)
	}
	return capabilities
}

func (a *words) topology() (topology volume.Topology) {
	for _, entry := range split(a.value("topology"), ";") {
		topology = append(topology, a.segments(entry))
	}
	return topology
}

// hostSpec reads the options of a host volume to be created.
func (a *words) hostSpec(key volume.Key) volume.Spec {
	spec := volume.Spec{
		Kind: volume.Host, Namespace: key.Namespace, ID: key.ID, Name: a.value("name"), Node: volume.NodeID(a.value("node")),
		Plugin: volume.PluginID(cmp.Or(a.value("plugin"), "mkdir")), Capabilities: a.modes(),
		MinBytes: a.number("min"), Pool: a.value("pool"),
	}
	for _, where := range a.after("where=") {
		target, rest, _ := strings.Cut(where, ",")
		operator, value, _ := strings.Cut(rest, ",")
		spec.Constraints = append(spec.Constraints, volume.Constraint{Attribute: "${" + target + "}", Operator: volume.Operator(operator), Value: value})
	}
	return spec
}

func (w *world) registerCSI(a *words) (string, error) {
	key := a.key()
	return w.apply(statestore.RegisterVolume{Spec: volume.Spec{
		Kind: volume.CSI, Namespace: key.Namespace, ID: key.ID, Plugin: volume.PluginID(a.value("plugin")),
		Capabilities: a.modes(), Topology: a.topology(), ExternalID: cmp.Or(a.value("external"), key.Namespace+"-"+key.ID),
	}})
}

func (w *world) createHost(a *words) (string, error) {
	placer := placement.Placer{Store: w.store, Commit: w.store.Commit}
	_, err := placer.Submit(context.Background(), placement.Submission{Action: placement.Create, Spec: a.hostSpec(a.key())})
	return "", err
}

func (w *world) registerHost(a *words) (string, error) {
	key := a.key()
	return w.apply(statestore.RegisterVolume{Spec: volume.Spec{
		Kind: volume.Host, Namespace: key.Namespace, ID: key.ID, Name: a.value("name"), Node: volume.NodeID(a.value("node")),
		Capabilities: a.modes(), Path: "/volumes/" + key.ID,
	}})
}

func (w *world) candidates(a *words) (string, error) {
	candidates, err := placement.Candidates(w.store.View(), a.hostSpec(volume.Key{}))
	nodes := make([]volume.NodeID, len(candidates))
	for i, candidate := range candidates {
		nodes[i] = candidate.Node
	}
	return list(nodes), err
}

// target takes a volume's key, and returns it with the incarnation that a command on it is to name.
func (w *world) target(a *words) (volume.Key, uint64) {
	key := a.key()
	info, _ := w.store.View().Volume(key)
	return key, info.Status.Incarnation
}

func (w *world) setTopology(a *words) (string, error) {
	key, incarnation := w.target(a)
	return w.apply(statestore.SetTopology{Volume: key, Incarnation: incarnation, Topology: a.topology()})
}

func (w *world) move(a *words) (string, error) {
	key, incarnation := w.target(a)
	return w.apply(statestore.MoveVolume{Volume: key, Incarnation: incarnation, Node: volume.NodeID(a.value("node")), Path: "/volumes/" + key.ID})
}

func (w *world) grow(a *words) (string, error) {
	info, found := w.store.View().Volume(a.key())
	info.Spec.MinBytes = a.number("min")
	if !found {
		return "", volume.NotFound
	}
	return w.apply(statestore.UpdateVolume{Spec: info.Spec, Incarnation: info.Status.Incarnation})
}

func (w *world) delete(a *words) (string, error) {
	key, incarnation := w.target(a)
	return w.apply(statestore.DeleteVolume{Volume: key, Incarnation: incarnation, Force: a.flag("force"), WhenIdle: a.flag("when-idle")})
}

func (w *world) deregister(a *words) (string, error) {
	key, incarnation := w.target(a)
	return w.apply(statestore.DeregisterVolume{Volume: key, Incarnation: incarnation, Force: a.flag("force"), Abandon: a.flag("abandon")})
}

func (w *world) disown(a *words) (string, error) {
	key, incarnation := w.target(a)
	return w.apply(statestore.Disown{Volume: volume.Ref{Key: key}, Incarnation: incarnation})
}

func (w *world) owner(a *words) (string, error) {
	info, found := w.store.View().Volume(a.key())
	switch {
	case !found:
		return "", volume.NotFound
	case info.Status.Owner == volume.Replica{}:
		return "none", nil
	}
	return info.Status.Owner.String(), nil
}

func (w *world) volumes(*words) (string, error) {
	var keys []string
	for info := range w.store.View().Volumes(statestore.Filter{AllNamespaces: true}) {
		keys = append(keys, info.Spec.Key().String())
	}
	return list(keys), nil
}

func (w *world) state(a *words) (string, error) {
	if info, found := w.store.View().Volume(a.key()); found {
		return info.Status.State.String(), nil
	}
	return "", volume.NotFound
}

func (w *world) nodeOf(a *words) (string, error) {
	if info, found := w.store.View().Volume(a.key()); found {
		return cmp.Or(string(info.Spec.Node), "none"), nil
	}
	return "", volume.NotFound
}

func (w *world) claims(a *words) (string, error) {
	var held []string
	for _, claim := range w.store.View().ClaimsOnVolume(a.key()) {
		held = append(held, fmt.Sprintf("%s:%s", claim.Alloc, claim.Phase))
	}
	return list(held), nil
}

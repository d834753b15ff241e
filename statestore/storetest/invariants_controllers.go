package storetest

import (
	"slices"

	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

func (a *audit) hasController(at nodePlugin) bool {
	_, reported := a.node[at.node].Fingerprint.CSIControllers[at.plugin]
	return reported
}

func (a *audit) hasHealthyController(at nodePlugin) bool {
	return a.up(at.node) && a.node[at.node].Fingerprint.CSIControllers[at.plugin].Healthy
}

// controllerChoices checks that a step goes only to a controller that can serve it.
func (a *audit) controllerChoices() {
	for _, step := range a.steps {
		listed := a.controllers[step.Token]
		a.require(step.OnController() || len(listed) == 0, "%s is offered to a controller", step)
		home := step.Volume.Status.Home
		if home.Node == "" || !step.OnController() {
			continue
		}
		a.require(slices.Contains(listed, home.Node), "%s is not offered to its home", step)
		for _, node := range listed {
			at := nodePlugin{node, step.Volume.Spec.Plugin}
			sameMachine := a.node[node].Fingerprint.CSINodes[at.plugin].Topology.Contains(home.Segments)
			a.require(node == home.Node || sameMachine && a.hasHealthyController(at), "%s is offered to %s, away from its home", step, node)
		}
	}
}

// isLastController reports whether a controller's going would leave a due step, or an attachment that
// attaches, with no healthy one.
func (a *audit) isLastController(at nodePlugin) bool {
	if !a.hasController(at) {
		return false
	}
	standsIn := func(node volume.NodeID) bool {
		return node != at.node && a.hasHealthyController(nodePlugin{node, at.plugin})
	}
	for _, step := range a.steps {
		listed := a.controllers[step.Token]
		if step.Volume.Spec.Plugin == at.plugin && slices.Contains(listed, at.node) && !slices.ContainsFunc(listed, standsIn) {
			return true
		}
	}
	attached := slices.ContainsFunc(a.attachments, func(attachment statestore.AttachmentInfo) bool {
		return attachment.Attaches && a.volume[attachment.Volume].Spec.Plugin == at.plugin
	})
	return attached && a.up(at.node) && !slices.ContainsFunc(a.nodes, func(n statestore.NodeInfo) bool { return standsIn(n.ID) })
}

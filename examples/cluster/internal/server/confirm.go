package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/berth/berth/examples/cluster/internal/api"
	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/placement"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

// confirmingPolicy is the cluster's policy for one submission, followed by the CSI plugin's word on
// it. A policy sees the spec as it would be stored, so the plugin gets the secrets that an update keeps.
type confirmingPolicy struct {
	server *server
	// asked is what the caller asked for, which may turn out to be an update.
	asked placement.Action
	// refusal is the plugin's, kept here so that it is not reported as the policy's.
	refusal error
}

func (p *confirmingPolicy) review(ctx context.Context, review placement.Review) ([]placement.Finding, error) {
	findings, err := policy(ctx, review)
	if err != nil || !p.needsConfirming(review) {
		return findings, err
	}
	err = p.server.confirmVolume(ctx, review)
	if errors.Is(err, volume.Unsupported) {
		return append(findings, unconfirmed("the volume exists and has these capabilities", err)), nil
	}
	p.refusal = err
	return findings, err
}

func unconfirmed(claim string, cause error) placement.Finding {
	return advice(fmt.Sprintf("no controller of the plugin could confirm that %s (%v)", claim, cause))
}

// needsConfirming picks registrations, and updates that add a capability to storage that exists.
func (p *confirmingPolicy) needsConfirming(review placement.Review) bool {
	if review.Spec.Kind != volume.CSI {
		return false
	}
	before := review.Existing
	if before == nil {
		return review.Action == placement.Register
	}
	isNew := func(c volume.Capability) bool { return !slices.Contains(before.Spec.Capabilities, c) }
	addsCapability := slices.ContainsFunc(review.Spec.Capabilities, isNew)
	return before.Status.ExternalID != "" && (addsCapability || p.asked == placement.Register)
}

// asRegistered returns the spec that would register the volume under review.
func asRegistered(review placement.Review) volume.Spec {
	spec := review.Spec
	spec.SnapshotID = ""
	spec.CloneID = ""
	spec.FromSnapshot = ""
	spec.FromVolume = ""
	if review.Existing == nil {
		return spec
	}
	status := review.Existing.Status
	spec.ExternalID = cmp.Or(spec.ExternalID, status.ExternalID)
	if status.Origin == volume.Created {
		spec.Context = status.Context
	}
	return spec
}

// confirmVolume has a CSI plugin confirm a volume. It is [volume.Unsupported] if no controller can say.
func (s *server) confirmVolume(ctx context.Context, review placement.Review) error {
	spec := asRegistered(review)
	subject := volume.Volume{Spec: spec, Status: volume.Status{Topology: spec.Topology}}
	if review.Existing != nil {
		subject.Status = review.Existing.Status
	}
	return s.askController(subject, func(controller remoteController) error { return controller.ValidateVolume(ctx, spec) })
}

// askController asks the best healthy controller that can serve a volume and be reached. It is
// [volume.Unsupported] if there is none.
func (s *server) askController(subject volume.Volume, ask func(remoteController) error) error {
	view := s.fsm.store.View()
	plugin := subject.Spec.Plugin
	var verdict error = &volume.Refusal{Reason: volume.Unsupported, Plugin: plugin, Detail: "no controller that could serve it is healthy"}
	for id := range view.ControllersOfVolume(subject) {
		if !hasHealthyController(view.Node(id), plugin) {
			continue
		}
		verdict = ask(remoteController{server: s, node: id, plugin: plugin})
		if !api.HasStatus(verdict, api.NotDone) {
			break
		}
	}
	return verdict
}

func hasHealthyController(node statestore.NodeInfo, plugin volume.PluginID) bool {
	isUp := node.Status != fingerprint.Down && !node.Fenced
	return isUp && node.Fingerprint.CSIControllers[plugin].Healthy
}

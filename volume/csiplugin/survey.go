package csiplugin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

const listingsAtOnce = 8

// survey is the listings of all a plugin's controllers, merged.
type survey struct {
	disks       map[string]Disk              // by external ID
	controllers map[volume.NodeID]Controller // those that gave a listing
	unreached   []Unreached
}

// survey lists on every controller that the view has. It fails if none gives a listing.
func (c Comparison) survey(ctx context.Context, view *statestore.View) (*survey, error) {
	s := &survey{disks: map[string]Disk{}, controllers: map[volume.NodeID]Controller{}}
	var failures []error
	var mu sync.Mutex // guards s and failures
	var listings sync.WaitGroup
	turns := make(chan struct{}, listingsAtOnce)
	for node := range view.Nodes() {
		if _, controls := node.Fingerprint.CSIControllers[c.Plugin]; !controls {
			continue
		}
		turns <- struct{}{}
		listings.Go(func() {
			defer func() { <-turns }()
			controller, listing, err := c.listOn(ctx, node)
			mu.Lock()
			defer mu.Unlock()
			if err != nil {
				failures = append(failures, fmt.Errorf("node %s: %w", node.ID, err))
				s.unreached = append(s.unreached, Unreached{Node: node.ID, Message: err.Error()})
				return
			}
			s.controllers[node.ID] = controller
			s.add(node.ID, listing)
		})
	}
	listings.Wait()
	if len(s.controllers) == 0 {
		none := &volume.Refusal{Reason: volume.ControllerUnavailable, Plugin: c.Plugin, Detail: "no node reports a controller of it"}
		return nil, cmp.Or[error](errors.Join(failures...), none)
	}
	s.unreached = eachOnce(s.unreached)
	return s, nil
}

func (c Comparison) listOn(ctx context.Context, node statestore.NodeInfo) (Controller, []Listed, error) {
	if isDown(node) {
		return nil, nil, &volume.Refusal{Reason: volume.ControllerUnavailable, Plugin: c.Plugin, Detail: "its node is down"}
	}
	controller, err := c.Reach(node.ID)
	if err != nil {
		return nil, nil, err
	}
	listing, err := controller.ListVolumes(ctx)
	return controller, listing, err
}

func isDown(node statestore.NodeInfo) bool { return node.Fenced || node.Status == fingerprint.Down }

// add merges one controller's listing. A disk is attached wherever any controller says that it is.
func (s *survey) add(node volume.NodeID, listing []Listed) {
	for _, listed := range listing {
		disk, known := s.disks[listed.ExternalID]
		attachedTo := union(disk.AttachedTo, listed.AttachedTo)
		if !known || node < disk.Node {
			disk = Disk{Listed: listed, Node: node}
		}
		disk.AttachedTo = attachedTo
		s.disks[listed.ExternalID] = disk
	}
}

// union returns the IDs of both lists in order, each once. It is nil only if both are.
func union(a, b []string) []string {
	if a == nil && b == nil {
		return nil
	}
	both := append([]string{}, slices.Concat(a, b)...)
	slices.Sort(both)
	return slices.Compact(both)
}

// ask asks for a disk that was not listed, since a listing can miss one. It returns nil if the disk
// exists, and [volume.NotFound] only if no controller that could have it does.
func (s *survey) ask(ctx context.Context, view *statestore.View, v volume.Volume) error {
	var denial, doubt error
	for node := range view.ControllersOfVolume(v) {
		controller := s.controllers[node]
		if controller == nil {
			continue
		}
		err := controller.ValidateVolume(ctx, asRegistered(v))
		switch {
		case err == nil:
			return nil
		case errors.Is(err, volume.NotFound):
			denial = err
		default:
			doubt = err
		}
	}
	mayBeOnAnyNode := v.Status.Home.Node == "" && view.Plugin(v.Spec.Plugin).ControllerOnEachNode()
	if doubt == nil && (denial == nil || mayBeOnAnyNode && len(s.unreached) > 0) {
		doubt = errors.New("a controller that may have it was not reached")
	}
	return cmp.Or(doubt, denial)
}

// asRegistered returns a spec with just enough to ask a plugin about a volume's disk.
func asRegistered(v volume.Volume) volume.Spec {
	return volume.Spec{
		Kind:         volume.CSI,
		Namespace:    v.Spec.Namespace,
		ID:           v.Spec.ID,
		Plugin:       v.Spec.Plugin,
		Capabilities: v.Spec.Capabilities,
		Secrets:      v.Spec.Secrets,
		ExternalID:   v.Status.ExternalID,
		Context:      v.Status.Context,
	}
}

package csiplugin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

// errNotAsked says that your program's controller has no way to give a listing, which is no failure.
var errNotAsked = errors.New("the controller was not asked")

// survey is the listings of all a plugin's controllers, merged.
type survey struct {
	disks       map[string]Disk              // by external ID
	controllers map[volume.NodeID]Controller // those that gave a listing
	unreached   []Unreached
	failure     error // all the causes of unreached
}

// listing is one controller's answer.
type listing struct {
	controller Controller
	entries    []Listed
	err        error
}

// survey lists on every controller that the view has.
func (c Comparison) survey(ctx context.Context, view *statestore.View, kind holdings) *survey {
	var nodes []statestore.NodeInfo
	for node := range view.Nodes() {
		if report, controls := node.Fingerprint.CSIControllers[c.Plugin]; controls && kind.mayList(report) {
			nodes = append(nodes, node)
		}
	}
	listings := make([]listing, len(nodes))
	sideBySide(len(nodes), func(i int) { listings[i] = c.listOn(ctx, nodes[i], kind) })

	s := &survey{disks: map[string]Disk{}, controllers: map[volume.NodeID]Controller{}}
	var failures []error
	for i, answer := range listings {
		node := nodes[i].ID
		switch {
		case answer.err == nil:
			s.controllers[node] = answer.controller
			s.add(node, answer.entries)
		case !errors.Is(answer.err, errNotAsked):
			failures = append(failures, fmt.Errorf("node %s: %w", node, answer.err))
			s.unreached = append(s.unreached, Unreached{Node: node, Message: answer.err.Error()})
		}
	}
	s.failure = errors.Join(failures...)
	return s
}

func (c Comparison) listOn(ctx context.Context, node statestore.NodeInfo, kind holdings) listing {
	if isDown(node) {
		return listing{err: &volume.Refusal{Reason: volume.ControllerUnavailable, Plugin: c.Plugin, Detail: "its node is down"}}
	}
	controller, err := c.Reach(node.ID)
	if err != nil {
		return listing{err: err}
	}
	entries, err := kind.list(ctx, controller)
	return listing{controller: controller, entries: entries, err: err}
}

func isDown(node statestore.NodeInfo) bool { return node.Fenced || node.Status == fingerprint.Down }

// add merges one controller's listing. A disk is attached wherever any controller says that it is.
func (s *survey) add(node volume.NodeID, entries []Listed) {
	for _, listed := range entries {
		disk, known := s.disks[listed.ExternalID]
		attachedTo := union(disk.AttachedTo, listed.AttachedTo)
		if !known {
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
func (s *survey) ask(ctx context.Context, view *statestore.View, r record) error {
	var denial, doubt error
	for node := range r.controllers(view) {
		controller := s.controllers[node]
		if controller == nil {
			continue
		}
		err := r.confirm(ctx, controller)
		switch {
		case err == nil:
			return nil
		case errors.Is(err, volume.NotFound):
			denial = err
		default:
			doubt = err
		}
	}
	mayBeOnAnyNode := r.home.Node == "" && view.Plugin(r.plugin).ControllerOnEachNode()
	if doubt == nil && (denial == nil || mayBeOnAnyNode && len(s.unreached) > 0) {
		doubt = errors.New("a controller that may have it was not reached")
	}
	return cmp.Or(doubt, denial)
}

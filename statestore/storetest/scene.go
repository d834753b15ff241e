package storetest

import (
	"fmt"
	"slices"

	"pgregory.net/rapid"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

// scene lists what a view holds. Its draws mostly name those things, and now and then others.
type scene struct {
	view    *statestore.View
	nodes   []statestore.NodeInfo
	volumes []statestore.VolumeInfo
	allocs  []claims.Alloc
	pins    []claims.Pin
	steps   []claims.Step
	orphans []statestore.Orphan
}

func survey(view *statestore.View) *scene {
	if view == nil {
		view = statestore.New().View()
	}
	return &scene{
		view:    view,
		nodes:   slices.Collect(view.Nodes()),
		volumes: slices.Collect(view.Volumes(statestore.Filter{AllNamespaces: true})),
		allocs:  slices.Collect(view.Allocs()),
		pins:    slices.Collect(view.Pins()),
		steps:   slices.Collect(view.Steps()),
		orphans: slices.Collect(view.Orphans()),
	}
}

func (s *scene) node(t *rapid.T) volume.NodeID {
	return s.nodeThat(t, func(n statestore.NodeInfo) bool { return n.Known })
}

func (s *scene) nodeThat(t *rapid.T, suits func(statestore.NodeInfo) bool) volume.NodeID {
	var likely []volume.NodeID
	for _, node := range where(s.nodes, suits) {
		likely = append(likely, node.ID)
	}
	return mostly(t, likely, nodeIDs)
}

// volumeOf draws the key of a volume of that kind, or of either if the kind is zero.
func (s *scene) volumeOf(t *rapid.T, kind volume.Kind) volume.Key {
	var likely []volume.Key
	for _, v := range s.volumes {
		if kind == 0 || v.Spec.Kind == kind {
			likely = append(likely, v.Spec.Key())
		}
	}
	return mostly(t, likely, []volume.Key{{ID: csiIDs[0]}, {ID: hostIDs[0]}, {Namespace: "prod", ID: csiIDs[1]}})
}

// incarnationOf draws what a sender names: mostly the volume's incarnation, else none or an earlier one.
func (s *scene) incarnationOf(t *rapid.T, key volume.Key) uint64 {
	v, found := s.view.Volume(key)
	switch {
	case !found, chance(t, 15):
		return 0
	case chance(t, 8):
		return v.Status.Incarnation - 1
	}
	return v.Status.Incarnation
}

// hostVolumeRef draws a dynamic or a static volume.
func (s *scene) hostVolumeRef(t *rapid.T) volume.Ref {
	if chance(t, 40) {
		return volume.Ref{Node: s.node(t), Name: pick(t, hostNames)}
	}
	return volume.Ref{Key: s.volumeOf(t, volume.Host)}
}

// newAllocID mostly draws an ID that has no claims and has not ended.
func (s *scene) newAllocID(t *rapid.T) volume.AllocID {
	var unused []volume.AllocID
	for number := 1; len(unused) < len(allocIDs); number++ {
		id := volume.AllocID(fmt.Sprint("a", number))
		if _, placed := s.view.Alloc(id); !placed && !s.view.Ended(id) {
			unused = append(unused, id)
		}
	}
	return mostly(t, unused, allocIDs)
}

// allocThat draws the ID of an alloc with a claim that suits, or failing that of any that is placed.
func (s *scene) allocThat(t *rapid.T, suits func(claims.Claim) bool) volume.AllocID {
	var placed, likely []volume.AllocID
	for _, alloc := range s.allocs {
		placed = append(placed, alloc.ID)
		if slices.ContainsFunc(s.view.ClaimsOfAlloc(alloc.ID), suits) {
			likely = append(likely, alloc.ID)
		}
	}
	if len(likely) == 0 || chance(t, 25) {
		likely = placed
	}
	return mostly(t, likely, allocIDs)
}

func (s *scene) replica(t *rapid.T) claims.Replica {
	if len(s.pins) > 0 && chance(t, 50) {
		return pick(t, s.pins).Replica
	}
	return claims.Replica{Namespace: drawNamespace(t), Job: pick(t, jobs), Group: "app", Index: below(t, 2)}
}

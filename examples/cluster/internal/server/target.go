package server

import (
	"fmt"
	"maps"

	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

// target is the volume, or the snapshot, that a request is to change.
type target struct {
	key volume.Key
	// incarnation is the one that the caller read, if it says.
	incarnation *uint64
}

func (t *target) parameters() setters {
	return setters{
		"namespace":   text(&t.key.Namespace),
		"id":          text(&t.key.ID),
		"incarnation": optionalNumber(&t.incarnation),
	}
}

// resolve returns the volume. A command must name its incarnation, so that it cannot hit another
// volume that takes the key before the commit.
func (t *target) resolve(view *statestore.View) (volume.Volume, error) {
	if t.key.ID == "" {
		return volume.Volume{}, invalid("id", "is required")
	}
	ref := volume.Ref{Key: t.key.Normalized()}
	info, found := view.Volume(t.key)
	if !found {
		return volume.Volume{}, &volume.Refusal{Reason: volume.NotFound, Volume: ref}
	}
	return info.Volume, t.requireIncarnation(info.Status.Incarnation)
}

func (t *target) requireIncarnation(present uint64) error {
	if t.incarnation != nil && *t.incarnation != present {
		detail := fmt.Sprintf("the request names incarnation %d, and %s is at %d", *t.incarnation, t.key.Normalized(), present)
		return &volume.Refusal{Reason: volume.Stale, Detail: detail}
	}
	return nil
}

// readKey reads a request's parameters: the target's, and any more.
func readKey(r *request, more setters) (target, error) {
	var t target
	known := t.parameters()
	t.key.ID = r.PathValue("id")
	if t.key.ID != "" {
		delete(known, "id")
	}
	maps.Copy(known, more)
	err := r.parameters(known)
	return t, err
}

// readTarget is readKey that returns the target's volume.
func (s *server) readTarget(r *request, more setters) (volume.Volume, error) {
	t, err := readKey(r, more)
	if err != nil {
		return volume.Volume{}, err
	}
	return t.resolve(s.fsm.store.View())
}

// volumeName is a target, or else a static volume, which has only a node and a name.
type volumeName struct {
	target
	static volume.Ref
}

func (n *volumeName) parameters() setters {
	known := n.target.parameters()
	known["node"] = text(&n.static.Node)
	known["name"] = text(&n.static.Name)
	return known
}

// resolveRef returns the volume with its incarnation, which is zero for a static one.
func (n *volumeName) resolveRef(view *statestore.View) (volume.Ref, uint64, error) {
	if n.static == (volume.Ref{}) {
		v, err := n.resolve(view)
		return volume.Ref{Key: v.Spec.Key()}, v.Status.Incarnation, err
	}
	if n.key.ID != "" || n.incarnation != nil {
		return volume.Ref{}, 0, invalid("name", "and node name a static volume, which has no id or incarnation")
	}
	return n.static, 0, requireOneNamespace(n.key.Namespace)
}

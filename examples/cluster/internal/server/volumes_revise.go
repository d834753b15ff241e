package server

import (
	"fmt"
	"maps"

	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

// mapEdit sets some entries of a map and removes others.
type mapEdit struct {
	set    map[string]string
	remove []string
}

func (e *mapEdit) parameters() setters {
	return setters{"set": pairs(&e.set), "remove": each(&e.remove)}
}

// apply returns a changed copy. It refuses an edit that could only be a slip.
func (e *mapEdit) apply(old map[string]string) (map[string]string, error) {
	if len(e.set)+len(e.remove) == 0 {
		return nil, invalid("set", "is required: give at least one KEY=VALUE")
	}
	edited := map[string]string{}
	maps.Copy(edited, old)
	for _, key := range e.remove {
		_, found := old[key]
		if !found {
			return nil, &volume.Refusal{Reason: volume.NotFound, Detail: fmt.Sprintf("there is no key %q to remove", key)}
		}
		delete(edited, key)
	}
	maps.Copy(edited, e.set)
	return edited, nil
}

func (s *server) labelVolume(r *request) (statestore.Result, error) {
	var edit mapEdit
	return s.reviseVolume(r, edit.parameters(), func(spec *volume.Spec) (err error) {
		spec.Labels, err = edit.apply(spec.Labels)
		return err
	})
}

// modifyVolume changes mutable parameters. None can be removed, since a plugin would not reset it.
func (s *server) modifyVolume(r *request) (statestore.Result, error) {
	var edit mapEdit
	return s.reviseVolume(r, setters{"set": pairs(&edit.set)}, func(spec *volume.Spec) (err error) {
		spec.MutableParameters, err = edit.apply(spec.MutableParameters)
		return err
	})
}

// reviseVolume updates a volume to its own spec, with one change.
func (s *server) reviseVolume(r *request, more setters, revise func(*volume.Spec) error) (statestore.Result, error) {
	return s.commitRevision(r.Context(), func() (statestore.Command, error) {
		v, err := s.readTarget(r, more)
		if err != nil {
			return nil, err
		}
		err = revise(&v.Spec)
		return statestore.UpdateVolume{Spec: v.Spec, Incarnation: v.Status.Incarnation}, err
	})
}

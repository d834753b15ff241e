package storetest

import (
	"pgregory.net/rapid"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

// Cluster generates a batch that an empty store accepts: one to four nodes, and some ready volumes
// of both kinds. It places no alloc.
func Cluster() *rapid.Generator[[]statestore.Command] {
	return rapid.Custom(func(t *rapid.T) []statestore.Command { return drawCluster(t).log })
}

// Commands generates histories: a [Cluster], then some eighty draws of [Command], each for the
// state that the earlier ones leave, and now and then an earlier command again. Some are refused,
// so apply them to an empty store one at a time.
func Commands() *rapid.Generator[[]statestore.Command] {
	return rapid.Custom(func(t *rapid.T) []statestore.Command {
		h := drawCluster(t)
		repeat(t, 16, func(t *rapid.T) {
			var command statestore.Command
			if chance(t, 5) {
				command = pick(t, h.log)
			} else {
				command = survey(h.store.View()).command(t)
			}
			if !h.accept(command) {
				h.log = append(h.log, command)
			}
		})
		return h.log
	})
}

// history is a log of commands, with the state that it leaves.
type history struct {
	store *statestore.Store
	log   []statestore.Command
}

// accept applies a command, and logs it unless it is refused.
func (h *history) accept(command statestore.Command) bool {
	_, err := h.store.Apply(command)
	if err == nil {
		h.log = append(h.log, command)
	}
	return err == nil
}

func drawCluster(t *rapid.T) *history {
	h := &history{store: statestore.New()}
	nodeLocal := chance(t, 20)
	for _, id := range nodeIDs[:oneOf(t, 1, 2, 2, 3, 3, 4, 4)] {
		node := survey(nil).fingerprint(t, id)
		if nodeLocal {
			makeNodeLocal(t, &node)
		}
		h.accept(statestore.PutNode{Node: node})
	}
	repeat(t, 2, h.addVolume)
	return h
}

// addVolume tries to add a volume, and makes it ready.
func (h *history) addVolume(t *rapid.T) {
	s := survey(h.store.View())
	origin := oneOf(t, volume.Registered, volume.Created)
	spec := s.spec(t, origin)
	if spec.Path != "" {
		spec.Path = hostPath(spec.ID)
	}
	if !h.accept(addVolume(spec, origin)) {
		return
	}
	if spec.Kind == volume.Host {
		added, _ := h.store.View().Volume(spec.Key())
		h.accept(reportVolume(s.view, added.Volume))
	}
	for step := range h.store.View().Steps() {
		h.accept(statestore.CompleteStep{Token: step.Token, Outcome: success(step)})
	}
}

func addVolume(spec volume.Spec, origin volume.Origin) statestore.Command {
	if origin == volume.Created {
		return statestore.CreateVolume{Spec: spec}
	}
	return statestore.RegisterVolume{Spec: spec}
}

// success is what a faultless plugin says after a step.
func success(step claims.Step) claims.Outcome {
	spec := step.Volume.Spec
	return claims.Outcome{Bytes: spec.MinBytes, Path: faithfulReport(step.Volume).Path, ExternalID: "made-" + spec.Key().String()}
}

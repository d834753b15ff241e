package server

import (
	"cmp"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/examples/cluster/internal/api"
	"github.com/berth/berth/placement"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

func (s *server) deleteVolume(r *request) (statestore.Result, error) {
	var force, whenIdle, deregister, abandon bool
	v, err := s.readTarget(r, setters{
		"force": boolean(&force), "when-idle": boolean(&whenIdle), "deregister": boolean(&deregister), "abandon": boolean(&abandon),
	})
	key := v.Spec.Key()
	incarnation := v.Status.Incarnation
	switch {
	case err != nil:
		return statestore.Result{}, err
	case deregister && whenIdle:
		return statestore.Result{}, invalid("when-idle", "does not go with deregister")
	case deregister:
		return s.commit(r.Context(), statestore.DeregisterVolume{Volume: key, Incarnation: incarnation, Force: force, Abandon: abandon})
	case abandon:
		return statestore.Result{}, invalid("abandon", "needs deregister")
	}
	return s.commit(r.Context(), statestore.DeleteVolume{Volume: key, Incarnation: incarnation, Force: force, WhenIdle: whenIdle})
}

func (s *server) pauseVolume(r *request) (statestore.Result, error) {
	v, err := s.readTarget(r, nil)
	if err != nil {
		return statestore.Result{}, err
	}
	return s.commit(r.Context(), statestore.PauseVolume{Volume: v.Spec.Key(), Incarnation: v.Status.Incarnation})
}

func (s *server) resumeVolume(r *request) (statestore.Result, error) {
	v, err := s.readTarget(r, nil)
	if err != nil {
		return statestore.Result{}, err
	}
	return s.commit(r.Context(), statestore.ResumeVolume{Volume: v.Spec.Key(), Incarnation: v.Status.Incarnation})
}

// moveVolume asks the policy about the new path, so that a move is no way around it.
func (s *server) moveVolume(r *request) (statestore.Result, error) {
	var move statestore.MoveVolume
	v, err := s.readTarget(r, setters{"node": text(&move.Node), "path": text(&move.Path), "number": number(&move.Number)})
	if err != nil {
		return statestore.Result{}, err
	}
	move.Volume = v.Spec.Key()
	move.Incarnation = v.Status.Incarnation
	move.Number = cmp.Or(move.Number, v.Status.Moves+1)

	review := placement.Review{Action: placement.Update, Spec: v.Spec, Existing: &v}
	review.Spec.Node = move.Node
	review.Spec.Path = move.Path
	_, err = placement.Policy(policy).Enforce(r.Context(), review, false)
	if err != nil {
		return statestore.Result{}, err
	}
	return s.commit(r.Context(), move)
}

func (s *server) recoverVolume(r *request) (statestore.Result, error) {
	var acceptLoss bool
	v, err := s.readTarget(r, setters{"accept-loss": boolean(&acceptLoss)})
	if err != nil {
		return statestore.Result{}, err
	}
	command := statestore.RecoverVolume{Volume: v.Spec.Key(), Incarnation: v.Status.Incarnation, AcceptLoss: acceptLoss}
	return s.commit(r.Context(), command)
}

// retrySteps has a volume's failed steps tried again at once, and returns them. Their tokens tie
// the commands to this volume.
func (s *server) retrySteps(r *request) ([]api.Step, error) {
	var t target
	err := r.parameters(t.parameters())
	if err != nil {
		return nil, err
	}
	view := s.fsm.store.View()
	v, err := t.resolve(view)
	if err != nil {
		return nil, err
	}
	var retried []api.Step
	var batch []statestore.Command
	for step := range view.StepsOnVolume(v.Spec.Key()) {
		if hasFailed(step) {
			retried = append(retried, describeStep(step))
			batch = append(batch, statestore.RetryStep{Token: step.Token})
		}
	}
	if len(batch) == 0 {
		const detail = "it lists no step that has failed; if it is a CSI volume that was never made, submit it again"
		return nil, &volume.Refusal{Reason: volume.NotFound, Volume: volume.Ref{Key: v.Spec.Key()}, Detail: detail}
	}
	_, err = s.commit(r.Context(), batch...)
	return retried, err
}

func hasFailed(step claims.Step) bool { return step.Failure.Message != "" || step.Failure.Final }

package server

import (
	"slices"
	"time"

	"github.com/berth/berth/examples/cluster/internal/api"
)

// listStuck goes by the leader's clock, as the dates in the store do.
func (s *server) listStuck(r *request) (api.Stuck, error) {
	var namespace string
	since := time.Now().Add(-api.DefaultStuckFor)
	err := r.parameters(setters{"namespace": text(&namespace), "for": ago(&since)})
	if err != nil {
		return api.Stuck{}, err
	}
	view := s.fsm.store.View()
	stuck := view.Stuck(since)
	isForeign := func(claim api.Claim) bool { return !selectsNamespace(namespace, claim.Replica.Namespace) }
	reply := api.Stuck{Claims: slices.DeleteFunc(describeClaims(view, stuck.Claims), isForeign), Steps: []api.Step{}}
	for _, step := range stuck.Steps {
		if selectsNamespace(namespace, step.Token.Volume.Namespace) {
			reply.Steps = append(reply.Steps, describeStep(step))
		}
	}
	return reply, nil
}

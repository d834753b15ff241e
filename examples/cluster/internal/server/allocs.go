package server

import (
	"cmp"
	"slices"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/examples/cluster/internal/api"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

// selector picks allocs: those of a namespace, narrowed by each other field that is set.
type selector struct {
	namespace, job string
	node           volume.NodeID
	ids            []volume.AllocID
	stopped        bool
}

func readSelector(r *request) (sel selector, err error) {
	err = r.parameters(setters{
		"namespace": text(&sel.namespace),
		"job":       text(&sel.job),
		"node":      text(&sel.node),
		"stopped":   boolean(&sel.stopped),
		"id":        each(&sel.ids),
	})
	return sel, err
}

func (sel selector) picks(view *statestore.View, alloc claims.Alloc) bool {
	return selectsNamespace(sel.namespace, alloc.Namespace) &&
		(sel.job == "" || alloc.Job == sel.job) &&
		(sel.ids == nil || slices.Contains(sel.ids, alloc.ID)) &&
		(sel.node == "" || view.ClaimsOfAlloc(alloc.ID)[0].Node == sel.node) &&
		(!sel.stopped || !view.ClaimsOfAlloc(alloc.ID)[0].Phase.Live())
}

// allocs returns the selected allocs, by replica.
func (sel selector) allocs(view *statestore.View) []claims.Alloc {
	var found []claims.Alloc
	for alloc := range view.Allocs() {
		if sel.picks(view, alloc) {
			found = append(found, alloc)
		}
	}
	slices.SortStableFunc(found, func(a, b claims.Alloc) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Job, b.Job), cmp.Compare(a.Group, b.Group), a.Index-b.Index)
	})
	return found
}

func (s *server) listAllocs(r *request) ([]api.Claim, error) {
	sel, err := readSelector(r)
	if err != nil {
		return nil, err
	}
	view := s.fsm.store.View()
	return describeAllocs(view, sel.allocs(view)), nil
}

func describeAllocs(view *statestore.View, allocs []claims.Alloc) []api.Claim {
	var all []claims.Claim
	for _, alloc := range allocs {
		all = append(all, view.ClaimsOfAlloc(alloc.ID)...)
	}
	return describeClaims(view, all)
}

func describeClaims(view *statestore.View, list []claims.Claim) []api.Claim {
	described := make([]api.Claim, len(list))
	for i, claim := range list {
		alloc, _ := view.Alloc(claim.Alloc)
		described[i] = api.Claim{Claim: claim, Replica: alloc.Replica(), WaitsFor: view.WaitsFor(claim.Alloc)}
	}
	return described
}

// stopAllocs says that allocs have been told to stop. They hold their volumes until they are released.
func (s *server) stopAllocs(r *request) ([]volume.AllocID, error) {
	ids, err := readAllocs(r, s.fsm.store.View())
	if err != nil {
		return nil, err
	}
	return s.commitForEach(r, ids, func(id volume.AllocID) statestore.Command { return statestore.Stop{Alloc: id} })
}

// releaseAllocs says that allocs have exited. In an orchestrator that runs them, their node would.
func (s *server) releaseAllocs(r *request) ([]volume.AllocID, error) {
	ids, err := readAllocs(r, s.fsm.store.View())
	if err != nil {
		return nil, err
	}
	return s.commitForEach(r, ids, func(id volume.AllocID) statestore.Command { return statestore.Release{Alloc: id} })
}

// forgetAllocs gives up on unmounting and detaching allocs' volumes. It takes only allocs that have
// been released, since forgetting one that runs would let a second writer in.
func (s *server) forgetAllocs(r *request) ([]volume.AllocID, error) {
	view := s.fsm.store.View()
	ids, err := readAllocs(r, view)
	if err != nil {
		return nil, err
	}
	for _, id := range ids {
		if view.ClaimsOfAlloc(id)[0].Phase != claims.Releasing {
			const detail = "the alloc may still be running: release it once it has exited"
			return nil, &volume.Refusal{Reason: volume.InUse, Holders: []volume.AllocID{id}, Detail: detail}
		}
	}
	return s.commitForEach(r, ids, func(id volume.AllocID) statestore.Command { return statestore.Forget{Alloc: id} })
}

// readAllocs returns the allocs that a request is to change. It must select some, and every ID that it names.
func readAllocs(r *request, view *statestore.View) ([]volume.AllocID, error) {
	sel, err := readSelector(r)
	if err != nil {
		return nil, err
	}
	if sel.job == "" && sel.node == "" && sel.ids == nil {
		return nil, invalid("job", "or a node or an alloc's id is required")
	}
	var ids []volume.AllocID
	for _, alloc := range sel.allocs(view) {
		ids = append(ids, alloc.ID)
	}
	for _, id := range sel.ids {
		if !slices.Contains(ids, id) {
			return nil, &volume.Refusal{Reason: volume.NotFound, Detail: "the namespace has no such alloc: " + string(id)}
		}
	}
	if ids == nil {
		return nil, &volume.Refusal{Reason: volume.NotFound, Detail: "the namespace has no alloc that the request selects"}
	}
	return ids, nil
}

func (s *server) commitForEach(r *request, ids []volume.AllocID, command func(volume.AllocID) statestore.Command) ([]volume.AllocID, error) {
	batch := make([]statestore.Command, len(ids))
	for i, id := range ids {
		batch[i] = command(id)
	}
	_, err := s.commit(r.Context(), batch...)
	return ids, err
}

package server

import (
	"cmp"
	"slices"

	"github.com/berth/berth/examples/cluster/internal/api"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

// listQuotas returns one namespace's, or those of all that have a limit or a use.
func (s *server) listQuotas(r *request) ([]api.Quota, error) {
	var namespace string
	err := r.parameters(setters{"namespace": text(&namespace)})
	if err != nil {
		return nil, err
	}
	view := s.fsm.store.View()
	namespaces := []string{cmp.Or(namespace, volume.DefaultNamespace)}
	if namespace == api.AllNamespaces {
		namespaces = namespacesInUse(view)
	}
	quotas := make([]api.Quota, len(namespaces))
	for i, name := range namespaces {
		quotas[i] = api.Quota{Quota: view.Quota(name), Used: view.Consumption(name)}
	}
	return quotas, nil
}

func namespacesInUse(view *statestore.View) (names []string) {
	for quota := range view.Quotas() {
		names = append(names, quota.Namespace)
	}
	for used := range view.Consumptions() {
		names = append(names, used.Namespace)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// setQuota keeps the limit that the request leaves out.
func (s *server) setQuota(r *request) (statestore.Result, error) {
	query := r.URL.Query()
	if !query.Has("volumes") && !query.Has("bytes") {
		return statestore.Result{}, invalid("volumes", "or bytes is required")
	}
	return s.commitRevision(r.Context(), func() (statestore.Command, error) {
		quota := s.fsm.store.View().Quota(query.Get("namespace"))
		err := r.parameters(setters{"namespace": text(&quota.Namespace), "volumes": count(&quota.Volumes), "bytes": size(&quota.Bytes)})
		return statestore.SetQuota(quota), cmp.Or(err, requireOneNamespace(quota.Namespace))
	})
}

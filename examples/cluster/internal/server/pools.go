package server

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/hashicorp/go-set/v3"

	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
	"github.com/berth/berth/volume/csiplugin"
)

const (
	// surveyEvery is how often a CSI plugin is asked how much room it has.
	surveyEvery = 30 * time.Second
	// lookEvery is how soon a plugin that is new is asked.
	lookEvery = time.Second
)

// watchPools keeps the store's reports of storage pools fresh until the context ends.
func (s *server) watchPools(ctx context.Context) {
	surveyed := map[volume.PluginID]time.Time{}
	for pause(ctx, lookEvery) {
		for plugin := range pluginsWithPools(s.fsm.store.View()).Items() {
			if time.Since(surveyed[plugin]) < surveyEvery {
				continue
			}
			surveyed[plugin] = time.Now()
			err := s.surveyPools(ctx, plugin)
			if err != nil && ctx.Err() == nil {
				s.Log.Warn("capacity not reported", "plugin", plugin, "error", err)
			}
		}
	}
}

// pluginsWithPools includes a plugin that has ceased to report its capacity, whose pools a survey removes.
func pluginsWithPools(view *statestore.View) *set.Set[volume.PluginID] {
	plugins := set.New[volume.PluginID](0)
	for node := range view.Nodes() {
		for plugin, controller := range node.Fingerprint.CSIControllers {
			if controller.ReportsCapacity {
				plugins.Insert(plugin)
			}
		}
	}
	for pool := range view.Pools() {
		plugins.Insert(pool.Plugin)
	}
	return plugins
}

// surveyPools takes turns, since the store refuses a report that a later one has overtaken.
func (s *server) surveyPools(ctx context.Context, plugin volume.PluginID) error {
	unlock, err := s.surveys.Lock(ctx, plugin)
	if err != nil {
		return err
	}
	defer unlock()
	return csiplugin.ReportPools(ctx, csiplugin.PoolSurvey{
		Store:      s.fsm.store,
		Commit:     s.commit,
		Plugin:     plugin,
		Parameters: parametersInUse(s.fsm.store.View(), plugin),
		Ask: func(ctx context.Context, node volume.NodeID, pool csiplugin.Pool) (fingerprint.StoragePool, error) {
			return remoteController{server: s, node: node, plugin: plugin}.Capacity(ctx, pool)
		},
	})
}

// parametersInUse returns each set of parameters with which a plugin has been asked for a volume.
func parametersInUse(view *statestore.View, plugin volume.PluginID) []map[string]string {
	sets := map[string]map[string]string{}
	for info := range view.Volumes(statestore.Filter{AllNamespaces: true, Kind: volume.CSI, Plugin: plugin}) {
		if info.Status.Origin == volume.Created {
			sets[fmt.Sprintf("%q", info.Spec.Parameters)] = info.Spec.Parameters // fmt sorts a map's keys
		}
	}
	return slices.Collect(maps.Values(sets))
}

// refreshPools surveys one plugin now, and not in its next round.
func (s *server) refreshPools(r *request) (struct{}, error) {
	err := r.parameters(nil)
	if err != nil {
		return struct{}{}, err
	}
	plugin := volume.PluginID(r.PathValue("id"))
	if !pluginsWithPools(s.fsm.store.View()).Contains(plugin) {
		return struct{}{}, &volume.Refusal{Reason: volume.Unsupported, Plugin: plugin, Detail: "no controller of that plugin reports its capacity"}
	}
	return struct{}{}, s.surveyPools(r.Context(), plugin)
}

func (s *server) listPools(r *request) ([]statestore.PoolInfo, error) {
	pools := slices.AppendSeq([]statestore.PoolInfo{}, s.fsm.store.View().Pools())
	return pools, r.parameters(nil)
}

package csiplugin

import (
	"context"
	"errors"
	"fmt"

	"github.com/hashicorp/go-set/v3"

	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/internal/check"
	"github.com/berth/berth/internal/state"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

// controllersPerPool is how many controllers are tried for one pool's capacity.
const controllersPerPool = 3

// PoolSurvey says which storage pools [ReportPools] is to report: each place with each set of parameters.
type PoolSurvey struct {
	// Store is only read. Commit takes the reports to it, through your program's log if it has one.
	Store  *statestore.Store
	Commit statestore.CommitFunc
	Plugin volume.PluginID
	// Places defaults to the places that the plugin's nodes report. Set it where several of those share storage.
	Places volume.Topology
	// Parameters has each set of parameters that volumes are made with. The default is the empty set alone.
	Parameters []map[string]string
	// Ask calls [Client.Capacity] on the plugin's controller on a node, and must keep a refusal's reason. It is
	// called from several goroutines at once, and so is Commit.
	Ask func(context.Context, volume.NodeID, Pool) (fingerprint.StoragePool, error)
}

func (s PoolSurvey) validate() error {
	var bad volume.FieldErrors
	bad.Add("Store", check.If(s.Store == nil, "is required"))
	bad.Add("Commit", check.If(s.Commit == nil, "is required"))
	bad.Add("Plugin", check.ID(s.Plugin))
	bad.Nest("Places", s.Places.Validate())
	for i, parameters := range s.Parameters {
		bad.Add(fmt.Sprintf("Parameters[%d]", i), check.Map(parameters))
	}
	bad.Add("Ask", check.If(s.Ask == nil, "is required"))
	return bad.Err()
}

// ReportPools asks a plugin how much room each of its pools has, and commits the answers. Call it on a timer.
//
// It takes charge of all the plugin's pools. One that the survey does not cover is removed, since nothing would
// renew its report. So is one of which the plugin cannot say, and the error is then [volume.Unsupported]. After
// any other failure a pool keeps its last report, and the error names it.
func ReportPools(ctx context.Context, survey PoolSurvey) error {
	if err := survey.validate(); err != nil {
		return err
	}
	view := survey.Store.View()
	pools, covered := survey.pools(view)
	failures := make([]error, len(pools))
	sideBySide(len(pools), func(i int) {
		if err := survey.report(ctx, pools[i]); err != nil {
			failures[i] = fmt.Errorf("the pool for %.256s: %w", volume.Topology{pools[i].Place}, err)
		}
	})
	for reported := range view.Pools() {
		pool := Pool{Place: reported.Place, Parameters: reported.Parameters}
		if reported.Plugin == survey.Plugin && !covered.Contains(survey.keyOf(pool)) {
			failures = append(failures, survey.remove(ctx, pool))
		}
	}
	return errors.Join(failures...)
}

// pools returns each pool once, and their keys.
func (s PoolSurvey) pools(view *statestore.View) (pools []Pool, keys *set.Set[state.PoolKey]) {
	places := s.Places
	if len(places) == 0 {
		places = placesOfNodes(view, s.Plugin)
	}
	parameterSets := s.Parameters
	if len(parameterSets) == 0 {
		parameterSets = []map[string]string{nil}
	}
	keys = set.New[state.PoolKey](0)
	for _, place := range places {
		for _, parameters := range parameterSets {
			pool := Pool{Place: place, Parameters: parameters}
			if keys.Insert(s.keyOf(pool)) {
				pools = append(pools, pool)
			}
		}
	}
	return pools, keys
}

func placesOfNodes(view *statestore.View, plugin volume.PluginID) (places volume.Topology) {
	for node := range view.Nodes() {
		if report, serves := node.Fingerprint.CSINodes[plugin]; serves {
			places = append(places, report.Topology)
		}
	}
	return places
}

func (s PoolSurvey) keyOf(pool Pool) state.PoolKey {
	return state.KeyOfPool(s.Plugin, pool.Place, pool.Parameters)
}

func (s PoolSurvey) report(ctx context.Context, pool Pool) error {
	// The index is read first, so that the report is sure to count every volume that was made by then.
	view := s.Store.View()
	capacity, err := s.ask(ctx, view, pool)
	if errors.Is(err, volume.Unsupported) && s.isReported(view, pool) {
		return errors.Join(err, s.remove(ctx, pool))
	}
	if err != nil {
		return err
	}
	_, err = s.Commit(ctx, statestore.ReportPool{Plugin: s.Plugin, Pool: capacity, AsOf: view.Index()})
	return err
}

// ask goes to a controller that could make a volume in the pool. Another node's may say that it has no room.
func (s PoolSurvey) ask(ctx context.Context, view *statestore.View, pool Pool) (capacity fingerprint.StoragePool, err error) {
	inPool := volume.Volume{Spec: volume.Spec{Kind: volume.CSI, Plugin: s.Plugin}}
	if len(pool.Place) > 0 {
		inPool.Status.Topology = volume.Topology{pool.Place}
	}
	err = &volume.Refusal{Reason: volume.ControllerUnavailable, Plugin: s.Plugin, Detail: "no controller for that place is on a node that is up"}
	tried := 0
	for node := range view.ControllersOfVolume(inPool) {
		if isDown(view.Node(node)) {
			continue
		}
		capacity, err = s.Ask(ctx, node, pool)
		tried++
		if err == nil || tried == controllersPerPool {
			break
		}
	}
	return capacity, err
}

func (s PoolSurvey) isReported(view *statestore.View, pool Pool) bool {
	return (*state.State)(view).Pool(s.keyOf(pool)).Row != nil
}

func (s PoolSurvey) remove(ctx context.Context, pool Pool) error {
	_, err := s.Commit(ctx, statestore.RemovePool{Plugin: s.Plugin, Place: pool.Place, Parameters: pool.Parameters})
	return err
}

package storetest

import (
	"maps"
	"slices"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

// facts is what a view's queries answer, as plain data.
type facts struct {
	index       uint64
	nodes       []statestore.NodeInfo
	volumes     []statestore.VolumeInfo
	allocs      []claims.Alloc
	claims      []claims.Claim // oldest first
	pins        []claims.Pin
	steps       []claims.Step
	attachments []statestore.AttachmentInfo
	snapshots   []volume.Snapshot
	pools       []statestore.PoolInfo
	owners      map[volume.Ref]claims.Replica
	ended       []volume.AllocID
	dismissals  []statestore.DismissOrphan
	// grantedAt has, by serial, the path at which each claim on a static volume was granted.
	grantedAt map[uint64]string
	// firstRules says that the state is one of the first release, and has not been upgraded.
	firstRules bool

	// These follow from the above, so each can be recounted.
	orphans     []statestore.Orphan
	totals      map[volume.PluginID]fingerprint.Totals
	plugins     map[nodePlugin]pluginUse
	onNode      map[volume.NodeID][]claims.Claim
	onVolume    map[volume.Key][]claims.Claim
	stepsOn     map[volume.NodeID][]claims.Step
	canStart    map[volume.AllocID]bool
	waits       map[volume.AllocID][]claims.Wait
	dashboard   statestore.Totals
	consumed    []statestore.Consumption
	consumedBy  map[string]statestore.Consumption // by namespace
	controllers map[claims.Token][]volume.NodeID
	ownedBy     map[job][]volume.Ref
}

type job struct{ namespace, name string }

func jobOf(replica claims.Replica) job { return job{replica.Namespace, replica.Job} }

type nodePlugin struct {
	node   volume.NodeID
	plugin volume.PluginID
}

type pluginUse struct {
	Slots, Bytes statestore.Room
	Needed       bool
}

func gather(view *statestore.View) *facts {
	s := survey(view)
	f := &facts{
		index: view.Index(), nodes: s.nodes, volumes: s.volumes, allocs: s.allocs, pins: s.pins, steps: s.steps,
		orphans: s.orphans, totals: maps.Collect(view.Plugins()),
		snapshots:  slices.Collect(view.Snapshots(statestore.SnapshotFilter{AllNamespaces: true})),
		pools:      slices.Collect(view.Pools()),
		dashboard:  view.Totals(),
		consumed:   slices.Collect(view.Consumptions()),
		firstRules: view.Version() == statestore.Version{Index: view.Index()}, // that release kept no hash
	}
	for row := range view.Rows() {
		f.gatherRow(view, row)
	}
	ask := func(node volume.NodeID, plugin volume.PluginID) {
		if _, asked := f.onNode[node]; !asked {
			put(&f.onNode, node, view.ClaimsOnNode(node))
			put(&f.stepsOn, node, slices.Collect(view.StepsOnNode(node)))
		}
		put(&f.plugins, nodePlugin{node, plugin}, pluginUse{view.Slots(node, plugin), view.Bytes(node, plugin), view.PluginNeeded(node, plugin)})
	}
	for _, node := range f.nodes {
		ask(node.ID, "")
		for plugin := range node.Fingerprint.CSINodes {
			ask(node.ID, plugin)
		}
		for plugin := range node.Fingerprint.CSIControllers {
			ask(node.ID, plugin)
		}
		for plugin := range node.Fingerprint.HostPlugins {
			ask(node.ID, plugin)
		}
	}
	for _, v := range f.volumes {
		put(&f.onVolume, v.Spec.Key(), view.ClaimsOnVolume(v.Spec.Key()))
		f.gatherOwner(view, volume.Ref{Key: v.Spec.Key()})
		if v.Spec.Kind == volume.Host {
			ask(v.Spec.Node, v.Spec.Plugin)
		}
	}
	for _, alloc := range f.allocs {
		put(&f.canStart, alloc.ID, view.CanStart(alloc.ID))
		put(&f.waits, alloc.ID, view.WaitsFor(alloc.ID))
		for _, c := range view.ClaimsOfAlloc(alloc.ID) {
			f.claims = append(f.claims, c)
			ask(c.Node, c.Plugin)
		}
	}
	for _, step := range f.steps {
		put(&f.controllers, step.Token, slices.Collect(view.Controllers(step.Token)))
	}
	for _, part := range f.consumed {
		put(&f.consumedBy, part.Namespace, view.Consumption(part.Namespace))
	}
	slices.SortFunc(f.claims, olderFirst)
	return f
}

// gatherRow takes what no query lists.
func (f *facts) gatherRow(view *statestore.View, row statestore.Row) {
	if id, ok := row.Ended(); ok {
		f.ended = append(f.ended, id)
	}
	if dismissal, ok := row.Dismissal(); ok {
		f.dismissals = append(f.dismissals, dismissal)
	}
	if attachment, ok := row.Attachment(); ok {
		f.attachments = append(f.attachments, attachment)
	}
	if static, ok := row.StaticOwner(); ok {
		f.gatherOwner(view, static.Volume)
	}
	if alloc, ok := row.Alloc(); ok {
		for _, c := range alloc.Claims {
			put(&f.grantedAt, c.Serial, c.Path)
		}
	}
}

func (f *facts) gatherOwner(view *statestore.View, ref volume.Ref) {
	owner, owned := view.Owner(ref)
	if !owned {
		return
	}
	put(&f.owners, ref, owner)
	if _, asked := f.ownedBy[jobOf(owner)]; !asked {
		put(&f.ownedBy, jobOf(owner), slices.Collect(view.OwnedByJob(owner.Namespace, owner.Job)))
	}
}

func groupBy[K comparable, T any](all []T, key func(T) K) map[K][]T {
	groups := map[K][]T{}
	for _, item := range all {
		groups[key(item)] = append(groups[key(item)], item)
	}
	return groups
}

func indexBy[K comparable, T any](all []T, key func(T) K) map[K]T {
	index := make(map[K]T, len(all))
	for _, item := range all {
		index[key(item)] = item
	}
	return index
}

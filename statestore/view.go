package statestore

import (
	"cmp"
	"io"
	"iter"
	"slices"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/internal/admit"
	"github.com/berth/berth/internal/state"
	"github.com/berth/berth/volume"
)

// View is the store at one moment. It never changes, and is safe for concurrent use.
type View state.State

func (v *View) state() *state.State { return (*state.State)(v) }

// Index returns the index of the last commit.
func (v *View) Index() uint64 { return v.state().Index() }

// Restores returns how many times the store had been restored when the view was taken. Indexes and
// step serials can be compared only between views that agree on it. It is not saved.
func (v *View) Restores() uint64 { return v.state().Restores() }

// Save streams a versioned, checksummed snapshot, secrets included. It is self-delimiting, so it
// can sit inside your own. Equal states give equal bytes, and every later release can read them.
func (v *View) Save(w io.Writer) error { return v.state().Save(w) }

// NodeInfo is what the store has on a node.
type NodeInfo struct {
	ID volume.NodeID
	// Known says that the node has a Fingerprint and a Status. A fence and an epoch outlive those.
	Known       bool
	Fingerprint fingerprint.Node
	Status      fingerprint.Status
	// Fenced makes the node count as down, whatever its status.
	Fenced bool
	// Epoch is what a [FenceNode] must name. It never falls, and need not be 0 for a node that is new.
	Epoch uint64
}

// Node returns what the store has on a node, which may be only its ID.
func (v *View) Node(id volume.NodeID) NodeInfo { return NodeInfo(v.state().NodeInfo(id)) }

// Nodes yields, by ID, every node that is known or has a fence or an epoch of its own. For the epoch of any
// other, ask [View.Node].
func (v *View) Nodes() iter.Seq[NodeInfo] {
	return convert(v.state().StoredNodes(), func(row *state.NodeRow) NodeInfo { return NodeInfo(row.Info()) })
}

// VolumeInfo is a volume with a count of its claims.
type VolumeInfo struct {
	volume.Volume
	// Readers and Writers count the claims that hold, and Waiting those that do not yet.
	Readers, Writers, Waiting int
}

// Volume returns the volume with exactly this key.
func (v *View) Volume(key volume.Key) (VolumeInfo, bool) {
	info, ok := v.state().VolumeInfo(key)
	return VolumeInfo(info), ok
}

// Orphan is a dynamic host volume that a node reports and the store does not hold on that node.
// It is never scheduled or deleted. Registering it under its ID takes it back.
type Orphan struct {
	Node           volume.NodeID
	Name, ID, Path string
	// Namespace and Incarnation are zero if the report leaves them out.
	Namespace   string `json:",omitzero"`
	Incarnation uint64 `json:",omitzero"`
	// Dismissed says that its data is not wanted, by [DismissOrphan] or because its volume was moved.
	Dismissed bool `json:",omitzero"`
}

// Orphans yields the orphans, by name and then node.
func (v *View) Orphans() iter.Seq[Orphan] {
	return convert(v.state().Orphans(), func(o state.Orphan) Orphan { return Orphan(o) })
}

// Owner returns the replica that owns a volume, static or not, if one does.
func (v *View) Owner(ref volume.Ref) (claims.Replica, bool) {
	if !ref.Static() {
		ref = volume.Ref{Key: ref.Key.Normalized()}
	}
	owner := v.state().Entry(ref).Owner()
	return owner, owner != claims.Replica{}
}

// OwnedByJob yields the volumes that a job's replicas own, by replica.
func (v *View) OwnedByJob(namespace, job string) iter.Seq[volume.Ref] {
	return v.state().OwnedByJob(cmp.Or(namespace, volume.DefaultNamespace), job)
}

// Room is a plugin's slots or bytes on one node. Free is [fingerprint.Unlimited] if the plugin
// states no limit, and 0 if the node does not report the plugin.
type Room struct{ Used, Free int64 }

// Slots returns a CSI plugin's slots on a node, as a new placement counts them: the distinct
// volumes with a claim that is not stopping.
func (v *View) Slots(node volume.NodeID, plugin volume.PluginID) Room {
	return Room(v.state().Slots(node, plugin))
}

// Bytes returns a host plugin's bytes on a node. Each volume takes the larger of its minimum and
// its real size, until its record is gone.
func (v *View) Bytes(node volume.NodeID, plugin volume.PluginID) Room {
	return Room(v.state().Bytes(node, plugin))
}

// Plugin returns the totals of a CSI plugin.
func (v *View) Plugin(id volume.PluginID) fingerprint.Totals { return v.state().Plugin(id).Totals }

// Plugins yields every CSI plugin that a node reports, by ID.
func (v *View) Plugins() iter.Seq2[volume.PluginID, fingerprint.Totals] { return v.state().Plugins() }

// PluginNeeded reports whether a claim on the node, in any phase, uses the CSI plugin, or the node's
// controller is the last that could take a due step or detach a mounted volume. A drain should stop the
// node's plugin only once this is false.
func (v *View) PluginNeeded(node volume.NodeID, plugin volume.PluginID) bool {
	return v.state().PluginClaimed(node, plugin) || admit.ControllerNeeded(v.state(), node, plugin)
}

// Controllers yields the nodes whose controllers may take a step, the best first. It yields none for a
// step that is not due, or not [claims.Step.OnController]. For a volume that has a [volume.Home] it yields
// that node even while it is down or removed, since no other can do the work.
func (v *View) Controllers(token claims.Token) iter.Seq[volume.NodeID] {
	if owner := v.state().OwnerOf(token); owner != nil {
		if row := v.state().ControlledVolume(owner); row != nil {
			return admit.Controllers(v.state(), row)
		}
	}
	return slices.Values([]volume.NodeID(nil))
}

// ControllersOfVolume is [View.Controllers] for a call that is no step, such as a validation. The volume
// need not be in the store: its plugin and its status's topology and home decide.
func (v *View) ControllersOfVolume(csi volume.Volume) iter.Seq[volume.NodeID] {
	return admit.Controllers(v.state(), &state.VolumeRow{Volume: csi})
}

// Alloc returns an alloc as it was placed, if it has claims.
func (v *View) Alloc(id volume.AllocID) (claims.Alloc, bool) {
	if row := v.state().Alloc(id); row != nil {
		return row.Alloc.Normalized(), true
	}
	return claims.Alloc{}, false
}

// Ended reports whether the store remembers that an alloc has ended, so that placing it is [volume.Stale].
func (v *View) Ended(id volume.AllocID) bool { return v.state().Ended(id) }

// Allocs yields every alloc that has claims, by ID.
func (v *View) Allocs() iter.Seq[claims.Alloc] {
	return convert(v.state().StoredAllocs(), func(row *state.AllocRow) claims.Alloc { return row.Alloc.Normalized() })
}

// ClaimsOnVolume returns a volume's claims, oldest first. Those on a static volume are among its node's.
func (v *View) ClaimsOnVolume(key volume.Key) []claims.Claim { return v.state().ClaimsOnVolume(key) }

// ClaimsOnNode returns a node's claims, oldest first.
func (v *View) ClaimsOnNode(id volume.NodeID) []claims.Claim { return v.state().ClaimsOnNode(id) }

// ClaimsOfAlloc returns an alloc's claims, in the order of its requests.
func (v *View) ClaimsOfAlloc(id volume.AllocID) []claims.Claim { return v.state().ClaimsOfAlloc(id) }

// CanStart reports whether an alloc has claims, all are granted, and those that it mounted are
// published. An alloc with no requests has no claims: [View.MayStart] answers for that too.
func (v *View) CanStart(id volume.AllocID) bool { return v.state().CanStart(id) }

// WaitsFor says what keeps an alloc from starting, a claim at a time.
func (v *View) WaitsFor(id volume.AllocID) []claims.Wait { return admit.Waits(v.state(), id) }

// Pins yields every pin, by replica and then request.
func (v *View) Pins() iter.Seq[claims.Pin] { return convert(v.state().Pins(), pinOf) }

// PinsOfJob yields the pins of one job.
func (v *View) PinsOfJob(namespace, job string) iter.Seq[claims.Pin] {
	return convert(v.state().PinsOfJob(cmp.Or(namespace, volume.DefaultNamespace), job), pinOf)
}

func pinOf(row *state.PinRow) claims.Pin { return row.Pin }

// Steps yields the due steps, oldest first. One whose failure is final waits for [RetryStep] or
// [UpdateVolume], and is not worth calling meanwhile.
func (v *View) Steps() iter.Seq[claims.Step] { return v.StepsAfter(0) }

// StepsAfter yields the due steps whose token's serial is greater than the given one. Serials only
// rise, but for a restore, so these are the steps that have become due since.
func (v *View) StepsAfter(serial uint64) iter.Seq[claims.Step] {
	return convert(v.state().OwnersAfter(serial), v.state().StepOf)
}

// StepsOnNode yields the due steps that concern a node, attach and detach included, oldest first.
func (v *View) StepsOnNode(node volume.NodeID) iter.Seq[claims.Step] {
	return convert(v.state().OwnersOnNode(node), v.state().StepOf)
}

// StepsOnVolume yields a volume's due steps, on any node, oldest first.
func (v *View) StepsOnVolume(key volume.Key) iter.Seq[claims.Step] {
	return convert(v.state().OwnersOnVolume(key.Normalized()), v.state().StepOf)
}

// Step returns the step with this token, if it is due.
func (v *View) Step(token claims.Token) (claims.Step, bool) {
	if owner := v.state().OwnerOf(token); owner != nil {
		return v.state().StepOf(owner), true
	}
	return claims.Step{}, false
}

func convert[From, To any](all iter.Seq[From], to func(From) To) iter.Seq[To] {
	return func(yield func(To) bool) {
		for item := range all {
			if !yield(to(item)) {
				return
			}
		}
	}
}

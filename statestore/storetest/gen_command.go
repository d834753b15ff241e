package storetest

import (
	"math"
	"slices"

	"pgregory.net/rapid"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/feasibility"
	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

// Command generates the next command, of any type, for a store whose state is the view. Most are
// accepted. The rest conflict, name what is absent, are invalid, or carry a stale token, epoch,
// incarnation or boot ID.
func Command(view *statestore.View) *rapid.Generator[statestore.Command] {
	return rapid.Custom(survey(view).command)
}

type commandDraw = func(*rapid.T) statestore.Command

func (s *scene) command(t *rapid.T) statestore.Command {
	hostVolumes := where(s.volumes, func(v statestore.VolumeInfo) bool { return v.Spec.Kind == volume.Host })
	unreported := where(hostVolumes, needsReport)
	// What has nothing to act on is rare, and what is owed is common, so that long chains of steps end.
	allocs := min(len(s.allocs), 3)
	steps := min(len(s.steps), 3)
	return pickWeighted(t, slices.Concat([]weighted[commandDraw]{
		{max(26-3*len(s.allocs), 4), s.place},
		{1 + 2*allocs, s.stop},
		{1 + allocs + len(s.allocs), s.release},
		{1 + 3*allocs, s.mount},
		{1 + 20*min(steps, 1) + 5*steps, s.completeStep},
		{1 + 2*steps, s.failStep},
		{1 + steps, func(t *rapid.T) statestore.Command { return statestore.RetryStep{Token: s.step(t).Token} }},
		{5 * min(len(unreported), 2), func(t *rapid.T) statestore.Command { return reportVolume(s.view, pick(t, unreported).Volume) }},
		{2 * min(len(hostVolumes), 2), func(t *rapid.T) statestore.Command { return s.misreport(t, pick(t, hostVolumes).Volume) }},
		{1 + min(len(s.orphans), 2), s.dismissOrphan},
		{1 + 2*min(len(unreported), 2), s.recoverVolume},
		{8, s.putNode},
		{4, s.setNodeStatus},
		{1, func(t *rapid.T) statestore.Command { return statestore.RemoveNode{Node: s.node(t)} }},
		{2, s.fence},
		{3, s.unfence},
		{2, s.remount},
		{10, s.addVolume},
		{10, s.update},
		{2, s.setTopology},
		{3, s.move},
		{3, s.deleteVolume},
		{2, s.deregister},
		{5, s.importAlloc},
		{1, s.forget},
		{2, s.pin},
		{1, func(t *rapid.T) statestore.Command { return statestore.Unpin{Replica: s.replica(t)} }},
		{1, s.unpinJob},
		{1, s.disown},
		{1, s.disownJob},
		{1, drawInvalid},
	}, s.lifeCommands(), s.snapshotCommands()))(t)
}

// needsReport reports whether a volume is a host volume that waits for a good report.
func needsReport(v statestore.VolumeInfo) bool {
	return v.Spec.Kind == volume.Host && v.Status.State != volume.Ready && v.Status.State != volume.Deleting
}

func (s *scene) place(t *rapid.T) statestore.Command {
	node := s.readyNode(t)
	alloc := s.alloc(t, node)
	match := feasibility.NewPlan(s.view).Match(alloc)
	if !match.Fits(node) && !chance(t, 30) {
		node = mostly(t, slices.Sorted(match.Nodes()), []volume.NodeID{node})
	}
	return statestore.Place{Alloc: alloc, Node: node}
}

func (s *scene) importAlloc(t *rapid.T) statestore.Command {
	command := statestore.Import{Node: s.node(t)}
	command.Alloc = s.alloc(t, command.Node)
	if spared := where(s.volumes, func(v statestore.VolumeInfo) bool { return v.Status.Paused }); len(spared) > 0 && chance(t, 30) {
		command.Alloc.Requests = []volume.Request{scratchRequestFor(pick(t, spared).Spec)}
	}
	for _, request := range command.Alloc.Requests {
		if request.Kind == volume.CSI && chance(t, 70) {
			mount := claims.Mounted{TargetPath: "/allocs/" + string(command.Alloc.ID), PublishContext: drawMap(t)}
			if !chance(t, 25) {
				mount.StagingPath = "/staging/" + request.Source
			}
			put(&command.Mounts, request.Name, mount)
		}
	}
	return command
}

// scratchRequestFor returns the scratch request that could have made a volume.
func scratchRequestFor(spec volume.Spec) volume.Request {
	offered := spec.Capabilities[0]
	return volume.Request{
		Name: requestIDs[0], Kind: spec.Kind, Access: offered.Access, Attachment: offered.Attachment, ReadOnly: offered.Access.ReaderOnly(),
		Scratch: true, Template: &volume.Template{ID: spec.ID, Plugin: spec.Plugin},
	}
}

func (s *scene) mount(t *rapid.T) statestore.Command {
	return statestore.Mount{Alloc: s.allocThat(t, func(c claims.Claim) bool {
		return c.Kind == volume.CSI && c.Phase.Live() && c.Mount == claims.Unmanaged
	})}
}

func (s *scene) stop(t *rapid.T) statestore.Command {
	return statestore.Stop{Alloc: s.allocThat(t, func(c claims.Claim) bool { return c.Phase == claims.Granted })}
}

func (s *scene) release(t *rapid.T) statestore.Command {
	return statestore.Release{Alloc: s.allocThat(t, func(c claims.Claim) bool {
		return c.Phase == claims.Stopping || c.Mount == claims.Published
	})}
}

func (s *scene) forget(t *rapid.T) statestore.Command {
	return statestore.Forget{Alloc: s.allocThat(t, func(c claims.Claim) bool { return c.Phase == claims.Releasing })}
}

func (s *scene) putNode(t *rapid.T) statestore.Command {
	node := s.view.Node(pick(t, nodeIDs))
	if !node.Known || chance(t, 10) {
		return statestore.PutNode{Node: s.fingerprint(t, node.ID)}
	}
	_, hasPlugin := node.Fingerprint.CSINodes[csiPlugins[0]]
	switch {
	case !hasPlugin && chance(t, 50):
		put(&node.Fingerprint.CSINodes, csiPlugins[0], drawCSINode(t, node.ID))
	case chance(t, 30):
		reboot(t, &node.Fingerprint)
	default:
		s.changeNode(t, &node.Fingerprint)
	}
	return statestore.PutNode{Node: node.Fingerprint}
}

func (s *scene) setNodeStatus(t *rapid.T) statestore.Command {
	status := oneOf(t, fingerprint.Ready, fingerprint.Down, fingerprint.Draining, fingerprint.Ready, fingerprint.Ready)
	return statestore.SetNodeStatus{Status: status, Node: s.nodeThat(t, func(n statestore.NodeInfo) bool {
		return n.Known && n.Status != status
	})}
}

func (s *scene) fence(t *rapid.T) statestore.Command {
	node := s.view.Node(s.node(t))
	return statestore.FenceNode{Node: node.ID, Epoch: oneOf(t, node.Epoch, node.Epoch, node.Epoch, node.Epoch, 0, 1), Off: chance(t, 40)}
}

func (s *scene) unfence(t *rapid.T) statestore.Command {
	node := s.view.Node(s.nodeThat(t, func(n statestore.NodeInfo) bool { return n.Fenced }))
	epoch := mostly(t, []uint64{node.Epoch}, []uint64{0, 1})
	return statestore.UnfenceNode{Node: node.ID, Epoch: maybe(t, 85, &epoch)}
}

func (s *scene) remount(t *rapid.T) statestore.Command {
	return statestore.Remount{Node: s.node(t), Plugin: mostly(t, csiPlugins[:1], csiPlugins)}
}

func (s *scene) addVolume(t *rapid.T) statestore.Command {
	origin := oneOf(t, volume.Created, volume.Registered, volume.Created)
	return addVolume(s.spec(t, origin), origin)
}

func (s *scene) update(t *rapid.T) statestore.Command {
	key := s.volumeOf(t, 0)
	for _, likely := range [][]statestore.VolumeInfo{where(s.volumes, isHeld), where(s.volumes, s.canGrowOnNodes)} {
		if len(likely) > 0 && chance(t, 60) {
			key = pick(t, likely).Spec.Key()
		}
	}
	stored, found := s.view.Volume(key)
	if !found {
		return statestore.UpdateVolume{Spec: s.spec(t, volume.Registered)}
	}
	return statestore.UpdateVolume{
		Spec:            s.revise(t, stored.Volume),
		Incarnation:     s.incarnationOf(t, key),
		ClearSecrets:    chance(t, 30),
		ClearMountFlags: chance(t, 30),
		ClearContext:    chance(t, 30),
	}
}

func isHeld(v statestore.VolumeInfo) bool { return v.Readers+v.Writers > 0 }

func (s *scene) canGrowOnNodes(v statestore.VolumeInfo) bool {
	return slices.ContainsFunc(s.view.ClaimsOnVolume(v.Spec.Key()), func(c claims.Claim) bool {
		return c.Mount != claims.Unmanaged
	})
}

func (s *scene) setTopology(t *rapid.T) statestore.Command {
	key := s.volumeOf(t, volume.CSI)
	return statestore.SetTopology{Volume: key, Incarnation: s.incarnationOf(t, key), Topology: s.topology(t)}
}

func (s *scene) move(t *rapid.T) statestore.Command {
	key := s.volumeOf(t, volume.Host)
	path := s.drawPath(t, oneOf(t, hostPath(key.ID), "/mnt/"+key.ID))
	stored, _ := s.view.Volume(key)
	number := mostly(t, []uint64{stored.Status.Moves + 1}, []uint64{0, 1, 2})
	return statestore.MoveVolume{Volume: key, Incarnation: s.incarnationOf(t, key), Number: number, Node: s.node(t), Path: path}
}

func (s *scene) recoverVolume(t *rapid.T) statestore.Command {
	key := s.volumeOf(t, volume.Host)
	likely := where(s.volumes, needsReport)
	if len(likely) > 0 && !chance(t, 20) {
		key = pick(t, likely).Spec.Key()
	}
	return statestore.RecoverVolume{Volume: key, Incarnation: s.incarnationOf(t, key), AcceptLoss: chance(t, 40)}
}

func (s *scene) deleteVolume(t *rapid.T) statestore.Command {
	key := s.volumeOf(t, 0)
	return statestore.DeleteVolume{Volume: key, Incarnation: s.incarnationOf(t, key), Force: chance(t, 40), WhenIdle: chance(t, 40)}
}

func (s *scene) deregister(t *rapid.T) statestore.Command {
	key := s.volumeOf(t, 0)
	return statestore.DeregisterVolume{Volume: key, Incarnation: s.incarnationOf(t, key), Force: chance(t, 40), Abandon: chance(t, 30)}
}

func (s *scene) pin(t *rapid.T) statestore.Command {
	return statestore.Pin{Pin: claims.Pin{Replica: s.replica(t), Request: mostly(t, requestIDs[:1], requestIDs), Volume: s.hostVolumeRef(t)}}
}

func (s *scene) disown(t *rapid.T) statestore.Command {
	ref := s.hostVolumeRef(t)
	switch {
	case len(s.pins) > 0 && chance(t, 50):
		ref = pick(t, s.pins).Volume
	case chance(t, 20):
		ref = volume.Ref{Key: s.volumeOf(t, volume.CSI)}
	}
	return statestore.Disown{Volume: ref, Incarnation: s.incarnationOf(t, ref.Key)}
}

func (s *scene) disownJob(t *rapid.T) statestore.Command {
	replica := s.replica(t)
	return statestore.DisownJob{Namespace: replica.Namespace, Job: replica.Job}
}

func (s *scene) unpinJob(t *rapid.T) statestore.Command {
	replica := s.replica(t)
	return statestore.UnpinJob{Namespace: replica.Namespace, Job: replica.Job}
}

func drawInvalid(t *rapid.T) statestore.Command {
	return pick(t, []statestore.Command{
		statestore.PutNode{},
		statestore.SetNodeStatus{Node: nodeIDs[0]},
		statestore.Stop{},
		statestore.Disown{},
		statestore.Cordon{},
		statestore.Retire{Job: jobs[0], FirstIndex: -1},
		statestore.GrowJob{Job: jobs[0], Request: requestIDs[0]},
		statestore.SetQuota{Bytes: -1},
		statestore.ReportPool{Plugin: csiPlugins[0], AsOf: math.MaxUint64},
		statestore.TakeSnapshot{Spec: volume.SnapshotSpec{ID: snapshotIDs[0]}},
		statestore.DismissOrphan{Node: nodeIDs[0]},
		statestore.PutNode{Node: fingerprint.Node{
			ID: nodeIDs[0], HostVolumes: map[string]fingerprint.HostVolume{hostNames[0]: {Problem: missingDisk}},
		}},
		statestore.CreateVolume{Spec: volume.Spec{Kind: volume.Host, ID: "../h1", Name: hostNames[0], Plugin: hostPlugins[0], Node: nodeIDs[0]}},
		statestore.RegisterVolume{Spec: volume.Spec{Kind: volume.CSI, ID: csiIDs[0], Plugin: csiPlugins[0], MinBytes: -1}},
		statestore.Place{Node: nodeIDs[0], Alloc: claims.Alloc{
			ID: allocIDs[0], Requests: []volume.Request{{Name: requestIDs[0], Kind: volume.CSI, Source: csiIDs[0]}},
		}},
	})
}

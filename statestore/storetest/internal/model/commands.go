package model

import (
	"fmt"

	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

// run may leave a refused command half done.
func (m *Model) run(command statestore.Command) Reasons {
	switch c := command.(type) {
	case statestore.PutNode:
		return m.putNode(c.Node)
	case statestore.SetNodeStatus:
		return m.setNodeStatus(c.Node, c.Status)
	case statestore.RemoveNode:
		return m.removeNode(c.Node)
	case statestore.FenceNode:
		return m.fence(c.Node, c.Epoch, c.Off)
	case statestore.UnfenceNode:
		return m.unfence(c.Node, c.Epoch)
	case statestore.Remount:
		return m.remount(c.Node, c.Plugin)
	case statestore.DismissOrphan:
		return m.dismiss(listing{c.Node, c.Name}, c.ID)
	case statestore.CreateVolume:
		return m.add(c.Spec, volume.Created)
	case statestore.RegisterVolume:
		return m.add(c.Spec, volume.Registered)
	case statestore.UpdateVolume:
		return m.update(c)
	case statestore.SetTopology:
		return m.setTopology(target{fullKey(c.Volume), c.Incarnation}, c.Topology)
	case statestore.MoveVolume:
		return m.move(target{fullKey(c.Volume), c.Incarnation}, c.Number, c.Node, c.Path)
	case statestore.RecoverVolume:
		if c.AcceptLoss {
			return m.acceptLoss(target{fullKey(c.Volume), c.Incarnation})
		}
		return m.recoverVolume(target{fullKey(c.Volume), c.Incarnation})
	case statestore.DeleteVolume:
		if c.WhenIdle {
			return m.deleteWhenIdle(target{fullKey(c.Volume), c.Incarnation}, c.Force)
		}
		return m.delete(target{fullKey(c.Volume), c.Incarnation}, c.Force)
	case statestore.DeregisterVolume:
		return m.deregister(target{fullKey(c.Volume), c.Incarnation}, c.Force, c.Abandon)
	case statestore.Place:
		return m.place(fullAlloc(c.Alloc), c.Node)
	case statestore.Import:
		return m.importAlloc(fullAlloc(c.Alloc), c.Node, c.Mounts)
	case statestore.Stop:
		return m.eachClaim(c.Alloc, m.stop)
	case statestore.Release:
		return m.eachClaim(c.Alloc, m.release)
	case statestore.Forget:
		delete(m.allocs, c.Alloc) // so that it does not end
		return m.eachClaim(c.Alloc, m.forget)
	case statestore.Mount:
		return m.eachClaim(c.Alloc, mount)
	case statestore.Pin:
		return m.pin(c.Pin, c.Incarnation)
	case statestore.Unpin:
		return m.unpin(fullReplica(c.Replica))
	case statestore.UnpinJob:
		return m.unpinJob(namespace(c.Namespace), c.Job)
	case statestore.Disown:
		return m.disown(c.Volume, c.Incarnation)
	case statestore.DisownJob:
		return m.disownJob(namespace(c.Namespace), c.Job)
	case statestore.CompleteStep:
		return m.complete(c)
	case statestore.FailStep:
		return m.fail(c.Token, c.Failure)
	case statestore.RetryStep:
		return m.retry(c.Token)
	case statestore.PauseVolume:
		return m.pause(target{fullKey(c.Volume), c.Incarnation})
	case statestore.ResumeVolume:
		return m.resumeVolume(target{fullKey(c.Volume), c.Incarnation})
	case statestore.Retire:
		return m.retire(replicasOf{namespace(c.Namespace), c.Job, c.Group, c.FirstIndex})
	case statestore.GrowJob:
		return m.growJob(c)
	case statestore.Cordon:
		return m.setCordon(c, true)
	case statestore.Uncordon:
		return m.setCordon(statestore.Cordon(c), false)
	case statestore.SetQuota:
		return m.setQuota(statestore.Quota(c))
	case statestore.ReportPool:
		return m.reportPool(c)
	case statestore.RemovePool:
		return m.removePool(c)
	case statestore.TakeSnapshot:
		return m.addSnapshot(c.Spec, volume.Created)
	case statestore.RegisterSnapshot:
		return m.addSnapshot(c.Spec, volume.Registered)
	case statestore.UpdateSnapshot:
		return m.updateSnapshot(c)
	case statestore.DeleteSnapshot:
		return m.deleteSnapshot(target{fullKey(c.Snapshot), c.Incarnation})
	case statestore.DeregisterSnapshot:
		return m.deregisterSnapshot(target{fullKey(c.Snapshot), c.Incarnation}, c.Abandon)
	case statestore.SetClock:
		m.now = c.Now
		return when(c.Now < 0, volume.Invalid)
	case nil:
		return because(volume.Invalid)
	}
	panic(fmt.Sprintf("model: no rule for %T", command))
}

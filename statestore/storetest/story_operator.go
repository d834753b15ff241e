package storetest

import (
	"fmt"
	"slices"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/statestore/storetest/memplugin"
	"github.com/berth/berth/volume"
)

// operations are what an operator does to volumes, behind the scheduler's back.
var operations = []func(*world, event){
	(*world).createVolume, (*world).grow, (*world).confine, (*world).move, (*world).deleteVolume, (*world).abandon,
	(*world).deleteWhenIdle, (*world).growJob, (*world).modify,
}

// volumeThat returns one of the volumes that suit. Operators leave alone those whose end is seen to already.
func (w *world) volumeThat(e event, suits func(statestore.VolumeInfo) bool) (statestore.VolumeInfo, bool) {
	var suitable []statestore.VolumeInfo
	for v := range w.view().Volumes(statestore.Filter{AllNamespaces: true}) {
		if !v.Status.Reclaim && !v.Status.DeleteWhenIdle && suits(v) {
			suitable = append(suitable, v)
		}
	}
	return choose(suitable, e.subject)
}

func isReady(v statestore.VolumeInfo) bool { return v.Status.State == volume.Ready }

func isIdle(v statestore.VolumeInfo) bool {
	return v.Readers+v.Writers+v.Waiting == 0 && (v.Status.State == volume.Ready || v.Status.State == volume.Unavailable)
}

func isIdleHostVolume(v statestore.VolumeInfo) bool { return isIdle(v) && v.Spec.Kind == volume.Host }

func isReadyCSIVolume(v statestore.VolumeInfo) bool { return isReady(v) && v.Spec.Kind == volume.CSI }

// giveUpDataOn records that whatever a volume holds is not wanted.
func (w *world) giveUpDataOn(v volume.Volume) {
	disk, _ := w.diskOf(v)
	w.ledger.giveUp(disk.Data)
}

// createVolume makes a host volume before any replica asks for it.
func (w *world) createVolume(e event) {
	node := w.node(e).ID
	spec := volume.Spec{Kind: volume.Host, ID: fmt.Sprint("spare", len(w.story)), Name: dynamicName, Node: node, Plugin: memplugin.Host}
	if w.apply(statestore.CreateVolume{Spec: spec}) {
		w.tell("an operator creates the host volume %s on %s", dynamicName, node)
	}
}

func (w *world) grow(e event) {
	v, ok := w.volumeThat(e, isReady)
	v.Spec.MinBytes += gib
	if ok && w.apply(statestore.UpdateVolume{Spec: v.Spec, Incarnation: v.Status.Incarnation}) {
		w.tell("an operator grows %s", nameOf(v.Volume))
	}
}

func (w *world) growJob(e event) {
	job, ok := choose(w.jobs, e.subject)
	if !ok || len(job.alloc.Requests) == 0 {
		return
	}
	request, _ := choose(job.alloc.Requests, e.first)
	if w.apply(statestore.GrowJob{Namespace: job.alloc.Namespace, Job: job.alloc.Job, Request: request.Name, MinBytes: 2 * gib}) {
		w.tell("an operator grows the %s volumes of job %s", request.Name, job.alloc.Job)
	}
}

func (w *world) modify(e event) {
	v, ok := w.volumeThat(e, isReadyCSIVolume)
	v.Spec.MutableParameters = map[string]string{"tier": fmt.Sprint(e.first)}
	if ok && w.apply(statestore.UpdateVolume{Spec: v.Spec, Incarnation: v.Status.Incarnation}) {
		w.tell("an operator changes the tier of %s", nameOf(v.Volume))
	}
}

// confine keeps a CSI volume that could be anywhere to the zone first.
func (w *world) confine(e event) {
	v, ok := w.volumeThat(e, func(v statestore.VolumeInfo) bool { return isReadyCSIVolume(v) && len(v.Status.Topology) == 0 })
	zone, _ := choose(zones, e.first)
	if ok && w.apply(statestore.SetTopology{Volume: v.Spec.Key(), Topology: volume.Topology{{"zone": zone}}, Incarnation: v.Status.Incarnation}) {
		w.tell("an operator confines %s to zone %s", nameOf(v.Volume), zone)
	}
}

// move copies an idle host volume to the node first.
func (w *world) move(e event) {
	v, ok := w.volumeThat(e, isIdleHostVolume)
	original, exists := w.diskOf(v.Volume)
	node, _ := choose(w.nodes, e.first)
	path := fmt.Sprint("/moved/", len(w.story))
	if !ok || !exists || !w.apply(statestore.MoveVolume{Volume: v.Spec.Key(), Node: node, Path: path, Incarnation: v.Status.Incarnation}) {
		return
	}
	w.require(w.storage.AddDisk(memplugin.Disk{ID: memplugin.HostDisk(node, path), Data: original.Data}))
	w.require(w.storage.Write(original.ID, ""))
	w.tell("an operator moves %s, with its data, to %s", nameOf(v.Volume), node)
}

// recoverVolume has a node adopt a host volume again. It accepts the loss of its data unless first is even.
func (w *world) recoverVolume(e event) {
	v, ok := w.volumeThat(e, func(v statestore.VolumeInfo) bool { return v.Status.State == volume.Unavailable })
	acceptLoss := e.first%2 == 1
	if !ok || !w.apply(statestore.RecoverVolume{Volume: v.Spec.Key(), Incarnation: v.Status.Incarnation, AcceptLoss: acceptLoss}) {
		return
	}
	w.tell("an operator recovers %s", nameOf(v.Volume))
	if acceptLoss {
		w.giveUpDataOn(v.Volume)
		w.tellConsequence("its data may be lost")
	}
}

func (w *world) deleteVolume(e event) {
	v, ok := w.volumeThat(e, isIdle)
	if ok && w.apply(statestore.DeleteVolume{Volume: v.Spec.Key(), Force: true, Incarnation: v.Status.Incarnation}) {
		w.giveUpDataOn(v.Volume)
		w.tell("an operator deletes %s", nameOf(v.Volume))
	}
}

func (w *world) deleteWhenIdle(e event) {
	v, ok := w.volumeThat(e, isReady)
	if ok && w.apply(statestore.DeleteVolume{Volume: v.Spec.Key(), Force: true, WhenIdle: true, Incarnation: v.Status.Incarnation}) {
		w.giveUpDataOn(v.Volume)
		w.ledger.condemned[v.Status.Incarnation] = true
		w.tell("an operator has %s deleted when idle", nameOf(v.Volume))
	}
}

// abandon leaves a host volume behind as an orphan, which it dismisses unless first is 0.
func (w *world) abandon(e event) {
	v, ok := w.volumeThat(e, isIdleHostVolume)
	if !ok || !w.apply(statestore.DeregisterVolume{Volume: v.Spec.Key(), Force: true, Incarnation: v.Status.Incarnation}) {
		return
	}
	w.giveUpDataOn(v.Volume)
	w.tell("an operator deregisters %s", nameOf(v.Volume))
	if e.first > 0 && w.apply(statestore.DismissOrphan{Node: v.Spec.Node, Name: v.Spec.Name, ID: v.Spec.ID}) {
		w.tellConsequence("its orphan is dismissed")
	}
}

// strandedPin returns a pin whose replica has found no node.
func (w *world) strandedPin(e event) (claims.Pin, bool) {
	stranded := func(pin claims.Pin) bool {
		return slices.ContainsFunc(w.tasks, func(t *task) bool { return t.stage == pending && t.alloc.Replica() == pin.Replica })
	}
	return choose(where(slices.Collect(w.view().Pins()), stranded), e.subject)
}

// repin copies a stranded replica's static volume to one that is empty and has no owner, and pins it there.
func (w *world) repin(e event) {
	pin, ok := w.strandedPin(e)
	original, exists := w.storage.Disk(memplugin.HostDisk(pin.Volume.Node, staticPath))
	if !ok || !exists {
		return
	}
	for _, node := range w.nodes {
		moved := claims.Pin{Replica: pin.Replica, Request: pin.Request, Volume: volume.Ref{Node: node, Name: staticName}}
		target, exists := w.storage.Disk(memplugin.HostDisk(node, staticPath))
		_, owned := w.view().Owner(moved.Volume)
		if exists && target.Data == "" && !owned && w.apply(statestore.Pin{Pin: moved}) {
			w.require(w.storage.Write(target.ID, original.Data))
			w.require(w.storage.Write(original.ID, ""))
			w.tell("an operator moves the data of %s to %s, and pins it there", pin.Replica, moved.Volume)
			return
		}
	}
}

// giveUpPin lets a stranded replica start afresh.
func (w *world) giveUpPin(e event) {
	stranded, ok := w.strandedPin(e)
	if !ok {
		return
	}
	batch := []statestore.Command{statestore.Unpin{Replica: stranded.Replica}}
	for ref := range w.view().OwnedByJob(stranded.Replica.Namespace, stranded.Replica.Job) {
		if owner, _ := w.view().Owner(ref); owner == stranded.Replica {
			batch = append(batch, statestore.Disown{Volume: ref})
		}
	}
	if w.apply(batch...) {
		w.ledger.disown(func(replica claims.Replica) bool { return replica == stranded.Replica })
		w.tell("an operator unpins %s, and gives its data up", stranded.Replica)
	}
}

//go:build unix

package hostchaos

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/shoenig/test/must"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

// cacheIDs are few, so that they are used again, and by both namespaces.
var cacheIDs = []string{"v1", "v2", "v3", "v4"}

var capabilities = []volume.Capability{
	{Access: volume.SingleNodeWriter, Attachment: volume.FileSystem},
	{Access: volume.SingleNodeSingleWriter, Attachment: volume.FileSystem},
}

func anyVolume(statestore.VolumeInfo) bool { return true }
func isReady(v statestore.VolumeInfo) bool { return v.Status.State == volume.Ready }
func isIdle(v statestore.VolumeInfo) bool  { return v.Readers+v.Writers+v.Waiting == 0 }

func needsRecovery(v statestore.VolumeInfo) bool {
	return !isReady(v) && v.Status.State != volume.Deleting
}

// about returns a message that concerns one incarnation of a volume. Each time that the store accepts
// it, allow, if set, tells the oracle what the operator has allowed.
func (f *fleet) about(v statestore.VolumeInfo, verb string, command statestore.Command, allow func(volume.Volume)) message {
	return message{
		text:     fmt.Sprintf("%s %s#%d", verb, v.Spec.Key(), v.Status.Incarnation),
		commands: batch(command),
		subject:  v.Spec.ID,
		accepted: func(before *statestore.View) {
			met, _ := before.Volume(v.Spec.Key())
			must.Eq(f.t, v.Status.Incarnation, met.Status.Incarnation, must.Sprint(verb, " hit another incarnation"))
			if allow != nil {
				allow(met.Volume)
			}
		},
	}
}

func (f *fleet) createSomeVolume() {
	f.send(f.creation(pick(f, namespaces), pick(f, cacheIDs), pick(f, f.machines).id))
}

func (f *fleet) creation(namespace, id string, node volume.NodeID) message {
	spec := volume.Spec{Kind: volume.Host, Namespace: namespace, ID: id, Name: cacheJob, Node: node, Plugin: pick(f, f.plugins)}
	return message{
		text:     fmt.Sprintf("create %s on %s by %s", spec.Key(), node, spec.Plugin),
		commands: batch(statestore.CreateVolume{Spec: spec}),
	}
}

// createMissingVolumes makes a volume for each replica of the cache that has none to go to.
func (f *fleet) createMissingVolumes() {
	for _, w := range f.workloads {
		if w.replica.Job != cacheJob || f.isPlaced(w.wanted) {
			continue
		}
		id := fmt.Sprint("new", f.nextSerial())
		for _, m := range f.machines {
			err := f.commit(f.creation(w.replica.Namespace, id, m.id))
			if err == nil {
				break
			}
		}
	}
}

// growSomeVolume grows a volume that its plugin made where it is, as no other can grow.
func (f *fleet) growSomeVolume() {
	canGrow := func(v statestore.VolumeInfo) bool { return isReady(v) && !v.Status.Adopted }
	withOneOf(f, f.volumesWhere(canGrow), func(v statestore.VolumeInfo) {
		spec := v.Spec
		spec.MinBytes += 1 << 20
		f.send(f.about(v, "grow", statestore.UpdateVolume{Spec: spec, Incarnation: v.Status.Incarnation}, nil))
	})
}

// moveSomeVolume moves a volume and, at times, moves it on, so that a repeat has a later move to undo.
func (f *fleet) moveSomeVolume() {
	f.withSomeIdleVolume(func(v statestore.VolumeInfo) {
		f.move(v)
		if f.oneIn(2) {
			f.performDueSteps()
			v, _ = f.view().Volume(v.Spec.Key())
			f.move(v)
		}
	})
}

// move copies a volume and tells the store at once, before an alloc can outdate the copy.
func (f *fleet) move(v statestore.VolumeInfo) {
	if !isReady(v) || !exists(v.Status.Path) || f.oracle.isMissing(v.Status.Path) {
		return
	}
	to := pick(f, f.machines)
	path := filepath.Join(to.importsDir(), fmt.Sprint("copy-", f.nextSerial()))
	must.NoError(f.t, os.CopyFS(path, os.DirFS(v.Status.Path)))
	command := statestore.MoveVolume{
		Volume: v.Spec.Key(), Node: to.id, Path: path,
		Incarnation: v.Status.Incarnation, Number: v.Status.Moves + 1,
	}
	move := f.about(v, "move to "+path, command, nil)
	err := f.commit(move)
	if err != nil {
		must.NoError(f.t, os.RemoveAll(path))
		return
	}
	f.oracle.moved(v.Status.Path, to.id, path)

	move.accepted = func(before *statestore.View) {
		met, _ := before.Volume(v.Spec.Key())
		now, _ := f.view().Volume(v.Spec.Key())
		must.Eq(f.t, met.Status.Path, now.Status.Path, must.Sprint("a repeated move led back to an old copy"))
	}
	f.sendLate(move, nil)
	f.keepEcho(move.subject, f.delayed(move, nil))
}

// deleteSomeVolume deletes a volume. One of the cache's is made again in the same place, in either
// namespace, where late messages can reach it.
func (f *fleet) deleteSomeVolume() {
	f.withSomeIdleVolume(func(v statestore.VolumeInfo) {
		f.deleteVolume(v)
		if v.Spec.Name == cacheJob {
			f.performSomeSteps()
			f.send(f.creation(pick(f, namespaces), v.Spec.ID, v.Spec.Node))
		}
	})
}

func (f *fleet) deleteVolume(v statestore.VolumeInfo) {
	command := statestore.DeleteVolume{Volume: v.Spec.Key(), Force: true, Incarnation: v.Status.Incarnation}
	f.send(f.about(v, "delete", command, f.oracle.deleted))
}

func (f *fleet) deregisterSomeVolume() { f.withSomeIdleVolume(f.deregister) }

func (f *fleet) deregister(v statestore.VolumeInfo) {
	command := statestore.DeregisterVolume{Volume: v.Spec.Key(), Force: true, Incarnation: v.Status.Incarnation}
	f.send(f.about(v, "deregister", command, func(met volume.Volume) {
		f.oracle.deregistered(met)
		// Force drops the pin, which frees the replica to take a like volume, but not to have a new one made.
		if met.Spec.Name == cacheJob || f.hasVolumeNamed(met.Spec.Namespace, met.Spec.Name) {
			f.oracle.unpinnedFrom(met)
		}
	}))
}

// withSomeIdleVolume ends the allocs of a volume, and then calls use with it if they are gone.
func (f *fleet) withSomeIdleVolume(use func(statestore.VolumeInfo)) {
	withOneOf(f, f.volumesWhere(anyVolume), func(v statestore.VolumeInfo) {
		f.evict(v)
		v, _ = f.view().Volume(v.Spec.Key())
		if isIdle(v) {
			use(v)
		}
	})
}

func (f *fleet) hasVolumeNamed(namespace, name string) bool {
	named := func(v statestore.VolumeInfo) bool { return v.Spec.Namespace == namespace && v.Spec.Name == name }
	return len(f.volumesWhere(named)) > 0
}

func (f *fleet) unpinSomeReplica() {
	withOneOf(f, slices.Collect(f.view().Pins()), func(pin claims.Pin) {
		f.send(message{
			text:     "unpin " + label(pin.Replica),
			commands: batch(statestore.Unpin{Replica: pin.Replica}),
			accepted: func(*statestore.View) { f.oracle.unpinned(pin.Replica) },
		})
	})
}

func (f *fleet) disownSomeVolume() { withOneOf(f, f.volumesWhere(anyVolume), f.disown) }

func (f *fleet) disown(v statestore.VolumeInfo) {
	command := statestore.Disown{Volume: volume.Ref{Key: v.Spec.Key()}, Incarnation: v.Status.Incarnation}
	f.send(f.about(v, "disown", command, func(met volume.Volume) {
		f.disowned.Insert(incarnationOf(met))
		f.oracle.disowned(met)
	}))
}

// clearSpareVolumes frees the names that idle volumes take up, but keeps all data that is in use.
func (f *fleet) clearSpareVolumes() {
	pins := slices.Collect(f.view().Pins())
	for _, v := range f.volumesWhere(isIdle) {
		pinned := slices.ContainsFunc(pins, func(pin claims.Pin) bool { return pin.Volume.Key == v.Spec.Key() })
		_, inUse := f.oracle.neededData(v.Spec.Node, v.Spec.ID)
		_, expires := f.expiry(v.Volume)
		switch {
		case pinned, expires:
		case inUse:
			f.disown(v)
		default:
			f.deleteVolume(v)
		}
	}
}

func (f *fleet) recoverSomeVolume() {
	withOneOf(f, f.volumesWhere(needsRecovery), func(v statestore.VolumeInfo) {
		f.recoverVolume(v, v.Status.State == volume.Unavailable && f.oneIn(2))
	})
}

// recoverVolumes repairs every volume without giving up data. One that never held any may be made anew.
func (f *fleet) recoverVolumes() {
	for _, step := range slices.Collect(f.view().Steps()) {
		if step.Failure.Final {
			f.giveUpOn(step)
		}
	}
	for _, v := range f.volumesWhere(needsRecovery) {
		f.recoverVolume(v, v.Status.Path != "" && !f.oracle.holdsData(v.Status.Path))
	}
	for _, v := range f.volumesWhere(anyVolume) {
		f.removeCorruptRecord(f.machine(v.Spec.Node), v.Spec.ID)
	}
}

// giveUpOn takes back the command behind a step that has failed for good, or clears what is in its way.
func (f *fleet) giveUpOn(step claims.Step) {
	v, _ := f.view().Volume(step.Token.Volume)
	switch step.Token.Kind {
	case claims.Create:
		f.evict(v)
		f.deregister(v)
	case claims.Adopt:
		f.discardNamesakes(v)
	case claims.Expand:
		spec := v.Spec
		spec.MinBytes = v.Status.Bytes
		f.send(f.about(v, "stop growing", statestore.UpdateVolume{Spec: spec, Incarnation: v.Status.Incarnation}, nil))
	}
}

// discardNamesakes gets rid of another namespace's orphan that has a volume's ID on its node, unless a
// replica needs that orphan's data.
func (f *fleet) discardNamesakes(v statestore.VolumeInfo) {
	for _, orphan := range slices.Collect(f.view().Orphans()) {
		sameID := orphan.Node == v.Spec.Node && orphan.ID == v.Spec.ID
		foreign := orphan.Namespace != "" && orphan.Namespace != v.Spec.Namespace
		if sameID && foreign && !f.oracle.isNeeded(orphan.Path) {
			f.discard(orphan)
		}
	}
}

// evict ends the allocs that have claims on a volume.
func (f *fleet) evict(v statestore.VolumeInfo) {
	for _, claim := range f.view().ClaimsOnVolume(v.Spec.Key()) {
		for _, w := range f.workloads {
			if w.wanted == claim.Alloc {
				w.wanted = ""
			}
		}
	}
	f.tendAllocs()
}

func (f *fleet) recoverVolume(v statestore.VolumeInfo, acceptLoss bool) {
	f.removeCorruptRecord(f.machine(v.Spec.Node), v.Spec.ID)
	command := statestore.RecoverVolume{Volume: v.Spec.Key(), Incarnation: v.Status.Incarnation, AcceptLoss: acceptLoss}
	if !acceptLoss {
		f.send(f.about(v, "recover", command, nil))
		return
	}
	if v.Writers > 0 {
		f.evict(v)
	}
	f.send(f.about(v, "accept the loss of", command, func(met volume.Volume) {
		f.oracle.lossAccepted(met)
		if met.Status.Adopted {
			must.NoError(f.t, os.MkdirAll(met.Status.Path, 0o700)) // no plugin makes a path that an operator chose
		}
	}))
}

func (f *fleet) resolveSomeOrphan() {
	withOneOf(f, slices.Collect(f.view().Orphans()), f.resolveOrphan)
}

func (f *fleet) resolveOrphans() {
	for _, orphan := range slices.Collect(f.view().Orphans()) {
		f.resolveOrphan(orphan)
	}
}

// resolveOrphan registers an orphan whose data a replica still needs, and gets rid of any other.
func (f *fleet) resolveOrphan(orphan statestore.Orphan) {
	data, needed := f.oracle.neededData(orphan.Node, orphan.ID)
	switch {
	case f.holdsOn(orphan.Node, orphan.ID):
		// The report is of an earlier incarnation, and the node has a step to take.
	case needed && f.canReturnTo(data) && !f.faultOneIn(4):
		f.register(data)
	case orphan.Dismissed && !needed:
		f.discard(orphan)
	default:
		f.send(message{
			text:     fmt.Sprintf("dismiss %s on %s", orphan.ID, orphan.Node),
			commands: batch(statestore.DismissOrphan{Node: orphan.Node, Name: orphan.Name, ID: orphan.ID}),
			accepted: func(*statestore.View) { f.oracle.dismissed(orphan.Node, orphan.ID) },
		})
	}
}

func (f *fleet) holdsOn(node volume.NodeID, id string) bool {
	return len(f.volumesWhere(func(v statestore.VolumeInfo) bool { return v.Spec.Node == node && v.Spec.ID == id })) > 0
}

// canReturnTo reports whether the replica that wrote some data has not gone on to another volume, and
// the data's ID is still free.
func (f *fleet) canReturnTo(data holding) bool {
	for alloc := range f.view().Allocs() {
		if alloc.Replica() == data.tag.Replica {
			return false
		}
	}
	if len(f.volumesWhere(func(v statestore.VolumeInfo) bool { return v.Spec.ID == data.key.ID })) > 0 {
		return false
	}
	return data.name == cacheJob || !f.hasVolumeNamed(data.key.Namespace, data.name)
}

// register gives an orphan back to its replica. A registration can name no incarnation, so it is never late.
func (f *fleet) register(data holding) {
	commands := batch(statestore.RegisterVolume{Spec: volume.Spec{
		Kind: volume.Host, Namespace: data.key.Namespace, ID: data.key.ID, Name: data.name,
		Node: data.node, Path: data.path, Plugin: pick(f, f.plugins), Capabilities: capabilities,
	}})
	if data.tag.Replica.Job != logJob {
		pin := claims.Pin{Replica: data.tag.Replica, Request: requestName, Volume: volume.Ref{Key: data.key}}
		commands = append(commands, statestore.Pin{Pin: pin})
	}
	_ = f.commit(message{ // if it is refused, the orphan is still listed
		text:     fmt.Sprintf("register %s at %s for %s", data.key, data.path, label(data.tag.Replica)),
		commands: commands,
		accepted: func(*statestore.View) { f.oracle.registered(data.path) },
	})
}

// discard removes a dismissed orphan's directory and has its node forget it, which frees its name.
func (f *fleet) discard(orphan statestore.Orphan) {
	m := f.machine(orphan.Node)
	if m.isDown() {
		return
	}
	f.removeCorruptRecord(m, orphan.ID)
	report := m.agent.Report().HostVolumes[orphan.Name]
	if report.ID != orphan.ID {
		return
	}
	if report.Path != "" {
		f.oracle.wiped(report.Path)
		must.NoError(f.t, os.RemoveAll(report.Path))
	}
	err := m.agent.Forget(f.t.Context(), orphan.ID)
	f.history.noteResult(err, "the operator removes %q, and %s forgets %s", report.Path, m.id, orphan.ID)
	m.damages[orphan.ID]++
}

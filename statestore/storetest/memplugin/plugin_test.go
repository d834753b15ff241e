package memplugin

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/shoenig/test/must"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

// rig has the nodes n1 and n2 in zone a, n3 in zone b, and the disks d1 and d2 in zone a. The node n2 has one slot.
type rig struct {
	*Plugin
	t     *testing.T
	store *statestore.Store
}

func newRig(t *testing.T) rig {
	store := statestore.New()
	r := rig{New(store.Commit), t, store}
	limited := Node("n2", "a")
	report := limited.CSINodes[CSI]
	report.AttachLimit = 1
	limited.CSINodes[CSI] = report
	for _, node := range []fingerprint.Node{Node("n1", "a"), limited, Node("n3", "b")} {
		must.NoError(t, r.PutNode(t.Context(), node))
	}
	for _, id := range []string{"d1", "d2"} {
		must.NoError(t, r.AddDisk(Disk{ID: CSIDisk(id), Topology: volume.Topology{{"zone": "a"}}, Data: "on " + id}))
	}
	return r
}

func stepOf(kind claims.StepKind, disk string, node volume.NodeID) claims.Step {
	return claims.Step{
		Token:  claims.Token{Kind: kind, Volume: volume.Key{ID: disk}},
		Volume: volume.Volume{Spec: volume.Spec{Kind: volume.CSI, ID: disk, Plugin: CSI}, Status: volume.Status{ExternalID: disk}},
		Node:   node, Alloc: "a1", Request: "data", Stages: true, Capability: volume.Capability{Access: volume.SingleNodeWriter},
	}
}

// mounting returns the steps that mount d1.
func mounting(node volume.NodeID) []claims.Step {
	return []claims.Step{stepOf(claims.Attach, "d1", node), stepOf(claims.Stage, "d1", node), stepOf(claims.Publish, "d1", node)}
}

func (r rig) do(steps ...claims.Step) {
	for _, step := range steps {
		_, err := r.Perform(r.t.Context(), step)
		must.NoError(r.t, err, must.Sprint(step))
	}
}

// commit applies commands, and performs the steps that follow.
func (r rig) commit(commands ...statestore.Command) {
	_, err := r.store.Apply(commands...)
	must.NoError(r.t, err)
	for due := slices.Collect(r.store.View().Steps()); len(due) > 0; due = slices.Collect(r.store.View().Steps()) {
		outcome, err := r.Perform(r.t.Context(), due[0])
		must.NoError(r.t, err)
		_, err = r.store.Apply(statestore.CompleteStep{Token: due[0].Token, Outcome: outcome})
		must.NoError(r.t, err)
	}
}

func changed(steps []claims.Step, change func(*claims.Step)) []claims.Step {
	for i := range steps {
		change(&steps[i])
	}
	return steps
}

func TestMisuseIsRefusedAndRemembered(t *testing.T) {
	oneWriter := func(s *claims.Step) { s.Capability.Access = volume.MultiNodeSingleWriter }
	secondAlloc := func(s *claims.Step) { s.Alloc = "a2" }
	readOnlyAttach := func(s *claims.Step) { s.ReadOnly = s.Token.Kind == claims.Attach }
	for want, steps := range map[string][]claims.Step{
		"is not attached":                      {stepOf(claims.Stage, "d1", "n1")},
		"only from zone=a":                     {stepOf(claims.Attach, "d1", "n3")},
		"at its attach limit":                  {stepOf(claims.Attach, "d1", "n2"), stepOf(claims.Attach, "d2", "n2")},
		"for one node, and is still on n1":     {stepOf(claims.Attach, "d1", "n1"), stepOf(claims.Attach, "d1", "n2")},
		"still on [n1]":                        {stepOf(claims.Attach, "d1", "n1"), stepOf(claims.Delete, "d1", "")},
		"is still published":                   append(mounting("n1"), stepOf(claims.Unstage, "d1", "n1")),
		"is still mounted":                     append(mounting("n1"), stepOf(claims.Detach, "d1", "n1")),
		"attached read-only":                   changed(mounting("n1"), readOnlyAttach),
		"single-node-writer, and is still":     append(mounting("n1"), changed(mounting("n1"), secondAlloc)...),
		"multi-node-single-writer, and is sti": changed(append(mounting("n1"), mounting("n2")...), oneWriter),
	} {
		t.Run(want, func(t *testing.T) {
			r := newRig(t)
			r.do(steps[:len(steps)-1]...)
			must.NoError(t, r.Misuse())
			before := r.Disks()
			_, err := r.Perform(t.Context(), steps[len(steps)-1])
			must.ErrorContains(t, err, want)
			must.ErrorContains(t, r.Misuse(), want)
			must.Eq(t, before, r.Disks())
		})
	}
}

func TestEachFaultHasItsEffect(t *testing.T) {
	for effect, want := range map[Effect]claims.Failure{
		Fail:      {Message: "an injected failure"},
		FailFinal: {Message: "an injected permanent failure", Final: true},
		NoRoom:    {Message: "an injected lack of room", Final: true, NoRoom: true},
		LoseReply: {Message: "an injected loss of the reply"},
	} {
		r := newRig(t)
		r.Inject(Fault{Step: claims.Attach, Node: "n1", Volume: volume.Key{Namespace: "default", ID: "d1"}, Effect: effect, Times: 2})
		r.do(stepOf(claims.Detach, "d1", "n1"), stepOf(claims.Attach, "d2", "n1"), stepOf(claims.Attach, "d1", "n2"), stepOf(claims.Detach, "d1", "n2"))
		for range 2 {
			_, err := r.Perform(t.Context(), stepOf(claims.Attach, "d1", "n1"))
			must.Error(t, err)
			must.Eq(t, want, claims.FailureOf(err))
		}
		disk, _ := r.Disk(CSIDisk("d1"))
		must.Eq(t, effect == LoseReply, len(disk.Attached) == 1)
		r.do(stepOf(claims.Attach, "d1", "n1"))
	}
}

func TestAHangLastsUntilItsContextEndsOrItIsHealed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		heal := r.Inject(Fault{Effect: Hang})
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		_, err := r.Perform(ctx, stepOf(claims.Delete, "d1", ""))
		must.ErrorIs(t, err, context.DeadlineExceeded)

		go r.do(stepOf(claims.Delete, "d1", ""))
		synctest.Wait()
		must.Len(t, 2, r.Disks())
		heal()
		heal()
		synctest.Wait()
		must.Len(t, 1, r.Disks())
	})
}

func TestANodeThatIsOffLosesItsMountsAndKeepsItsDisks(t *testing.T) {
	r := newRig(t)
	r.do(mounting("n1")...)
	disk, mounted := r.DiskAt("n1", "/mounts/a1/data")
	must.True(t, mounted)
	must.Eq(t, "on d1", disk.Data)
	boot := r.store.View().Node("n1").Fingerprint.BootID

	must.NoError(t, r.PowerOff("n1"))
	_, err := r.Perform(t.Context(), stepOf(claims.Unpublish, "d1", "n1"))
	must.ErrorContains(t, err, "n1 is off")
	must.NoError(t, r.Reboot(t.Context(), "n1"))
	must.NotEq(t, boot, r.store.View().Node("n1").Fingerprint.BootID)
	disk, _ = r.Disk(CSIDisk("d1"))
	must.Eq(t, []volume.NodeID{"n1"}, disk.Attached)
	must.SliceEmpty(t, disk.Mounts)
	_, err = r.Perform(t.Context(), stepOf(claims.Publish, "d1", "n1"))
	must.ErrorContains(t, err, "not staged")
	must.NoError(t, r.Misuse())
}

func TestAHostVolumeIsReportedForAsLongAsItExists(t *testing.T) {
	r := newRig(t)
	spec := volume.Spec{Kind: volume.Host, ID: "v1", Name: "cache", Node: "n1", Plugin: Host}
	state := func() volume.State {
		v, _ := r.store.View().Volume(spec.Key())
		return v.Status.State
	}
	r.commit(statestore.CreateVolume{Spec: spec})
	must.Eq(t, volume.Ready, state())
	must.NoError(t, r.SetProblem(t.Context(), "n1", "cache", "it is on fire"))
	must.Eq(t, volume.Unavailable, state())
	r.commit(statestore.RecoverVolume{Volume: spec.Key()})
	must.Eq(t, volume.Ready, state())
	r.commit(statestore.DeleteVolume{Volume: spec.Key()})
	must.MapEmpty(t, r.store.View().Node("n1").Fingerprint.HostVolumes)
	must.Len(t, 2, r.Disks())
}

func TestACloneHasItsSourcesData(t *testing.T) {
	r := newRig(t)
	must.NoError(t, r.Write(CSIDisk("d1"), "new"))
	spec := volume.Spec{Kind: volume.CSI, ID: "copy", Plugin: CSI, CloneID: "d1", Capabilities: []volume.Capability{{Access: volume.SingleNodeWriter}}}
	r.commit(statestore.CreateVolume{Spec: spec})
	v, _ := r.store.View().Volume(spec.Key())
	disk, _ := r.Disk(CSIDisk(v.Status.ExternalID))
	must.Eq(t, "new", disk.Data)
}

func TestASnapshotOutlivesItsSource(t *testing.T) {
	r := newRig(t)
	spec := volume.Spec{Kind: volume.CSI, ID: "db", Plugin: CSI, Capabilities: []volume.Capability{{Access: volume.SingleNodeWriter}}}
	existing := spec
	existing.ExternalID = "d1"
	r.commit(statestore.RegisterVolume{Spec: existing}, statestore.TakeSnapshot{Spec: volume.SnapshotSpec{ID: "nightly", Source: "db"}})
	must.NoError(t, r.Write(CSIDisk("d1"), "later"))
	r.commit(statestore.DeleteVolume{Volume: spec.Key()})
	spec.FromSnapshot = "nightly"
	spec.MutableParameters = map[string]string{"iops": "100"}
	r.commit(statestore.CreateVolume{Spec: spec})
	must.Eq(t, "on d1", r.Disks()[1].Data)
	must.Eq(t, spec.MutableParameters, r.Disks()[1].MutableParameters)

	spec.MutableParameters["iops"] = "200"
	r.commit(statestore.UpdateVolume{Spec: spec})
	must.Eq(t, spec.MutableParameters, r.Disks()[1].MutableParameters)
	must.Len(t, 1, r.Snapshots())
	r.commit(statestore.DeleteSnapshot{Snapshot: volume.Key{ID: "nightly"}})
	must.SliceEmpty(t, r.Snapshots())
}

func TestAPoolLimitsItsOwnPlace(t *testing.T) {
	r := newRig(t)
	create := func(id, zone string) error {
		step := stepOf(claims.Create, id, "")
		step.Volume.Spec.MinBytes = 6
		step.Volume.Spec.Topology = volume.Topology{{"zone": zone}}
		_, err := r.Perform(t.Context(), step)
		return err
	}
	place := volume.Segments{"zone": "a"}
	r.SetCapacity(place, 10)
	must.NoError(t, create("first", "a"))
	must.NoError(t, create("first", "a"))
	must.NoError(t, create("elsewhere", "b"))
	must.Eq(t, []fingerprint.StoragePool{{Place: place, FreeBytes: 4}}, r.Pools())
	must.True(t, claims.FailureOf(create("second", "a")).NoRoom)
	r.SetCapacity(place, 0)
	must.NoError(t, create("second", "a"))
}

func TestBadInputIsNamed(t *testing.T) {
	r := newRig(t)
	_, unknownDisk := r.Perform(t.Context(), stepOf(claims.Attach, "d9", "n1"))
	_, unknownNode := r.Perform(t.Context(), stepOf(claims.Attach, "d1", "n9"))
	for want, err := range map[string]error{
		"no disk d9":             unknownDisk,
		`no node "n9"`:           unknownNode,
		`no node "n8"`:           r.Reboot(t.Context(), "n8"),
		`no node "n7"`:           r.AddDisk(Disk{ID: HostDisk("n7", "/data")}),
		"the disk d1 exists":     r.AddDisk(Disk{ID: CSIDisk("d1")}),
		"needs either":           r.AddDisk(Disk{}),
		"cannot be added":        r.AddDisk(Disk{ID: CSIDisk("d3"), Attached: []volume.NodeID{"n1"}}),
		"no disk n1:/x":          r.Write(HostDisk("n1", "/x"), ""),
		"no dynamic host volume": r.SetProblem(t.Context(), "n1", "cache", ""),
		"ID":                     r.PutNode(t.Context(), fingerprint.Node{}),
	} {
		must.ErrorContains(t, err, want)
	}
}

package statestore_test

import (
	"slices"
	"testing"

	"github.com/shoenig/test/must"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/internal/fixture"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

// withAttachments returns a store whose plugin attaches and stages db on n1.
func withAttachments(t *testing.T, modes ...volume.AccessMode) fixture.Store {
	node := fixture.Node("n1", "a")
	node.CSINodes["ebs"] = fingerprint.CSINode{Healthy: true, ExternalNodeID: "i-1", Stages: true}
	node.CSIControllers["ebs"] = fingerprint.CSIController{Healthy: true, Attaches: true}
	s := fixture.NewStore(t, node)
	s.Do(statestore.RegisterVolume{Spec: fixture.CSI("db", modes...)})
	return s
}

func TestAWriterCanJoinAnAttachmentThatAReaderOpened(t *testing.T) {
	s := withAttachments(t, volume.MultiNodeReaderOnly, volume.MultiNodeSingleWriter)
	s.Do(statestore.Place{Alloc: fixture.Alloc("a", fixture.UseCSI("db", volume.MultiNodeReaderOnly)), Node: "n1"}, statestore.Mount{Alloc: "a"})
	context := map[string]string{"device": "/dev/xvdb"}
	attach := s.Complete("attach db on n1", claims.Outcome{PublishContext: context})
	must.True(t, attach.OnController())
	must.False(t, attach.ReadOnly)
	must.EqOp(t, volume.MultiNodeSingleWriter, attach.Capability.Access)
	must.False(t, s.Complete("stage db on n1", claims.Outcome{Path: "/staging"}).OnController())
	must.True(t, s.Complete("publish db on n1 for a", claims.Outcome{}).ReadOnly)

	s.Do(statestore.Place{Alloc: fixture.Alloc("b", fixture.UseCSI("db", volume.MultiNodeSingleWriter)), Node: "n1"}, statestore.Mount{Alloc: "b"})
	publish := s.Complete("publish db on n1 for b", claims.Outcome{Path: "/target"})
	must.False(t, publish.ReadOnly)
	must.Eq(t, context, publish.PublishContext)
	must.EqOp(t, "/staging", publish.StagingPath)
	must.EqOp(t, "/target", s.View().ClaimsOfAlloc("b")[0].Path)
}

func TestAnAttachmentThatNoWriterCanJoinIsReadOnly(t *testing.T) {
	for _, mode := range []volume.AccessMode{volume.MultiNodeReaderOnly, volume.SingleNodeWriter} {
		s, request := withAttachments(t, mode), fixture.UseCSI("db", mode)
		request.ReadOnly = true
		s.Do(statestore.Place{Alloc: fixture.Alloc("a", request), Node: "n1"}, statestore.Mount{Alloc: "a"})
		must.True(t, s.Steps("attach db on n1")[0].ReadOnly)
	}
}

func TestAnImportedMountIsUndoneAtItsOwnPaths(t *testing.T) {
	s := withAttachments(t, volume.MultiNodeMultiWriter)
	imported := func(id volume.AllocID, staging string) statestore.Import {
		mount := claims.Mounted{StagingPath: staging, TargetPath: "/old/" + string(id)}
		return statestore.Import{Alloc: fixture.Alloc(id, fixture.UseCSI("db", volume.MultiNodeMultiWriter)), Node: "n1", Mounts: map[string]claims.Mounted{"r0": mount}}
	}
	s.Refuses(volume.Invalid, imported("a", ""))
	must.SliceEmpty(t, s.Do(imported("a", "/old/staging"), imported("b", "/old/staging"), imported("a", "/old/staging")).Startable)
	must.True(t, s.View().CanStart("b"))
	s.Steps()
	for _, id := range []string{"a", "b"} {
		s.Do(statestore.Release{Alloc: volume.AllocID(id)})
		must.EqOp(t, "/old/"+id, s.Complete("unpublish db on n1 for "+id, claims.Outcome{}).TargetPath)
	}
	s.Refuses(volume.InUse, imported("c", "/old/staging"))
	must.EqOp(t, "/old/staging", s.Complete("unstage db on n1", claims.Outcome{}).StagingPath)
	must.False(t, s.Complete("detach db on n1", claims.Outcome{}).Fenced)
	must.SliceEmpty(t, s.View().ClaimsOnNode("n1"))
}

func TestAnImportDoesNotHideAStageThatWasDue(t *testing.T) {
	s, request := withAttachments(t, volume.MultiNodeMultiWriter), fixture.UseCSI("db", volume.MultiNodeMultiWriter)
	s.Do(statestore.Place{Alloc: fixture.Alloc("a", request), Node: "n1"}, statestore.Mount{Alloc: "a"})
	s.Complete("attach db on n1", claims.Outcome{})
	s.Edit("n1", func(n *fingerprint.Node) { n.CSINodes = nil })
	s.Do(statestore.Import{Alloc: fixture.Alloc("b", request), Node: "n1", Mounts: map[string]claims.Mounted{"r0": {TargetPath: "/t"}}})
	s.Do(statestore.Forget{Alloc: "a"}, statestore.Release{Alloc: "b"})
	s.Complete("unpublish db on n1 for b", claims.Outcome{})
	s.Steps("unstage db on n1")
}

func TestAStuckDetachIsShownToTheSuccessorAndCanBeRetried(t *testing.T) {
	s := withAttachments(t, volume.SingleNodeWriter)
	s.Do(statestore.PutNode{Node: fixture.Node("n2", "a")}, write("a", "n1"), statestore.Mount{Alloc: "a"})
	s.Do(statestore.FenceNode{Node: "n1"}, statestore.RemoveNode{Node: "n1"}, write("b", "n2"))
	s.Fail("detach db on n1", "denied", true)
	must.EqOp(t, "request r0 on db is waiting: in-use, held by a, until its detach step is done, which failed: denied", s.View().WaitsFor("b")[0].String())
	must.SliceEmpty(t, slices.Collect(s.View().StepsOnNode("n2")))
	s.Fail("detach db on n1", "an earlier attempt timed out", false)
	must.EqOp(t, claims.Failure{Message: "denied", Final: true}, s.Steps("detach db on n1")[0].Failure)

	failed := slices.Collect(s.View().StepsOnNode("n1"))[0]
	must.True(t, failed.Fenced)
	must.EqOp(t, "i-1", failed.ExternalNodeID)
	s.Do(statestore.RetryStep{Token: failed.Token})
	_, due := s.View().Step(failed.Token)
	must.False(t, due)
	s.Fail("detach db on n1", "denied", true)
	s.Do(statestore.UpdateVolume{Spec: s.Volume("db").Spec})
	retried := slices.Collect(s.View().StepsAfter(failed.Token.Serial))[0]
	must.EqOp(t, claims.Failure{}, retried.Failure)
	must.SliceEmpty(t, slices.Collect(s.View().StepsAfter(retried.Token.Serial)))
	must.Eq(t, []volume.AllocID{"b"}, s.Do(statestore.CompleteStep{Token: retried.Token}).Startable)
}

func TestARebootIsNoticedThoughTheNodeWasRemovedMeanwhile(t *testing.T) {
	s := withDisk(t)
	s.Do(write("a", "n1"), statestore.Mount{Alloc: "a"})
	s.Complete("publish db on n1 for a", claims.Outcome{})
	rebooted := fixture.Node("n1", "a")
	rebooted.BootID = "second"
	s.Do(statestore.RemoveNode{Node: "n1"}, statestore.PutNode{Node: rebooted})
	s.Steps("publish db on n1 for a")
	must.False(t, s.View().CanStart("a"))
}

func TestAnImportsStepsGetTheIDsThatArriveLater(t *testing.T) {
	s, spec := withCreatedDisk(t, fingerprint.CSIController{Attaches: true}, volume.SingleNodeWriter)
	spec.ID = "new"
	s.Do(statestore.CreateVolume{Spec: spec}, statestore.PutNode{Node: fingerprint.Node{ID: "n3"}},
		statestore.Import{Alloc: fixture.Alloc("a", fixture.UseCSI("new", volume.SingleNodeWriter)), Node: "n3"}, statestore.Mount{Alloc: "a"})
	due := s.Steps("create new", "attach new on n3")
	s.Do(statestore.FailStep{Token: due[1].Token, Failure: claims.Failure{Message: "no external ID", Final: true}},
		statestore.CompleteStep{Token: due[0].Token, Outcome: claims.Outcome{ExternalID: "vol-2"}}, statestore.PutNode{Node: fixture.Node("n3", "a")})
	attach := s.Steps("attach new on n3")[0]
	must.EqOp(t, claims.Failure{}, attach.Failure)
	must.EqOp(t, "vol-2", attach.Volume.Status.ExternalID)
	must.EqOp(t, "i-n3", attach.ExternalNodeID)
}

func TestAnImportIsARepeatOnlyIfTheStoreSaysTheSame(t *testing.T) {
	s := withDisk(t)
	s.Do(write("a", "n1"))
	mounted := statestore.Import{Alloc: write("a", "n1").Alloc, Node: "n1", Mounts: map[string]claims.Mounted{"r0": {TargetPath: "/t"}}}
	s.Refuses(volume.AllocExists, mounted)
	s.Do(statestore.Forget{Alloc: "a"}, mounted, statestore.Stop{Alloc: "a"}, write("b", "n2"))

	waiting := statestore.Import{Alloc: write("b", "n2").Alloc, Node: "n2"}
	s.Refuses(volume.AllocExists, waiting)
	s.Refuses(volume.InUse, statestore.Forget{Alloc: "b"}, waiting)
}

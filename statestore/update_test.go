package statestore_test

import (
	"math"
	"slices"
	"testing"

	"github.com/shoenig/test/must"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/internal/fixture"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

func update(spec volume.Spec, change func(*volume.Spec)) statestore.UpdateVolume {
	change(&spec)
	return statestore.UpdateVolume{Spec: spec}
}

func sized(spec volume.Spec, minimum, maximum int64) statestore.UpdateVolume {
	return update(spec, func(s *volume.Spec) { s.MinBytes, s.MaxBytes = minimum, maximum })
}

// withCreatedDisk returns a store whose controller has made db, of 10 bytes, and the spec of that.
func withCreatedDisk(t *testing.T, controller fingerprint.CSIController, mode volume.AccessMode) (fixture.Store, volume.Spec) {
	node := fixture.Node("n1", "a")
	controller.Healthy, controller.Creates = true, true
	node.CSIControllers["ebs"] = controller
	s, spec := fixture.NewStore(t, node, fixture.Node("n2", "a")), fixture.CSI("db", mode)
	spec.ExternalID, spec.MinBytes = "", 10
	s.Do(statestore.CreateVolume{Spec: spec})
	s.Complete("create db", claims.Outcome{ExternalID: "vol-1", Bytes: 10, Context: map[string]string{"k": "v"}, Topology: fixture.Zone("a")})
	return s, spec
}

func TestTheSameSpecAgainKeepsTheStatus(t *testing.T) {
	s, spec := withCreatedDisk(t, fingerprint.CSIController{}, volume.SingleNodeWriter)
	s.Do(write("a", "n1"))
	before := s.Volume("db")
	s.Do(statestore.UpdateVolume{Spec: spec}, statestore.UpdateVolume{Spec: before.Spec})
	must.Eq(t, before, s.Volume("db"))
	must.Eq(t, fixture.Zone("a"), before.Status.Topology)
	s.Refuses(volume.Exists, statestore.CreateVolume{Spec: spec})
	s.Refuses(volume.NotFound, update(spec, func(s *volume.Spec) { s.Namespace = "other" }))
}

func TestWhatNeverChangesByUpdate(t *testing.T) {
	s, disk := withCreatedDisk(t, fingerprint.CSIController{}, volume.SingleNodeWriter)
	dir := fixture.Host("data", "n1", 0)
	s.CreateHost(dir)
	for field, command := range map[string]statestore.UpdateVolume{
		"Plugin":     update(disk, func(s *volume.Spec) { s.Plugin = "efs" }),
		"ExternalID": update(disk, func(s *volume.Spec) { s.ExternalID = "vol-2" }),
		"SnapshotID": update(disk, func(s *volume.Spec) { s.SnapshotID = "snap" }),
		"CloneID":    update(disk, func(s *volume.Spec) { s.CloneID = "vol-2" }),
		"Context":    update(disk, func(s *volume.Spec) { s.Context = map[string]string{"k": "w"} }),
		"Name":       update(dir, func(s *volume.Spec) { s.Name = "logs" }),
		"Node":       update(dir, func(s *volume.Spec) { s.Node = "n2" }),
		"Bytes":      update(dir, func(s *volume.Spec) { s.Bytes = 1 }),
		"Path":       update(dir, func(s *volume.Spec) { s.Path = "/etc" }),
	} {
		refusal := s.Refuses(volume.Invalid, command)
		must.Eq(t, []string{field}, fixture.BadFields(t, &refusal))
	}
	s.Refuses(volume.Invalid, update(dir, func(s *volume.Spec) { s.ID = "db" }))
}

func TestWhatMayChangeWhileClaimed(t *testing.T) {
	s, spec := withDisk(t), fixture.CSI("db", volume.SingleNodeWriter)
	s.Do(write("a", "n1"))
	reconfigure := update(spec, func(s *volume.Spec) { s.FSType, s.Topology = "xfs", fixture.Zone("b") })
	must.Eq(t, []volume.AllocID{"a"}, s.Refuses(volume.InUse, reconfigure).Holders)
	s.Refuses(volume.InUse, statestore.UpdateVolume{Spec: fixture.CSI("db", volume.MultiNodeMultiWriter)})

	pairs := map[string]string{"k": "v"}
	s.Do(update(spec, func(s *volume.Spec) { s.Secrets, s.Context = volume.NewSecrets(pairs), pairs }))
	must.Eq(t, pairs, s.Volume("db").Spec.Secrets.Reveal())
	must.Eq(t, pairs, s.Volume("db").Status.Context)

	s.Do(statestore.Release{Alloc: "a"}, reconfigure)
	s.Refuses(volume.OutsideTopology, write("b", "n1"))
}

func TestAnUpdatedHostVolumeMustStillFitItsNode(t *testing.T) {
	s, spec := withDisk(t), fixture.Host("data", "n1", 0)
	s.CreateHost(spec)
	inZone := func(zone string) statestore.UpdateVolume {
		return update(spec, func(s *volume.Spec) { s.Constraints = []volume.Constraint{{Attribute: "${meta.zone}", Value: zone}} })
	}
	s.Refuses(volume.WrongPool, update(spec, func(s *volume.Spec) { s.Pool = "fast" }))
	s.Refuses(volume.ConstraintFailed, inZone("b"))
	s.Do(inZone("a"), statestore.Place{Alloc: fixture.Alloc("a", fixture.UseHost("data")), Node: "n1"}, statestore.RemoveNode{Node: "n1"})
	s.Refuses(volume.NodeUnknown, inZone("b"))
}

func TestAHostVolumeGrowsWithinItsPluginsBytes(t *testing.T) {
	s, spec := withDisk(t), fixture.Host("data", "n1", 40)
	s.CreateHost(spec)
	s.Do(statestore.Place{Alloc: fixture.Alloc("a", fixture.UseHost("data")), Node: "n1"})
	s.Refuses(volume.NoCapacity, sized(spec, 101, 0))
	s.Refuses(volume.InUse, sized(spec, 40, 90), sized(spec, 40, 80))
	s.Do(sized(spec, 100, 0))
	must.EqOp(t, statestore.Room{Used: 100}, s.View().Bytes("n1", "mkdir"))
	s.Refuses(volume.VolumeNotReady, sized(spec, 50, 0))
	s.Refuses(volume.VolumeNotReady, statestore.Release{Alloc: "a"}, sized(spec, 50, 0))

	s.Fail("expand data on n1", "the pool is full", true)
	must.EqOp(t, volume.Ready, s.Volume("data").Status.State)
	must.EqOp(t, "the pool is full", s.Volume("data").Status.Message)
	failed := s.Steps("expand data on n1")[0]
	s.Refuses(volume.InUse, sized(spec, 39, 0))
	s.Do(sized(spec, 50, 0))
	s.Refuses(volume.Stale, statestore.CompleteStep{Token: failed.Token})
	s.Complete("expand data on n1", claims.Outcome{Bytes: 64})
	s.Steps()
	must.EqOp(t, statestore.Room{Used: 64, Free: 36}, s.View().Bytes("n1", "mkdir"))

	s.Do(statestore.Release{Alloc: "a"})
	s.Refuses(volume.NoCapacity, sized(spec, 50, 63))
	s.Do(sized(spec, 0, 64))
	must.EqOp(t, 64, s.View().Bytes("n1", "mkdir").Used)
}

func TestOfflineExpansionWaitsUntilNoClaimHolds(t *testing.T) {
	s, spec := withCreatedDisk(t, fingerprint.CSIController{Expands: true}, volume.SingleNodeWriter)
	s.Do(write("a", "n1"), sized(spec, 20, 0), statestore.Stop{Alloc: "a"})
	s.Steps()
	s.Do(statestore.Release{Alloc: "a"})
	s.Steps("expand db")
	s.Do(write("b", "n1"))
	must.False(t, s.View().CanStart("b"))
	s.Fail("expand db", "no", true)
	must.True(t, s.View().CanStart("b"))
	s.Steps()
	must.StrContains(t, s.Volume("db").Status.Message, "until no claim holds")

	s.Edit("n1", func(n *fingerprint.Node) {
		n.CSIControllers["ebs"] = fingerprint.CSIController{Healthy: true, Expands: true, ExpandsOnline: true}
	})
	s.Complete("expand db", claims.Outcome{Bytes: 15})
	must.True(t, s.Steps("expand db")[0].Failure.Final)
	must.StrContains(t, s.Volume("db").Status.Message, "short of the 20 asked for")
}

func TestEachNodeExpandsOnceTheVolumeIsMountedThere(t *testing.T) {
	s, spec := withCreatedDisk(t, fingerprint.CSIController{Expands: true, ExpandsOnline: true}, volume.MultiNodeMultiWriter)
	mount := func(id volume.AllocID, node volume.NodeID) {
		s.Edit(node, func(n *fingerprint.Node) {
			n.CSINodes["ebs"] = fingerprint.CSINode{Healthy: true, Expands: true, Topology: fixture.Zone("a")[0]}
		})
		s.Do(statestore.Place{Alloc: fixture.Alloc(id, fixture.UseCSI("db", volume.MultiNodeMultiWriter)), Node: node}, statestore.Mount{Alloc: id})
		s.Complete("publish db on "+string(node)+" for "+string(id), claims.Outcome{Path: "/target/" + string(id)})
	}
	mount("a", "n1")
	s.Do(sized(spec, 20, 0))
	s.Complete("expand db", claims.Outcome{Bytes: 20, ExpandOnNodes: true})
	must.True(t, s.View().CanStart("a"))
	must.EqOp(t, "/target/a", s.Steps("expand-node db on n1 for a")[0].TargetPath)

	s.Do(sized(spec, 30, 0))
	due := s.Steps("expand db", "expand-node db on n1 for a")
	must.Eq(t, due, slices.Collect(s.View().StepsOnVolume(volume.Key{ID: "db"})))
	must.SliceEmpty(t, slices.Collect(s.View().StepsOnVolume(volume.Key{ID: "d"})))
	s.Do(statestore.CompleteStep{Token: due[0].Token})
	s.Refuses(volume.Stale, statestore.CompleteStep{Token: due[1].Token})
	must.EqOp(t, 30, s.Complete("expand-node db on n1 for a", claims.Outcome{}).Volume.Status.Bytes)

	// A plugin that repeats an expansion may not ask again.
	s.Do(sized(spec, 40, 0))
	s.Complete("expand db", claims.Outcome{ExpandOnNodes: true})
	s.Do(sized(spec, 50, 0))
	s.Do(statestore.CompleteStep{Token: s.Steps("expand db", "expand-node db on n1 for a")[0].Token})
	s.Complete("expand-node db on n1 for a", claims.Outcome{})

	mount("b", "n2")
	s.Steps()
	s.Do(statestore.Release{Alloc: "b"})
	must.Eq(t, s.Steps("unpublish db on n2 for b"), slices.Collect(s.View().StepsOnVolume(spec.Key())))
}

func TestSubmittingAFailedVolumeAgainRetriesIt(t *testing.T) {
	s := withDisk(t)
	request := fixture.UseHost("data")
	request.Template = &volume.Template{Plugin: "mkdir", ID: "a-r0", Parameters: map[string]string{"mode": "bad"}}
	s.Do(statestore.Place{Alloc: fixture.Alloc("a", request), Node: "n1"})
	s.Fail("create a-r0 on n1", "busy", false)
	must.EqOp(t, volume.Pending, s.Volume("a-r0").Status.State)
	s.Fail("create a-r0 on n1", "bad\x1b[0m mode\n", true)
	must.EqOp(t, volume.Failed, s.Volume("a-r0").Status.State)
	must.EqOp(t, "request r0 on a-r0 is waiting: volume-not-ready, until its create step is done, which failed: bad [0m mode", s.View().WaitsFor("a")[0].String())

	s.Do(update(s.Volume("a-r0").Spec, func(s *volume.Spec) { s.Parameters = nil }))
	must.EqOp(t, volume.Pending, s.Volume("a-r0").Status.State)
	must.EqOp(t, claims.Failure{}, s.Steps("create a-r0 on n1")[0].Failure)
}

func TestADeletingVolumeTakesOnlyNewSecrets(t *testing.T) {
	s, spec := withCreatedDisk(t, fingerprint.CSIController{}, volume.SingleNodeWriter)
	s.Do(statestore.DeleteVolume{Volume: spec.Key()})
	s.Fail("delete db", "denied", true)
	s.Refuses(volume.VolumeNotReady, sized(spec, 20, 0))
	s.Do(update(spec, func(s *volume.Spec) { s.Secrets = volume.NewSecrets(map[string]string{"key": "new"}) }))
	step := s.Complete("delete db", claims.Outcome{})
	must.EqOp(t, claims.Failure{}, step.Failure)
	must.EqOp(t, "new", step.Volume.Spec.Secrets.Reveal()["key"])
	s.Refuses(volume.NotFound, statestore.DeleteVolume{Volume: spec.Key()})
}

func TestCreatingACSIVolumeThatFails(t *testing.T) {
	s, spec := withCreatedDisk(t, fingerprint.CSIController{}, volume.SingleNodeWriter)
	spec.ID = "twin"
	s.Do(statestore.CreateVolume{Spec: spec})
	s.Refuses(volume.Invalid, statestore.CompleteStep{Token: s.Steps("create twin")[0].Token})
	s.Complete("create twin", claims.Outcome{ExternalID: "vol-1"})
	must.EqOp(t, volume.Failed, s.Volume("twin").Status.State)
	s.Steps()
	s.Do(statestore.DeleteVolume{Volume: spec.Key()})
	s.Steps()

	s.Do(statestore.CreateVolume{Spec: spec}, statestore.DeleteVolume{Volume: spec.Key()})
	s.Complete("create twin", claims.Outcome{ExternalID: "vol-2"})
	must.EqOp(t, "vol-2", s.Complete("delete twin", claims.Outcome{}).Volume.Status.ExternalID)

	s.Edit("n1", func(n *fingerprint.Node) { n.CSIControllers["ebs"] = fingerprint.CSIController{Healthy: true} })
	s.Refuses(volume.Unsupported, statestore.CreateVolume{Spec: spec})
	s.Do(statestore.RemoveNode{Node: "n1"})
	s.Refuses(volume.ControllerUnavailable, statestore.CreateVolume{Spec: spec})
}

func TestACreateThatMayBeUnderWayKeepsItsArguments(t *testing.T) {
	s, spec := withCreatedDisk(t, fingerprint.CSIController{}, volume.SingleNodeWriter)
	spec.ID = "new"
	s.Do(statestore.CreateVolume{Spec: spec})
	s.Refuses(volume.VolumeNotReady, sized(spec, 20, 0))

	inFlight := s.Steps("create new")[0].Token
	s.Do(update(spec, func(s *volume.Spec) { s.Secrets = volume.NewSecrets(map[string]string{"key": "right"}) }))
	s.Refuses(volume.Stale, statestore.FailStep{Token: inFlight, Failure: claims.Failure{Message: "wrong key", Final: true}})

	s.Fail("create new", "too small", true)
	s.Do(sized(spec, 20, 0))
	must.EqOp(t, 20, s.Steps("create new")[0].Volume.Spec.MinBytes)
}

func TestAFailedVolumeThatItsNodeReportsIsAskedForAgain(t *testing.T) {
	s := withDisk(t)
	s.Do(statestore.CreateVolume{Spec: fixture.Host("data", "n1", 0)})
	s.Fail("create data on n1", "no room", true)
	s.Report("n1", "data", true)
	must.EqOp(t, volume.Ready, s.Volume("data").Status.State)
	must.EqOp(t, claims.Failure{}, s.Steps("create data on n1")[0].Failure)
}

func TestReservedBytesNeverOverflow(t *testing.T) {
	s := withDisk(t)
	s.Edit("n1", func(n *fingerprint.Node) { n.HostPlugins["mkdir"] = fingerprint.HostPlugin{Version: "1"} })
	for _, id := range []string{"a", "b", "c"} {
		s.Do(statestore.CreateVolume{Spec: fixture.Host(id, "n1", math.MaxInt64)})
	}
	s.Do(statestore.PutNode{Node: fixture.Node("n1", "a")})
	must.EqOp(t, statestore.Room{Used: math.MaxInt64}, s.View().Bytes("n1", "mkdir"))
	s.Refuses(volume.NoCapacity, statestore.CreateVolume{Spec: fixture.Host("d", "n1", 1)})
}

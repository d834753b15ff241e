package transition_test

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/shoenig/test/must"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/feasibility"
	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/internal/fixture"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

// withController returns a store of n1 in zone a and n2 in zone b, with a controller on a node of its own.
func withController(t *testing.T, controller fingerprint.CSIController) fixture.Store {
	s := withNodes(t)
	controller.Healthy = true
	controller.Creates = true
	s.Do(statestore.PutNode{Node: fingerprint.Node{ID: "c", CSIControllers: map[volume.PluginID]fingerprint.CSIController{"ebs": controller}}})
	return s
}

func toCreate(id string) volume.Spec {
	spec := fixture.CSI(id, volume.SingleNodeWriter)
	spec.ExternalID = ""
	spec.MinBytes = 10
	return spec
}

func fromTemplate(source string, template volume.Template) volume.Request {
	request := fixture.UseCSI(source, volume.SingleNodeWriter)
	template.Plugin = "ebs"
	request.Template = &template
	return request
}

func feasible(s fixture.Store, alloc claims.Alloc) []volume.NodeID {
	return slices.Sorted(feasibility.NewPlan(s.View()).Match(alloc).Nodes())
}

// finish completes every step, and returns them as they print.
func finish(s fixture.Store) (done []string) {
	for {
		steps := slices.Collect(s.View().Steps())
		if len(steps) == 0 {
			return done
		}
		done = append(done, steps[0].String())
		s.Do(statestore.CompleteStep{Token: steps[0].Token, Outcome: claims.Outcome{ExternalID: "vol-" + steps[0].Token.Volume.ID}})
	}
}

func TestOnlyItsOwnNodesControllerServesANodeLocalVolume(t *testing.T) {
	s := withNodes(t)
	for _, id := range []volume.NodeID{"n1", "n2"} {
		s.Edit(id, func(n *fingerprint.Node) {
			n.CSIControllers = map[volume.PluginID]fingerprint.CSIController{"ebs": {Healthy: true, Creates: true}}
		})
	}
	controllers := func(step string) []volume.NodeID { return slices.Collect(s.View().Controllers(s.Steps(step)[0].Token)) }
	s.Do(place("a", "n2", fromTemplate("db", volume.Template{})), statestore.Release{Alloc: "a"})
	must.Eq(t, []volume.NodeID{"n2"}, controllers("create db"))
	must.True(t, s.View().PluginNeeded("n2", "ebs"))
	must.False(t, s.View().PluginNeeded("n1", "ebs"))

	finish(s)
	s.Do(statestore.RemoveNode{Node: "n2"}, statestore.DeleteVolume{Volume: fixture.Key("db")})
	must.Eq(t, []volume.NodeID{"n2"}, controllers("delete db"))
}

func TestATemplateStaysInsideItsTopologyAndItsSources(t *testing.T) {
	s, source := withController(t, fingerprint.CSIController{}), fixture.CSI("source", volume.SingleNodeWriter)
	source.Topology = fixture.Zone("a")
	s.Do(statestore.RegisterVolume{Spec: source})
	clone := fixture.Alloc("a", fromTemplate("db", volume.Template{CloneID: "vol-source"}))
	must.Eq(t, []volume.NodeID{"n1"}, feasible(s, clone))
	must.Eq(t, []volume.NodeID{"n2"}, feasible(s, fixture.Alloc("a", fromTemplate("db", volume.Template{Topology: fixture.Zone("b")}))))

	s.Do(statestore.Place{Alloc: clone, Node: "n1"})
	s.Refuses(volume.InUse, statestore.DeleteVolume{Volume: source.Key()})
	s.Refuses(volume.InUse, statestore.DeregisterVolume{Volume: source.Key(), Abandon: true})
	s.Complete("create db", claims.Outcome{ExternalID: "copy", Warning: "the source was not confirmed"})
	must.EqOp(t, "the source was not confirmed", s.Volume("db").Status.Message)
	s.Do(statestore.DeleteVolume{Volume: source.Key()})
}

func TestACreateWhoseAnswerWasLostToAnUpdateMayHaveMadeTheDisk(t *testing.T) {
	s, spec := withController(t, fingerprint.CSIController{}), toCreate("db")
	s.Do(statestore.CreateVolume{Spec: spec})
	spec.Secrets = volume.NewSecrets(map[string]string{"key": "wrong"})
	s.Do(statestore.UpdateVolume{Spec: spec})
	s.Fail("create db", "denied", true)
	s.Do(statestore.DeleteVolume{Volume: spec.Key()})
	s.Do(statestore.FailStep{Token: s.Steps("create db")[0].Token, Failure: claims.Failure{NoRoom: true}})
	s.Refuses(volume.NotFound, statestore.DeleteVolume{Volume: spec.Key()})
}

func TestWhoeverWaitsToStartHearsOfAFinalFailure(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := withController(t, fingerprint.CSIController{})
		s.Do(place("a", "n1", fromTemplate("db", volume.Template{})))
		waiter := fixture.Start(t, func(ctx context.Context) (*statestore.View, error) { return s.WaitCanStart(ctx, "a") })
		s.Fail("create db", "busy", false)
		waiter.StillWaits()
		s.Fail("create db", "no such class", true)
		must.ErrorContains(t, waiter.Returned(), "no such class")
	})
}

func TestOneNodeAtMostHasASingleWriterVolumeReadWrite(t *testing.T) {
	s := withController(t, fingerprint.CSIController{Attaches: true, AttachesReadOnly: true})
	write := fixture.UseCSI("db", volume.MultiNodeSingleWriter)
	read := write
	read.ReadOnly = true
	s.Do(statestore.RegisterVolume{Spec: fixture.CSI("db", volume.MultiNodeSingleWriter)})
	s.Do(place("w1", "n1", write), statestore.Mount{Alloc: "w1"}, place("r1", "n1", read), place("r2", "n2", read), statestore.Mount{Alloc: "r2"})
	attaches := s.Steps("attach db on n1", "attach db on n2")
	must.Eq(t, []bool{false, true}, []bool{attaches[0].ReadOnly, attaches[1].ReadOnly})

	s.Do(statestore.Release{Alloc: "w1"}, place("w2", "n2", write))
	finish(s)
	must.Eq(t, []volume.AllocID{"r1", "r2"}, s.View().WaitsFor("w2")[0].Holders)
	s.Do(statestore.Release{Alloc: "r1"}, statestore.Release{Alloc: "r2"})
	finish(s)
	must.True(t, s.View().CanStart("w2"))
}

func TestAPlanCanMount(t *testing.T) {
	s := withController(t, fingerprint.CSIController{Attaches: true})
	s.Do(statestore.RegisterVolume{Spec: fixture.CSI("db", volume.SingleNodeWriter)})
	plan := feasibility.NewPlan(s.View()).Mounting()
	must.NoError(t, plan.Fork().Place(fixture.Alloc("a"), "n1"))
	must.NoError(t, plan.Place(fixture.Alloc("a", fixture.UseCSI("db", volume.SingleNodeWriter)), "n1"))
	must.SliceEmpty(t, s.Do(plan.Commands()...).Startable)
	must.Eq(t, []string{"attach db on n1", "publish db on n1 for a"}, finish(s))

	s.Do(statestore.Remount{Node: "n1", Plugin: "other"})
	s.Steps()
	s.Do(statestore.Remount{Node: "n1", Plugin: "ebs"})
	s.Steps("publish db on n1 for a")

	s.Do(statestore.FenceNode{Node: "n1"})
	must.False(t, s.Steps("detach db on n1")[0].NodeOff)
	s.Do(statestore.FenceNode{Node: "n1", Off: true})
	must.True(t, s.Steps("detach db on n1")[0].NodeOff)
}

func TestAGrowthThatOnlyNodesPerformIsRealOnceItHasSucceeded(t *testing.T) {
	s, spec := withController(t, fingerprint.CSIController{ExpandsOnline: true}), toCreate("db")
	s.Do(statestore.CreateVolume{Spec: spec})
	s.Complete("create db", claims.Outcome{ExternalID: "vol", Bytes: 10})
	grow := func(bytes int64) statestore.Command {
		spec.MinBytes = bytes
		return statestore.UpdateVolume{Spec: spec}
	}
	s.Refuses(volume.Unsupported, grow(1000))
	s.Edit("n1", func(n *fingerprint.Node) { n.CSINodes["ebs"] = fingerprint.CSINode{Healthy: true, Expands: true} })
	s.Do(place("a", "n1", fixture.UseCSI("db", volume.SingleNodeWriter)), statestore.Mount{Alloc: "a"})
	finish(s)

	s.Do(grow(1000))
	s.Complete("expand db", claims.Outcome{OnlyOnNodes: true})
	s.Refuses(volume.VolumeNotReady, grow(20))
	s.Fail("expand-node db on n1 for a", "too large", true)
	must.EqOp(t, 10, s.Volume("db").Status.Bytes)
	s.Do(grow(20))
	s.Complete("expand db", claims.Outcome{OnlyOnNodes: true})
	must.EqOp(t, 20, s.Complete("expand-node db on n1 for a", claims.Outcome{}).Volume.Status.Bytes)
	must.EqOp(t, 20, s.Volume("db").Status.Bytes)
}

func TestRoundingDownLeavesNoGrowth(t *testing.T) {
	s, spec := withNodes(t), fixture.Host("db", "n1", 50_000_000)
	s.Edit("n1", func(n *fingerprint.Node) { n.HostPlugins["mkdir"] = fingerprint.HostPlugin{} })
	s.Do(statestore.CreateVolume{Spec: spec})
	s.Complete("create db on n1", claims.Outcome{Bytes: 47 << 20})
	s.Steps()
	spec.MinBytes = 100_000_000
	s.Do(statestore.UpdateVolume{Spec: spec})
	s.Complete("expand db on n1", claims.Outcome{Bytes: 95 << 20})
	s.Steps()
}

func TestAMachineIsTheSameWhateverTheLetterCaseOfItsKeys(t *testing.T) {
	s := withLocalControllers(t)
	s.Do(statestore.FenceNode{Node: "n1"})
	s.Edit("n1", func(n *fingerprint.Node) {
		n.CSINodes["ebs"] = fingerprint.CSINode{Topology: volume.Segments{"Zone": "b"}}
	})
	s.Do(create("db", 10, requiring("b")))
	must.EqOp(t, "n2", s.Volume("db").Status.Home.Node)
}

package feasibility_test

import (
	"testing"

	"github.com/shoenig/test/must"

	"github.com/berth/berth/feasibility"
	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/internal/fixture"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

func TestExplainCountsNodesByCause(t *testing.T) {
	s := fixture.NewStore(t)
	must.EqError(t, feasibility.NewPlan(s.View()).Match(fixture.Alloc("a")).Explain(), "the store has no nodes")
	for i, report := range []fingerprint.CSINode{
		{Healthy: true, Topology: fixture.Zone("a")[0]}, {Healthy: true, Topology: fixture.Zone("a")[0], AttachLimit: 1},
		{}, {Healthy: true, HasController: true}, {Healthy: true}, {Healthy: true}, {},
	} {
		s.Do(statestore.PutNode{Node: fingerprint.Node{ID: nodeID(i), CSINodes: map[volume.PluginID]fingerprint.CSINode{"ebs": report}}})
	}
	db := fixture.CSI("db", volume.SingleNodeWriter)
	db.Topology = fixture.Zone("a")
	s.Do(statestore.PutNode{Node: fingerprint.Node{ID: "bare"}}, statestore.SetNodeStatus{Node: nodeID(6), Status: fingerprint.Draining},
		statestore.RegisterVolume{Spec: db}, statestore.RegisterVolume{Spec: fixture.CSI("zonal", volume.MultiNodeMultiWriter)},
		statestore.Place{Alloc: fixture.Alloc("web", useZonal), Node: nodeID(1)})

	explanation := feasibility.NewPlan(s.View()).Match(fixture.Alloc("a", useDB)).Explain()
	must.EqError(t, explanation, "8 nodes: 1 feasible; "+
		"2 outside the topology of db (request r0, as on n0004: the volume is in zone=a); "+
		"1 at the attach limit of ebs (request r0, as on n0001, held by web); "+
		"1 where the plugin ebs is unhealthy (request r0, as on n0002); "+
		"1 with no usable controller of ebs (request r0, as on n0003); "+
		"1 not ready (as on n0006: it is draining); "+
		"1 without the plugin ebs (request r0, as on bare)")
	must.ErrorIs(t, explanation, volume.AttachLimit)
}

func TestExplainNamesAPinnedVolumeAndSaysOnceWhatIsWrong(t *testing.T) {
	s := fixture.NewStore(t, fixture.Node("n1", "a"))
	spec := fixture.Host("v1", "n1", 0)
	spec.Name = "pgdata"
	s.CreateHost(spec)
	sticky := fixture.UseHost("pgdata")
	sticky.Sticky = true
	alloc := fixture.Alloc("db", sticky)
	report := func(problem string) statestore.Command {
		node := fixture.Node("n1", "a")
		node.HostVolumes["pgdata"] = fingerprint.HostVolume{ID: "v1", Path: "/volumes/v1", Problem: problem}
		return statestore.PutNode{Node: node}
	}
	s.Do(report(""), statestore.Place{Alloc: alloc, Node: "n1"}, statestore.Release{Alloc: alloc.ID}, report("the disk is gone"))

	alloc.ID = "successor"
	must.EqError(t, feasibility.NewPlan(s.View()).Match(alloc).Explain(),
		"request r0: the replica's data is in pgdata (ID v1) on node n1, where it is refused for volume-not-ready: "+
			"it is unavailable: its node says: the disk is gone. 1 node: 1 where v1 is not ready (request r0, as on n1)")
}

func TestExplainGivesTheCauseOrTheWayOut(t *testing.T) {
	node := fixture.Node("n1", "a")
	node.HostVolumes["docs"] = fingerprint.HostVolume{Path: "/docs", ReadOnly: true}
	node.HostVolumes["lost"] = fingerprint.HostVolume{Path: "/lost", ID: "old-id"}
	s := fixture.NewStore(t, node)
	s.CreateHost(fixture.Host("data", "n1", 60))
	sticky := fixture.UseHost("data")
	sticky.Sticky = true
	s.Do(statestore.RegisterVolume{Spec: fixture.CSI("db", volume.SingleNodeWriter, volume.SingleNodeMultiWriter)},
		statestore.CreateVolume{Spec: fixture.Host("new", "n1", 0)},
		statestore.Place{Alloc: fixture.Alloc("owner", sticky), Node: "n1"}, statestore.Stop{Alloc: "owner"})
	templated := func(name string, template volume.Template) volume.Request {
		request := fixture.UseHost(name)
		template.Plugin, request.Template = "mkdir", &template
		return request
	}
	for want, requests := range map[string][]volume.Request{
		"1 node: the alloc is invalid: Requests[0].Access must be":                         {fixture.UseCSI("db", 0)},
		"without the volume logs (request r1":                                              {useDB, fixture.UseHost("logs")},
		"where new is not ready (request r0, as on n1: it is pending)":                     {fixture.UseHost("new")},
		"the volume does not offer multi-node-reader-only file-system":                     {fixture.UseCSI("db", volume.MultiNodeReaderOnly)},
		"the node's plugin cannot do single-node-multi-writer":                             {fixture.UseCSI("db", volume.SingleNodeMultiWriter)},
		"where docs cannot be used as asked, for its read-only":                            {fixture.UseHost("docs")},
		"held by a: its own requests conflict":                                             {useDB, useDB},
		"owner.g[0] is pinned to it":                                                       {sticky},
		"register it as old-id":                                                            {templated("lost", volume.Template{})},
		"the ID data, which its template would give it, is taken":                          {templated("logs", volume.Template{ID: "data"})},
		"for capacity (request r0, as on n1: it needs 41 bytes, and the node has 40 free)": {templated("logs", volume.Template{MinBytes: 41})},
		"for capacity (request r1":                                                         {templated("logs", volume.Template{MinBytes: 30}), templated("tmp", volume.Template{MinBytes: 11})},
		`the node is in pool "default", not "fast"`:                                        {templated("logs", volume.Template{Pool: "fast"})},
		"the node fails ${meta.zone} = b [2J":                                              {templated("logs", volume.Template{Constraints: []volume.Constraint{{Attribute: "${meta.zone}", Value: "b\x1b[2J"}}})},
	} {
		must.ErrorContains(t, feasibility.NewPlan(s.View()).Match(fixture.Alloc("a", requests...)).Explain(), want)
	}
	must.ErrorContains(t, feasibility.NewPlan(s.View()).Match(fixture.Alloc("owner", sticky)).Explain(), "placed already (as on n1: it has claims on n1)")
}

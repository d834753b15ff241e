package claims_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/shoenig/test/must"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/internal/fixture"
	"github.com/berth/berth/volume"
)

func ExampleParseReplica() {
	replica, _ := claims.ParseReplica("shop.example.app[3]")
	fmt.Println(replica.Job, replica.Group, replica.Index)
	// Output: shop.example app 3
}

func ExampleGroup_Validate() {
	data := volume.Request{Name: "data", Kind: volume.CSI, Source: "db", Access: volume.SingleNodeWriter}
	fmt.Println(claims.Group{Replicas: 3, Requests: []volume.Request{data}}.Validate())
	// Output: invalid: Requests[0] asks for an exclusive CSI volume that several allocs would need at once: make it per-alloc, or use a mode that shares
}

func TestParseReplicaRefuses(t *testing.T) {
	for _, name := range []string{"", "web", "web[1]", ".app[1]", "web.[1]", "web.app[]", "web.app[-1]", "web.app[+1]", "web.app[1]x", "web.app[99999999999]", "w\n.a[1]"} {
		_, err := claims.ParseReplica(name)
		must.ErrorIs(t, err, volume.Invalid, must.Sprint(name))
	}
}

func TestAllocValidation(t *testing.T) {
	type request = volume.Request
	template := &volume.Template{Plugin: "p", ID: "same"}
	one := func(r ...request) claims.Alloc { return fixture.Alloc("a", r...) }
	for name, c := range map[string]struct {
		alloc claims.Alloc
		want  string
	}{
		"no requests":       {one(), ""},
		"zero":              {claims.Alloc{Index: -1, Requests: []request{{}}}, "ID Index Requests[0].Name Requests[0].Kind Requests[0].Source Requests[0].Access"},
		"CSI with no mode":  {one(request{Kind: volume.CSI, Source: "v"}), "Requests[0].Access"},
		"writing reader":    {one(request{Kind: volume.CSI, Source: "v", Access: volume.MultiNodeReaderOnly}), "Requests[0].ReadOnly"},
		"multi-node host":   {one(request{Kind: volume.Host, Source: "v", Access: volume.MultiNodeMultiWriter}), "Requests[0].Access"},
		"sticky per-alloc":  {one(request{Kind: volume.Host, Source: "v", Sticky: true, PerAlloc: true}), "Requests[0].Sticky"},
		"sticky CSI":        {one(request{Kind: volume.CSI, Source: "v", Access: volume.SingleNodeWriter, Sticky: true}), "Requests[0].Sticky"},
		"sticky, no job":    {claims.Alloc{ID: "a", Requests: []request{{Name: "r", Kind: volume.Host, Source: "v", Sticky: true}}}, "Requests[0].Sticky"},
		"one name twice":    {claims.Alloc{ID: "a", Requests: []request{{Name: "r", Kind: volume.Host, Source: "v"}, {Name: "r", Kind: volume.Host, Source: "w"}}}, "Requests[1].Name"},
		"empty template":    {one(request{Kind: volume.Host, Source: "v", Template: &volume.Template{}}), "Requests[0].Template.Plugin"},
		"CSI template's ID": {one(request{Kind: volume.CSI, Source: "v", Access: volume.SingleNodeWriter, Template: template}), "Requests[0].Template.ID"},
		"templates collide": {one(request{Kind: volume.Host, Source: "v", Template: template}, request{Kind: volume.Host, Source: "w", Template: template}), "Requests[1].Template"},
		"too many requests": {one(make([]request, 129)...), "Requests"},
	} {
		must.EqOp(t, c.want, strings.Join(fixture.BadFields(t, c.alloc.Validate()), " "), must.Sprint(name))
	}
}

func TestGroupValidation(t *testing.T) {
	exclusive, sticky := fixture.UseCSI("v", volume.SingleNodeWriter), fixture.UseHost("v")
	perAlloc := exclusive
	perAlloc.PerAlloc, sticky.Sticky = true, true
	stickyShared := sticky
	stickyShared.Access = volume.SingleNodeMultiWriter
	for name, c := range map[string]struct {
		requests                          []volume.Request
		one, several, canary, onEveryNode bool
	}{
		"exclusive":         {[]volume.Request{exclusive}, true, false, false, false},
		"one writer":        {[]volume.Request{fixture.UseCSI("v", volume.MultiNodeSingleWriter)}, true, false, false, false},
		"readers":           {[]volume.Request{fixture.UseCSI("v", volume.MultiNodeReaderOnly)}, true, true, true, true},
		"sharers on a node": {[]volume.Request{fixture.UseCSI("v", volume.SingleNodeMultiWriter)}, true, true, true, false},
		"per-alloc":         {[]volume.Request{perAlloc}, true, true, false, false},
		"host":              {[]volume.Request{fixture.UseHost("v")}, true, true, true, true},
		"sticky":            {[]volume.Request{sticky}, true, true, false, true},
		"sticky and shared": {[]volume.Request{stickyShared}, true, true, true, true},
		"against itself":    {[]volume.Request{exclusive, exclusive}, false, false, false, false},
	} {
		requests := fixture.Alloc("a", c.requests...).Requests
		must.EqOp(t, c.one, claims.Group{Replicas: 1, Requests: requests}.Validate() == nil, must.Sprint(name))
		must.EqOp(t, c.several, claims.Group{Replicas: 2, Requests: requests}.Validate() == nil, must.Sprint(name))
		must.EqOp(t, c.canary, claims.Group{Replicas: 1, Canaries: 1, Requests: requests}.Validate() == nil, must.Sprint(name))
		must.EqOp(t, c.onEveryNode, claims.Group{EveryNode: true, Requests: requests}.Validate() == nil, must.Sprint(name))
	}
	must.Eq(t, []string{"Replicas", "Canaries", "Requests"},
		fixture.BadFields(t, claims.Group{Replicas: -1, Canaries: -1, Requests: make([]volume.Request, 129)}.Validate()))
}

func TestFailureOf(t *testing.T) {
	must.EqOp(t, claims.Failure{Message: "busy"}, claims.FailureOf(errors.New("busy")))
	must.EqOp(t, claims.Failure{Message: "create: no", Final: true}, claims.FailureOf(fmt.Errorf("create: %w", &claims.Failure{Message: "no", Final: true})))
}

func TestClaimsAndWaitsSurviveJSON(t *testing.T) {
	type status struct {
		Claim claims.Claim
		Wait  claims.Wait
	}
	sent := status{claims.Claim{Phase: claims.Releasing, Mount: claims.Undoing}, claims.Wait{Step: claims.Token{Kind: claims.ExpandNode}}}
	data, err := json.Marshal(sent)
	must.NoError(t, err)
	for _, name := range []string{`"releasing"`, `"undoing"`, `"expand-node"`} {
		must.StrContains(t, string(data), name)
	}
	var received status
	must.NoError(t, json.Unmarshal(data, &received))
	must.Eq(t, sent, received)
}

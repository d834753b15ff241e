package statestore_test

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/shoenig/test/must"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

func nodeForPatterns(id volume.NodeID) statestore.PutNode {
	return statestore.PutNode{Node: fingerprint.Node{
		ID: id, Attributes: map[string]string{"k": strings.Repeat("a", 1000)},
		HostPlugins: map[volume.PluginID]fingerprint.HostPlugin{"mkdir": {Version: "1.0.0"}},
	}}
}

func patternsOnK(n int, pattern string) []volume.Constraint {
	return slices.Repeat([]volume.Constraint{{Attribute: "${attr.k}", Operator: volume.OpRegexp, Value: pattern}}, n)
}

func constrainedSpec(id string, constraints []volume.Constraint) volume.Spec {
	return volume.Spec{Kind: volume.Host, ID: id, Name: id, Plugin: "mkdir", Node: "n1", Constraints: constraints}
}

func TestTheTemplatesOfAnAllocShareOneBudget(t *testing.T) {
	place := func(templates int, constraints []volume.Constraint) error {
		alloc := claims.Alloc{ID: "a"}
		for i := range templates {
			name := "v" + strconv.Itoa(i)
			template := &volume.Template{Plugin: "mkdir", Constraints: constraints}
			alloc.Requests = append(alloc.Requests, volume.Request{Name: name, Kind: volume.Host, Source: name, Template: template})
		}
		_, err := statestore.New().Apply(nodeForPatterns("n1"), statestore.Place{Alloc: alloc, Node: "n1"})
		return err
	}
	slowToCompile := patternsOnK(1, strings.Repeat(`\pL`, 120))
	must.NoError(t, place(2, slowToCompile))
	must.ErrorContains(t, place(4, slowToCompile), "past the budget of one command")

	slowToMatch := patternsOnK(1, `a{300}`)
	must.NoError(t, place(1, slowToMatch))
	must.ErrorIs(t, place(2, slowToMatch), volume.ConstraintFailed)
	must.ErrorContains(t, place(2, slowToMatch), "past the budget for one node")
}

func TestABatchHasABudget(t *testing.T) {
	create := func(volumes int, pattern string) error {
		batch := []statestore.Command{nodeForPatterns("n1")}
		for i := range volumes {
			batch = append(batch, statestore.CreateVolume{Spec: constrainedSpec("v"+strconv.Itoa(i), patternsOnK(1, pattern))})
		}
		_, err := statestore.New().Apply(batch...)
		return err
	}
	must.NoError(t, create(200, `^a+$`))
	must.ErrorContains(t, create(200, `a{300}`), "take the batch past its budget")
}

func TestAVolumeStoredPastTheBudgetPassesNoNodeUntested(t *testing.T) {
	spec := constrainedSpec("db", patternsOnK(128, `^\pL{990}`))
	store := statestore.New()
	_, err := store.Apply(nodeForPatterns("n1"), nodeForPatterns("n2"), statestore.CreateVolume{Spec: spec}, statestore.Format1{})
	must.NoError(t, err)

	spec.MinBytes = 1
	_, err = store.Apply(statestore.UpdateVolume{Spec: spec})
	must.NoError(t, err)
	move := statestore.MoveVolume{Volume: spec.Key(), Node: "n2", Path: "/data/db"}
	_, err = store.Apply(move)
	must.ErrorContains(t, err, "update it to have none")

	spec.Constraints = nil
	_, err = store.Apply(statestore.UpdateVolume{Spec: spec}, move)
	must.NoError(t, err)
}

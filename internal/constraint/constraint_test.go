package constraint_test

import (
	"strings"
	"testing"

	"github.com/shoenig/test/must"

	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/internal/constraint"
	"github.com/berth/berth/internal/fixture"
	"github.com/berth/berth/internal/state"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

var subject = &state.NodeSubject{
	ID: "n1", Name: "one", Datacenter: "dc1", Class: "large",
	Attributes:  map[string]string{"kernel": "linux", "empty": "", "pattern": "^li", "broken": "("},
	Meta:        map[string]string{"rack": "9", "next": "10"},
	HostPlugins: map[volume.PluginID]fingerprint.HostPlugin{"lvm": {Version: "1.2.3"}},
}

// compile goes by way of a spec, as the store does.
func compile(list []volume.Constraint) (constraint.List, error) {
	return volume.Spec{Kind: volume.Host, ID: "v", Name: "v", Constraints: list}.Compile(new(constraint.Budget))
}

func TestConstraints(t *testing.T) {
	for _, c := range []struct {
		left     string
		operator volume.Operator
		right    string
		met      bool
	}{
		{"${node.unique.id}", "", "n1", true},
		{"${node.unique.name}", "==", "one", true},
		{"${node.datacenter}", "is", "dc1", true},
		{"${node.class}", "=", "Large", false},
		{"default", "=", "${node.pool}", true},
		{"${attr.plugins.host_volume.lvm.version}", "version", "~> 1.2", true},
		{"${attr.plugins.host_volume.zfs.version}", "is_set", "", false},
		{"${attr.absent}", "=", "", false},
		{"${attr.absent}", "!=", "x", true},
		{"${attr.kernel}", "not", "linux", false},
		{"${attr.kernel}", "!=", "${attr.absent}", true},
		{"${attr.absent}", "!=", "${meta.absent}", false},
		{"${attr.absent}", "not", "", false},
		{"${attr.empty}", "!=", "${attr.absent}", false},
		{"${attr.absent}", "<", "1", false},
		{"${attr.empty}", "is_set", "", true},
		{"${attr.empty}", "is_not_set", "", false},
		{"${meta.absent}", "is_not_set", "", true},
		{"${meta.rack}", "<", "${meta.next}", true},
		{"9", "<", "9", false},
		{"9", "<=", "9", true},
		{"9", ">", "9", false},
		{"9", ">=", "9", true},
		{"9007199254740993", ">", "9007199254740992", true},
		{"9.5", "<", "10", true},
		{"1e3", ">", "200", true},
		{"r9", ">", "r10", true},
		{"NaN", ">", "5", true},
		{"${attr.kernel}", "regexp", "nu", true},
		{"${attr.kernel}", "regexp", "^nu", false},
		{"${attr.kernel}", "regexp", "${attr.pattern}", true},
		{"${attr.kernel}", "regexp", "${attr.broken}", false},
		{"1.10.0", "version", ">= 1.9, < 2", true},
		{"1.3.0-beta1", "version", ">= 0.6.1", false},
		{"1.3.0-beta1", "semver", ">= 0.6.1", true},
		{"1.0.0-alpha", "semver", "< 1.0.0-alpha.beta", true},
		{"1.0.0-alpha.1", "semver", "< 1.0.0-alpha.beta", true},
		{"1.0.0-alpha.beta", "semver", "> 1.0.0-alpha.1", true},
		{"1.0.0-beta.2", "semver", "< 1.0.0-beta.11", true},
		{"1.0.0-rc.1", "semver", "> 1.0.0-beta, != 1.0.0, < 1.0.0", true},
		{"1.0.0+build", "semver", "1.0.0", true},
		{"1.2.3rc1", "semver", "= 1.2.3-rc1", true},
		{"1.2.3rc1", "semver", "> 1.2.2, < 1.2.3", true},
		{"junk", "version", ">= 0", false},
		{"junk", "semver", ">= 0.0.0", false},
		{"a, b ,c", "set_contains", "c , a", true},
		{"a,b", "set_contains_all", "a,c", false},
		{"a,b", "set_contains_any", "c, b", true},
		{"ab,c", "set_contains_any", "a,b", false},
	} {
		written := volume.Constraint{Attribute: c.left, Operator: c.operator, Value: c.right}
		compiled, err := compile([]volume.Constraint{written})
		must.NoError(t, err)
		must.EqOp(t, c.met, compiled.Test(subject).Unmet == nil, must.Sprint(written))
	}
}

func TestEveryPublicOperatorIsKnown(t *testing.T) {
	for _, operator := range []volume.Operator{
		volume.OpEqual, volume.OpNotEqual, volume.OpLess, volume.OpLessOrEqual, volume.OpGreater, volume.OpGreaterOrEqual, volume.OpRegexp,
		volume.OpVersion, volume.OpSemver, volume.OpSetContains, volume.OpSetContainsAny, volume.OpIsSet, volume.OpIsNotSet,
	} {
		_, err := compile(onAttribute(1, operator, "1.0.0"))
		must.NoError(t, err)
	}
}

func TestABatchOfFormat1KeepsItsOperators(t *testing.T) {
	node := fixture.Node("n1", "a")
	node.Meta = map[string]string{"agent": "1.2.3rc1"}
	for written, passedThen := range map[volume.Constraint]bool{
		{Attribute: "${meta.absent}", Operator: volume.OpNotEqual}:                          true,
		{Attribute: "${meta.absent}", Operator: volume.OpNotEqual, Value: "${attr.absent}"}: true,
		{Attribute: "${meta.agent}", Operator: volume.OpSemver, Value: "> 1.0.0"}:           false,
		{Attribute: "1.2.3rc1", Operator: volume.OpSemver, Value: "> 1.0.0"}:                false,
	} {
		spec := fixture.Host("v", "n1", 0)
		spec.Constraints = []volume.Constraint{written}
		passes := func(more ...statestore.Command) bool {
			batch := []statestore.Command{statestore.PutNode{Node: node}, statestore.CreateVolume{Spec: spec}}
			_, err := fixture.NewStore(t).Apply(append(batch, more...)...)
			if err != nil {
				must.ErrorIs(t, err, volume.ConstraintFailed)
			}
			return err == nil
		}
		must.EqOp(t, passedThen, passes(statestore.Format1{}), must.Sprint(written))
		must.EqOp(t, !passedThen, passes(), must.Sprint(written))
	}
}

func TestEveryBadConstraintIsNamed(t *testing.T) {
	_, err := compile([]volume.Constraint{
		{Attribute: "${node.size}"},
		{Attribute: "x", Value: "${meta.}"},
		{Attribute: "x", Operator: "~"},
		{Attribute: "x", Operator: "distinct_hosts"},
		{Attribute: "x", Operator: volume.OpRegexp, Value: "("},
		{Attribute: "x", Operator: volume.OpVersion, Value: "new"},
		{Attribute: "x", Operator: volume.OpSemver, Value: "~> 1.2"},
		{Value: "x"},
		{Attribute: "${attr.x"},
		{Attribute: "x", Operator: volume.OpRegexp, Value: "(abc){1000}"},
		{Attribute: "x", Operator: volume.OpRegexp, Value: strings.Repeat("a", 2049)},
		{Attribute: "x", Operator: volume.OpRegexp, Value: "^[0-9a-f]{8}(-[0-9a-f]{4}){3}.{0,1000}$"},
	})
	must.Eq(t, []string{
		"Constraints[0].Attribute", "Constraints[1].Value", "Constraints[2].Operator", "Constraints[3].Operator", "Constraints[4].Value",
		"Constraints[5].Value", "Constraints[6].Value", "Constraints[7].Attribute", "Constraints[8].Attribute",
		"Constraints[9].Value", "Constraints[10].Value",
	}, fixture.BadFields(t, err))
	_, err = compile(make([]volume.Constraint, 129))
	must.EqError(t, err, "invalid: Constraints has 129 entries, over the limit of 128")
}

func FuzzConstraint(f *testing.F) {
	f.Add("${attr.kernel}", "regexp", "^l(in)*")
	f.Add("1.2.3-rc.1+x", "semver", ">= 1.0.0-a, != 2")
	f.Add("1.2.3", "version", "~> 1.2")
	f.Add("${meta.rack}", "<", "${meta.next}")
	f.Add("a,b", "set_contains", "a")
	f.Fuzz(func(t *testing.T, left, operator, right string) {
		written := volume.Constraint{Attribute: left, Operator: volume.Operator(operator), Value: right}
		compiled, err := compile([]volume.Constraint{written})
		if err != nil {
			must.SliceNotEmpty(t, fixture.BadFields(t, err))
		} else if unmet := compiled.Test(subject).Unmet; unmet != nil {
			must.EqOp(t, written.String(), unmet.String())
		}
	})
}

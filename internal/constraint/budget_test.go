package constraint_test

import (
	"fmt"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/shoenig/test"
	"github.com/shoenig/test/must"
	"pgregory.net/rapid"

	"github.com/berth/berth/internal/constraint"
	"github.com/berth/berth/internal/state"
	"github.com/berth/berth/volume"
)

func onAttribute(n int, operator volume.Operator, value string) []volume.Constraint {
	return slices.Repeat([]volume.Constraint{{Attribute: "${attr.k}", Operator: operator, Value: value}}, n)
}

func nodeWith(k, other string) *state.NodeSubject {
	return &state.NodeSubject{Attributes: map[string]string{"k": k, "other": other}}
}

func TestCostlyConstraintsAreRefused(t *testing.T) {
	dots := strings.Repeat(".", 1000)
	for name, list := range map[string][]volume.Constraint{
		"folded ranges":         onAttribute(1, volume.OpRegexp, "(?i)"+strings.Repeat("[B-\U0001E942]", 8)),
		"escaped folded ranges": onAttribute(1, volume.OpRegexp, "(?s)(?mi:"+strings.Repeat(`[\x{42}-\x{1E942}]`, 8)+")"),
		"large classes":         onAttribute(1, volume.OpRegexp, strings.Repeat(`\pL`, 600)),
		"repeats":               onAttribute(128, volume.OpRegexp, `^\pL{990}$`),
		"repeated groups":       onAttribute(1, volume.OpRegexp, strings.Repeat("(", 100)+"a"+strings.Repeat(")", 100)+"{1000}"),
		"common prefixes":       onAttribute(3, volume.OpRegexp, dots+"a|"+dots+"b"),
		"version ranges":        onAttribute(1, volume.OpVersion, strings.Repeat(">0,", 20_000)+">0"),
		"semver ranges":         onAttribute(1, volume.OpSemver, strings.Repeat(">0,", 20_000)+">0"),
		"sets":                  onAttribute(8, volume.OpSetContains, strings.Repeat("a,", 30_000)),
		"a long literal":        {{Attribute: strings.Repeat("a", 65_536), Operator: volume.OpRegexp, Value: `a{100}b`}},
	} {
		_, err := compile(list)
		test.ErrorContains(t, err, "past the budget of one command", test.Sprint(name))
	}
}

func TestAFullListOfOrdinaryConstraintsIsAcceptedAndMet(t *testing.T) {
	for _, c := range []struct {
		operator    volume.Operator
		value, left string
	}{
		{volume.OpRegexp, `^(web|db)-[0-9]{1,3}\.example\.com$`, "db-12.example.com"},
		{volume.OpRegexp, `(?i)^[a-z][a-z0-9-]*$`, "Rack-7"},
		{volume.OpRegexp, `(?i)^[а-я]+$`, "Стойка"},
		{volume.OpRegexp, `^[\pL\pN_-]{1,63}$`, "Zürich-1"},
		{volume.OpRegexp, `^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`, "123e4567-e89b-12d3-a456-426614174000"},
		{volume.OpVersion, ">= 1.2, < 2", "1.10.3"},
		{volume.OpSemver, ">= 1.2.0-beta.1", "1.2.0"},
		{volume.OpSetContains, "avx,sse4", strings.Repeat("flag,", 100) + "sse4,avx"},
		{volume.OpGreater, "4", "16"},
	} {
		compiled, err := compile(onAttribute(128, c.operator, c.value))
		must.NoError(t, err, must.Sprint(c.value))
		test.Nil(t, compiled.Test(nodeWith(c.left, "")).Unmet)
	}
}

func TestANodeThatIsTooCostlyToTestFails(t *testing.T) {
	long := strings.Repeat("a", 65_536)
	for _, c := range []struct {
		pattern   string
		node      *state.NodeSubject
		tooCostly bool
	}{
		{`a{100}`, nodeWith(long[:1000], ""), false},
		{`a{100}`, nodeWith(long, ""), true},
		{`^aa`, nodeWith(long, ""), false},
		{"${attr.other}", nodeWith("c", "(?i)[B-Z]"), false},
		{"${attr.other}", nodeWith("c", "(?i)[B-\U0001E942]"), true},
		{"${attr.other}", nodeWith(long, `a{100}`), true},
	} {
		compiled, err := compile(onAttribute(1, volume.OpRegexp, c.pattern))
		must.NoError(t, err)
		verdict := compiled.Test(c.node)
		test.EqOp(t, c.tooCostly, verdict.TooCostly, test.Sprint(c.pattern))
		test.EqOp(t, c.tooCostly, verdict.Unmet != nil, test.Sprint(c.pattern))
	}
}

func TestARepeatedClassIsNotCopiedForEachRepeat(t *testing.T) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, err := compile(onAttribute(1, volume.OpRegexp, `^\pL{900}$`))
	runtime.ReadMemStats(&after)
	must.NoError(t, err)
	must.Less(t, 1<<20, after.TotalAlloc-before.TotalAlloc)
}

func TestAPatternMeansWhatItDoesInPackageRegexp(t *testing.T) {
	pieces := rapid.SampledFrom(strings.Fields(`a b A . ^ $ | * + ? {2} ( ) (?i) (?m) (?: [a-b] \Q \E \b`))
	rapid.Check(t, func(t *rapid.T) {
		pattern := strings.Join(rapid.SliceOfN(pieces, 0, 6).Draw(t, "pattern"), "")
		text := rapid.StringMatching(`[abA\n]{0,4}`).Draw(t, "text")
		if strings.HasPrefix(pattern, "${") {
			t.Skip("a target, not a pattern")
		}
		want, wantErr := regexp.MatchString(pattern, text)
		compiled, err := compile(onAttribute(1, volume.OpRegexp, pattern))
		must.EqOp(t, wantErr == nil, err == nil, must.Sprint(err))
		if err == nil {
			must.EqOp(t, want, compiled.Test(nodeWith(text, "")).Unmet == nil)
		}
	})
}

func ExampleBudget() {
	var budget constraint.Budget
	list := []constraint.Text{{Attribute: "${meta.rack}", Operator: "regexp", Value: "^r[0-9]+$"}}
	_, problems := budget.Compile(list)
	fmt.Println(budget.Spent(), problems)
	// Output: 1480 []
}

package constraint

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/go-version"
)

// The prices of versions. go-version reads one with a large pattern, and writes both sides of a
// comparison out as text.
const (
	stepsToReadVersionByte    = 60
	stepsToCompareVersionByte = 5
	stepsPerBound             = 300
)

func countBounds(right string) steps { return 1 + steps(strings.Count(right, ",")) }

// priceOfRange counts each byte twice: once in its bound, and once in the bound's version.
func priceOfRange(right string) steps {
	return stepsPerBound*countBounds(right) + 2*stepsToReadVersionByte*steps(len(right))
}

// rangeTest gives its price to a test that reads the left side, and compares it with every bound.
func rangeTest(right string, passes func(left string) bool) test {
	bounds := countBounds(right)
	return test{
		passes:  passes,
		base:    stepsPerBound*bounds + stepsToCompareVersionByte*steps(len(right)),
		perByte: stepsToReadVersionByte + stepsToCompareVersionByte*bounds,
	}
}

func versionTest(right string, account *meter) (test, error) {
	if !account.pay(priceOfRange(right)) {
		return test{}, errOverBudget
	}
	bounds, err := version.NewConstraint(right)
	if err != nil {
		return test{}, fmt.Errorf("is a bad version range: %.200s", err.Error())
	}
	return rangeTest(right, func(left string) bool {
		v, err := version.NewVersion(left)
		return err == nil && bounds.Check(v)
	}), nil
}

func semverTest(right string, account *meter) (test, error) {
	if !account.pay(priceOfRange(right)) {
		return test{}, errOverBudget
	}
	type bound struct {
		operator Operator
		version  *version.Version
	}
	operators := []Operator{"", opEqual, opNotEqual, opLess, opLessOrEqual, opGreater, opGreaterOrEqual}
	var bounds []bound
	for part := range strings.SplitSeq(right, ",") {
		part = strings.TrimSpace(part)
		number := strings.TrimLeft(part, "=!<>")
		operator := Operator(strings.TrimSuffix(part, number))
		v, err := version.NewSemver(strings.TrimSpace(number))
		if err != nil || !slices.Contains(operators, operator) {
			return test{}, fmt.Errorf("is a bad semver range: %.64q is not one of = != < <= > >= and a version", part)
		}
		bounds = append(bounds, bound{operator, v})
	}
	return rangeTest(right, func(left string) bool {
		v, err := version.NewVersion(left) // a node may leave out the hyphen, as in 1.2.3rc1
		return err == nil && !slices.ContainsFunc(bounds, func(b bound) bool {
			return !b.operator.accepts(compareSemver(v, b.version))
		})
	}), nil
}

func isStrictSemver(text string) bool {
	_, err := version.NewSemver(text)
	return err == nil
}

// compareSemver orders pre-releases itself: go-version puts "alpha" after "alpha.beta".
func compareSemver(a, b *version.Version) int {
	if order := a.Core().Compare(b.Core()); order != 0 {
		return order
	}
	preA, preB := a.Prerelease(), b.Prerelease()
	if preA == "" || preB == "" {
		return cmp.Compare(len(preB), len(preA)) // a release follows its pre-releases
	}
	return slices.CompareFunc(strings.Split(preA, "."), strings.Split(preB, "."), compareIdentifiers)
}

func compareIdentifiers(a, b string) int {
	const digits = "0123456789"
	switch numberA, numberB := strings.Trim(a, digits) == "", strings.Trim(b, digits) == ""; {
	case numberA && numberB:
		return cmp.Or(cmp.Compare(len(a), len(b)), strings.Compare(a, b))
	case numberA:
		return -1
	case numberB:
		return 1
	}
	return strings.Compare(a, b)
}

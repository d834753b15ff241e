package volume

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// Operator compares the two sides of a [Constraint]. Empty means [OpEqual]. "==", "is", "not" and
// "set_contains_all" are accepted as other spellings.
type Operator string

// The operators. Only OpNotEqual and OpIsNotSet pass where a target is not set.
const (
	OpEqual          Operator = "="
	OpNotEqual       Operator = "!="
	OpLess           Operator = "<" // the four orderings compare integers, else floats, else text
	OpLessOrEqual    Operator = "<="
	OpGreater        Operator = ">"
	OpGreaterOrEqual Operator = ">="
	OpRegexp         Operator = "regexp"
	OpVersion        Operator = "version"      // as hashicorp/go-version reads it: ">= 1.2, < 2" or "~> 1.2"
	OpSemver         Operator = "semver"       // the same without "~>", ordering pre-releases by SemVer 2
	OpSetContains    Operator = "set_contains" // both sides are comma-separated lists
	OpSetContainsAny Operator = "set_contains_any"
	OpIsSet          Operator = "is_set"
	OpIsNotSet       Operator = "is_not_set"
)

// test judges the left side of a constraint.
type test func(left string) bool

// builder makes the test for a right side.
type builder func(right string) (test, error)

func (o Operator) negates() bool { return o == OpNotEqual || o == "not" }

// builder returns nil for an unknown operator.
func (o Operator) builder() builder {
	switch o {
	case "", OpEqual, "==", "is", OpNotEqual, "not", OpIsSet, OpIsNotSet:
		return func(right string) (test, error) {
			negates := o.negates()
			return func(left string) bool { return (left == right) != negates }, nil
		}
	case OpLess, OpLessOrEqual, OpGreater, OpGreaterOrEqual:
		return func(right string) (test, error) {
			bound := parseOrdered(right)
			return func(left string) bool { return o.accepts(bound.compareFrom(left)) }, nil
		}
	case OpRegexp:
		return regexpTest
	case OpVersion:
		return versionTest
	case OpSemver:
		return semverTest
	case OpSetContains, "set_contains_all", OpSetContainsAny:
		return func(right string) (test, error) { return setTest(right, o == OpSetContainsAny), nil }
	}
	return nil
}

func (o Operator) problem() string {
	if o == "distinct_hosts" || o == "distinct_property" {
		return fmt.Sprintf("%q does not apply to a volume", o)
	}
	return fmt.Sprintf("%.64q is not a known operator", o)
}

// accepts judges the result of a three-way comparison.
func (o Operator) accepts(order int) bool {
	switch o {
	case OpLess:
		return order < 0
	case OpLessOrEqual:
		return order <= 0
	case OpGreater:
		return order > 0
	case OpGreaterOrEqual:
		return order >= 0
	case OpNotEqual:
		return order != 0
	default:
		return order == 0
	}
}

// ordered is the right side of an ordering, read in each way that it can be.
type ordered struct {
	text           string
	integer        int64
	float          float64
	isInt, isFloat bool
}

func parseOrdered(text string) ordered {
	integer, intErr := strconv.ParseInt(text, 10, 64)
	float, floatErr := strconv.ParseFloat(text, 64)
	return ordered{text, integer, float, intErr == nil, floatErr == nil && !math.IsNaN(float)}
}

func (o ordered) compareFrom(left string) int {
	if o.isInt && !strings.Contains(left, ".") {
		if integer, err := strconv.ParseInt(left, 10, 64); err == nil {
			return cmp.Compare(integer, o.integer)
		}
	}
	if o.isFloat {
		if float, err := strconv.ParseFloat(left, 64); err == nil && !math.IsNaN(float) {
			return cmp.Compare(float, o.float)
		}
	}
	return strings.Compare(left, o.text)
}

func setTest(right string, oneIsEnough bool) test {
	wanted := strings.Split(right, ",")
	for i, want := range wanted {
		wanted[i] = strings.TrimSpace(want)
	}
	slices.Sort(wanted)
	wanted = slices.Compact(wanted)
	return func(left string) bool {
		found := make([]bool, len(wanted))
		for item := range strings.SplitSeq(left, ",") {
			if i, ok := slices.BinarySearch(wanted, strings.TrimSpace(item)); ok {
				found[i] = true
			}
		}
		return oneIsEnough && slices.Contains(found, true) || !slices.Contains(found, false)
	}
}

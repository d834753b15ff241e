package constraint

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// Operator is a volume.Operator, which documents each.
type Operator string

const (
	opEqual          Operator = "="
	opNotEqual       Operator = "!="
	opLess           Operator = "<"
	opLessOrEqual    Operator = "<="
	opGreater        Operator = ">"
	opGreaterOrEqual Operator = ">="
	opRegexp         Operator = "regexp"
	opVersion        Operator = "version"
	opSemver         Operator = "semver"
	opSetContains    Operator = "set_contains"
	opSetContainsAny Operator = "set_contains_any"
	opIsSet          Operator = "is_set"
	opIsNotSet       Operator = "is_not_set"
)

func (o Operator) negates() bool { return o == opNotEqual || o == "not" }

// family is a group of operators that read their right side alike.
type family uint8

const (
	equalities family = iota + 1
	orderings
	patterns
	versions
	semvers
	sets
)

// family returns zero for an unknown operator.
func (o Operator) family() family {
	switch o {
	case "", opEqual, "==", "is", opNotEqual, "not", opIsSet, opIsNotSet:
		return equalities
	case opLess, opLessOrEqual, opGreater, opGreaterOrEqual:
		return orderings
	case opRegexp:
		return patterns
	case opVersion:
		return versions
	case opSemver:
		return semvers
	case opSetContains, "set_contains_all", opSetContainsAny:
		return sets
	}
	return 0
}

func (o Operator) known() bool { return o.family() != 0 }

// build pays for, and makes, a known operator's test for a right side.
func (o Operator) build(right string, account *meter) (test, error) {
	switch o.family() {
	case orderings:
		return orderingTest(o, right, account)
	case patterns:
		return regexpTest(right, account)
	case versions:
		return versionTest(right, account)
	case semvers:
		return semverTest(right, account)
	case sets:
		return setTest(right, o == opSetContainsAny, account)
	default:
		return equalityTest(right, o.negates(), account)
	}
}

// The prices of the simple operators.
const (
	bytesComparedInAStep = 64
	stepsToReadNumber    = 500 // a float that is hard to round takes far longer than its length says
	stepsToSortSetByte   = 10
	stepsToSearchSetByte = 4
)

func equalityTest(right string, negates bool, account *meter) (test, error) {
	price := 1 + steps(len(right))/bytesComparedInAStep
	if !account.pay(price) {
		return test{}, errOverBudget
	}
	passes := func(left string) bool { return (left == right) != negates }
	return test{passes: passes, base: price}, nil
}

func orderingTest(o Operator, right string, account *meter) (test, error) {
	if !account.pay(stepsToReadNumber + steps(len(right))) {
		return test{}, errOverBudget
	}
	bound := parseOrdered(right)
	passes := func(left string) bool { return o.accepts(bound.compareFrom(left)) }
	return test{passes: passes, base: stepsToReadNumber, perByte: 1}, nil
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
	case opLess:
		return order < 0
	case opLessOrEqual:
		return order <= 0
	case opGreater:
		return order > 0
	case opGreaterOrEqual:
		return order >= 0
	case opNotEqual:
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

func setTest(right string, oneIsEnough bool, account *meter) (test, error) {
	if !account.pay(stepsToSortSetByte * steps(len(right)+1)) {
		return test{}, errOverBudget
	}
	wanted := strings.Split(right, ",")
	for i, want := range wanted {
		wanted[i] = strings.TrimSpace(want)
	}
	slices.Sort(wanted)
	wanted = slices.Compact(wanted)
	passes := func(left string) bool {
		found := make([]bool, len(wanted))
		for item := range strings.SplitSeq(left, ",") {
			if i, ok := slices.BinarySearch(wanted, strings.TrimSpace(item)); ok {
				found[i] = true
			}
		}
		return oneIsEnough && slices.Contains(found, true) || !slices.Contains(found, false)
	}
	return test{passes: passes, base: steps(len(wanted)), perByte: stepsToSearchSetByte}, nil
}

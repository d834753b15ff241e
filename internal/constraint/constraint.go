// Package constraint compiles constraints and tests nodes against them, within a budget of work.
package constraint

import (
	"strings"

	"github.com/berth/berth/internal/check"
)

// Text is a constraint as it was written. It has the fields of a volume.Constraint.
type Text struct {
	Attribute string
	Operator  Operator
	Value     string
}

// String returns the three parts, as a specification file spells them.
func (c Text) String() string {
	operator := c.Operator
	if operator == "" {
		operator = opEqual
	}
	return strings.TrimSpace(c.Attribute + " " + string(operator) + " " + c.Value)
}

// Target is a property of a node that a constraint reads.
type Target struct {
	Field TargetField
	Key   string // for TargetAttr and TargetMeta
}

// TargetField says which property a [Target] is.
type TargetField uint8

// The properties of a node.
const (
	TargetID TargetField = iota + 1
	TargetName
	TargetDatacenter
	TargetClass
	TargetPool
	TargetAttr
	TargetMeta
)

// Subject is what constraints are tested on.
type Subject interface {
	// Lookup returns the target's value, and whether it is set. The value is empty if it is not.
	Lookup(Target) (string, bool)
}

// List is some compiled constraints, safe for concurrent use. The zero value passes every node.
type List struct {
	list    []compiled
	perNode steps // the most that testing one node may cost
}

// Verdict is what testing a node found.
type Verdict struct {
	// Unmet is the first constraint that the node fails, or nil. It must not be changed.
	Unmet *Text
	// TooCostly says that Unmet was not tested, since the node's values would take it past the budget.
	TooCostly bool
	// Cost is what the tests took, in the steps of a [Budget].
	Cost int64
}

// Test tests a node against the constraints in order, until one is not met.
func (c List) Test(node Subject) Verdict {
	account := meter{limit: c.perNode}
	for i := range c.list {
		if !c.list[i].met(node, &account) {
			return Verdict{Unmet: &c.list[i].source, TooCostly: account.exhausted, Cost: account.spent}
		}
	}
	return Verdict{Cost: account.spent}
}

// Split returns each constraint as a list of its own, for a caller that tests many nodes and knows which have
// the same values. A node passes c exactly if it passes them all, and c affords the sum of their costs.
func (c List) Split() []List {
	parts := make([]List, len(c.list))
	for i := range parts {
		parts[i] = List{list: c.list[i : i+1], perNode: c.perNode}
	}
	return parts
}

// Targets returns the properties that the constraints read, in order.
func (c List) Targets() (targets []Target) {
	for i := range c.list {
		for _, side := range []operand{c.list[i].left, c.list[i].right} {
			if !side.isLiteral() {
				targets = append(targets, side.target)
			}
		}
	}
	return targets
}

// Affords reports whether testing one node may cost that much.
func (c List) Affords(cost int64) bool { return cost <= c.perNode }

type compiled struct {
	source         Text
	left, right    operand
	test           test // zero if the right side is a target, and so differs by node
	firstOperators bool // see [Budget]
}

func compile(c Text, account *meter) (compiled, Problems) {
	var bad Problems
	one := compiled{source: c}
	var problem string
	one.left, problem = parseOperand(c.Attribute)
	bad.add("Attribute", problem)
	bad.add("Attribute", check.If(c.Attribute == "", "is required"))
	one.right, problem = parseOperand(c.Value)
	bad.add("Value", problem)
	switch {
	case !c.Operator.known():
		bad.add("Operator", c.Operator.problem())
	case problem == "" && one.right.isLiteral():
		var err error
		one.test, err = c.Operator.build(c.Value, account)
		if err != nil {
			bad.add("Value", err.Error())
		}
	}
	if len(bad) == 0 && one.left.isLiteral() && one.right.isLiteral() {
		// Every node gives the same answer, so it is worked out and paid for once.
		answer := one.test.run(c.Attribute, account)
		one.test = test{passes: func(string) bool { return answer }}
		bad.add("Attribute", check.If(account.exhausted, errOverBudget.Error()))
	}
	return one, bad
}

func (c *compiled) met(node Subject, account *meter) bool {
	left, leftSet := c.left.resolve(node)
	right, rightSet := c.right.resolve(node)
	switch operator := c.source.Operator; {
	case operator == opIsSet:
		return leftSet
	case operator == opIsNotSet:
		return !leftSet
	case !leftSet || !rightSet:
		return operator.negates() && (left != right || c.firstOperators)
	case c.firstOperators && operator == opSemver && !isStrictSemver(left):
		return false
	case c.right.isLiteral():
		return c.test.run(left, account)
	default:
		test, err := operator.build(right, account)
		return err == nil && test.run(left, account)
	}
}

type operand struct {
	target  Target
	literal string
}

func (o *operand) isLiteral() bool { return o.target.Field == 0 }

func (o *operand) resolve(node Subject) (string, bool) {
	if o.isLiteral() {
		return o.literal, true
	}
	return node.Lookup(o.target)
}

var fixedTargets = map[string]TargetField{
	"node.unique.id": TargetID, "node.unique.name": TargetName, "node.datacenter": TargetDatacenter,
	"node.class": TargetClass, "node.pool": TargetPool,
}

func parseOperand(text string) (_ operand, problem string) {
	if problem := check.Text(text); problem != "" {
		return operand{}, problem
	}
	name, opens := strings.CutPrefix(text, "${")
	if !opens {
		return operand{literal: text}, ""
	}
	if name, closes := strings.CutSuffix(name, "}"); closes {
		if field, ok := fixedTargets[name]; ok {
			return operand{target: Target{Field: field}}, ""
		}
		if key, ok := strings.CutPrefix(name, "attr."); ok && key != "" {
			return operand{target: Target{TargetAttr, key}}, ""
		}
		if key, ok := strings.CutPrefix(name, "meta."); ok && key != "" {
			return operand{target: Target{TargetMeta, key}}, ""
		}
	}
	return operand{}, "is an unknown target: use ${node.unique.id}, ${node.unique.name}, ${node.datacenter}, " +
		"${node.class}, ${node.pool}, ${attr.K} or ${meta.K}"
}

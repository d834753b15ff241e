package volume

import (
	"strings"

	"github.com/berth/berth/internal/check"
)

// Constraint limits the nodes that may hold a host volume.
//
// Either side is a literal or one of ${node.unique.id}, ${node.unique.name}, ${node.datacenter},
// ${node.class}, ${node.pool}, ${attr.K} and ${meta.K}.
type Constraint struct {
	Attribute string
	Operator  Operator `json:",omitzero"`
	Value     string   `json:",omitzero"`
}

// String returns the three parts, as a specification file spells them.
func (c Constraint) String() string {
	operator := c.Operator
	if operator == "" {
		operator = OpEqual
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

// Subject is what constraints are tested on. *fingerprint.Node is one.
type Subject interface {
	// Lookup returns the target's value, and whether it is set. The value is empty if it is not.
	Lookup(Target) (string, bool)
}

// Constraints is a compiled list, safe for concurrent use. The zero value passes every node.
type Constraints struct {
	list    []compiled
	perNode steps // the most that testing one node may cost
}

// CompileConstraints parses targets, patterns and versions once, on a [Budget] of their own. It
// reports every bad constraint.
func CompileConstraints(list []Constraint) (Constraints, error) {
	var budget Budget
	return budget.Compile(list)
}

// Verdict is what testing a node found.
type Verdict struct {
	// Unmet is the first constraint that the node fails, or nil. It must not be changed.
	Unmet *Constraint
	// TooCostly says that Unmet was not tested, since the node's values would take it past the budget.
	TooCostly bool
	// Cost is what the tests took, in the steps of a [Budget].
	Cost int64
}

// Test tests a node against the constraints in order, until one is not met.
func (c Constraints) Test(node Subject) Verdict {
	account := meter{limit: c.perNode}
	for i := range c.list {
		if !c.list[i].met(node, &account) {
			return Verdict{Unmet: &c.list[i].source, TooCostly: account.exhausted, Cost: account.spent}
		}
	}
	return Verdict{Cost: account.spent}
}

// Unmet returns the first constraint that the node fails, if there is one.
func (c Constraints) Unmet(node Subject) (Constraint, bool) {
	unmet := c.Test(node).Unmet
	if unmet == nil {
		return Constraint{}, false
	}
	return *unmet, true
}

// Split returns each constraint as a list of its own, for a caller that tests many nodes and knows which have
// the same values. A node passes c exactly if it passes them all, and c affords the sum of their costs.
func (c Constraints) Split() []Constraints {
	parts := make([]Constraints, len(c.list))
	for i := range parts {
		parts[i] = Constraints{list: c.list[i : i+1], perNode: c.perNode}
	}
	return parts
}

// Targets returns the properties that the constraints read, in order.
func (c Constraints) Targets() (targets []Target) {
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
func (c Constraints) Affords(cost int64) bool { return cost <= c.perNode }

type compiled struct {
	source         Constraint
	left, right    operand
	test           test // zero if the right side is a target, and so differs by node
	firstOperators bool // see [Budget]
}

func compile(c Constraint, account *meter) (compiled, error) {
	var bad FieldErrors
	one := compiled{source: c}
	var problem string
	one.left, problem = parseOperand(c.Attribute)
	bad.Add("Attribute", problem)
	bad.Add("Attribute", check.If(c.Attribute == "", "is required"))
	one.right, problem = parseOperand(c.Value)
	bad.Add("Value", problem)
	switch {
	case !c.Operator.known():
		bad.Add("Operator", c.Operator.problem())
	case problem == "" && one.right.isLiteral():
		var err error
		one.test, err = c.Operator.build(c.Value, account)
		bad.Nest("Value", err)
	}
	if len(bad) == 0 && one.left.isLiteral() && one.right.isLiteral() {
		// Every node gives the same answer, so it is worked out and paid for once.
		answer := one.test.run(c.Attribute, account)
		one.test = test{passes: func(string) bool { return answer }}
		bad.Add("Attribute", check.If(account.exhausted, errOverBudget.Error()))
	}
	return one, bad.Err()
}

func (c *compiled) met(node Subject, account *meter) bool {
	left, leftSet := c.left.resolve(node)
	right, rightSet := c.right.resolve(node)
	switch operator := c.source.Operator; {
	case operator == OpIsSet:
		return leftSet
	case operator == OpIsNotSet:
		return !leftSet
	case !leftSet || !rightSet:
		return operator.negates() && (left != right || c.firstOperators)
	case c.firstOperators && operator == OpSemver && !isStrictSemver(left):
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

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
	// Lookup returns the target's value, and whether it is set.
	Lookup(Target) (string, bool)
}

// Constraints is a compiled list, safe for concurrent use. The zero value passes every node.
type Constraints struct{ list []compiled }

// CompileConstraints parses targets, patterns and versions once. It reports every bad constraint.
func CompileConstraints(list []Constraint) (Constraints, error) {
	if problem := check.Count(len(list), check.MaxConstraints); problem != "" {
		return Constraints{}, FieldErrors{{Problem: problem}}.Err()
	}
	var all Constraints
	err := validateEach(list, func(c Constraint) error {
		one, err := compile(c)
		all.list = append(all.list, one)
		return err
	})
	if err != nil {
		return Constraints{}, err
	}
	return all, nil
}

// Unmet returns the first constraint that the node fails, if there is one.
func (c Constraints) Unmet(node Subject) (Constraint, bool) {
	for i := range c.list {
		if !c.list[i].met(node) {
			return c.list[i].source, true
		}
	}
	return Constraint{}, false
}

type compiled struct {
	source      Constraint
	left, right operand
	test        test // nil if the right side is a target, and so differs by node
}

func compile(c Constraint) (compiled, error) {
	var bad FieldErrors
	one := compiled{source: c}
	var problem string
	one.left, problem = parseOperand(c.Attribute)
	bad.Add("Attribute", problem)
	bad.Add("Attribute", check.If(c.Attribute == "", "is required"))
	one.right, problem = parseOperand(c.Value)
	bad.Add("Value", problem)
	switch build := c.Operator.builder(); {
	case build == nil:
		bad.Add("Operator", c.Operator.problem())
	case problem == "" && one.right.target.Field == 0:
		var err error
		one.test, err = build(c.Value)
		bad.Nest("Value", err)
	}
	return one, bad.Err()
}

func (c *compiled) met(node Subject) bool {
	left, leftSet := c.left.resolve(node)
	right, rightSet := c.right.resolve(node)
	switch operator := c.source.Operator; {
	case operator == OpIsSet:
		return leftSet
	case operator == OpIsNotSet:
		return !leftSet
	case !leftSet || !rightSet:
		return operator.negates()
	case c.test != nil:
		return c.test(left)
	default:
		test, err := operator.builder()(right)
		return err == nil && test(left)
	}
}

type operand struct {
	target  Target
	literal string
}

func (o *operand) resolve(node Subject) (string, bool) {
	if o.target.Field == 0 {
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

package volume

import "github.com/berth/berth/internal/constraint"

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
func (c Constraint) String() string { return c.text().String() }

func (c Constraint) text() constraint.Text {
	return constraint.Text{Attribute: c.Attribute, Operator: constraint.Operator(c.Operator), Value: c.Value}
}

// compileConstraints reports every bad constraint.
func compileConstraints(list []Constraint, budget *constraint.Budget) (constraint.List, error) {
	texts := make([]constraint.Text, len(list))
	for i, c := range list {
		texts[i] = c.text()
	}
	compiled, problems := budget.Compile(texts)
	var bad FieldErrors
	for _, problem := range problems {
		bad.Add(problem.Path, problem.Problem)
	}
	return compiled, bad.Err()
}

// Operator compares the two sides of a [Constraint]. Empty means [OpEqual]. "==", "is", "not" and
// "set_contains_all" are accepted as other spellings.
type Operator string

// The operators. A target that is not set fails all but two: OpIsNotSet, and OpNotEqual, which takes it as empty.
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

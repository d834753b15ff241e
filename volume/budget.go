package volume

import (
	"errors"
	"math"

	"github.com/berth/berth/internal/check"
)

// steps measures work without a clock, so that every replica decides alike. One step is about what
// one instruction of a pattern takes on one byte of text. Every price is an upper estimate, and is
// paid before the work is done.
type steps = int64

var errOverBudget = errors.New("takes the constraints past the budget of one command: " +
	"use fewer or shorter ones, smaller repeats, or narrower ranges under (?i)")

// Budget bounds the work that the constraints of one command may cause. The zero value is a whole
// budget for one spec. docs/embedding.md gives the limits.
type Budget struct {
	// Lists is how many lists of constraints the command has, if it has several. Each gets an equal
	// share of what testing one node may cost.
	Lists int
	// Unlimited lifts the bounds. It is for deciding again what a release without them decided.
	Unlimited bool
	// FirstOperators is for the same purpose. Under it "!=" passes wherever a target is not set, and
	// "semver" fails a version such as 1.2.3rc1.
	FirstOperators bool

	compiling meter
}

// Compile is [CompileConstraints] on what is left of the budget. It stops at the constraint that
// goes past it.
func (b *Budget) Compile(list []Constraint) (Constraints, error) {
	if len(list) == 0 {
		return Constraints{}, nil
	}
	if problem := check.Count(len(list), check.MaxConstraints); problem != "" {
		return Constraints{}, FieldErrors{{Problem: problem}}.Err()
	}
	if b.compiling.exhausted {
		return Constraints{}, FieldErrors{{Problem: "were not read, since earlier ones spent the budget"}}.Err()
	}
	all := Constraints{perNode: check.MaxNodeSteps / steps(max(b.Lists, 1))}
	b.compiling.limit = check.MaxCompileSteps
	if b.Unlimited {
		all.perNode = math.MaxInt64
		b.compiling.limit = math.MaxInt64
	}
	err := validateEach(list, func(c Constraint) error {
		if b.compiling.exhausted {
			return nil
		}
		one, err := compile(c, &b.compiling)
		one.firstOperators = b.FirstOperators
		all.list = append(all.list, one)
		return err
	})
	if err != nil {
		return Constraints{}, err
	}
	return all, nil
}

// Spent returns the steps that compiling has taken so far.
func (b *Budget) Spent() int64 { return b.compiling.spent }

// meter counts steps up to a limit.
type meter struct {
	limit     steps
	spent     steps
	exhausted bool // some work could not be paid for
}

// pay reports whether work of that price may be done.
func (m *meter) pay(price steps) bool {
	if price > m.limit-m.spent {
		m.exhausted = true
		return false
	}
	m.spent += price
	return true
}

// test judges the left side of a constraint, at a price that grows with its length.
type test struct {
	passes  func(left string) bool
	base    steps
	perByte steps
}

// run fails a left side that it cannot pay for.
func (t *test) run(left string, account *meter) bool {
	return account.pay(t.base+t.perByte*steps(len(left))) && t.passes(left)
}

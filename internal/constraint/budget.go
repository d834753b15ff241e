package constraint

import (
	"errors"
	"fmt"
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
// budget for one spec. docs/embedding.md gives the limits, and calls a step a unit.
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

// Compile parses targets, patterns and versions once, on what is left of the budget. It reports every bad
// constraint up to the one that goes past that.
func (b *Budget) Compile(texts []Text) (List, Problems) {
	if len(texts) == 0 {
		return List{}, nil
	}
	if problem := check.Count(len(texts), check.MaxConstraints); problem != "" {
		return List{}, Problems{{Problem: problem}}
	}
	if b.compiling.exhausted {
		return List{}, Problems{{Problem: "were not read, since earlier ones spent the budget"}}
	}
	all := List{perNode: check.MaxNodeSteps / steps(max(b.Lists, 1))}
	b.compiling.limit = check.MaxCompileSteps
	if b.Unlimited {
		all.perNode = math.MaxInt64
		b.compiling.limit = math.MaxInt64
	}
	var bad Problems
	for i := 0; i < len(texts) && !b.compiling.exhausted; i++ {
		one, problems := compile(texts[i], &b.compiling)
		one.firstOperators = b.FirstOperators
		all.list = append(all.list, one)
		for _, problem := range problems {
			bad.add(fmt.Sprintf("[%d].%s", i, problem.Path), problem.Problem)
		}
	}
	if len(bad) > 0 {
		return List{}, bad
	}
	return all, nil
}

// Problem is a bad field in a list of constraints.
type Problem struct{ Path, Problem string }

// Problems collects them.
type Problems []Problem

func (p *Problems) add(path, problem string) {
	if problem != "" {
		*p = append(*p, Problem{path, problem})
	}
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

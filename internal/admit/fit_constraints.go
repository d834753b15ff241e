package admit

import (
	"math/bits"

	"github.com/berth/berth/internal/constraint"
	"github.com/berth/berth/internal/state"
	"github.com/berth/berth/volume"
)

// constraintTest is one constraint, with what it has said of each value so far.
type constraintTest struct {
	list     constraint.List
	targets  []constraint.Target
	verdicts map[string]valueVerdict
}

// valueVerdict is what it cost to find that a value passes a constraint, or else unmet.
type valueVerdict int64

const unmet valueVerdict = -1

func (t *constraintTest) test(subject constraint.Subject) valueVerdict {
	verdict := t.list.Test(subject)
	if verdict.Unmet != nil {
		return unmet
	}
	return valueVerdict(verdict.Cost)
}

// maxVerdicts bounds the verdicts that one constraint keeps. Past it, values are too many for any to recur much.
const maxVerdicts = 1024

// siftProperties applies the spec's pool and constraints. For several nodes it reads columns, and tests each
// distinct value once.
func (f *Fit) siftProperties(s *sieve) {
	if bits.OnesCount64(s.left) <= 1 {
		if f.spec.Pool != "" {
			s.dropEach(s.left, volume.WrongPool, func(nodeIndex int) bool { return f.columns.FingerprintAt(nodeIndex).Pool != f.spec.Pool })
		}
		f.testEachNode(s)
		return
	}
	if f.spec.Pool != "" {
		for _, pool := range f.columns.Properties(s.page, constraint.Target{Field: constraint.TargetPool}) {
			if pool.Value.Value != f.spec.Pool {
				s.drop(pool.Mask, volume.WrongPool)
			}
		}
	}
	if !f.testEachValue(s) {
		f.testEachNode(s)
	}
}

func (f *Fit) testEachNode(s *sieve) {
	if len(f.spec.Constraints) == 0 {
		return
	}
	s.dropEach(s.left, volume.ConstraintFailed, func(nodeIndex int) bool {
		verdict := f.constraints.Test(f.columns.SubjectAt(nodeIndex))
		f.tally.Add(verdict.Cost)
		return verdict.Unmet != nil
	})
}

// testEachValue applies the constraints one at a time. It gives up, and returns false, if together they may take
// some node past its budget.
func (f *Fit) testEachValue(s *sieve) bool {
	if f.tests == nil {
		for _, one := range f.constraints.Split() {
			f.tests = append(f.tests, constraintTest{one, one.Targets(), map[string]valueVerdict{}})
		}
	}
	var worstCost int64
	for i := 0; i < len(f.tests) && s.left != 0; i++ {
		worstCost += f.apply(&f.tests[i], s)
		if !f.constraints.Affords(worstCost) {
			return false
		}
	}
	return true
}

// apply drops the nodes that fail one constraint, and returns the most that it cost for any that passed.
func (f *Fit) apply(test *constraintTest, s *sieve) (worstCost int64) {
	fails := func(verdict valueVerdict) bool {
		worstCost = max(worstCost, int64(verdict))
		return verdict == unmet
	}
	if len(test.targets) != 1 {
		s.dropEach(s.left, volume.ConstraintFailed, func(nodeIndex int) bool {
			return fails(test.test(f.columns.SubjectAt(nodeIndex)))
		})
		return worstCost
	}
	var failing uint64
	values := f.columns.Properties(s.page, test.targets[0])
	for i := range values {
		if values[i].Mask&s.left != 0 && fails(test.verdictOn(&values[i].Value)) {
			failing |= values[i].Mask
		}
	}
	s.drop(failing, volume.ConstraintFailed)
	return worstCost
}

func (t *constraintTest) verdictOn(property *state.Property) valueVerdict {
	if !property.Set {
		return t.test(property)
	}
	verdict, known := t.verdicts[property.Value]
	if !known {
		verdict = t.test(property)
		if len(t.verdicts) < maxVerdicts {
			t.verdicts[property.Value] = verdict
		}
	}
	return verdict
}

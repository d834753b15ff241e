package persist

import (
	"maps"
	"slices"
	"testing"

	"github.com/shoenig/test/must"
	"pgregory.net/rapid"
)

// diffable is a Map or a Tree.
type diffable[C any] interface {
	Set(key, value int) C
	Delete(key int) C
	Diff(newer C, visit func(key int, before, after *int))
}

// checkDiff turns a copy of one model into the other by what Diff visits, and returns the keys visited.
func checkDiff[C diffable[C]](t must.T, from, to C, fromModel, toModel map[int]int) (visited []int) {
	patched := maps.Clone(fromModel)
	from.Diff(to, func(key int, before, after *int) {
		visited = append(visited, key)
		value, present := fromModel[key]
		must.EqOp(t, present, before != nil)
		if present {
			must.EqOp(t, value, *before)
		}
		if after == nil {
			must.True(t, present)
			delete(patched, key)
			return
		}
		patched[key] = *after
	})
	must.True(t, maps.Equal(toModel, patched))
	must.SliceLen(t, len(visited), slices.Compact(slices.Sorted(slices.Values(visited))))
	return visited
}

// checkDiffs compares versions that descend from one another, or only from one ancestor. check is
// given the keys visited and a bound on the number of changes between the two versions.
func checkDiffs[C diffable[C]](t *testing.T, check func(t *rapid.T, visited []int, changes int)) {
	rapid.Check(t, func(t *rapid.T) {
		size := rapid.SampledFrom([]int{0, 1, 20, 3000}).Draw(t, "size")
		var ancestor C
		ancestorModel := map[int]int{}
		for i := range size {
			ancestor = ancestor.Set(2*i, 0)
			ancestorModel[2*i] = 0
		}
		changes := 0
		descend := func() (C, map[int]int) {
			version := ancestor
			model := maps.Clone(ancestorModel)
			for range rapid.IntRange(0, 12).Draw(t, "changes") {
				changes++
				key := rapid.IntRange(-1, 2*size+5).Draw(t, "key")
				if rapid.Bool().Draw(t, "delete") {
					version = version.Delete(key)
					delete(model, key)
					continue
				}
				version = version.Set(key, changes)
				model[key] = changes
			}
			return version, model
		}
		one, oneModel := descend()
		other, otherModel := descend()
		check(t, checkDiff(t, one, other, oneModel, otherModel), changes)

		var empty C
		checkDiff(t, empty, one, map[int]int{}, oneModel)
		checkDiff(t, one, empty, oneModel, map[int]int{})
	})
}

func TestMapDiffVisitsNoMoreKeysThanChanged(t *testing.T) {
	checkDiffs[Map[int, int]](t, func(t *rapid.T, visited []int, changes int) {
		must.LessEq(t, changes, len(visited))
	})
}

func TestTreeDiffVisitsOnePathForEachChangeInOrder(t *testing.T) {
	const longestPath = 20 // with the nodes that a rotation moves
	checkDiffs[Tree[int, int]](t, func(t *rapid.T, visited []int, changes int) {
		must.LessEq(t, changes*longestPath, len(visited))
		must.True(t, slices.IsSorted(visited))
	})
}

func TestMapDiffTellsKeysWithOneHashApart(t *testing.T) {
	withOneHash := func(model map[int]int) (m Map[int, int]) {
		for key, value := range model {
			m.root = m.root.set(&mapLeaf[int, int]{hash: 7, key: key, value: value}, 0, nil)
		}
		return m
	}
	before := map[int]int{1: 1, 2: 2, 3: 3}
	after := map[int]int{2: 2, 3: 30, 4: 4}
	checkDiff(t, withOneHash(before), withOneHash(after), before, after)
}

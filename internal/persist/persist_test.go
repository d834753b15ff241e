package persist

import (
	"flag"
	"fmt"
	"maps"
	"math"
	"math/bits"
	"slices"
	"testing"

	"github.com/shoenig/test/must"
	"pgregory.net/rapid"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // the command line still overrides it
	m.Run()
}

// checkAgainstMap makes random changes to a collection and to a plain map, and then checks every
// version, so that a change which writes to an older one is caught.
func checkAgainstMap[C any](t *testing.T, keys int, put func(C, int, int, bool) C, check func(*rapid.T, C, map[int]int)) {
	rapid.Check(t, func(t *rapid.T) {
		var collection C
		versions, models := []C{collection}, []map[int]int{{}}
		for value := range rapid.IntRange(1, 12).Draw(t, "runs") {
			model := maps.Clone(models[len(models)-1])
			from, keep := rapid.IntRange(0, keys).Draw(t, "from"), rapid.Bool().Draw(t, "keep")
			stride := rapid.SampledFrom([]int{1, -1, 7, 64}).Draw(t, "stride")
			for i := range rapid.IntRange(1, 200).Draw(t, "length") {
				key := (from + i*stride + 200*keys) % keys
				collection, model[key] = put(collection, key, value, keep), value
				if !keep {
					delete(model, key)
				}
			}
			versions, models = append(versions, collection), append(models, model)
		}
		for i, version := range versions {
			check(t, version, models[i])
		}
	})
}

func checkFinds(t *rapid.T, keys int, find func(int) *int, model map[int]int) {
	for key := range keys {
		want, present := model[key]
		if got := find(key); (got != nil) != present || present && *got != want {
			t.Fatalf("key %d: got %v, want %d (present: %t)", key, got, want, present)
		}
	}
}

func TestMap(t *testing.T) {
	const keys = 600
	check := func(t *rapid.T, m Map[int, int], model map[int]int) {
		checkFinds(t, keys, m.Find, model)
		must.True(t, maps.Equal(model, maps.Collect(m.All())))
		must.EqOp(t, len(model) > 1, m.whole().branch != nil)
	}
	checkAgainstMap(t, keys, Map[int, int].SetOrDelete, check)

	owners := map[int]Owner{} // one for each run, since the version after each is kept
	checkAgainstMap(t, keys, func(m Map[int, int], key, run int, keep bool) Map[int, int] {
		if owners[run] == nil {
			owners[run] = NewOwner()
		}
		m.Own(owners[run])
		return m.SetOrDelete(key, run, keep)
	}, check)
}

func TestMapKeepsKeysWithOneHashApart(t *testing.T) {
	var root mapSlot[string, int]
	for i, key := range []string{"a", "b", "c", "b"} {
		root = root.set(&mapLeaf[string, int]{hash: 7, key: key, value: i}, 0, nil)
	}
	smaller := root.delete(7, "a", 0, nil)
	must.Eq(t, map[string]int{"a": 0, "b": 3, "c": 2}, maps.Collect(Map[string, int]{root: root}.All()))
	must.Eq(t, map[string]int{"b": 3, "c": 2}, maps.Collect(Map[string, int]{root: smaller}.All()))
	must.EqOp(t, 2, *smaller.find(7, "c"))
}

func TestTree(t *testing.T) {
	const keys = 600
	checkAgainstMap(t, keys, Tree[int, int].SetOrDelete, func(t *rapid.T, tree Tree[int, int], model map[int]int) {
		checkFinds(t, keys, tree.Find, model)
		must.EqOp(t, len(model), tree.Len())
		must.LessEq(t, 1.45*math.Log2(float64(len(model)+2)), float64(tree.root.depth()))
		var got []int
		for key := range tree.From(keys / 3) {
			got = append(got, key)
		}
		want := slices.DeleteFunc(slices.Sorted(maps.Keys(model)), func(key int) bool { return key < keys/3 })
		must.True(t, slices.Equal(want, got))
	})
}

func TestTable(t *testing.T) {
	const keys = 300
	put := func(table Table[string, int], key, value int, keep bool) Table[string, int] {
		return table.SetOrDelete(fmt.Sprint(key), value, keep)
	}
	checkAgainstMap(t, keys, put, func(t *rapid.T, table Table[string, int], model map[int]int) {
		checkFinds(t, keys, func(key int) *int {
			if value, ok := table.Get(fmt.Sprint(key)); ok {
				return &value
			}
			return nil
		}, model)
		must.EqOp(t, len(model), table.Len())
	})
}

func TestVector(t *testing.T) {
	const keys = 3 * groupSize
	put := func(v Vector[int], key, value int, keep bool) Vector[int] { return v.SetOrDelete(key, value, keep) }
	check := func(t *rapid.T, v Vector[int], model map[int]int) {
		checkFinds(t, keys+PageSize, v.Find, model)
		must.EqOp(t, len(model), v.Len())
		var got []int
		for key := range v.All() {
			must.EqOp(t, key, v.Nth(len(got)))
			got = append(got, key)
		}
		must.True(t, slices.Equal(slices.Sorted(maps.Keys(model)), got))
		free := 0
		for free < len(got) && got[free] == free {
			free++
		}
		must.EqOp(t, free, v.FirstFree())
		if len(got) > 0 {
			must.Between(t, 1, v.Span()-got[len(got)-1], PageSize)
		}
	}
	checkAgainstMap(t, keys, put, check)

	owners := map[int]Owner{} // one for each run, since the version after each is kept
	checkAgainstMap(t, keys, func(v Vector[int], key, run int, keep bool) Vector[int] {
		if owners[run] == nil {
			owners[run] = NewOwner()
		}
		return v.Put(owners[run], key, run, keep)
	}, check)
}

func TestFirstFreeSkipsFullGroups(t *testing.T) {
	var v Vector[int]
	for i := range groupSize + 70 {
		must.EqOp(t, i, v.FirstFree())
		v = v.SetOrDelete(i, i, true)
	}
}

func TestSetOfIsBalanced(t *testing.T) {
	var keys []int
	for size := range 100 {
		tree := SetOf(keys)
		must.EqOp(t, size, tree.Len())
		must.EqOp(t, bits.Len(uint(size)), int(tree.root.depth()))
		for _, key := range keys {
			must.NotNil(t, tree.Find(key))
		}
		keys = append(keys, 2*size)
	}
}

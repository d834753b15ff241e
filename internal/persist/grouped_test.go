package persist

import (
	"maps"
	"testing"

	"github.com/shoenig/test/must"
	"pgregory.net/rapid"
)

func TestGroupedIsAMapThatHoldsAPagesValuesOnce(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var grouped Grouped[int]
		want := map[int]int{}
		contents := func(g *Grouped[int]) map[int]int {
			got := map[int]int{}
			for i, value := range g.All() {
				got[i] = *value
			}
			return got
		}
		for range 50 {
			before, wantBefore := grouped, maps.Clone(want)
			i := rapid.SampledFrom([]int{0, 60, groupSize - 4, 3 * groupSize}).Draw(t, "near") + rapid.IntRange(0, 7).Draw(t, "offset")
			value := rapid.IntRange(0, 3).Draw(t, "value, or 0 to delete")
			grouped = grouped.SetOrDelete(i, value, value != 0)
			want[i] = value
			maps.DeleteFunc(want, func(_, value int) bool { return value == 0 })

			must.True(t, maps.Equal(want, contents(&grouped)))
			must.True(t, maps.Equal(wantBefore, contents(&before)))
			must.EqOp(t, len(want), grouped.Len())
			must.LessEq(t, 3, len(grouped.Page(i/PageSize)))
		}
	})
}

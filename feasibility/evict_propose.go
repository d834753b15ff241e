package feasibility

import (
	"cmp"
	"math"
	"slices"

	"github.com/berth/berth/internal/admit"
	"github.com/berth/berth/volume"
)

// proposal is the way to lift one obstacle that looks cheapest.
type proposal struct {
	victims []volume.AllocID // none if there is no way
	forced  bool             // there is no other way
	floor   uint64           // no way is cheaper
	work    int              // how many allocs were weighed
}

// option is one of an obstacle's groups, all of whose allocs may be stopped.
type option struct {
	allocs []volume.AllocID
	price  uint64
	// share counts an alloc that is in several groups at a part of its price. The shares of the groups that
	// lift the obstacle never add up to more than the price of their allocs.
	share float64
}

func (e *evictor) propose(obstacle *admit.Obstacle, spared []volume.AllocID) (p proposal) {
	for _, group := range obstacle.Groups {
		p.work += len(group)
	}
	options := e.optionsOf(obstacle, spared)
	if len(options) < obstacle.Needed {
		return p
	}
	p.forced = len(options) == obstacle.Needed
	slices.SortStableFunc(options, func(a, b option) int { return cmp.Compare(a.price, b.price) })
	p.floor = options[obstacle.Needed-1].price
	if obstacle.Needed > 1 {
		e.sortByShare(options, obstacle.Needed)
	}
	var shares float64
	for _, chosen := range options[:obstacle.Needed] {
		p.victims = append(p.victims, chosen.allocs...)
		shares += chosen.share
	}
	slices.Sort(p.victims)
	p.victims = slices.Compact(p.victims)
	const roundingError = 1e-12
	p.floor = max(p.floor, uint64(math.Ceil(shares*(1-roundingError))))
	return p
}

func (e *evictor) optionsOf(obstacle *admit.Obstacle, spared []volume.AllocID) []option {
	options := make([]option, 0, len(obstacle.Groups))
	mustStay := func(id volume.AllocID) bool { return !e.priceOf(id).mayStop || slices.Contains(spared, id) }
	for _, group := range obstacle.Groups {
		if slices.ContainsFunc(group, mustStay) {
			continue
		}
		o := option{allocs: group}
		for _, id := range group {
			o.price += uint64(e.priceOf(id).amount)
		}
		options = append(options, o)
	}
	return options
}

// sortByShare works out the options' shares, given how many will be chosen, and puts the least first.
func (e *evictor) sortByShare(options []option, chosen int) {
	groupsOf := map[volume.AllocID]int{}
	for _, o := range options {
		for _, id := range o.allocs {
			groupsOf[id]++
		}
	}
	for i := range options {
		for _, id := range options[i].allocs {
			options[i].share += float64(e.priceOf(id).amount) / float64(min(groupsOf[id], chosen))
		}
	}
	// Among equals, the groups of one alloc stay together.
	slices.SortStableFunc(options, func(a, b option) int {
		return cmp.Or(cmp.Compare(a.share, b.share), slices.Compare(a.allocs, b.allocs))
	})
}

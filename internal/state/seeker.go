package state

import (
	"container/heap"
	"slices"
)

// seeker is an ordered set of joined keys.
type seeker interface {
	// seek returns the least key that is not before a bound, or "". Bounds never go back.
	seek(bound) string
}

// bound is a place among keys: just before one, or just past it.
type bound struct {
	key  string
	past bool
}

func (b bound) allows(key string) bool { return key > b.key || key == b.key && !b.past }

// sortedKeys is a seeker that drops the keys that it has passed.
type sortedKeys []string

func (s *sortedKeys) seek(from bound) string {
	position, exact := slices.BinarySearch(*s, from.key)
	if exact && from.past {
		position++
	}
	*s = (*s)[position:]
	if len(*s) == 0 {
		return ""
	}
	return (*s)[0]
}

// setSeeker is a seeker of a keySet.
type setSeeker struct {
	keys keySet
	at   string // what it last found
}

func (s *setSeeker) seek(from bound) string {
	s.at, _ = s.keys.Seek(from.key, from.past)
	return s.at
}

// union is a seeker of several sets. It is a heap, by what each has last found.
type union []setSeeker

// add takes a set in, as of a bound. Once all are in, the union must be made a heap.
func (u *union) add(keys keySet, from bound) {
	set := setSeeker{keys: keys}
	if set.seek(from) != "" {
		*u = append(*u, set)
	}
}

func (u *union) seek(from bound) string {
	for len(*u) > 0 {
		least := &(*u)[0]
		switch {
		case from.allows(least.at):
			return least.at
		case least.seek(from) == "":
			heap.Pop(u)
		default:
			heap.Fix(u, 0)
		}
	}
	return ""
}

func (u *union) Len() int           { return len(*u) }
func (u *union) Less(i, j int) bool { return (*u)[i].at < (*u)[j].at }
func (u *union) Swap(i, j int)      { (*u)[i], (*u)[j] = (*u)[j], (*u)[i] }
func (u *union) Push(set any)       { *u = append(*u, set.(setSeeker)) }

// Pop drops a set that has run out, of which nothing more is needed.
func (u *union) Pop() any {
	*u = (*u)[:len(*u)-1]
	return nil
}

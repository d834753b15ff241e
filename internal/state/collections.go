package state

import (
	"iter"
	"maps"
	"math"
	"reflect"
	"slices"
	"strings"
)

// valuesOf yields the values of the entries.
func valuesOf[K, V any](entries iter.Seq2[K, V]) iter.Seq[V] {
	return func(yield func(V) bool) {
		for _, value := range entries {
			if !yield(value) {
				return
			}
		}
	}
}

// withPrefix yields values for as long as their keys have the prefix.
func withPrefix[V any](entries iter.Seq2[string, V], prefix string) iter.Seq[V] {
	return func(yield func(V) bool) {
		for key, value := range entries {
			if !strings.HasPrefix(key, prefix) || !yield(value) {
				return
			}
		}
	}
}

// UnionKeys returns the keys that either map has, in order.
func UnionKeys[K ~string, V any](a, b map[K]V) []K {
	keys := make([]K, 0, len(a)+len(b))
	keys = slices.AppendSeq(keys, maps.Keys(a))
	keys = slices.AppendSeq(keys, maps.Keys(b))
	slices.Sort(keys)
	return slices.Compact(keys)
}

// SameMap is maps.Equal, but answers at once if the two are one map, as successive fingerprints' often are.
func SameMap[M ~map[K]V, K, V comparable](a, b M) bool {
	return reflect.ValueOf(a).UnsafePointer() == reflect.ValueOf(b).UnsafePointer() || maps.Equal(a, b)
}

// orZero returns what a pointer points to, or the zero value for nil.
func orZero[T any](pointer *T) (value T) {
	if pointer != nil {
		value = *pointer
	}
	return value
}

// OneIf counts a condition.
func OneIf(holds bool) int32 {
	if holds {
		return 1
	}
	return 0
}

// signOf returns 1 for something that is counted in, and -1 for something that is counted out.
func signOf(present bool) int32 {
	if present {
		return 1
	}
	return -1
}

// byteSum adds sizes in two halves, so that no sum overflows.
type byteSum struct{ high, low int64 }

func (b byteSum) plus(bytes, times int64) byteSum {
	return byteSum{b.high + times*(bytes>>32), b.low + times*(bytes&math.MaxUint32)}
}

// total returns the sum, or the greatest int64 if the sum is greater.
func (b byteSum) total() int64 {
	high := b.high + b.low>>32
	if high > math.MaxInt32 {
		return math.MaxInt64
	}
	return high<<32 | b.low&math.MaxUint32
}

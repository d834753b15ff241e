package cli

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
)

// size is empty for 0, which is a size that is not known, or no limit.
func size(bytes int64) string {
	if bytes == 0 {
		return ""
	}
	return sizeOrZero(bytes)
}

// sizeOrZero is size where 0 is a figure like any other.
func sizeOrZero(bytes int64) string { return humanize.IBytes(uint64(bytes)) }

func pairs(entries map[string]string) string {
	var all []string
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		all = append(all, key+"="+entries[key])
	}
	return joined(all)
}

func joined[T any](list []T) string { return strings.Join(texts(list), ", ") }

func texts[T any](list []T) []string {
	all := make([]string, len(list))
	for i, item := range list {
		all[i] = fmt.Sprint(item)
	}
	return all
}

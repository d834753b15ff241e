// Package check holds the limits on input. Each function says what is wrong with a value, or
// returns "". None repeats the value, which may be huge or secret.
package check

import (
	"cmp"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// The limits, which docs/embedding.md states.
const (
	MaxID          = 512
	MaxHostID      = 200
	MaxText        = 64 << 10
	MaxMessage     = 4096 // of a failure; the rest is cut off
	MaxEntries     = 4096
	MaxReports     = 1 << 16
	MaxRequests    = 128
	MaxLabels      = 128
	MaxConstraints = 128
	MaxPattern     = 2048
	MaxBatch       = 100_000
	MaxPastBoots   = 8       // boot IDs that are remembered for each node
	MaxEnded       = 1 << 16 // alloc IDs that are remembered
	MaxDeparted    = 1024    // nodes, neither known nor fenced, whose own epochs are remembered
	MaxNodes       = 1 << 20
)

// FSTypeOfBlockDevice is a problem that the first edition of the rules did not find.
const FSTypeOfBlockDevice = "cannot be set on a volume that offers only block devices"

// The limits on the work of constraints, in the steps of constraint.Budget.
const (
	MaxCompileSteps = 4_000_000  // for one command
	MaxNodeSteps    = 500_000    // for one command, on one node
	OrdinarySteps   = 10_000     // what a command may spend without drawing on its batch
	MaxBatchSteps   = 40_000_000 // what the commands of a batch may spend beyond that
)

// ID checks a required identifier.
func ID[S ~string](id S) string {
	if id == "" {
		return "is required"
	}
	return OptionalID(id)
}

// OptionalID checks an identifier that may be empty.
func OptionalID[S ~string](id S) string {
	if len(id) > MaxID {
		return tooLong(MaxID)
	}
	for i := range len(id) {
		if id[i]-' ' > '~'-' ' {
			return beyondASCII(string(id))
		}
	}
	return ""
}

func beyondASCII(id string) string {
	switch {
	case !utf8.ValidString(id):
		return "is not valid UTF-8"
	case strings.ContainsFunc(id, unicode.IsControl):
		return "holds a control character"
	}
	return ""
}

// HostID checks the ID of a host volume, which becomes a directory name.
func HostID(id string) string {
	foreign := func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && r != '.' && r != '_' && r != '-'
	}
	switch {
	case id == "":
		return "is required"
	case len(id) > MaxHostID:
		return tooLong(MaxHostID)
	case id[0] == '.' || strings.ContainsFunc(id, foreign):
		return "must be letters, digits, '.', '_' and '-', with no leading dot"
	}
	return ""
}

// Text checks free text.
func Text(text string) string {
	switch {
	case len(text) > MaxText:
		return tooLong(MaxText)
	case strings.IndexByte(text, 0) >= 0:
		return "holds a NUL"
	}
	return ""
}

// Count checks the length of a list or map.
func Count(n, limit int) string {
	if n > limit {
		return fmt.Sprintf("has %d entries, over the limit of %d", n, limit)
	}
	return ""
}

// Map checks a map of free text. Of several problems it gives the least, whatever the map's order.
func Map(m map[string]string) string {
	return textMap(m, func(key string) string { return fmt.Sprintf("the value of %q", key) })
}

// Labels checks a volume's or a snapshot's labels, which are indexed, and so kept small.
func Labels(labels map[string]string) string {
	if len(labels) == 0 {
		return ""
	}
	return cmp.Or(Count(len(labels), MaxLabels), Map(labels))
}

// SecretMap is Map for secrets. It names no key.
func SecretMap(m map[string]string) string {
	return textMap(m, func(string) string { return "a value" })
}

func textMap(m map[string]string, describeValue func(key string) string) string {
	if len(m) > MaxEntries {
		return Count(len(m), MaxEntries)
	}
	least := ""
	for key, value := range m {
		problem := ""
		if p := ID(key); p != "" {
			problem = "a key " + p
		} else if p := Text(value); p != "" {
			problem = describeValue(key) + " " + p
		}
		if problem != "" && (least == "" || problem < least) {
			least = problem
		}
	}
	return least
}

// Natural checks a size, a count or an index.
func Natural[N int | int64](n N) string { return If(n < 0, "is negative") }

// If returns the problem if bad is true.
func If(bad bool, problem string) string {
	if bad {
		return problem
	}
	return ""
}

func tooLong(limit int) string { return fmt.Sprintf("is longer than %d bytes", limit) }

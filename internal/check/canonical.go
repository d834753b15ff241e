package check

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"unicode"
)

// Fold gives the form in which topology keys are compared.
func Fold(key string) string { return strings.ToLower(key) }

// CloneMap copies m. An empty map becomes nil, so that a value reads the same after a restore.
func CloneMap[M ~map[K]V, K comparable, V any](m M) M {
	if len(m) == 0 {
		return nil
	}
	return maps.Clone(m)
}

// CloneSlice copies s. An empty slice becomes nil, so that a value reads the same after a restore.
func CloneSlice[S ~[]E, E any](s S) S {
	if len(s) == 0 {
		return nil
	}
	return slices.Clone(s)
}

// Printable puts a space for each control character, so that text cannot drive a terminal or forge
// a line of a log.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text)
}

// Message makes a plugin's or a node's message safe to keep and to show.
func Message(message string) string {
	message = Printable(message[:min(len(message), MaxMessage)])
	return cmp.Or(strings.Clone(strings.TrimSpace(message)), "no message was given")
}

// Shorten cuts the middle out of text that is longer than limit bytes. It keeps the end, where a
// message says what is wrong or what to do.
func Shorten(text string, limit int) string {
	const gap = " ... "
	if len(text) <= limit {
		return text
	}
	half := (limit - len(gap)) / 2
	return strings.ToValidUTF8(text[:half]+gap+text[len(text)-half:], "")
}

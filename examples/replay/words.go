package main

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// words is the arguments of a command. Each method takes out those that it reads, and the first
// problem is kept for finish.
type words struct {
	rest    []string
	problem error
}

func (a *words) fail(err error) { a.problem = cmp.Or(a.problem, err) }

// finish returns the first problem. A word that nothing read is one.
func (a *words) finish() error {
	if len(a.rest) > 0 {
		a.fail(fmt.Errorf("unexpected %.64q", a.rest[0]))
	}
	return a.problem
}

// next takes the first word, which is required.
func (a *words) next(what string) (word string) {
	if len(a.rest) == 0 {
		a.fail(fmt.Errorf("needs %s", what))
		return ""
	}
	word, a.rest = a.rest[0], a.rest[1:]
	return word
}

func (a *words) flag(name string) bool {
	before := len(a.rest)
	a.rest = slices.DeleteFunc(a.rest, func(word string) bool { return word == name })
	return len(a.rest) < before
}

// after takes every word that has the prefix, and returns what follows it in each.
func (a *words) after(prefix string) (tails []string) {
	a.rest = slices.DeleteFunc(a.rest, func(word string) bool {
		tail, found := strings.CutPrefix(word, prefix)
		if found {
			tails = append(tails, tail)
		}
		return found
	})
	return tails
}

// value takes name=VALUE, and returns "" if there is none.
func (a *words) value(name string) string {
	values := a.after(name + "=")
	if len(values) > 1 {
		a.fail(fmt.Errorf("%s= is given twice", name))
	}
	return cmp.Or(values...)
}

func (a *words) number(name string) int64 {
	text := cmp.Or(a.value(name), "0")
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		a.fail(fmt.Errorf("%s=%.64q is not a whole number", name, text))
	}
	return n
}

// addPairs adds to a map each KEY, separator, VALUE.
func (a *words) addPairs(to map[string]string, pairs []string, separator string) {
	for _, pair := range pairs {
		key, value, found := strings.Cut(pair, separator)
		if to[key] = value; !found {
			a.fail(fmt.Errorf("%.64q is not of the form KEY%sVALUE", pair, separator))
		}
	}
}

// split is strings.Split, but gives nothing for nothing.
func split(text, separator string) []string {
	if text == "" {
		return nil
	}
	return strings.Split(text, separator)
}

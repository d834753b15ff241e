package specfile

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"github.com/berth/berth/volume"
)

// Error is one problem in a file. It never holds a secret or a mount flag.
type Error struct {
	File string
	// Line counts from 1. For a missing key it is where the block begins, and it is 0 for a file
	// that is too large.
	Line int
	// Key is a path such as "capability.access_mode", or empty where no key is concerned.
	Key     string
	Problem string
}

// Error returns a form such as "db.hcl:7: capacity_max: is below the minimum".
func (e *Error) Error() string {
	text := e.File
	if e.Line > 0 {
		text += ":" + strconv.Itoa(e.Line)
	}
	if e.Key != "" {
		text += ": " + e.Key
	}
	return text + ": " + e.Problem
}

// Unwrap returns [volume.Invalid].
func (e *Error) Unwrap() error { return volume.Invalid }

// Warning says that a key of a file was ignored. Its fields mean what they do in [Error].
type Warning Error

// String returns a form such as "db.hcl:5: access_mode: is ignored outside a capability block".
func (w Warning) String() string { return (*Error)(&w).Error() }

func sortWarnings(warnings []Warning) {
	slices.SortStableFunc(warnings, func(a, b Warning) int { return cmp.Compare(a.Line, b.Line) })
}

// place is where something is in a file.
type place struct {
	line int
	key  string
	// secret stops the path from growing: after a slip of a quote, what reads as a key among secrets
	// can be a value.
	secret bool
	// wary says that the file has a place for secrets, so that any word in it may be one that slipped.
	// Only the format's own keys are then named.
	wary bool
	// withheld is where the key stands that the path leaves out, if it leaves one out.
	withheld position
}

// position is where a key begins. Both numbers count from 1, and the column counts characters.
type position struct{ line, column int }

var plainKey = regexp.MustCompile(`^[\w-]{1,64}$`)

// child returns the place of a key inside p, and names the key if that is safe.
func (p place) child(key string, at position) place {
	if p.secret || p.wary && !isFormatKey(key) {
		return p.unnamedChild(at)
	}
	return p.namedChild(key, at.line)
}

func (p place) unnamedChild(at position) place {
	p.line = at.line
	p.secret = true
	p.withheld = at
	return p
}

func (p place) namedChild(key string, line int) place {
	p.line = line
	p.secret = mayHoldSecrets(key)
	if !plainKey.MatchString(key) {
		key = fmt.Sprintf("%.64q", key)
	}
	if p.key != "" {
		key = p.key + "." + key
	}
	p.key = key
	return p
}

// of returns the place of a field inside p.
func (p place) of(f field) place {
	if f.stray {
		return p.unnamedChild(f.position)
	}
	return p.child(f.key, f.position)
}

// on returns the place of the same key on another line.
func (p place) on(line int) place {
	p.line = line
	return p
}

func (p place) warning(file, text string) Warning {
	return Warning{File: file, Line: p.line, Key: p.key, Problem: text}
}

type problem struct {
	place
	text string
}

// maxProblems bounds the errors given for one file.
const maxProblems = 10

type problems struct {
	file   string
	errors []*Error
}

func (p *problems) full() bool { return len(p.errors) == maxProblems }

func (p *problems) add(at place, text string) {
	if p.full() {
		return
	}
	if at.withheld != (position{}) {
		text += fmt.Sprintf(" (see line %d, column %d; what stands there may be a secret, and is not shown)", at.withheld.line, at.withheld.column)
	}
	p.errors = append(p.errors, &Error{File: p.file, Line: at.line, Key: at.key, Problem: text})
}

// err returns the problems in the file's order, or nil if there are none.
func (p *problems) err() error {
	slices.SortStableFunc(p.errors, func(a, b *Error) int { return cmp.Compare(a.Line, b.Line) })
	all := make([]error, len(p.errors))
	for i, e := range p.errors {
		all[i] = e
	}
	return errors.Join(all...)
}

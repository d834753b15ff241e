package volume

import (
	"encoding/json"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/berth/berth/internal/check"
)

// The bounds on a refusal, which docs/embedding.md states.
const (
	maxFields      = 256 // that are collected
	maxFieldsShown = 32  // in JSON
	maxFieldsTold  = 20  // in text
	maxFieldText   = 512 // bytes of a path or a problem
	maxHolders     = 32
	maxDetail      = check.MaxMessage + 1024 // a failure's message, and what is said about it
)

// Refusal is the error for anything that the rules forbid. Fields that do not apply are zero.
// It survives encoding/json, so it can cross an RPC. Its text and its JSON are cut to a bounded size.
type Refusal struct {
	Reason  Reason
	Request string      `json:",omitzero"` // the name of the request that failed
	Volume  Ref         `json:",omitzero"` // for a host volume that was not found, only Name is set
	Node    NodeID      `json:",omitzero"`
	Plugin  PluginID    `json:",omitzero"`
	Holders []AllocID   `json:",omitzero"` // allocs whose claims are in the way
	Detail  string      `json:",omitzero"` // the cause or the way out, where Reason is not enough
	Fields  FieldErrors `json:",omitzero"` // for Invalid, the bad fields
}

// Unwrap returns the reason, or nil if there is none.
func (r *Refusal) Unwrap() error { return r.Reason.Err() }

// MarshalJSON writes the fields, each cut to its bound.
func (r Refusal) MarshalJSON() ([]byte, error) {
	type plain Refusal
	return json.Marshal((*plain)(r.bounded()))
}

// bounded returns a copy in which nothing is longer than its bound.
func (r Refusal) bounded() *Refusal {
	names := []*string{
		&r.Request, (*string)(&r.Node), (*string)(&r.Plugin),
		&r.Volume.Key.Namespace, &r.Volume.Key.ID, (*string)(&r.Volume.Node), &r.Volume.Name,
	}
	r.Holders = slices.Clone(r.Holders[:min(len(r.Holders), maxHolders)])
	for i := range r.Holders {
		names = append(names, (*string)(&r.Holders[i]))
	}
	for _, name := range names {
		*name = check.Shorten(*name, check.MaxID)
	}
	r.Detail = check.Shorten(r.Detail, maxDetail)
	r.Fields = r.Fields.first(maxFieldsShown)
	return &r
}

// Error returns the reason, then whatever else is known.
func (r *Refusal) Error() string {
	r = r.bounded()
	var about []string
	add := func(label, value string) {
		if value != "" {
			about = append(about, label+" "+value)
		}
	}
	add("request", r.Request)
	if r.Volume.Static() {
		add("volume", r.Volume.Name)
	} else {
		add("volume", r.Volume.String())
	}
	add("node", string(r.Node))
	add("plugin", string(r.Plugin))
	holders := make([]string, len(r.Holders))
	for i, holder := range r.Holders {
		holders[i] = string(holder)
	}
	add("held by", strings.Join(holders, " "))

	text := r.Reason.Error()
	for _, part := range []string{strings.Join(about, ", "), r.Detail, r.Fields.String()} {
		if part != "" {
			text += ": " + part
		}
	}
	return check.Printable(text)
}

// ReasonOf returns the reason in err, or zero if err is not a refusal. It is for comparing: to pass the
// error on, return err itself.
func ReasonOf(err error) Reason {
	var reason Reason
	errors.As(err, &reason)
	return reason
}

// FieldError is one bad field.
type FieldError struct {
	Path    string // such as "Requests[1].Source"
	Problem string // such as "is required"
}

// omission returns the entry that stands for n fields that are not listed.
func omission(n int) FieldError { return FieldError{Problem: "and " + strconv.Itoa(n) + " more"} }

// omitted returns the n of an omission, and 0 for any other entry.
func (e FieldError) omitted() int {
	number, opens := strings.CutPrefix(e.Problem, "and ")
	number, closes := strings.CutSuffix(number, " more")
	if e.Path != "" || !opens || !closes {
		return 0
	}
	n, _ := strconv.Atoi(number)
	return max(n, 0)
}

// FieldErrors collects the bad fields of a value. After 256 of them, one last entry with no path
// counts the rest, as in "and 5 more".
type FieldErrors []FieldError

// Add records a problem at path, unless the problem is empty. Each is cut to 512 bytes.
func (f *FieldErrors) Add(path, problem string) {
	if problem != "" {
		f.add(FieldError{path, problem}, maxFields)
	}
}

// add lists a field, or counts it if the list has reached the limit or already ends in a count.
func (f *FieldErrors) add(field FieldError, limit int) {
	last := len(*f) - 1
	count := max(field.omitted(), 1)
	switch {
	case last >= 0 && (*f)[last].omitted() > 0:
		(*f)[last] = omission((*f)[last].omitted() + count)
	case len(*f) >= limit:
		*f = append(*f, omission(count))
	default:
		*f = append(*f, FieldError{check.Shorten(field.Path, maxFieldText), check.Shorten(field.Problem, maxFieldText)})
	}
}

// first returns a copy that lists at most limit fields, and counts the rest.
func (f FieldErrors) first(limit int) FieldErrors {
	var few FieldErrors
	for _, field := range f {
		few.add(field, limit)
	}
	return few
}

// Nest records the bad fields in err, which may be nil, beneath path.
func (f *FieldErrors) Nest(path string, err error) {
	if err != nil {
		f.nest(path, err)
	}
}

func (f *FieldErrors) nest(path string, err error) {
	var refusal *Refusal
	if !errors.As(err, &refusal) || len(refusal.Fields) == 0 {
		f.Add(path, err.Error())
		return
	}
	for _, field := range refusal.Fields {
		if field.omitted() > 0 {
			f.add(field, maxFields)
			continue
		}
		dot := "."
		if path == "" || field.Path == "" || field.Path[0] == '[' {
			dot = ""
		}
		f.Add(path+dot+field.Path, field.Problem)
	}
}

// Err returns an [Invalid] refusal with these fields, or nil if there are none.
func (f FieldErrors) Err() error {
	if len(f) == 0 {
		return nil
	}
	return &Refusal{Reason: Invalid, Fields: f}
}

// String lists the first twenty fields with their problems.
func (f FieldErrors) String() string {
	var parts []string
	for _, field := range f.first(maxFieldsTold) {
		parts = append(parts, strings.TrimSpace(field.Path+" "+field.Problem))
	}
	return strings.Join(parts, "; ")
}

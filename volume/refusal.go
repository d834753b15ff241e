package volume

import (
	"errors"
	"fmt"
	"strings"

	"github.com/berth/berth/internal/check"
)

// Refusal is the error for anything that the rules forbid. Fields that do not apply are zero.
// It survives encoding/json, so it can cross an RPC.
type Refusal struct {
	Reason  Reason
	Request string      `json:",omitzero"` // the name of the request that failed
	Volume  Ref         `json:",omitzero"` // for a host volume that was not found, only Name is set
	Node    NodeID      `json:",omitzero"`
	Plugin  PluginID    `json:",omitzero"`
	Holders []AllocID   `json:",omitzero"` // allocs whose claims are in the way
	Detail  string      `json:",omitzero"` // the cause or the way out, where Reason is not enough
	Fields  FieldErrors `json:",omitzero"` // for Invalid, every bad field
}

// Unwrap returns the reason.
func (r *Refusal) Unwrap() error { return r.Reason }

// Error returns the reason, then whatever else is known.
func (r *Refusal) Error() string {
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

	text := r.Reason.String()
	for _, part := range []string{strings.Join(about, ", "), r.Detail, r.Fields.String()} {
		if part != "" {
			text += ": " + part
		}
	}
	return check.Printable(text)
}

// ReasonOf returns the reason in err, or zero if err is not a refusal.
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

// FieldErrors collects the bad fields of a value.
type FieldErrors []FieldError

// Add records a problem at path, unless the problem is empty.
func (f *FieldErrors) Add(path, problem string) {
	if problem != "" {
		*f = append(*f, FieldError{path, problem})
	}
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
	const shown = 20
	var parts []string
	for _, field := range f[:min(len(f), shown)] {
		parts = append(parts, strings.TrimSpace(field.Path+" "+field.Problem))
	}
	if len(f) > shown {
		parts = append(parts, fmt.Sprintf("and %d more", len(f)-shown))
	}
	return strings.Join(parts, "; ")
}

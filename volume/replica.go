package volume

import (
	"cmp"
	"fmt"

	"github.com/berth/berth/internal/check"
)

// Replica identifies an alloc and all its successors.
type Replica struct {
	Namespace string
	Job       string
	Group     string
	Index     int
}

// Normalized returns r with its namespace spelled out.
func (r Replica) Normalized() Replica {
	r.Namespace = cmp.Or(r.Namespace, DefaultNamespace)
	return r
}

// Validate reports every bad field.
func (r Replica) Validate() error {
	var bad FieldErrors
	bad.Add("Namespace", check.OptionalID(r.Namespace))
	bad.Add("Job", check.OptionalID(r.Job))
	bad.Add("Group", check.OptionalID(r.Group))
	bad.Add("Index", check.Natural(r.Index))
	return bad.Err()
}

// String returns the form that claims.ParseReplica reads, which leaves out the namespace.
func (r Replica) String() string { return fmt.Sprintf("%s.%s[%d]", r.Job, r.Group, r.Index) }

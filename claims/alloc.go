package claims

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/berth/berth/internal/check"
	"github.com/berth/berth/internal/constraint"
	"github.com/berth/berth/volume"
)

// Alloc is one replica of a workload, with the volumes that it needs.
type Alloc struct {
	// ID is used once. After the alloc has ended, placing it again is [volume.Stale].
	ID        volume.AllocID
	Namespace string
	// Job, Group and Index say which replica this is. Sticky requests need a Job.
	Job      string
	Group    string
	Index    int
	Requests []volume.Request
}

// Replica identifies an alloc and all its successors.
type Replica = volume.Replica

// Replica returns the replica that a is, with its namespace spelled out.
func (a Alloc) Replica() Replica {
	return Replica{Namespace: a.Namespace, Job: a.Job, Group: a.Group, Index: a.Index}.Normalized()
}

// SourceOf returns the ID or name that one of a's requests looks for.
func (a *Alloc) SourceOf(request *volume.Request) string {
	return request.SourceOf(a.Namespace, a.ID, a.Index)
}

// Normalized returns a deep copy with the defaults filled in.
func (a Alloc) Normalized() Alloc {
	a.Namespace = cmp.Or(a.Namespace, volume.DefaultNamespace)
	a.Requests = check.CloneSlice(a.Requests)
	for i, request := range a.Requests {
		a.Requests[i] = request.Normalized()
	}
	return a
}

// Equal reports whether both are the same alloc with the same requests, in any order.
func (a Alloc) Equal(other Alloc) bool {
	return a.ID == other.ID && a.Replica() == other.Replica() && len(a.Requests) == len(other.Requests) &&
		!slices.ContainsFunc(a.Requests, func(r volume.Request) bool { return !slices.ContainsFunc(other.Requests, r.Equal) })
}

// Validate reports every bad field.
func (a Alloc) Validate() error {
	_, err := a.Compile(new(constraint.Budget))
	return err
}

// Compile is [Alloc.Validate] for the store's own use. All the templates share a command's budget. It returns
// each request's constraints, compiled, or nil if no template has any.
func (a Alloc) Compile(budget *constraint.Budget) ([]constraint.List, error) {
	var bad volume.FieldErrors
	bad.Add("ID", check.ID(a.ID))
	bad.Nest("", a.Replica().Validate())
	bad.Add("Requests", check.Count(len(a.Requests), check.MaxRequests))
	if len(a.Requests) > check.MaxRequests {
		return nil, bad.Err()
	}
	var all []constraint.List
	budget.Lists = a.countConstraintLists()
	if budget.Lists > 0 {
		all = make([]constraint.List, len(a.Requests))
	}
	for i := range a.Requests {
		constraints, err := a.compileRequest(i, budget)
		if err != nil {
			bad.Nest(requestPath(i), err)
		} else if all != nil {
			all[i] = constraints
		}
	}
	return all, bad.Err()
}

func (a *Alloc) countConstraintLists() (lists int) {
	for i := range a.Requests {
		if template := a.Requests[i].Template; template != nil && len(template.Constraints) > 0 {
			lists++
		}
	}
	return lists
}

func (a *Alloc) compileRequest(i int, budget *constraint.Budget) (constraints constraint.List, err error) {
	var bad volume.FieldErrors
	request := &a.Requests[i]
	bad.Nest("", request.Validate())
	if len(bad) == 0 && request.Template != nil {
		constraints, err = request.TemplateSpec(a.Namespace, a.ID, a.Index).CompileFor(volume.Created, budget)
		bad.Nest("Template", err)
	}
	// Without a job, unrelated workloads would share one pin, and so each other's data.
	bad.Add("Sticky", check.If(request.Sticky && a.Job == "", "needs the alloc's Job"))
	bad.Add("Template.Reclaim", check.If(request.Template != nil && request.Template.Reclaim && a.Job == "", "needs the alloc's Job"))
	for j := range i {
		if a.Requests[j].Name == request.Name {
			bad.Add("Name", "repeats the name of "+requestPath(j))
			break
		}
		if a.templatesCollide(&a.Requests[j], request) {
			bad.Add("Template", "would make a volume with the same ID as that of "+requestPath(j))
			break
		}
	}
	return constraints, bad.Err()
}

func (a *Alloc) templatesCollide(first, second *volume.Request) bool {
	if first.Template == nil || second.Template == nil {
		return false
	}
	x, y := first.TemplateSpec(a.Namespace, a.ID, a.Index), second.TemplateSpec(a.Namespace, a.ID, a.Index)
	return x.ID == y.ID && (x.Kind != y.Kind || x.Name != y.Name || first.Scratch || second.Scratch)
}

func requestPath(i int) string { return fmt.Sprintf("Requests[%d]", i) }

// ParseReplica reads a name such as "web.app[3]". The group is what follows the last dot, so a job
// may have dots in its name. The namespace is left empty.
func ParseReplica(name string) (Replica, error) {
	open := strings.LastIndexByte(name, '[')
	dot := strings.LastIndexByte(name[:max(open, 0)], '.')
	if dot > 0 && dot+1 < open && strings.HasSuffix(name, "]") {
		if index, err := strconv.ParseUint(name[open+1:len(name)-1], 10, 31); err == nil {
			replica := Replica{Job: name[:dot], Group: name[dot+1 : open], Index: int(index)}
			return replica, replica.Validate()
		}
	}
	return Replica{}, &volume.Refusal{Reason: volume.Invalid, Detail: fmt.Sprintf("%.64q is not of the form job.group[index]", name)}
}

// Pin ties one request of a replica to one host volume, until it is unpinned.
type Pin struct {
	Replica Replica
	Request string
	Volume  volume.Ref
}

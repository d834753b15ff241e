package feasibility

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/berth/berth/internal/check"
	"github.com/berth/berth/volume"
)

// Explanation counts the nodes on which an alloc cannot run, by cause. It is an error, for a
// scheduler that found no node to return; errors.Is finds each of its reasons.
type Explanation struct {
	Nodes    int // known to the store
	Feasible int
	// Pinned has the requests that are pinned to a volume, and cannot run where that is.
	Pinned []PinnedCause `json:",omitzero"`
	Causes []Cause       // the commonest first
}

// PinnedCause is a request that cannot run where its replica's data is.
type PinnedCause struct {
	Request string
	Volume  volume.Ref
	Node    volume.NodeID
	// Detail says where the data is, what is wrong there, and the way out.
	Detail string
}

// Cause is the nodes that fail one request for one reason. A node counts under its first failure only.
type Cause struct {
	Nodes int
	// Example is the refusal on one of them, with its request, volume and holders.
	Example *volume.Refusal
}

// Explain judges every node.
func (m *Match) Explain() *Explanation {
	nodes, causes := m.current().Explain()
	e := &Explanation{Nodes: nodes, Feasible: nodes}
	for _, cause := range causes {
		e.Causes = append(e.Causes, Cause(cause))
		e.Feasible -= cause.Nodes
	}
	for _, cause := range m.current().PinnedCauses() {
		e.Pinned = append(e.Pinned, PinnedCause(cause))
	}
	slices.SortStableFunc(e.Causes, func(a, b Cause) int { return cmp.Compare(b.Nodes, a.Nodes) })
	return e
}

// Error returns a line such as "5000 nodes: 3333 outside the topology of db[2] (…); 1667 at the
// attach limit of ebs (…)". For a pinned replica it begins with where the data is.
func (e *Explanation) Error() string {
	var lead strings.Builder
	for _, cause := range e.Pinned {
		fmt.Fprintf(&lead, "request %s: %s. ", cause.Request, check.Printable(cause.Detail))
	}
	return lead.String() + e.counts()
}

func (e *Explanation) counts() string {
	var parts []string
	if e.Feasible > 0 {
		parts = append(parts, fmt.Sprintf("%d feasible", e.Feasible))
	}
	for _, cause := range e.Causes {
		parts = append(parts, e.withoutLead(cause).String())
	}
	if len(parts) == 0 {
		return "the store has no nodes"
	}
	noun := "nodes"
	if e.Nodes == 1 {
		noun = "node"
	}
	return fmt.Sprintf("%d %s: %s", e.Nodes, noun, strings.Join(parts, "; "))
}

// withoutLead drops a cause's detail if the explanation has given that already.
func (e *Explanation) withoutLead(cause Cause) Cause {
	example := *cause.Example
	if slices.ContainsFunc(e.Pinned, func(p PinnedCause) bool { return strings.Contains(p.Detail, example.Detail) }) {
		example.Detail = ""
	}
	return Cause{Nodes: cause.Nodes, Example: &example}
}

// Unwrap returns each cause's example.
func (e *Explanation) Unwrap() []error {
	errs := make([]error, len(e.Causes))
	for i, cause := range e.Causes {
		errs[i] = cause.Example
	}
	return errs
}

// String returns the count and the cause, then what the example adds.
func (c Cause) String() string {
	r := c.Example
	if r.Reason == volume.Invalid {
		return "the alloc is " + r.Error()
	}
	var notes []string
	if r.Request != "" {
		notes = append(notes, "request "+r.Request)
	}
	notes = append(notes, "as on "+string(r.Node))
	if len(r.Holders) > 0 && r.Reason != volume.AllocExists {
		notes = append(notes, "held by "+strings.Trim(fmt.Sprint(r.Holders), "[]"))
	}
	text := fmt.Sprintf("%d %s (%s", c.Nodes, phrase(r), strings.Join(notes, ", "))
	if r.Detail != "" {
		text += ": " + check.Printable(r.Detail)
	}
	return text + ")"
}

func phrase(r *volume.Refusal) string {
	name := cmp.Or(r.Volume.Name, r.Volume.Key.String())
	switch r.Reason {
	case volume.NodeNotReady:
		return "not ready"
	case volume.AllocExists:
		return "ruled out because the alloc is placed already"
	case volume.Stale:
		return "ruled out because the alloc has ended"
	case volume.VolumeMissing:
		return "without the volume " + name
	case volume.VolumeNotReady:
		return "where " + name + " is not ready"
	case volume.NoCapability, volume.ReadOnly:
		return "where " + name + " cannot be used as asked, for its " + r.Reason.String()
	case volume.InUse:
		return "where " + name + " is in use"
	case volume.Pinned:
		return "where a pin rules out " + name
	case volume.OutsideTopology:
		return "outside the topology of " + name
	case volume.PluginMissing:
		return "without the plugin " + string(r.Plugin)
	case volume.PluginUnhealthy:
		return "where the plugin " + string(r.Plugin) + " is unhealthy"
	case volume.ControllerUnavailable:
		return "with no usable controller of " + string(r.Plugin)
	case volume.AttachLimit:
		return "at the attach limit of " + string(r.Plugin)
	case volume.Paused:
		return "where a pause or a cordon rules out " + name
	case volume.OverQuota:
		return "where " + name + " would be past the quota"
	default:
		return "where " + name + " cannot be created, for " + r.Reason.String()
	}
}

package fingerprint

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/berth/berth/internal/check"
	"github.com/berth/berth/volume"
)

// DefaultPool is the pool of a node that names none.
const DefaultPool = "default"

// Node is everything that a node says about itself. Each one submitted replaces the last, whole.
type Node struct {
	ID         volume.NodeID
	Name       string            `json:",omitzero"`
	Pool       string            `json:",omitzero"`
	Datacenter string            `json:",omitzero"`
	Class      string            `json:",omitzero"`
	Attributes map[string]string `json:",omitzero"`
	Meta       map[string]string `json:",omitzero"`
	// BootID changes when the node reboots, which tells the store that its mounts are gone.
	BootID string `json:",omitzero"`

	HostVolumes    map[string]HostVolume             `json:",omitzero"` // by name
	HostPlugins    map[volume.PluginID]HostPlugin    `json:",omitzero"`
	CSINodes       map[volume.PluginID]CSINode       `json:",omitzero"`
	CSIControllers map[volume.PluginID]CSIController `json:",omitzero"`
}

// Normalized returns a deep copy with the pool filled in.
func (n *Node) Normalized() Node {
	c := *n
	c.Pool = cmp.Or(c.Pool, DefaultPool)
	c.Attributes = check.CloneMap(c.Attributes)
	c.Meta = check.CloneMap(c.Meta)
	c.HostVolumes = check.CloneMap(c.HostVolumes)
	c.HostPlugins = check.CloneMap(c.HostPlugins)
	c.CSINodes = check.CloneMap(c.CSINodes)
	c.CSIControllers = check.CloneMap(c.CSIControllers)
	for id, report := range c.CSINodes {
		report.Topology = check.CloneMap(report.Topology)
		c.CSINodes[id] = report
	}
	return c
}

// Equal reports whether both say the same. Empty and nil collections are alike.
func (n *Node) Equal(o *Node) bool {
	return n.ID == o.ID && n.Name == o.Name && cmp.Or(n.Pool, DefaultPool) == cmp.Or(o.Pool, DefaultPool) &&
		n.Datacenter == o.Datacenter && n.Class == o.Class && n.BootID == o.BootID &&
		maps.EqualFunc(n.CSINodes, o.CSINodes, CSINode.equal) && maps.Equal(n.CSIControllers, o.CSIControllers) &&
		maps.Equal(n.HostVolumes, o.HostVolumes) && maps.Equal(n.HostPlugins, o.HostPlugins) &&
		maps.Equal(n.Meta, o.Meta) && maps.Equal(n.Attributes, o.Attributes)
}

// Validate reports every bad field.
func (n *Node) Validate() error {
	var bad volume.FieldErrors
	bad.Add("ID", check.ID(n.ID))
	bad.Add("Name", check.OptionalID(n.Name))
	bad.Add("Pool", check.OptionalID(n.Pool))
	bad.Add("Datacenter", check.OptionalID(n.Datacenter))
	bad.Add("Class", check.OptionalID(n.Class))
	bad.Add("Attributes", check.Map(n.Attributes))
	bad.Add("Meta", check.Map(n.Meta))
	bad.Add("BootID", check.OptionalID(n.BootID))
	bad.Nest("HostVolumes", validateReports(n.HostVolumes, func(v HostVolume) (bad volume.FieldErrors) {
		bad.Add("Path", check.Text(v.Path))
		bad.Add("ID", check.OptionalID(v.ID))
		bad.Add("Namespace", check.OptionalID(v.Namespace))
		bad.Add("Problem", check.Text(v.Problem))
		bad.Add("ID", check.If(v.ID == "" && (v.Namespace != "" || v.Incarnation != 0 || v.Problem != ""),
			"is required with a namespace, an incarnation or a problem"))
		return bad
	}))
	bad.Nest("HostPlugins", validateReports(n.HostPlugins, func(p HostPlugin) (bad volume.FieldErrors) {
		bad.Add("Version", check.OptionalID(p.Version))
		bad.Add("Bytes", check.Natural(p.Bytes))
		return bad
	}))
	bad.Nest("CSINodes", validateReports(n.CSINodes, func(p CSINode) (bad volume.FieldErrors) {
		bad.Add("ExternalNodeID", check.Text(p.ExternalNodeID))
		bad.Add("AttachLimit", check.Natural(p.AttachLimit))
		bad.Nest("Topology", p.Topology.Validate())
		return bad
	}))
	bad.Nest("CSIControllers", validateReports(n.CSIControllers, func(CSIController) volume.FieldErrors { return nil }))
	return bad.Err()
}

func validateReports[K ~string, R any](reports map[K]R, validate func(R) volume.FieldErrors) error {
	var bad volume.FieldErrors
	bad.Add("", check.Count(len(reports), check.MaxReports))
	if len(bad) > 0 {
		return bad.Err()
	}
	for key, report := range reports {
		if problem := check.ID(key); problem != "" {
			bad.Add("", "has a key that "+problem)
		} else if err := validate(report).Err(); err != nil {
			bad.Nest(fmt.Sprintf("[%q]", key), err)
		}
	}
	slices.SortFunc(bad, func(a, b volume.FieldError) int {
		return cmp.Or(cmp.Compare(a.Path, b.Path), cmp.Compare(a.Problem, b.Problem))
	})
	return bad.Err()
}

// HostVolume is a host volume on a node.
type HostVolume struct {
	Path string
	// ID is a dynamic volume's ID, or empty for a static volume.
	ID string `json:",omitzero"`
	// ReadOnly applies to static volumes only.
	ReadOnly bool `json:",omitzero"`

	// The rest is for dynamic volumes only.

	// Namespace and Incarnation say whose volume it is. A report that leaves them out is taken to be of
	// any volume with its ID.
	Namespace   string `json:",omitzero"`
	Incarnation uint64 `json:",omitzero"`
	// Problem, if set, says why the volume cannot be used. It reaches the volume's status even under
	// another name, so a node that has lost the name can report the problem under any that is free.
	Problem string `json:",omitzero"`
}

// IsOf reports whether this is a report of the volume, and not of another that has or had its ID.
func (r HostVolume) IsOf(v *volume.Volume) bool {
	return r.ID == v.Spec.ID &&
		(r.Namespace == "" || r.Namespace == v.Spec.Key().Namespace) &&
		(r.Incarnation == 0 || r.Incarnation == v.Status.Incarnation)
}

// HostPlugin is a host volume plugin on a node.
type HostPlugin struct {
	// Version is what a constraint reads as ${attr.plugins.host_volume.ID.version}.
	Version string
	// Bytes is how much the plugin may hand out on this node in all, or 0 if that is not tracked.
	Bytes int64 `json:",omitzero"`
}

// Unlimited stands for the free bytes or slots of a plugin that states no limit.
const Unlimited = math.MaxInt64

// Free returns the bytes left once used are taken, which is negative if the plugin is overcommitted.
func (p HostPlugin) Free(used int64) int64 {
	if p.Bytes == 0 {
		return Unlimited
	}
	return p.Bytes - used
}

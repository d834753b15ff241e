package volume

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"strconv"

	"github.com/berth/berth/internal/check"
)

// Request is an alloc's need for one volume.
type Request struct {
	// Name is unique in the alloc.
	Name string
	Kind Kind
	// Source is a CSI volume's ID, or a host volume's name. A scratch request ignores it.
	Source string
	// Access is required for CSI. For a host volume it defaults to single-node-reader-only if
	// ReadOnly, and otherwise to single-node-writer.
	Access     AccessMode     `json:",omitzero"`
	Attachment AttachmentMode `json:",omitzero"`
	ReadOnly   bool           `json:",omitzero"`
	// PerAlloc makes the source "Source[index]", so that each replica has a volume of its own.
	PerAlloc bool `json:",omitzero"`
	// Sticky pins the replica to the first host volume that it claims.
	Sticky bool `json:",omitzero"`
	// Scratch has the template make a new volume for this alloc alone, which is deleted once the alloc has gone.
	Scratch bool `json:",omitzero"`
	// Template, if set, creates the volume where the alloc lands, unless it exists.
	Template *Template `json:",omitzero"`
}

// Template describes a volume to make on demand. Its fields mean what they do in [Spec].
type Template struct {
	Plugin PluginID
	// Capabilities defaults to the request's own.
	Capabilities []Capability      `json:",omitzero"`
	MinBytes     int64             `json:",omitzero"`
	MaxBytes     int64             `json:",omitzero"`
	Parameters   map[string]string `json:",omitzero"`
	Labels       map[string]string `json:",omitzero"`
	// Reclaim has the volume deleted when its replica is retired. It needs a sticky or per-alloc request.
	Reclaim bool `json:",omitzero"`
	// ID is for a host or a scratch volume. It defaults to a UUID that follows from the namespace, alloc and request.
	ID string `json:",omitzero"`

	// For host volumes only.
	Pool        string       `json:",omitzero"`
	Constraints []Constraint `json:",omitzero"`

	// For CSI volumes only.
	SnapshotID        string            `json:",omitzero"`
	CloneID           string            `json:",omitzero"`
	FromSnapshot      string            `json:",omitzero"`
	FromVolume        string            `json:",omitzero"`
	MutableParameters map[string]string `json:",omitzero"`
	// Topology limits the nodes that may make the volume. The plugin is asked for the node's own place
	// first, and then for these and the Preferred ones.
	Topology   Topology   `json:",omitzero"`
	Preferred  Topology   `json:",omitzero"`
	FSType     string     `json:",omitzero"`
	MountFlags MountFlags `json:",omitzero"`
	Secrets    Secrets    `json:",omitzero"`
}

// Capability returns what the request asks of the volume, with the default filled in.
func (r Request) Capability() Capability {
	c := Capability{r.Access, r.Attachment}
	if c.Access == 0 && r.Kind == Host {
		c.Access = SingleNodeWriter
		if r.ReadOnly {
			c.Access = SingleNodeReaderOnly
		}
	}
	return c
}

// SourceFor returns the ID or name that the replica with this index looks for. For a scratch request,
// use [Request.SourceOf].
func (r Request) SourceFor(index int) string {
	if !r.PerAlloc {
		return r.Source
	}
	return r.Source + "[" + strconv.Itoa(index) + "]"
}

// SourceOf returns the ID or name that one alloc looks for. A scratch volume's ID is its name too.
func (r Request) SourceOf(namespace string, alloc AllocID, index int) string {
	if r.Scratch && r.Template != nil {
		return r.templateID(namespace, alloc)
	}
	return r.SourceFor(index)
}

func (r *Request) templateID(namespace string, alloc AllocID) string {
	if r.Template.ID != "" {
		return r.Template.ID
	}
	return derivedID(cmp.Or(namespace, DefaultNamespace), alloc, r.Name)
}

// Normalized returns a deep copy with the access mode filled in.
func (r Request) Normalized() Request {
	r.Access = r.Capability().Access
	if r.Template != nil {
		t := *r.Template
		t.Capabilities = check.CloneSlice(t.Capabilities)
		t.Parameters = check.CloneMap(t.Parameters)
		t.Labels = check.CloneMap(t.Labels)
		t.MutableParameters = check.CloneMap(t.MutableParameters)
		t.Constraints = check.CloneSlice(t.Constraints)
		t.Topology = t.Topology.Clone()
		t.Preferred = t.Preferred.Clone()
		r.Template = &t
	}
	return r
}

// Equal reports whether both ask for the same.
func (r Request) Equal(other Request) bool {
	if r.Template != nil && other.Template != nil {
		if r.Template.Reclaim != other.Template.Reclaim || !r.TemplateSpec("", "", 0).Equal(other.TemplateSpec("", "", 0)) {
			return false
		}
		r.Template, other.Template = nil, nil
	}
	r.Access, other.Access = r.Capability().Access, other.Capability().Access
	return r == other
}

// TemplateSpec returns the spec of the volume that the template makes for one replica, less its
// node or topology. It shares the template's collections, and is zero if there is no template.
func (r Request) TemplateSpec(namespace string, alloc AllocID, index int) Spec {
	t := r.Template
	if t == nil {
		return Spec{}
	}
	spec := Spec{
		Kind: r.Kind, Namespace: namespace, Name: r.SourceOf(namespace, alloc, index), Plugin: t.Plugin, Labels: t.Labels,
		Capabilities: t.Capabilities, MinBytes: t.MinBytes, MaxBytes: t.MaxBytes, Parameters: t.Parameters,
		Pool: t.Pool, Constraints: t.Constraints, Topology: t.Topology, Preferred: t.Preferred,
		SnapshotID: t.SnapshotID, CloneID: t.CloneID, FSType: t.FSType, MountFlags: t.MountFlags, Secrets: t.Secrets,
		FromSnapshot: t.FromSnapshot, FromVolume: t.FromVolume, MutableParameters: t.MutableParameters,
	}
	spec.ID = spec.Name
	if r.Kind != CSI && !r.Scratch {
		spec.ID = r.templateID(namespace, alloc)
	}
	if len(spec.Capabilities) == 0 {
		spec.Capabilities = []Capability{r.Capability()}
	}
	return spec
}

// derivedID returns a UUID of version 8, made from a name as RFC 9562 describes. Plugins that were written
// for Nomad may refuse an ID of any other form.
func derivedID(namespace string, alloc AllocID, request string) string {
	sum := sha256.Sum256([]byte(namespace + "\x00" + string(alloc) + "\x00" + request))
	sum[6] = sum[6]&0x0f | 0x80 // the version
	sum[8] = sum[8]&0x3f | 0x80 // the variant
	digits := hex.EncodeToString(sum[:16])
	return digits[:8] + "-" + digits[8:12] + "-" + digits[12:16] + "-" + digits[16:20] + "-" + digits[20:]
}

// Validate reports every bad field. The volume that a template makes depends on the alloc, so
// claims.Alloc.Validate and claims.Group.Validate check that.
func (r Request) Validate() error {
	var bad FieldErrors
	capability := r.Capability()
	bad.Add("Name", check.ID(r.Name))
	bad.Add("Kind", kindNames.Problem(r.Kind))
	bad.Add("Source", check.If(r.Source == "" && !r.Scratch, "is required"))
	bad.Add("Source", check.OptionalID(r.Source))
	bad.Nest("", capability.validate(r.Kind))
	bad.Add("ReadOnly", check.If(capability.Access.ReaderOnly() && !r.ReadOnly, "must be set with a reader-only mode"))
	bad.Add("Sticky", check.If(r.Sticky && r.PerAlloc, "cannot be set with PerAlloc"))
	bad.Add("Sticky", check.If(r.Sticky && r.Kind == CSI, "is only for host volumes"))
	bad.Add("Scratch", check.If(r.Scratch && r.Template == nil, "needs a Template"))
	bad.Add("Scratch", check.If(r.Scratch && (r.Sticky || r.PerAlloc), "cannot be set with Sticky or PerAlloc"))
	if t := r.Template; t != nil {
		bad.Add("Template.ID", check.If(t.ID != "" && r.Kind == CSI && !r.Scratch, "is only for host and scratch volumes"))
		bad.Add("Template.Reclaim", check.If(t.Reclaim && !r.Sticky && !r.PerAlloc, "needs a sticky or per-alloc request"))
	}
	return bad.Err()
}

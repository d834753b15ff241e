package volume

import (
	"maps"
	"slices"

	"github.com/berth/berth/internal/check"
	"github.com/berth/berth/internal/constraint"
)

// Spec is what a user asked for. What plugins and nodes said is kept apart, in [Status].
type Spec struct {
	Kind      Kind
	Namespace string
	// ID is yours to choose. A host volume's becomes a directory name: letters, digits, '.',
	// '_' and '-', with no leading dot.
	ID string
	// Name is how requests find a host volume. For a CSI volume it is an optional label.
	Name string `json:",omitzero"`
	// Plugin is optional only for a registered host volume.
	Plugin PluginID `json:",omitzero"`
	// Capabilities defaults, for a host volume, to single-node-writer on a file system.
	Capabilities []Capability
	// MinBytes and MaxBytes bound the size; 0 is no bound. Raising MinBytes grows the volume.
	MinBytes   int64             `json:",omitzero"`
	MaxBytes   int64             `json:",omitzero"`
	Bytes      int64             `json:",omitzero"` // to register: the real size, if known
	Parameters map[string]string `json:",omitzero"` // passed to the plugin
	// Labels are your own. No rule reads them, they can change at any time, and listings filter by them.
	Labels map[string]string `json:",omitzero"`

	// For host volumes only.
	Node        NodeID       `json:",omitzero"` // package placement can choose it
	Pool        string       `json:",omitzero"` // if set, the node must be in it
	Constraints []Constraint `json:",omitzero"` // the node must meet them all
	Path        string       `json:",omitzero"` // to register: where the data lies

	// For CSI volumes only.
	ExternalID string            `json:",omitzero"` // to register: the plugin's ID for the volume
	Context    map[string]string `json:",omitzero"` // to register: the plugin's volume context
	SnapshotID string            `json:",omitzero"` // to create: the external ID of the snapshot to start from
	CloneID    string            `json:",omitzero"` // to create: the external ID of the volume to copy
	Topology   Topology          `json:",omitzero"` // to register: where it is; to create: where it must be
	Preferred  Topology          `json:",omitzero"` // to create: where it had best be
	FSType     string            `json:",omitzero"`
	MountFlags MountFlags        `json:",omitzero"`
	Secrets    Secrets           `json:",omitzero"`
	// FromSnapshot and FromVolume, to create, name a snapshot or a volume of the same namespace to start from.
	// The store fills in SnapshotID or CloneID, and MinBytes if that is 0.
	FromSnapshot string `json:",omitzero"`
	FromVolume   string `json:",omitzero"`
	// MutableParameters are the plugin's parameters that can change at any time.
	MutableParameters map[string]string `json:",omitzero"`
}

// Label is one of a volume's or a snapshot's labels. The zero value is none.
type Label struct{ Key, Value string }

// In reports whether some labels have this one. They all have the zero Label.
func (l Label) In(labels map[string]string) bool {
	value, has := labels[l.Key]
	return l == Label{} || has && value == l.Value
}

// Key returns the volume's key.
func (s Spec) Key() Key { return Key{s.Namespace, s.ID}.Normalized() }

// Clone returns a deep copy.
func (s Spec) Clone() Spec {
	s.Capabilities = check.CloneSlice(s.Capabilities)
	s.Parameters = check.CloneMap(s.Parameters)
	s.Labels = check.CloneMap(s.Labels)
	s.MutableParameters = check.CloneMap(s.MutableParameters)
	s.Constraints = check.CloneSlice(s.Constraints)
	s.Context = check.CloneMap(s.Context)
	s.Topology = s.Topology.Clone()
	s.Preferred = s.Preferred.Clone()
	return s
}

// WithoutSecrets returns s less its secrets and mount flags, for a reply to a client.
func (s Spec) WithoutSecrets() Spec {
	s.Secrets, s.MountFlags = Secrets{}, MountFlags{}
	return s
}

// Normalized returns a deep copy with the defaults filled in.
func (s Spec) Normalized() Spec {
	s = s.Clone()
	s.Namespace = s.Key().Namespace
	if s.Kind == Host && len(s.Capabilities) == 0 {
		s.Capabilities = []Capability{{Access: SingleNodeWriter}}
	}
	return s
}

// Equal reports whether every field is the same. Empty and nil collections are alike.
func (s Spec) Equal(o Spec) bool {
	return s.Kind == o.Kind && s.Key() == o.Key() && s.Name == o.Name && s.Plugin == o.Plugin &&
		slices.Equal(s.Capabilities, o.Capabilities) && s.MinBytes == o.MinBytes && s.MaxBytes == o.MaxBytes &&
		maps.Equal(s.Parameters, o.Parameters) && maps.Equal(s.Labels, o.Labels) && maps.Equal(s.MutableParameters, o.MutableParameters) &&
		s.Node == o.Node && s.Pool == o.Pool && slices.Equal(s.Constraints, o.Constraints) &&
		s.Path == o.Path && s.Bytes == o.Bytes &&
		s.ExternalID == o.ExternalID && maps.Equal(s.Context, o.Context) &&
		s.SnapshotID == o.SnapshotID && s.CloneID == o.CloneID && s.FromSnapshot == o.FromSnapshot && s.FromVolume == o.FromVolume &&
		s.Topology.Equal(o.Topology) && s.Preferred.Equal(o.Preferred) &&
		s.FSType == o.FSType && s.MountFlags.Equal(o.MountFlags) && s.Secrets.Equal(o.Secrets)
}

// Validate reports every bad field. It passes a spec that suits creating, registering or updating;
// [Spec.ValidateFor] adds what the first two need.
func (s Spec) Validate() error {
	_, err := s.Compile(new(constraint.Budget))
	return err
}

// Compile is [Spec.Validate] for the store's own use. It draws on a command's budget, and returns the constraints.
func (s Spec) Compile(budget *constraint.Budget) (constraint.List, error) {
	var bad FieldErrors
	var constraints constraint.List
	bad.Add("Kind", kindNames.Problem(s.Kind))
	bad.Add("Namespace", check.OptionalID(s.Namespace))
	bad.Nest("Capabilities", validateEach(s.Capabilities, func(c Capability) error { return c.validate(s.Kind) }))
	bad.Add("MinBytes", check.Natural(s.MinBytes))
	bad.Add("MaxBytes", check.Natural(s.MaxBytes))
	bad.Add("MaxBytes", check.If(s.MaxBytes > 0 && s.MaxBytes < s.MinBytes, "is below the minimum"))
	bad.Add("Bytes", check.Natural(s.Bytes))
	bad.Add("Parameters", check.Map(s.Parameters))
	bad.Add("Labels", check.Labels(s.Labels))
	switch s.Kind {
	case Host:
		constraints = s.validateHost(&bad, budget)
	case CSI:
		s.validateCSI(&bad)
	default:
		bad.Add("ID", check.ID(s.ID))
	}
	return constraints, bad.Err()
}

// ValidateFor reports every field that is bad, or that does not suit a new volume of that origin.
// A host volume may still lack its node.
func (s Spec) ValidateFor(origin Origin) error {
	_, err := s.CompileFor(origin, new(constraint.Budget))
	return err
}

// CompileFor is [Spec.ValidateFor] for the store's own use. It draws on a command's budget, and returns the constraints.
func (s Spec) CompileFor(origin Origin, budget *constraint.Budget) (constraint.List, error) {
	var bad FieldErrors
	constraints, err := s.Compile(budget)
	bad.Nest("", err)
	if origin == Created {
		const problem = "is only for registering a volume that exists"
		bad.Add("Plugin", check.If(s.Kind == Host && s.Plugin == "", "is required"))
		bad.Add("Path", check.If(s.Path != "", problem))
		bad.Add("Bytes", check.If(s.Bytes != 0, problem))
		bad.Add("ExternalID", check.If(s.ExternalID != "", problem))
		bad.Add("Context", check.If(len(s.Context) > 0, problem))
		const twoSources = "cannot be set with another source"
		byExternalID := s.SnapshotID != "" || s.CloneID != ""
		bad.Add("FromSnapshot", check.If(s.FromSnapshot != "" && byExternalID, twoSources))
		bad.Add("FromVolume", check.If(s.FromVolume != "" && (byExternalID || s.FromSnapshot != ""), twoSources))
		return constraints, bad.Err()
	}
	const problem = "is only for creating a volume"
	bad.Add("Path", check.If(s.Kind == Host && s.Path == "", "is required"))
	bad.Add("ExternalID", check.If(s.Kind == CSI && s.ExternalID == "", "is required"))
	bad.Add("SnapshotID", check.If(s.SnapshotID != "", problem))
	bad.Add("CloneID", check.If(s.CloneID != "", problem))
	bad.Add("FromSnapshot", check.If(s.FromSnapshot != "", problem))
	bad.Add("FromVolume", check.If(s.FromVolume != "", problem))
	return constraints, bad.Err()
}

func (s *Spec) validateHost(bad *FieldErrors, budget *constraint.Budget) constraint.List {
	bad.Add("ID", check.HostID(s.ID))
	bad.Add("Name", check.ID(s.Name))
	bad.Add("Plugin", check.OptionalID(s.Plugin))
	bad.Add("Node", check.OptionalID(s.Node))
	bad.Add("Pool", check.OptionalID(s.Pool))
	bad.Add("Path", check.Text(s.Path))
	constraints, err := compileConstraints(s.Constraints, budget)
	bad.Nest("Constraints", err)

	const problem = "is only for CSI volumes"
	bad.Add("ExternalID", check.If(s.ExternalID != "", problem))
	bad.Add("Context", check.If(len(s.Context) > 0, problem))
	bad.Add("SnapshotID", check.If(s.SnapshotID != "", problem))
	bad.Add("CloneID", check.If(s.CloneID != "", problem))
	bad.Add("FromSnapshot", check.If(s.FromSnapshot != "", problem))
	bad.Add("FromVolume", check.If(s.FromVolume != "", problem))
	bad.Add("Topology", check.If(len(s.Topology) > 0, problem))
	bad.Add("Preferred", check.If(len(s.Preferred) > 0, problem))
	bad.Add("FSType", check.If(s.FSType != "", problem))
	bad.Add("MountFlags", check.If(!s.MountFlags.IsZero(), problem))
	bad.Add("Secrets", check.If(!s.Secrets.IsZero(), problem))
	bad.Add("MutableParameters", check.If(len(s.MutableParameters) > 0, problem))
	return constraints
}

func (s *Spec) validateCSI(bad *FieldErrors) {
	bad.Add("ID", check.ID(s.ID))
	bad.Add("Name", check.OptionalID(s.Name))
	bad.Add("Plugin", check.ID(s.Plugin))
	bad.Add("Capabilities", check.If(len(s.Capabilities) == 0, "needs at least one entry"))
	bad.Add("ExternalID", check.Text(s.ExternalID))
	bad.Add("Context", check.Map(s.Context))
	bad.Add("SnapshotID", check.Text(s.SnapshotID))
	bad.Add("CloneID", check.Text(s.CloneID))
	bad.Add("CloneID", check.If(s.CloneID != "" && s.SnapshotID != "", "cannot be set with a snapshot"))
	bad.Add("FromSnapshot", check.OptionalID(s.FromSnapshot))
	bad.Add("FromVolume", check.OptionalID(s.FromVolume))
	bad.Add("MutableParameters", check.Map(s.MutableParameters))
	bad.Nest("Topology", s.Topology.Validate())
	bad.Nest("Preferred", s.Preferred.Validate())
	bad.Add("FSType", check.OptionalID(s.FSType))
	bad.Add("FSType", check.If(s.FSType != "" && s.offersOnlyBlockDevices(), check.FSTypeOfBlockDevice))
	bad.Add("Secrets", s.Secrets.problem())
	bad.Nest("MountFlags", s.MountFlags.validate())

	const problem = "is only for host volumes"
	bad.Add("Node", check.If(s.Node != "", problem))
	bad.Add("Pool", check.If(s.Pool != "", problem))
	bad.Add("Constraints", check.If(len(s.Constraints) > 0, problem))
	bad.Add("Path", check.If(s.Path != "", problem))
}

func (s *Spec) offersOnlyBlockDevices() bool {
	offersFileSystem := func(c Capability) bool { return c.Attachment == FileSystem }
	return len(s.Capabilities) > 0 && !slices.ContainsFunc(s.Capabilities, offersFileSystem)
}

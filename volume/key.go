package volume

import (
	"cmp"

	"github.com/berth/berth/internal/check"
	"github.com/berth/berth/internal/enum"
)

// DefaultNamespace is the namespace of whatever names none.
const DefaultNamespace = "default"

// NodeID identifies a node.
type NodeID string

// AllocID identifies an alloc, across namespaces.
type AllocID string

// PluginID identifies a CSI plugin or a host volume plugin.
type PluginID string

// Key identifies a CSI or dynamic host volume. Both kinds share one space of keys.
type Key struct {
	Namespace string
	ID        string
}

// Normalized returns k with its namespace spelled out.
func (k Key) Normalized() Key {
	if k.Namespace == "" {
		k.Namespace = DefaultNamespace
	}
	return k
}

// String returns "namespace/ID", or the ID alone in the default namespace.
func (k Key) String() string {
	if cmp.Or(k.Namespace, DefaultNamespace) == DefaultNamespace {
		return k.ID
	}
	return k.Namespace + "/" + k.ID
}

// Validate reports every bad field.
func (k Key) Validate() error {
	var bad FieldErrors
	bad.Add("Namespace", check.OptionalID(k.Namespace))
	bad.Add("ID", check.ID(k.ID))
	return bad.Err()
}

// Ref names any volume: a CSI or dynamic host volume by Key, or else a static host volume, which
// has no key, by Node and Name.
type Ref struct {
	Key  Key    `json:",omitzero"`
	Node NodeID `json:",omitzero"`
	Name string `json:",omitzero"`
}

// Static reports whether r names a static host volume.
func (r Ref) Static() bool { return r.Key.ID == "" }

// String returns the key, or "name@node" for a static volume.
func (r Ref) String() string {
	if r.Static() {
		return r.Name + "@" + string(r.Node)
	}
	return r.Key.String()
}

// Kind tells host volumes from CSI volumes.
type Kind uint8

// The kinds of volume.
const (
	Host Kind = iota + 1
	CSI
)

var kindNames = enum.Names[Kind]{"", "host", "csi"}

// String returns the "host" or "csi" of specification files.
func (k Kind) String() string { return kindNames.String(k) }

// MarshalText implements [encoding.TextMarshaler].
func (k Kind) MarshalText() ([]byte, error) { return kindNames.Marshal(k) }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (k *Kind) UnmarshalText(text []byte) error { return kindNames.Unmarshal(k, text) }

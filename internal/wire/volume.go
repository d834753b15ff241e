package wire

import (
	"encoding/binary"

	"github.com/berth/berth/volume"
)

// Key codes a volume's key.
func Key(c *Coder, k *volume.Key) { c.Strings(&k.Namespace, &k.ID) }

// Ref codes a reference to a volume.
func Ref(c *Coder, r *volume.Ref) {
	Key(c, &r.Key)
	String(c, &r.Node)
	String(c, &r.Name)
}

// Capability codes a capability.
func Capability(c *Coder, v *volume.Capability) {
	Int(c, &v.Access)
	Int(c, &v.Attachment)
}

// Topology codes a topology.
func Topology(c *Coder, t *volume.Topology) { List(c, t, place) }

// recentPlaces lets a long stream's repeats of a place share one map. It is by their encodings.
type recentPlaces map[string]volume.Segments

func place(c *Coder, segments *volume.Segments) {
	if c.places == nil || c.pastLastField() {
		StringMap(c, segments)
		return
	}
	encoded := c.buffer[:lengthOfMap(c.buffer)]
	if seen, has := c.places[string(encoded)]; has {
		*segments = seen
		c.buffer = c.buffer[len(encoded):]
		return
	}
	StringMap(c, segments)
	if c.err == nil && len(encoded) > 0 {
		c.places[string(encoded)] = *segments
	}
}

// lengthOfMap returns how many bytes the map of text at the start of data takes, or 0 if it is malformed.
func lengthOfMap(data []byte) int {
	pairs, end := binary.Uvarint(data)
	if end <= 0 || pairs > uint64(len(data)) {
		return 0
	}
	for range 2 * pairs {
		length, n := binary.Uvarint(data[end:])
		if n <= 0 || length > uint64(len(data)-end-n) {
			return 0
		}
		end += n + int(length)
	}
	return end
}

func constraint(c *Coder, v *volume.Constraint) {
	defer c.Record("a constraint").End()
	c.Strings(&v.Attribute, (*string)(&v.Operator), &v.Value)
	c.EndOfFormat1()
}

// MountFlags codes mount flags, in the clear.
func MountFlags(c *Coder, flags *volume.MountFlags) {
	list := flags.Reveal()
	List(c, &list, String[string])
	if c.reading {
		*flags = volume.NewMountFlags(list...)
	}
}

// Secrets codes secrets, in the clear.
func Secrets(c *Coder, secrets *volume.Secrets) {
	values := secrets.Reveal()
	StringMap(c, &values)
	if c.reading {
		*secrets = volume.NewSecrets(values)
	}
}

// Spec codes a spec, with its secrets.
func Spec(c *Coder, s *volume.Spec) {
	defer c.Record("a spec").End()
	Int(c, &s.Kind)
	c.Strings(&s.Namespace, &s.ID, &s.Name, (*string)(&s.Plugin))
	List(c, &s.Capabilities, Capability)
	Int(c, &s.MinBytes)
	Int(c, &s.MaxBytes)
	StringMap(c, &s.Parameters)
	c.Strings((*string)(&s.Node), &s.Pool, &s.Path)
	List(c, &s.Constraints, constraint)
	Int(c, &s.Bytes)
	c.Strings(&s.ExternalID, &s.SnapshotID, &s.CloneID, &s.FSType)
	StringMap(c, &s.Context)
	Topology(c, &s.Topology)
	Topology(c, &s.Preferred)
	MountFlags(c, &s.MountFlags)
	Secrets(c, &s.Secrets)
	c.EndOfFormat1()
	StringMap(c, &s.Labels)
	c.Strings(&s.FromSnapshot, &s.FromVolume)
	StringMap(c, &s.MutableParameters)
}

// Volume codes a spec and its status.
func Volume(c *Coder, v *volume.Volume) {
	Spec(c, &v.Spec)
	status(c, &v.Status)
}

func status(c *Coder, s *volume.Status) {
	defer c.Record("a volume's status").End()
	Int(c, &s.State)
	Int(c, &s.Origin)
	c.Uint64(&s.Incarnation)
	Int(c, &s.Bytes)
	c.Flags(&s.Adopted, &s.DigestFirst, &s.Paused, &s.DeleteWhenIdle, &s.Reclaim)
	c.Strings(&s.Message, &s.Path, &s.ExternalID)
	StringMap(c, &s.Context)
	Topology(c, &s.Topology)
	c.EndOfFormat1()
	Replica(c, &s.Owner)
	String(c, &s.OwnerRequest)
	c.Uint64(&s.Moves)
	String(c, &s.Home.Node)
	StringMap(c, &s.Home.Segments)
	Int(c, &s.LastUsed)
	StringMap(c, &s.MutableParameters)
}

func request(c *Coder, r *volume.Request) {
	defer c.Record("a request").End()
	c.Strings(&r.Name, &r.Source)
	Int(c, &r.Kind)
	Int(c, &r.Access)
	Int(c, &r.Attachment)
	c.Flags(&r.ReadOnly, &r.PerAlloc, &r.Sticky, &r.Scratch)
	Optional(c, &r.Template, template)
	c.EndOfFormat1()
}

func template(c *Coder, t *volume.Template) {
	defer c.Record("a template").End()
	c.Strings((*string)(&t.Plugin), &t.ID, &t.Pool, &t.SnapshotID, &t.CloneID, &t.FSType)
	List(c, &t.Capabilities, Capability)
	Int(c, &t.MinBytes)
	Int(c, &t.MaxBytes)
	StringMap(c, &t.Parameters)
	List(c, &t.Constraints, constraint)
	MountFlags(c, &t.MountFlags)
	Secrets(c, &t.Secrets)
	c.EndOfFormat1()
	Topology(c, &t.Topology)
	Topology(c, &t.Preferred)
	c.Flags(&t.Reclaim)
	StringMap(c, &t.Labels)
	c.Strings(&t.FromSnapshot, &t.FromVolume)
	StringMap(c, &t.MutableParameters)
}

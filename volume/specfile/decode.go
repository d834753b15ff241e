package specfile

import (
	"fmt"
	"slices"

	"github.com/berth/berth/volume"
)

const kindIsRequired = `is required: write "host" or "csi"`

// readSpec reads the keys of both kinds, and leaves it to validation to refuse those of the other.
func readSpec(b *block) volume.Spec {
	var spec volume.Spec
	b.enum("type", "Kind", &spec.Kind)
	spec.ID = b.text("id", "ID")
	spec.Namespace = b.text("namespace", "Namespace")
	spec.Name = b.text("name", "Name")
	spec.Plugin = volume.PluginID(b.text("plugin_id", "Plugin"))
	spec.MinBytes = b.size("capacity_min", "MinBytes")
	spec.MaxBytes = b.size("capacity_max", "MaxBytes")
	spec.Capabilities = repeated(b, "capability", "Capabilities", readCapability)
	spec.Parameters = b.textMap("parameters", "Parameters")
	spec.Labels = b.textMap("labels", "Labels")
	readHost(b, &spec)
	readCSI(b, &spec)
	ignoreOldModes(b, len(spec.Capabilities) > 0)
	b.refuseRest()
	return spec
}

// ignoreOldModes passes over the keys that capability blocks replaced. With no such block, that would
// give the volume another mode than the one that was written.
func ignoreOldModes(b *block, hasCapability bool) {
	for _, key := range []string{"access_mode", "attachment_mode"} {
		at, found := b.drop(key)
		switch {
		case found && hasCapability:
			b.warn(at, "is ignored outside a capability block")
		case found:
			b.add(at, "belongs in a capability block")
		}
	}
}

func readHost(b *block, spec *volume.Spec) {
	spec.Node = volume.NodeID(b.text("node_id", "Node"))
	spec.Pool = b.text("node_pool", "Pool")
	spec.Path = b.text("host_path", "Path")
	spec.Bytes = b.size("capacity", "Bytes")
	spec.Constraints = repeated(b, "constraint", "Constraints", readConstraint)
}

func readCSI(b *block, spec *volume.Spec) {
	spec.ExternalID = b.text("external_id", "ExternalID")
	spec.SnapshotID = b.text("snapshot_id", "SnapshotID")
	spec.CloneID = b.text("clone_id", "CloneID")
	spec.FromSnapshot = b.text("from_snapshot", "FromSnapshot")
	spec.FromVolume = b.text("from_volume", "FromVolume")
	spec.MutableParameters = b.textMap("mutable_parameters", "MutableParameters")
	spec.Secrets = volume.NewSecrets(b.textMap("secrets", "Secrets"))
	spec.Context = b.textMap("context", "Context")

	options := b.merged("mount_options", "")
	spec.FSType = options.text("fs_type", "FSType")
	spec.MountFlags = options.mountFlags("mount_flags", "MountFlags")
	options.refuseRest()

	request := b.merged("topology_request", "")
	spec.Topology = readRequired(request.merged("required", ""))
	spec.Preferred = readPreferred(request.merged("preferred", ""))
	request.refuseRest()
}

func readCapability(b *block) (c volume.Capability) {
	b.enum("access_mode", ".Access", &c.Access)
	b.enum("attachment_mode", ".Attachment", &c.Attachment)
	return c
}

func readConstraint(b *block) volume.Constraint {
	c := volume.Constraint{
		Attribute: b.text("attribute", ".Attribute"),
		Operator:  volume.Operator(b.text("operator", ".Operator")),
		Value:     b.text("value", ".Value"),
	}
	for _, operator := range []volume.Operator{volume.OpRegexp, volume.OpVersion, volume.OpSemver, volume.OpSetContains} {
		v, at := b.scalar(string(operator), "")
		if v.shape == null {
			continue
		}
		if c.Operator != "" || c.Value != "" {
			b.add(at, "stands for an operator and a value, and the constraint already has one")
		}
		c.Operator, c.Value = operator, v.text
		b.sources.places[b.target+".Value"] = at
	}
	return c
}

// readRequired takes an empty entry as no limit, since it reaches every node.
func readRequired(b *block) volume.Topology {
	topology := readTopology(b, "Topology")
	empty := slices.IndexFunc(topology, isEverywhere)
	if empty < 0 {
		return topology
	}
	if len(slices.DeleteFunc(topology, isEverywhere)) > 0 {
		at := b.sources.places[fmt.Sprintf("Topology[%d]", empty)]
		b.warn(at, "has no segments, so it allows every node, and the other required entries are ignored")
	}
	return nil
}

// readPreferred leaves out an empty entry, which prefers nothing.
func readPreferred(b *block) volume.Topology {
	return slices.DeleteFunc(readTopology(b, "Preferred"), isEverywhere).Clone() // nil if none is left
}

func isEverywhere(segments volume.Segments) bool { return len(segments) == 0 }

func readTopology(b *block, target string) volume.Topology {
	defer b.refuseRest()
	return repeated(b, "topology", target, readSegments)
}

func readSegments(b *block) volume.Segments { return b.textMap("segments", "") }

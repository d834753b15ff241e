package specfile

import (
	"errors"
	"strings"

	"github.com/berth/berth/volume"
)

// decode reads the keys of both kinds, and leaves it to validation to refuse those of the other.
func decode(root value, file place, found *problems) volume.Spec {
	b := &block{decoder: &decoder{found, map[string]place{}}, at: file.on(root.line), fields: root.fields}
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
	readHost(b, &spec)
	readCSI(b, &spec)
	b.refuseRest()
	// A key that could not be read would be reported again, as missing.
	if len(found.errors) == 0 {
		b.validate(spec)
	}
	return spec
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
	spec.Secrets = volume.NewSecrets(b.textMap("secrets", "Secrets"))
	spec.Context = b.textMap("context", "Context")

	options := b.merged("mount_options", "")
	spec.FSType = options.text("fs_type", "FSType")
	spec.MountFlags = volume.NewMountFlags(options.texts("mount_flags", "MountFlags")...)
	options.refuseRest()

	request := b.merged("topology_request", "")
	spec.Topology = readTopology(request.merged("required", ""), "Topology")
	spec.Preferred = readTopology(request.merged("preferred", ""), "Preferred")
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
		b.sources[b.target+".Value"] = at
	}
	return c
}

func readTopology(b *block, target string) volume.Topology {
	defer b.refuseRest()
	return repeated(b, "topology", target, func(entry *block) volume.Segments {
		segments := entry.textMap("segments", "")
		if len(segments) == 0 {
			// An empty entry would reach every node, and so undo the others.
			entry.add(entry.at, "needs segments")
		}
		return segments
	})
}

// validate reports the spec's bad fields at the keys that they came from.
func (d *decoder) validate(spec volume.Spec) {
	if spec.Kind == 0 {
		d.add(d.sources["Kind"], `is required: write "host" or "csi"`)
		return
	}
	if spec.Kind == volume.Host && spec.ID == "" {
		spec.ID = "chosen-by-the-caller"
	}
	var refusal *volume.Refusal
	if errors.As(spec.Validate(), &refusal) {
		for _, bad := range refusal.Fields {
			d.add(d.source(bad.Path), bad.Problem)
		}
	}
}

// source returns where a field came from, or else where the nearest field around it did.
func (d *decoder) source(path string) place {
	for path != "" {
		if at, ok := d.sources[path]; ok {
			return at
		}
		path = path[:max(0, strings.LastIndexAny(path, ".["))]
	}
	return place{line: 1}
}

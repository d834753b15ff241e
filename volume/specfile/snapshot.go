package specfile

import (
	"io"

	"github.com/berth/berth/volume"
)

// ReadSnapshot reads a file that describes a CSI snapshot to register, in the formats and with the errors
// of [Read]. The spec passes [volume.SnapshotSpec.ValidateFor]. Its Namespace is empty unless the file sets one.
func ReadSnapshot(name string, r io.Reader) (volume.SnapshotSpec, error) {
	b, err := readRoot(name, r)
	if err != nil {
		return volume.SnapshotSpec{}, err
	}
	spec := volume.SnapshotSpec{
		ID:         b.text("id", "ID"),
		Namespace:  b.text("namespace", "Namespace"),
		Plugin:     volume.PluginID(b.text("plugin_id", "Plugin")),
		ExternalID: b.text("external_id", "ExternalID"),
		Source:     b.text("source", "Source"),
		Bytes:      b.size("capacity", "Bytes"),
		Labels:     b.textMap("labels", "Labels"),
		Secrets:    volume.NewSecrets(b.textMap("secrets", "Secrets")),
		Topology:   repeated(b, "topology", "Topology", readSegments),
	}
	b.refuseRest()
	err = b.err()
	if err == nil {
		err = b.sources.locate(spec.ValidateFor(volume.Registered))
	}
	if err != nil {
		return volume.SnapshotSpec{}, err
	}
	return spec, nil
}

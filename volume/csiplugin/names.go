package csiplugin

import (
	"crypto/sha256"
	"fmt"
	"strconv"
	"strings"
	"unicode"

	"github.com/berth/berth/volume"
)

// Names outlive the process, in plugins and on disks: a change here loses track of volumes and mounts.

// VolumeName returns the name under which the plugin is asked to create a volume. It is the same for
// every attempt, and differs between clusters, namespaces, and a volume and a later one with its ID.
// It has at most 63 lower-case letters, digits and hyphens, which strict plugins take as it is.
func (c *Client) VolumeName(v volume.Volume) string {
	return "berth-" + uniqueName(v.Spec.ID, v, c.config.Cluster)
}

// uniqueName returns a readable trace of label, then a digest of the volume's identity and of scope.
func uniqueName(label string, v volume.Volume, scope ...string) string {
	const maxLabel, digestBytes = 24, 16
	key, digest := v.Spec.Key(), sha256.New()
	for _, part := range append([]string{key.Namespace, key.ID, strconv.FormatUint(v.Status.Incarnation, 10)}, scope...) {
		digest.Write(fmt.Appendf(nil, "%d:%s", len(part), part))
	}
	words := strings.FieldsFunc(label, func(r rune) bool {
		return r > unicode.MaxASCII || !unicode.IsLetter(r) && !unicode.IsDigit(r)
	})
	label = strings.ToLower(strings.Join(words, "-"))
	label = strings.TrimSuffix(label[:min(len(label), maxLabel)], "-")
	return strings.TrimPrefix(fmt.Sprintf("%s-%x", label, digest.Sum(nil)[:digestBytes]), "-")
}

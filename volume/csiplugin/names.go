package csiplugin

import (
	"crypto/sha256"
	"encoding/base32"
	"fmt"
	"strconv"
	"strings"
	"unicode"

	"github.com/berth/berth/volume"
)

// Names outlive the process, in plugins and on disks: a change here loses track of volumes and mounts.

// A name's stem is a letter, as some plugins require, then a digest of what it names, and then the cluster's
// mark. It has 31 characters, which is all that some plugins keep, and no hyphen, which some drop.
const (
	volumeLetter   = "b"
	snapshotLetter = "s"
	stemDigest     = 20
	stemMark       = 10
	stemAlphabet   = "abcdefghijklmnopqrstuvwxyz234567"
)

const (
	maxLabel              = 24
	labelFirstDigestBytes = 16
)

var stemEncoding = base32.NewEncoding(stemAlphabet)

// VolumeName returns the name under which the plugin is asked to create a volume. It is the same for
// every attempt, and differs between clusters, namespaces, and a volume and a later one with its ID.
// It has at most 63 lower-case letters, digits and hyphens, which strict plugins take as it is. If the
// volume's status says DigestFirst, its first 31 characters alone keep it apart from others.
func (c *Client) VolumeName(v volume.Volume) string {
	if !v.Status.DigestFirst {
		return "berth-" + labelFirst(v.Spec.ID, digestOfVolume(v, c.config.Cluster))
	}
	return digestFirst(stemOfVolume(v, c.config.Cluster), v.Spec.ID)
}

// SnapshotName is [Client.VolumeName] for a snapshot. Its first 31 characters alone keep it apart from others.
func (c *Client) SnapshotName(snapshot volume.Snapshot) string {
	return digestFirst(stemOfSnapshot(snapshot, c.config.Cluster), snapshot.Spec.ID)
}

func digestFirst(stem, label string) string {
	return strings.TrimSuffix(stem+"-berth-"+readable(label), "-")
}

func stemOfVolume(v volume.Volume, cluster string) string {
	return stemOf(volumeLetter, digestOfVolume(v, cluster), cluster)
}

func stemOfSnapshot(snapshot volume.Snapshot, cluster string) string {
	return stemOf(snapshotLetter, digestOfRecord(snapshot.Spec.Key(), snapshot.Status.Incarnation, cluster), cluster)
}

func stemOf(letter string, digest []byte, cluster string) string {
	return letter + stemEncoding.EncodeToString(digest)[:stemDigest] + markOf(cluster)
}

// markOf returns what all the stems of a cluster end with.
func markOf(cluster string) string {
	return stemEncoding.EncodeToString(digestOf(cluster))[:stemMark]
}

// labelFirst is the form of the first release: a readable trace of a label, and then a digest.
func labelFirst(label string, digest []byte) string {
	name := fmt.Sprintf("%s-%x", readable(label), digest[:labelFirstDigestBytes])
	return strings.TrimPrefix(name, "-")
}

// readable returns the start of a label's ASCII letters and digits, in lower case, with a hyphen for each gap.
func readable(label string) string {
	words := strings.FieldsFunc(label, func(r rune) bool {
		return r > unicode.MaxASCII || !unicode.IsLetter(r) && !unicode.IsDigit(r)
	})
	label = strings.ToLower(strings.Join(words, "-"))
	return strings.TrimSuffix(label[:min(len(label), maxLabel)], "-")
}

// digestOfVolume returns a digest of a volume's identity and of a scope.
func digestOfVolume(v volume.Volume, scope ...string) []byte {
	return digestOfRecord(v.Spec.Key(), v.Status.Incarnation, scope...)
}

func digestOfRecord(key volume.Key, incarnation uint64, scope ...string) []byte {
	identity := []string{key.Namespace, key.ID, strconv.FormatUint(incarnation, 10)}
	return digestOf(append(identity, scope...)...)
}

func digestOf(parts ...string) []byte {
	digest := sha256.New()
	for _, part := range parts {
		digest.Write(fmt.Appendf(nil, "%d:%s", len(part), part))
	}
	return digest.Sum(nil)
}

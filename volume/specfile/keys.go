package specfile

import (
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/go-set/v3"
)

// placeForSecrets matches a file that has, or nearly has, a key for secrets or mount flags.
var placeForSecrets = regexp.MustCompile(`(?i)secret|mount.?(opt|flag)`)

// formatKeys are the keys of every kind of file, in lower case, which are no secret wherever they stand.
var formatKeys = set.From(strings.Fields(`
	type id namespace name plugin_id capacity_min capacity_max parameters labels
	capability access_mode attachment_mode
	node_id node_pool host_path capacity
	constraint attribute operator value regexp version semver set_contains
	external_id snapshot_id clone_id secrets context mount_options fs_type mount_flags
	from_snapshot from_volume mutable_parameters
	topology_request required preferred topology segments
	job group replicas requests kind source access attachment readonly peralloc sticky template
	plugin capabilities minbytes maxbytes pool constraints snapshotid cloneid fstype mountflags
	scratch reclaim fromsnapshot fromvolume mutableparameters`))

func sameKey(a, b string) bool { return strings.EqualFold(a, b) }

func isFormatKey(key string) bool { return formatKeys.Contains(strings.ToLower(key)) }

// mayHoldSecrets is true of a key that the format lacks too, which may be a misspelling.
func mayHoldSecrets(key string) bool {
	return !isFormatKey(key) || slices.Contains([]string{"secrets", "mount_flags", "mountflags"}, strings.ToLower(key))
}

// misspells reports whether a word is one of the keys but for its letter case and one slip: a
// character added, dropped or changed, or two that changed places.
func misspells(word string, keys []string) bool {
	word = strings.ToLower(word)
	return slices.ContainsFunc(keys, func(key string) bool {
		a, b := withoutCommonEnds(word, strings.ToLower(key))
		swapped := len(a) == 2 && len(b) == 2 && a[0] == b[1] && a[1] == b[0]
		return swapped || len(a) <= 1 && len(b) <= 1
	})
}

func withoutCommonEnds(a, b string) (string, string) {
	for a != "" && b != "" && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	for a != "" && b != "" && a[len(a)-1] == b[len(b)-1] {
		a, b = a[:len(a)-1], b[:len(b)-1]
	}
	return a, b
}

package csiplugin

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/hashicorp/go-set/v3"
)

var (
	// anyName matches a stem of any cluster, or a whole name in the form that has none.
	anyName = regexp.MustCompile(fmt.Sprintf(`%s[%s]{%d}|berth-[a-z0-9-]*[0-9a-f]{%d}`,
		stemLetter, stemAlphabet, stemDigest+stemMark, 2*labelFirstDigestBytes))
	// ownNameKey matches the keys under which a context can only mean the disk's own name. Under another
	// it might give that of a source, which may be another cluster's.
	ownNameKey = regexp.MustCompile(`(?i)^(.*/)?((vol|volume|disk|pv)[-_.]?)?name$`)
)

// stemFinder tells from a listing, which has no field for a name, which disks a cluster named. Many plugins
// build a disk's ID from its name, or put the name in its context.
type stemFinder struct{ ours *regexp.Regexp }

func newStemFinder(cluster string) stemFinder {
	pattern := fmt.Sprintf(`%s[%s]{%d}%s`, stemLetter, stemAlphabet, stemDigest, markOf(cluster))
	return stemFinder{ours: regexp.MustCompile(pattern)}
}

// find returns the stem of a disk's name if the cluster gave it, and otherwise "". A disk that shows
// two names is nobody's, since either could be its source's.
func (f stemFinder) find(disk Listed) string {
	shown := []string{disk.ExternalID}
	for key, value := range disk.Context {
		if ownNameKey.MatchString(key) {
			shown = append(shown, value)
		}
	}
	text := strings.ToLower(strings.Join(shown, " "))
	stems := set.From(f.ours.FindAllString(text, -1))
	if stems.Size() != 1 || anyName.MatchString(f.ours.ReplaceAllString(text, " ")) {
		return ""
	}
	return stems.Slice()[0]
}

package csiplugin

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/hashicorp/go-set/v3"
)

// ownNameKey matches the keys under which a context can only mean the disk's own name. Under another
// it might give that of a source, which may be another cluster's.
var ownNameKey = regexp.MustCompile(`(?i)^(.*/)?((vol|volume|disk|pv)[-_.]?)?name$`)

// stemFinder tells from a listing, which has no field for a name, which disks a cluster named. Many plugins
// build a disk's ID from its name, or put the name in its context.
type stemFinder struct {
	ours    *regexp.Regexp
	anyName *regexp.Regexp // of any cluster
}

// newStemFinder looks only for the stems that begin with one letter, since a snapshot's ID may well show
// the name of its source too.
func newStemFinder(letter, cluster string) stemFinder {
	anyName := fmt.Sprintf(`%s[%s]{%d}`, letter, stemAlphabet, stemDigest+stemMark)
	if letter == volumeLetter {
		anyName += fmt.Sprintf(`|berth-[a-z0-9-]*[0-9a-f]{%d}`, 2*labelFirstDigestBytes) // the form that has no stem
	}
	ours := fmt.Sprintf(`%s[%s]{%d}%s`, letter, stemAlphabet, stemDigest, markOf(cluster))
	return stemFinder{ours: regexp.MustCompile(ours), anyName: regexp.MustCompile(anyName)}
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
	if stems.Size() != 1 || f.anyName.MatchString(f.ours.ReplaceAllString(text, " ")) {
		return ""
	}
	return stems.Slice()[0]
}

package hostplugin

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/berth/berth/fingerprint"
)

// listing is what the node reports of its volumes. It follows each change to an entry, so that no step has
// to go through them all.
type listing struct {
	static   map[string]fingerprint.HostVolume
	named    map[string]fingerprint.HostVolume // the static volumes, and over them the dynamic ones
	lines    map[slot]line
	problems map[slot]Problem
	revision uint64 // rises whenever the volumes may be reported differently
}

// line is one volume's part in a report. It is zero for one that is left out, and has no name if the
// volume is to be reported under a made-up one.
type line struct {
	name   string
	volume fingerprint.HostVolume
}

func newListing(static map[string]fingerprint.HostVolume) *listing {
	named := map[string]fingerprint.HostVolume{}
	maps.Copy(named, static)
	return &listing{static: static, named: named, lines: map[slot]line{}, problems: map[slot]Problem{}}
}

// relist brings the listing up to date for a slot that has changed, and for the other slots that have
// one of the names that it had or has. It needs n.mu.
func (n *Node) relist(changed slot, oldName, newName string) {
	for _, s := range slices.Concat([]slot{changed}, n.names.get(oldName), n.names.get(newName)) {
		now, problem := n.lineOf(n.entries[s])
		n.listing.set(s, now, problem)
	}
}

// lineOf needs n.mu.
func (n *Node) lineOf(e entry) (line, Problem) {
	reported := fingerprint.HostVolume{ID: cmp.Or(e.ID, e.likelyID), Namespace: e.Namespace, Incarnation: e.Incarnation, Path: e.Path}
	problem := Problem{VolumeID: reported.ID, Err: e.problem}
	hasName := !e.unfinished()
	if hasName && n.nameIsAnothers(&e.record) {
		hasName = false
		problem.Err = fmt.Errorf("a newer volume has its name, %q: delete that one, or have the node forget either", e.Name)
	}
	if problem.Err != nil {
		reported.Problem = problemText(problem.Err)
	}
	switch {
	case hasName:
		return line{name: e.Name, volume: reported}, problem
	case problem.Err != nil && reported.ID != "":
		return line{volume: reported}, problem
	}
	return line{}, problem
}

// nameIsAnothers reports whether a newer volume has r's name, which happens only if one record was
// unreadable when the other was made. It needs n.mu.
func (n *Node) nameIsAnothers(r *record) bool {
	return slices.ContainsFunc(n.named(r.Name), func(other record) bool {
		return !other.unfinished() && cmp.Or(cmp.Compare(other.Serial, r.Serial), cmp.Compare(other.ID, r.ID)) > 0
	})
}

// set replaces a slot's line and problem. A problem with no cause is none.
func (l *listing) set(s slot, now line, problem Problem) {
	delete(l.problems, s)
	if problem.Err != nil {
		l.problems[s] = problem
	}
	old := l.lines[s]
	if now == old {
		return
	}
	l.revision++
	l.withdraw(s, old)
	if now != (line{}) {
		l.lines[s] = now
	}
	if now.name != "" {
		l.named[now.name] = now.volume
	}
}

func (l *listing) withdraw(s slot, old line) {
	delete(l.lines, s)
	if old.name == "" || l.named[old.name] != old.volume {
		return // it had no name, or another volume has just taken that
	}
	delete(l.named, old.name)
	if hidden, found := l.static[old.name]; found {
		l.named[old.name] = hidden
	}
}

// volumes returns a new map. Volumes with no name get one that is free, so that their problems reach the store.
func (l *listing) volumes() map[string]fingerprint.HostVolume {
	all := maps.Clone(l.named)
	for s := range l.problems {
		nameless, listed := l.lines[s]
		if !listed || nameless.name != "" {
			continue
		}
		id := nameless.volume.ID
		name := "unusable:" + id
		for attempt := 2; all[name] != (fingerprint.HostVolume{}); attempt++ {
			name = fmt.Sprintf("unusable:%s:%d", id, attempt)
		}
		all[name] = nameless.volume
	}
	return all
}

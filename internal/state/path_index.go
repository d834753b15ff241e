package state

import (
	"iter"
	"path"
	"slices"
	"strings"

	"github.com/berth/berth/internal/persist"
	"github.com/berth/berth/volume"
)

// nodePaths is the directories that the host volumes of one node have.
type nodePaths struct {
	directories persist.Tree[string, directory]   // by cleaned path
	listed      persist.Tree[string, pathListing] // by name
}

// PathUse is how whatever has one name on a node uses one directory.
type PathUse struct {
	Recorded bool // by a dynamic volume
	Reported bool // of a dynamic volume
	Static   bool // reported of a static volume
	Writable bool // reported of a static volume that is not read-only
	// These count a static volume's claims that hold: those that write, and those that ask for one writer.
	Writers, Exclusive int32
}

type directory struct {
	uses  persist.Tree[string, PathUse] // by name
	names useCounts
}

// useCounts counts names by how they use a directory.
type useCounts struct{ dynamic, writable, written, exclusive int32 }

func (c useCounts) plus(use PathUse, sign int32) useCounts {
	c.dynamic += sign * OneIf(use.Recorded || use.Reported)
	c.writable += sign * OneIf(use.Writable)
	c.written += sign * OneIf(use.Writers > 0)
	c.exclusive += sign * OneIf(use.Exclusive > 0)
	return c
}

// capped keeps all that a static volume can tell: whether there is a name other than its own.
func (c useCounts) capped() useCounts {
	return useCounts{min(c.dynamic, 1), min(c.writable, 2), min(c.written, 2), min(c.exclusive, 2)}
}

// pathListing is where a name's record and report put it. The paths are cleaned.
type pathListing struct {
	recorded, reported string
	static, writable   bool
}

// CleanPath returns a path in the form in which paths are compared. An empty one stays empty.
func CleanPath(p string) string {
	if p == "" {
		return ""
	}
	return path.Clean(p)
}

// listingOf works out where a name is on a node. A path on record counts even while the node is not known.
func (s *State) listingOf(node *NodeEntry, name string) (listing pathListing) {
	report := node.Row().Reports().HostVolumes[name]
	if key := node.Volumes.Find(name); key != nil {
		row := s.Volume(*key)
		listing.recorded = CleanPath(row.Status.Path)
		if report.IsOf(&row.Volume) {
			listing.reported = CleanPath(report.Path)
		}
	} else if report.ID == "" && report.Path != "" {
		listing = pathListing{reported: CleanPath(report.Path), static: true, writable: !report.ReadOnly}
	}
	return listing
}

// indexPaths brings up to date the directories that a name has on a node.
func (d *Draft) indexPaths(node nodeAt, name string) {
	paths := d.paths.Get(node.id)
	old, now := paths.listed.Get(name), d.listingOf(node.entry, name)
	if old == now {
		return
	}
	if old.static {
		d.touch(NameTopic(name)) // it may have shared its directory with another that one alloc asks for
	}
	paths.listed = paths.listed.SetOrDelete(name, now, now != pathListing{})
	d.paths = d.paths.SetOrDelete(node.id, paths, paths != nodePaths{})
	for _, dir := range slices.Compact([]string{old.recorded, old.reported, now.recorded, now.reported}) {
		d.changePathUse(node.id, dir, name, func(use *PathUse) {
			reported := dir == now.reported
			use.Recorded = dir == now.recorded
			use.Reported = reported && !now.static
			use.Static = reported && now.static
			use.Writable = reported && now.writable
		})
	}
}

// countStaticClaim counts a claim, which may be nil, into or out of the directory that it was granted.
func (d *Draft) countStaticClaim(c *ClaimRow, sign int32) {
	if c == nil || !c.Volume.Static() || !c.Phase.Holds() {
		return
	}
	d.changePathUse(c.Node, CleanPath(c.Path), c.Volume.Name, func(use *PathUse) {
		use.Writers += sign * OneIf(!c.ReadOnly)
		use.Exclusive += sign * OneIf(c.Usage().WantsOneWriter())
	})
}

func (d *Draft) changePathUse(node volume.NodeID, cleaned, name string, change func(*PathUse)) {
	if cleaned == "" {
		return
	}
	paths := d.paths.Get(node)
	dir := paths.directories.Get(cleaned)
	before, old := dir.names, dir.uses.Get(name)
	use := old
	change(&use)
	if use == old {
		return
	}
	dir.uses = dir.uses.SetOrDelete(name, use, use != PathUse{})
	dir.names = dir.names.plus(old, -1).plus(use, 1)
	paths.directories = paths.directories.SetOrDelete(cleaned, dir, dir.uses.Len() > 0)
	d.paths = d.paths.SetOrDelete(node, paths, paths != nodePaths{})

	if dir.names != before || use.Recorded != old.Recorded || use.Static != old.Static {
		d.disturbed.Paths = append(d.disturbed.Paths, NodePath{node, cleaned})
	}
	if dir.names.capped() == before.capped() {
		return
	}
	for other, use := range dir.uses.All() {
		if use.Static && other != name {
			d.indexCell(node, other)
		}
	}
}

// otherUses counts the names, other than a static volume's own, that use the directory at its path.
func (s *State) otherUses(ref volume.Ref, reportedPath string) useCounts {
	dir := s.paths.Get(ref.Node).directories.Get(CleanPath(reportedPath))
	return dir.names.plus(dir.uses.Get(ref.Name), -1)
}

// Overlap is one name's use of a directory that equals, holds or lies in another.
type Overlap struct {
	Name string
	PathUse
	Equal bool
}

// Overlaps yields every use of the directory at a cleaned path on a node, and every dynamic
// volume's use of one that holds it or lies in it.
func (s *State) Overlaps(node volume.NodeID, cleaned string) iter.Seq[Overlap] {
	return func(yield func(Overlap) bool) {
		if cleaned == "" {
			return
		}
		for at, dir := range overlapping(s.paths.Get(node).directories, cleaned) {
			equal := at == cleaned
			if !equal && dir.names.dynamic == 0 {
				continue
			}
			for name, use := range dir.uses.All() {
				if (equal || use.Recorded || use.Reported) && !yield(Overlap{name, use, equal}) {
					return
				}
			}
		}
	}
}

// HasDynamicOverlap reports whether any dynamic volume's directory on a node overlaps a cleaned path.
func (s *State) HasDynamicOverlap(node volume.NodeID, cleaned string) bool {
	for _, dir := range overlapping(s.paths.Get(node).directories, cleaned) {
		if dir.names.dynamic > 0 {
			return true
		}
	}
	return false
}

// overlapping yields the directories that equal, hold or lie in the one at a cleaned path.
func overlapping(all persist.Tree[string, directory], cleaned string) iter.Seq2[string, directory] {
	return func(yield func(string, directory) bool) {
		for end := len(cleaned); end >= 0; end = strings.LastIndexByte(cleaned[:end], '/') {
			at := cleaned[:max(end, 1)] // the root keeps its slash
			if dir := all.Find(at); dir != nil && !yield(at, *dir) {
				return
			}
			if at == "/" {
				break
			}
		}
		inside := strings.TrimSuffix(cleaned, "/") + "/"
		for at, dir := range all.From(inside) {
			if !strings.HasPrefix(at, inside) || at != cleaned && !yield(at, dir) {
				return
			}
		}
	}
}

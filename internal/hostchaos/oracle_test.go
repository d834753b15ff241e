//go:build unix

package hostchaos

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/hashicorp/go-set/v3"
	"github.com/shoenig/test/must"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/volume"
)

const tagFile = "tag.json"

// tag is a volume's contents: who wrote it last. An empty volume has the zero tag.
type tag struct {
	Replica claims.Replica
	Alloc   volume.AllocID
}

func (t tag) String() string {
	if t == (tag{}) {
		return "nothing"
	}
	return fmt.Sprintf("the data that %s of %s wrote", t.Alloc, label(t.Replica))
}

// moment orders what the oracle is told. Zero is never.
type moment int

// holding is a directory with data in it.
type holding struct {
	tag  tag
	node volume.NodeID
	path string
	// key and name are those of the volume through which the data was written.
	key  volume.Key
	name string

	deleted bool // it may go
	copied  bool // the volume was moved, and this is what stayed behind
	missing bool // its disk is away

	unadopted    bool // it was moved here, and its node has not yet reported it
	mayBeLost    bool // its loss was accepted while its node had no record of it, and it has not been reported since
	deregistered bool
	hidden       bool // a late fingerprint without it is the last that the store had

	arrival event // how it came to be the volume's, if not by being written there
	expiry  event // what its deletion is, if its volume is to go once no alloc uses it
	mustGo  bool  // with that volume
}

// residence is a volume's ID on one node.
type residence struct {
	node volume.NodeID
	id   string
}

func (h *holding) residence() residence { return residence{h.node, h.key.ID} }

// process is an alloc that runs.
type process struct {
	node volume.NodeID
	path string
}

// oracle knows what every directory holds, and what the operator has allowed. It never reads the store:
// it judges by what allocs find on the disk.
type oracle struct {
	t       *testing.T
	history *history
	now     moment

	holdings   map[string]*holding       // by path
	latest     map[claims.Replica]tag    // what each replica last wrote, unless that was given up
	unpinnedAt map[claims.Replica]moment // since then it may go to another volume
	disownedAt map[volume.Key]moment     // since then another replica of the namespace may take it
	placedAt   map[volume.AllocID]moment
	running    map[volume.AllocID]process
	// unrecorded holds the volumes whose node has lost its record, or has not adopted them yet.
	unrecorded *set.Set[residence]
}

func newOracle(t *testing.T, h *history) *oracle {
	return &oracle{
		t: t, history: h, holdings: map[string]*holding{}, latest: map[claims.Replica]tag{},
		unpinnedAt: map[claims.Replica]moment{}, placedAt: map[volume.AllocID]moment{}, running: map[volume.AllocID]process{},
		disownedAt: map[volume.Key]moment{}, unrecorded: set.New[residence](0),
	}
}

func (o *oracle) tick() moment {
	o.now++
	return o.now
}

func (o *oracle) read(dir string) tag {
	var found tag
	text, err := os.ReadFile(filepath.Join(dir, tagFile))
	if errors.Is(err, fs.ErrNotExist) {
		return found
	}
	must.NoError(o.t, err)
	must.NoError(o.t, json.Unmarshal(text, &found))
	return found
}

// start runs an alloc, which judges what it finds in its volume and then writes its own tag there.
func (o *oracle) start(replica claims.Replica, claim claims.Claim, name string) {
	o.history.note("%s of %s starts on %s at %s", claim.Alloc, label(replica), claim.Volume, claim.Path)
	for alloc, other := range o.running {
		if other.path == claim.Path {
			o.t.Fatalf("%s has two writers: %s and %s", claim.Path, alloc, claim.Alloc)
		}
	}
	if !exists(claim.Path) || o.lacksDisk(claim) {
		o.t.Fatalf("%s starts on %s, whose directory or disk is missing", claim.Alloc, claim.Path)
	}
	old := o.holdings[claim.Path]
	if old == nil {
		old = &holding{}
	}
	o.judge(replica, o.read(claim.Path), old)

	written := &holding{tag: tag{replica, claim.Alloc}, node: claim.Node, path: claim.Path, key: claim.Volume.Key, name: name}
	text, err := json.Marshal(written.tag)
	must.NoError(o.t, err)
	must.NoError(o.t, os.WriteFile(filepath.Join(claim.Path, tagFile), text, 0o600))

	// A placement uses up what was allowed before it, but not what was allowed since.
	placedAt := o.placedAt[claim.Alloc]
	if o.disownedAt[written.key] < placedAt {
		delete(o.disownedAt, written.key)
	}
	if o.unpinnedAt[replica] < placedAt {
		delete(o.unpinnedAt, replica)
	}
	o.giveUp(old)
	o.holdings[claim.Path] = written
	o.latest[replica] = written.tag
	o.running[claim.Alloc] = process{claim.Node, claim.Path}
}

// lacksDisk reports whether a claim's path had data whose disk is away. What another volume left there, and
// no replica needs, does not count: a new volume can be made at that path by a node that has no trace of it.
func (o *oracle) lacksDisk(claim claims.Claim) bool {
	if !o.isMissing(claim.Path) {
		return false
	}
	return o.holdings[claim.Path].key == claim.Volume.Key || o.isNeeded(claim.Path)
}

// judge fails the test unless a replica may start on what it has found.
func (o *oracle) judge(replica claims.Replica, found tag, h *holding) {
	latest, hasData := o.latest[replica]
	if hasData && found != latest && o.unpinnedAt[replica] == 0 {
		o.t.Fatalf("%s starts on %s, and not on %s", label(replica), found, latest)
	}
	switch {
	case found == tag{}:
		o.history.count(startedAfresh)
	case replica.Job == batchJob:
		o.t.Fatalf("%s starts on %s, and not on an empty volume", label(replica), found)
	case found.Replica == replica:
		o.history.count(startedOnItsData)
		if h.arrival != "" {
			o.history.count(h.arrival)
		}
	case found.Replica.Namespace == replica.Namespace && o.disownedAt[h.key] != 0:
		o.history.count(startedOnDisowned)
	default:
		o.t.Fatalf("%s starts on %s", label(replica), found)
	}
}

// checkDisk fails the test if a node has lost data that nobody deleted.
func (o *oracle) checkDisk(node volume.NodeID) {
	for _, h := range o.holdingsWhere(func(h *holding) bool { return h.node == node && !h.missing }) {
		if o.read(h.path) == h.tag {
			continue
		}
		if !h.deleted {
			o.t.Fatalf("%s has lost %s, which nobody deleted", h.path, h.tag)
		}
		if h.expiry != "" && o.running[h.tag.Alloc].path == h.path {
			o.t.Fatalf("%s has lost %s, which still runs", h.path, h.tag)
		}
		delete(o.holdings, h.path)
		o.history.count(cmp.Or(h.expiry, dataDeleted))
	}
}

func (o *oracle) holdingsWhere(match func(*holding) bool) []*holding {
	var all []*holding
	for _, path := range slices.Sorted(maps.Keys(o.holdings)) {
		all = append(all, o.holdings[path])
	}
	return where(all, match)
}

func (o *oracle) holdingsOf(v volume.Volume) []*holding {
	return o.holdingsWhere(func(h *holding) bool { return h.node == v.Spec.Node && h.key == v.Spec.Key() })
}

func (o *oracle) holdingsWithID(node volume.NodeID, id string) []*holding {
	return o.holdingsWhere(func(h *holding) bool { return h.node == node && h.key.ID == id })
}

func (o *oracle) isLatest(h *holding) bool { return !h.copied && o.latest[h.tag.Replica] == h.tag }

// giveUp lets the replica that needed this data start without it.
func (o *oracle) giveUp(h *holding) {
	if o.isLatest(h) {
		delete(o.latest, h.tag.Replica)
	}
}

// What the host and the operator may ask.

func (o *oracle) isRunning(alloc volume.AllocID) bool { return o.running[alloc] != process{} }

func (o *oracle) runsOn(alloc volume.AllocID, node volume.NodeID) bool {
	return o.running[alloc].node == node
}

func (o *oracle) holdsData(path string) bool { return o.holdings[path] != nil }

func (o *oracle) isMissing(path string) bool { return o.holdsData(path) && o.holdings[path].missing }

func (o *oracle) isNeeded(path string) bool { return o.holdsData(path) && o.isLatest(o.holdings[path]) }

func (o *oracle) isUnadopted(path string) bool {
	return o.holdsData(path) && o.holdings[path].unadopted
}

// expiredPaths returns where there is data that should have gone with the last alloc that used it.
func (o *oracle) expiredPaths() []string {
	var paths []string
	for _, h := range o.holdingsWhere(func(h *holding) bool { return h.mustGo && !o.isRunning(h.tag.Alloc) }) {
		paths = append(paths, h.path)
	}
	return paths
}

// neededData returns the data of the volume with an ID on a node, if a replica still needs it.
func (o *oracle) neededData(node volume.NodeID, id string) (holding, bool) {
	needed := where(o.holdingsWithID(node, id), o.isLatest)
	if len(needed) == 0 {
		return holding{}, false
	}
	return *needed[0], true
}

// What happens to allocs, disks and reports.

func (o *oracle) placed(alloc volume.AllocID) {
	if o.placedAt[alloc] == 0 {
		o.placedAt[alloc] = o.tick()
	}
}

func (o *oracle) exited(alloc volume.AllocID) { delete(o.running, alloc) }

func (o *oracle) allExited(node volume.NodeID) {
	maps.DeleteFunc(o.running, func(_ volume.AllocID, p process) bool { return p.node == node })
}

func (o *oracle) wentMissing(path string) {
	if !o.holdsData(path) {
		return
	}
	if h := o.holdings[path]; h.deleted || h.mayBeLost {
		o.giveUp(h)
		delete(o.holdings, path)
		return
	}
	o.holdings[path].missing = true
	o.history.count(dataWentMissing)
}

func (o *oracle) cameBack(path string) { o.holdings[path].missing = false }

func (o *oracle) recordLost(node volume.NodeID, id string) { o.unrecorded.Insert(residence{node, id}) }

func (o *oracle) reported(node fingerprint.Node) {
	for _, h := range o.holdingsWhere(func(h *holding) bool { return h.node == node.ID }) {
		h.hidden = false
		if !h.copied && h.isIn(node) {
			o.unrecorded.Remove(h.residence())
			h.unadopted = false
			h.mayBeLost = false
		}
		o.giveUpIfUnknown(h)
	}
}

func (o *oracle) reportedLate(node fingerprint.Node) {
	for _, h := range o.holdingsWhere(func(h *holding) bool { return h.node == node.ID }) {
		h.hidden = !h.isIn(node)
		o.giveUpIfUnknown(h)
	}
}

func (h *holding) isIn(node fingerprint.Node) bool {
	report := node.HostVolumes[h.name]
	return report.ID == h.key.ID && report.Path == h.path
}

// giveUpIfUnknown allows for data that the operator has told the store to forget, and of which no
// report can remind it.
func (o *oracle) giveUpIfUnknown(h *holding) {
	if h.deregistered && (o.unrecorded.Contains(h.residence()) || h.hidden) {
		o.giveUp(h)
	}
}

// What the operator allows.

func (o *oracle) unpinned(replica claims.Replica) { o.unpinnedAt[replica] = o.tick() }

func (o *oracle) unpinnedFrom(v volume.Volume) {
	for _, h := range where(o.holdingsOf(v), o.isLatest) {
		o.unpinned(h.tag.Replica)
	}
}

func (o *oracle) disowned(v volume.Volume) { o.disownedAt[v.Spec.Key()] = o.tick() }

func (o *oracle) deleted(v volume.Volume) {
	for _, h := range o.holdingsOf(v) {
		o.giveUp(h)
		h.deleted = true
		if h.missing {
			delete(o.holdings, h.path)
		}
	}
}

func (o *oracle) deletedWhenIdle(v volume.Volume, deletion event) {
	for _, h := range o.holdingsOf(v) {
		if !h.copied && h.path == v.Status.Path {
			h.expiry = deletion
			h.mustGo = !v.Status.Adopted // a plugin need not remove what it did not make
		}
	}
	o.deleted(v)
}

// deregistered also disowns, since the owner is part of the record that the store is told to forget.
func (o *oracle) deregistered(v volume.Volume) {
	o.disowned(v)
	for _, h := range o.holdingsOf(v) {
		h.deregistered = true
		o.giveUpIfUnknown(h)
	}
}

// registered gives data back to the replica that wrote it, and ends all that was allowed meanwhile.
func (o *oracle) registered(path string) {
	h := o.holdings[path]
	h.deregistered = false
	h.arrival = startedAfterReturn
	delete(o.unpinnedAt, h.tag.Replica)
	delete(o.disownedAt, h.key)
}

func (o *oracle) moved(from string, node volume.NodeID, to string) {
	if !o.holdsData(from) {
		return
	}
	arrived := *o.holdings[from]
	arrived.node = node
	arrived.path = to
	arrived.unadopted = true
	arrived.arrival = startedAfterMove
	o.holdings[to] = &arrived
	o.unrecorded.Insert(arrived.residence())
	o.holdings[from].copied = true
}

func (o *oracle) dismissed(node volume.NodeID, id string) {
	for _, h := range o.holdingsWithID(node, id) {
		o.giveUp(h)
	}
}

// lossAccepted gives up data only if it is missing, or goes missing before its node has recovered the
// volume. Data that is there must stay.
func (o *oracle) lossAccepted(v volume.Volume) {
	if h := o.holdings[v.Status.Path]; h != nil && o.unrecorded.Contains(h.residence()) {
		h.mayBeLost = true
	}
	if o.isMissing(v.Status.Path) {
		o.giveUp(o.holdings[v.Status.Path])
		delete(o.holdings, v.Status.Path)
		o.history.count(lossAccepted)
	}
}

// wiped records that the operator has removed an orphan's directory by hand.
func (o *oracle) wiped(path string) { delete(o.holdings, path) }

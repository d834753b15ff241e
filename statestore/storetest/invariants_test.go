package storetest

import (
	"iter"
	"slices"
	"testing"

	"github.com/shoenig/test/must"
	"pgregory.net/rapid"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

func TestInvariantsHoldAfterEveryCommand(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		store := statestore.New()
		for _, command := range Commands().Draw(t, "history") {
			if _, err := store.Apply(command); err == nil {
				must.NoError(t, CheckInvariants(store.View()))
			}
		}
	})
}

// busyCluster has one node. On the CSI volume db, the alloc old is stopping and being attached, and
// new waits. The alloc app has the host volume h1, and is pinned to it. The CSI volume idle is unused.
// There is one snapshot.
func busyCluster(t *testing.T, empty statestore.Backend) *statestore.Store {
	writer := volume.Capability{Access: volume.SingleNodeWriter}
	csi := func(id string) statestore.Command {
		return statestore.RegisterVolume{Spec: volume.Spec{Kind: volume.CSI, ID: id, ExternalID: id, Plugin: "ebs", Capabilities: []volume.Capability{writer}}}
	}
	place := func(id volume.AllocID, kind volume.Kind, source string) statestore.Command {
		request := volume.Request{Name: "r", Kind: kind, Source: source, Access: writer.Access, Sticky: kind == volume.Host}
		return statestore.Place{Node: "n1", Alloc: claims.Alloc{ID: id, Job: "job", Requests: []volume.Request{request}}}
	}
	store := statestore.NewOn(empty)
	_, err := store.Apply(
		statestore.PutNode{Node: fingerprint.Node{
			ID:             "n1",
			HostVolumes:    map[string]fingerprint.HostVolume{"data": {ID: "h1"}, "stray": {ID: "h9"}},
			HostPlugins:    map[volume.PluginID]fingerprint.HostPlugin{"mkdir": {Bytes: 2 * gib}},
			CSINodes:       map[volume.PluginID]fingerprint.CSINode{"ebs": {Healthy: true, AttachLimit: 2}},
			CSIControllers: map[volume.PluginID]fingerprint.CSIController{"ebs": {Healthy: true, Attaches: true}},
		}},
		statestore.CreateVolume{Spec: volume.Spec{Kind: volume.Host, ID: "h1", Name: "data", Node: "n1", Plugin: "mkdir", MinBytes: gib}},
		csi("db"), csi("idle"),
		statestore.RegisterSnapshot{Spec: volume.SnapshotSpec{ID: "backup", Plugin: "ebs", ExternalID: "snap1", Bytes: gib}},
		place("old", volume.CSI, "db"), statestore.Mount{Alloc: "old"}, statestore.Stop{Alloc: "old"},
		place("new", volume.CSI, "db"), place("app", volume.Host, "data"),
	)
	must.NoError(t, err)
	must.NoError(t, CheckInvariants(store.View()))
	return store
}

func TestEachInvariantCanFail(t *testing.T) {
	const (
		old, successor, app = 0, 1, 2 // claims
		db, h1, idle        = 0, 1, 2 // volumes
		create, attach      = 0, 1    // steps
	)
	twinOf := func(v statestore.VolumeInfo, namespace, id string) statestore.VolumeInfo {
		v.Spec.Namespace, v.Spec.ID = namespace, id
		return v
	}
	owe := func(f *facts, kind claims.StepKind, id string, node volume.NodeID) {
		f.steps = append(f.steps, claims.Step{Token: claims.Token{Kind: kind, Volume: volume.Key{ID: id}.Normalized(), Serial: 99}, Node: node})
	}
	view := busyCluster(t, statestore.MemDB()).View()
	for want, corrupt := range map[string]func(*facts){
		"the claims that hold db conflict":    func(f *facts) { f.claims[successor].Phase = claims.Granted },
		"the live claims on db conflict":      func(f *facts) { f.claims[old].Phase = claims.Granted },
		"of new is left waiting":              func(f *facts) { f.claims = f.claims[successor:] },
		"of app is left waiting":              func(f *facts) { f.claims[app].Phase = claims.Waiting },
		"shares its serial":                   func(f *facts) { f.claims[app].Serial = f.claims[old].Serial },
		"dates from a later index":            func(f *facts) { f.index = 0 },
		"outlived the fence":                  func(f *facts) { f.nodes[0].Fenced = true },
		"releasing with nothing to undo":      func(f *facts) { f.claims[app].Phase = claims.Releasing },
		"app is kept with no claims":          func(f *facts) { f.claims = f.claims[:app] },
		"old is on two nodes":                 func(f *facts) { f.claims[app].Alloc, f.claims[app].Node = "old", "n2" },
		"of new is not on the volume":         func(f *facts) { f.claims[successor].Volume.Key.ID = "idle" },
		"of app is not on the volume":         func(f *facts) { f.allocs[0].Namespace = "prod" },
		"of old is not on the volume":         func(f *facts) { f.claims[old].ReadOnly = true },
		"CanStart of new is true":             func(f *facts) { f.canStart["new"] = true },
		"WaitsFor of new":                     func(f *facts) { f.waits["new"][0].Reason = 0 },
		"has two pins":                        func(f *facts) { f.pins = append(f.pins, f.pins[0]) },
		"is pinned to db":                     func(f *facts) { f.pins[0].Volume.Key.ID = "db" },
		"the same key":                        func(f *facts) { f.volumes[idle].Spec.ID = "db" },
		"the same external ID":                func(f *facts) { f.volumes[idle].Status.ExternalID = "db" },
		"the same host volume ID":             func(f *facts) { f.volumes = append(f.volumes, twinOf(f.volumes[h1], "prod", "h1")) },
		"the same name on one node":           func(f *facts) { f.volumes = append(f.volumes, twinOf(f.volumes[h1], "prod", "h2")) },
		"h1 is ready, against":                func(f *facts) { f.nodes[0].Status = fingerprint.Down },
		"idle is pending, against":            func(f *facts) { f.volumes[idle].Status.State = volume.Pending },
		"failed with no message":              func(f *facts) { f.volumes[h1].Status.State = volume.Failed },
		"h1 owes several steps":               func(f *facts) { owe(f, claims.Adopt, "h1", "n1") },
		"idle is ready, and owes 1 create":    func(f *facts) { owe(f, claims.Create, "idle", "") },
		"idle is deleting, and owes 0 delete": func(f *facts) { f.volumes[idle].Status.State = volume.Deleting },
		"due with nothing to grow":            func(f *facts) { owe(f, claims.Expand, "idle", "") },
		"is wanted, but no step is due":       func(f *facts) { f.steps = f.steps[:attach] },
		"published, but a step is still due":  func(f *facts) { f.claims[old].Mount = claims.Published },
		"of db on n1 owes several steps":      func(f *facts) { owe(f, claims.Detach, "db", "n1") },
		"due with no claim that holds":        func(f *facts) { owe(f, claims.Attach, "idle", "n1") },
		"due on a fenced node":                func(f *facts) { f.nodes[0].Fenced = true },
		"due for no volume":                   func(f *facts) { owe(f, claims.Delete, "gone", "") },
		"shares its token":                    func(f *facts) { f.steps[attach].Token.Serial = f.steps[create].Token.Serial },
		"StepsOnNode n1":                      func(f *facts) { f.stepsOn["n1"] = nil },
		"the plugin totals":                   func(f *facts) { delete(f.nodes[0].Fingerprint.CSIControllers, "ebs") },
		"the use of ebs on n1":                func(f *facts) { f.claims[successor].Phase = claims.Stopping },
		"the use of mkdir on n1":              func(f *facts) { f.volumes[h1].Status.Bytes = 2 * gib },
		"waiting claims of db differ":         func(f *facts) { f.volumes[db].Writers++ },
		"ClaimsOnVolume db":                   func(f *facts) { slices.Reverse(f.onVolume[f.volumes[db].Spec.Key()]) },
		"ClaimsOnNode n1":                     func(f *facts) { f.onNode["n1"] = nil },
		"the orphans are []":                  func(f *facts) { f.orphans = nil },
		"in doubt for no reason":              func(f *facts) { f.claims[app].DataInDoubt = true },
		"due with no writer's mount":          func(f *facts) { owe(f, claims.ExpandNode, "db", "n1") },
		"has outlived its claims":             func(f *facts) { f.attachments[0].Node = "n2" },
		"mounted with no attachment":          func(f *facts) { f.attachments = nil },
		"is offered to a controller":          func(f *facts) { f.controllers[f.steps[create].Token] = nodeIDs },
		"is not offered to its home":          func(f *facts) { f.steps[attach].Volume.Status.Home.Node = "n2" },
		"away from its home": func(f *facts) {
			f.steps[attach].Volume.Status.Home = volume.Home{Node: "n2", Segments: volume.Segments{machineSegment: "i-n2"}}
		},
		"being undone under a mount": func(f *facts) {
			f.attachments[0].At = claims.Detach
			f.claims[old].Mount = claims.Published
		},
		"n1 is the same machine": func(f *facts) {
			owe(f, claims.Detach, "db", "n2")
			f.steps[len(f.steps)-1].ExternalNodeID = "i-n1"
			f.attachments[0].ExternalNodeID = "i-n1"
		},
		"offline, and due while a claim holds": func(f *facts) {
			owe(f, claims.Expand, "db", "")
			f.totals["ebs"] = fingerprint.Totals{Expanding: 1}
		},
		"idle is idle, and is not being": func(f *facts) { f.volumes[idle].Status.DeleteWhenIdle = true },
		"reclaimed, and has no owner":    func(f *facts) { f.volumes[idle].Status.Reclaim = true },
		"has no mutable parameters":      func(f *facts) { owe(f, claims.Modify, "idle", "") },
		"of idle are not in force":       func(f *facts) { f.volumes[idle].Spec.MutableParameters = map[string]string{"iops": "1"} },
		"have one external ID":           func(f *facts) { f.snapshots = append(f.snapshots, f.snapshots[0]) },
		"backup is pending, against":     func(f *facts) { f.snapshots[0].Status.State = volume.SnapshotPending },
		"backup is cut, and owes []":     func(f *facts) { f.snapshots[0].Status.State = volume.SnapshotCut },
		"due for no snapshot":            func(f *facts) { f.steps[attach].Snapshot = &f.snapshots[0] },
		"the consumptions are":           func(f *facts) { f.snapshots[0].Status.Bytes++ },
		"the namespaces consume":         func(f *facts) { f.consumedBy = nil },
		"reserve 1 bytes":                func(f *facts) { f.pools = []statestore.PoolInfo{{Plugin: "ebs", Reserved: 1}} },
		"a report from a later index":    func(f *facts) { f.pools = []statestore.PoolInfo{{Plugin: "ebs", AsOf: 99}} },
		"the totals of volumes":          func(f *facts) { f.dashboard.Volumes[volume.Failed]++ },
		"the totals of snapshots":        func(f *facts) { f.snapshots = nil },
		"the totals of claims":           func(f *facts) { f.dashboard.Claims[claims.Waiting]-- },
		"the totals of steps":            func(f *facts) { f.steps[attach].Failure.Message = "timed out" },
		"of app is not in doubt": func(f *facts) {
			f.nodes[0].Fingerprint.HostVolumes["data"] = fingerprint.HostVolume{ID: "h1", Problem: missingDisk}
			f.volumes[h1].Status.State = volume.Unavailable
		},
		"has outlived its orphan":       func(f *facts) { f.dismissals = []statestore.DismissOrphan{{Node: "n1", Name: "data", ID: "h1"}} },
		"app has ended, and has claims": func(f *facts) { f.ended = []volume.AllocID{"app"} },
		"unavailable with no message":   func(f *facts) { f.volumes[idle].Status.State = volume.Unavailable },
		"Owner of h1 differs":           func(f *facts) { f.volumes[h1].Status.Owner.Index++ },
		"the owner of h1 has no job":    func(f *facts) { f.owners[f.pins[0].Volume] = claims.Replica{} },
		"owned from another namespace":  func(f *facts) { f.owners[f.pins[0].Volume] = claims.Replica{Namespace: "prod", Job: "job"} },
		"OwnedByJob job":                func(f *facts) { f.ownedBy[jobOf(f.pins[0].Replica)] = nil },
		"of app writes the data of":     func(f *facts) { f.allocs[0].Index++ },
	} {
		t.Run(want, func(t *testing.T) {
			f := gather(view)
			corrupt(f)
			must.ErrorContains(t, f.check(), want)
		})
	}
}

func TestAVolumeIsReadyOnlyOnceItsNodeReportsThePathToAdopt(t *testing.T) {
	store := statestore.New()
	_, err := store.Apply(
		statestore.PutNode{Node: fingerprint.Node{ID: "n1", HostVolumes: map[string]fingerprint.HostVolume{"data": {ID: "h1", Path: "/left-behind"}}}},
		statestore.RegisterVolume{Spec: volume.Spec{Kind: volume.Host, ID: "h1", Name: "data", Node: "n1", Path: "/wanted"}},
	)
	must.NoError(t, err)
	must.NoError(t, CheckInvariants(store.View()))

	f := gather(store.View())
	f.volumes[0].Status.State = volume.Ready
	must.ErrorContains(t, f.check(), "h1 is ready, against")
}

func TestAVolumeIsReadyOnlyOnAGoodReport(t *testing.T) {
	view := busyCluster(t, statestore.MemDB()).View()
	for name, report := range map[string]fingerprint.HostVolume{
		"another namespace's":    {ID: "h1", Namespace: "prod"},
		"another incarnation's":  {ID: "h1", Incarnation: 99},
		"a problem":              {ID: "h1", Problem: missingDisk},
		"a static volume's path": {ID: "h1", Path: "/srv/logs/"},
	} {
		t.Run(name, func(t *testing.T) {
			f := gather(view)
			f.nodes[0].Fingerprint.HostVolumes["logs"] = fingerprint.HostVolume{Path: "/srv/logs"}
			must.NoError(t, f.check())
			f.nodes[0].Fingerprint.HostVolumes["data"] = report
			must.ErrorContains(t, f.check(), "h1 is ready, against")
		})
	}
}

func TestAStateOfTheFirstReleaseIsHeldToItsOwnRules(t *testing.T) {
	store := statestore.New()
	_, err := store.Apply(
		statestore.PutNode{Node: fingerprint.Node{ID: "n1", HostVolumes: map[string]fingerprint.HostVolume{
			"data":  {ID: "h1", Path: "/disk"},
			"cache": {ID: "h2", Path: "/disk"},
		}}},
		statestore.RegisterVolume{Spec: volume.Spec{Kind: volume.Host, ID: "h1", Name: "data", Node: "n1", Path: "/disk"}},
		statestore.RegisterVolume{Spec: volume.Spec{Kind: volume.Host, ID: "h2", Name: "cache", Node: "n1", Path: "/disk"}},
		statestore.Format1{},
	)
	must.NoError(t, err)
	must.NoError(t, CheckInvariants(store.View()))

	_, err = store.Apply()
	must.NoError(t, err)
	must.NoError(t, CheckInvariants(store.View()))
	must.False(t, gather(store.View()).firstRules)
}

// lossyBackend loses the row under one key, behind the store's back.
type lossyBackend struct {
	statestore.Backend
	lost *string
	keys *[]string
}

func (l lossyBackend) With(changes []statestore.Change) (statestore.Backend, error) {
	next, err := l.Backend.With(changes)
	for _, change := range changes {
		*l.keys = append(*l.keys, change.Key)
	}
	return lossyBackend{next, l.lost, l.keys}, err
}

func (l lossyBackend) Scan(from string) iter.Seq2[string, statestore.Row] {
	return func(yield func(string, statestore.Row) bool) {
		for key, row := range l.Backend.Scan(from) {
			if key != *l.lost && !yield(key, row) {
				return
			}
		}
	}
}

func TestCheckInvariantsMissesNoLostRow(t *testing.T) {
	var lost string
	var keys []string
	view := busyCluster(t, lossyBackend{statestore.MemDB(), &lost, &keys}).View()
	must.SliceNotEmpty(t, keys)
	for _, lost = range keys {
		must.Error(t, CheckInvariants(view), must.Sprintf("without the row %q", lost))
	}
}

func TestCheckInvariantsRefusesNil(t *testing.T) { must.Error(t, CheckInvariants(nil)) }

// The kit's sharing table and the store's are written apart, so each checks the other.
func TestTheSharingTablesAgree(t *testing.T) {
	for kind, modes := range map[volume.Kind][]volume.AccessMode{volume.CSI: csiModes, volume.Host: hostModes} {
		var all []claims.Claim
		for _, mode := range modes {
			for variant := range 8 {
				c := claims.Claim{Kind: kind, Node: "n1", ReadOnly: mode.ReaderOnly() || variant&1 != 0}
				c.Capability = volume.Capability{Access: mode, Attachment: volume.AttachmentMode(variant >> 1 & 1)}
				if c.Sticky = variant&4 != 0 && kind == volume.Host; variant&4 != 0 && kind == volume.CSI {
					c.Node = "n2"
				}
				all = append(all, c)
			}
		}
		for _, first := range all {
			var tally claims.Tally
			tally.Add(&first)
			for _, second := range all {
				identical(t, "the verdicts", tally.Admits(&second), sound([]claims.Claim{first, second}))
			}
		}
	}
}

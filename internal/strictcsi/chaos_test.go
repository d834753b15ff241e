package strictcsi_test

import (
	"flag"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/shoenig/test/must"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/internal/strictcsi"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

const (
	quickSeeds    = 20
	eventsPerSeed = 300
)

var seeds = flag.Int("seeds", quickSeeds, "how many seeds TestChaos runs")

// milestones must each be reached by some seed, as must each event.
var milestones = []string{
	"CreateVolume", "DeleteVolume", "ControllerExpandVolume", "ControllerPublishVolume", "ControllerUnpublishVolume",
	"NodeStageVolume", "NodeUnstageVolume", "NodePublishVolume", "NodeUnpublishVolume", "NodeExpandVolume",
	"failed call", "lost reply", "hung call", "refused call", "lost report", "lost acknowledgement",
	"start on berth's mount", "start on the host's mount", "full pool", "growth refused in use",
	"grown offline", "served at home", "served", "reuse after a rename",
	"CreateSnapshot", "DeleteSnapshot", "ControllerModifyVolume", "copy of a volume", "copy of a snapshot",
	"gone: deleted", "gone: scratch", "gone: reclaimed", "kept after retirement",
}

// A seed fixes the plugin's features and the dice. The runner's jitter and the order of goroutines
// still vary, so a failure prints the plugin's history.
func TestChaos(t *testing.T) {
	totals := map[string]int{}
	ran := 0
	for seed := range *seeds {
		t.Run(strconv.Itoa(seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				for what, n := range runChaos(t, uint64(seed)) {
					totals[what] += n
				}
			})
			ran++
		})
	}
	t.Logf("%d seeds: %v", ran, totals)
	if ran < quickSeeds {
		return
	}
	for _, what := range slices.AppendSeq(slices.Clone(milestones), maps.Keys(events)) {
		must.Positive(t, totals[what], must.Sprintf("no run had a %q", what))
	}
}

// chaos is the users and the misfortunes of a cluster.
type chaos struct {
	*cluster
	dice *rand.Rand
}

func drawLayout(dice *rand.Rand) layout {
	mostly := func() bool { return dice.IntN(4) > 0 }
	half := func() bool { return dice.IntN(2) > 0 }
	l := layout{
		Features: strictcsi.Features{
			Attaches:            mostly(),
			AttachesReadOnly:    mostly(),
			Stages:              mostly(),
			ExpandsOnline:       half(),
			ExpandsOnNodes:      mostly(),
			HidesExpansion:      half(),
			Clones:              mostly(),
			Snapshots:           mostly(),
			SnapshotPolls:       dice.IntN(3),
			SnapshotsNeedSource: !mostly(),
			Modifies:            mostly(),
			ReportsCapacity:     half(),
			SingleNodeModes:     mostly(),
			Zonal:               !mostly(),
			Local:               !mostly(),
			LosesAttachments:    half(),
			AttachLimit:         dice.IntN(4),
			PoolBytes:           pick[int64](dice, 0, 4, 10) * volumeBytes,
		},
		Controllers: 1 + dice.IntN(3),
	}
	if l.Local {
		l.Zonal = true
		l.Controllers = len(l.zones())
	}
	return l
}

func runChaos(t *testing.T, seed uint64) map[string]int {
	dice := rand.New(rand.NewPCG(seed, 0))
	luck := rand.New(rand.NewPCG(seed, 1))
	c := &chaos{cluster: newCluster(t, drawLayout(dice), luck), dice: dice}

	var deck []string
	for _, name := range slices.Sorted(maps.Keys(events)) {
		deck = append(deck, slices.Repeat([]string{name}, events[name].weight)...)
	}
	c.locked(func() { c.faulty = true })
	for range eventsPerSeed {
		name := pick(dice, deck...)
		if events[name].happen(c) {
			c.count(name)
		}
		c.pass(time.Duration(dice.IntN(3000)) * time.Millisecond)
		c.startWorkloads()
		c.requireNothingLost()
	}

	c.settle()
	c.startWorkloads()
	c.requireGrantedAreServed()
	c.underFaults(c.releaseAll)
	c.requireDoomedAreGone()
	c.requireSnapshotsAreReady()
	c.requireVolumesAreUsable()
	c.deleteAll()
	c.requireNothingLeft()

	c.stopRunner()
	log := c.log.String()
	must.StrNotContains(t, log, password)
	must.StrNotContains(t, log, mountSecret)
	c.counts["full pool"] = strings.Count(log, "the pool is full")
	c.counts["growth refused in use"] = strings.Count(log, "the volume is in use")
	return c.counts
}

// underFaults does something, lets faults and a restart strike the steps that follow, and then settles.
func (c *chaos) underFaults(do func()) {
	c.locked(func() { c.faulty = true })
	do()
	c.pass(3 * time.Second)
	c.restartFromSnapshot()
	c.pass(10 * time.Second)
	c.settle()
}

func (c *chaos) releaseAll() {
	for _, alloc := range c.allocs() {
		c.release(alloc.ID)
	}
}

// deleteAll takes several rounds, since a copy that is still to be made holds its source.
func (c *chaos) deleteAll() {
	const rounds = 3
	for round := 0; round < rounds && len(c.externalIDs()) > 0; round++ {
		c.underFaults(func() {
			for _, v := range c.volumes() {
				c.tryDelete(v, false)
			}
			for _, s := range c.snapshots() {
				c.tryDeleteSnapshot(s)
			}
		})
	}
}

// requireSnapshotsAreReady is what must hold once no step is due.
func (c *chaos) requireSnapshotsAreReady() {
	for _, s := range c.snapshots() {
		must.Eq(c.t, volume.SnapshotReady, s.Status.State)
		source, _ := c.plugin.Source(s.Status.ExternalID)
		must.Eq(c.t, s.Status.SourceExternalID, source)
	}
}

// requireGrantedAreServed is what must hold once no step is due.
func (c *chaos) requireGrantedAreServed() {
	view := c.store.View()
	for _, v := range c.volumes() {
		for _, claim := range view.ClaimsOnVolume(v.Spec.Key()) {
			must.NotEq(c.t, claims.Releasing, claim.Phase)
			if claim.Phase == claims.Waiting {
				must.SliceNotEmpty(c.t, view.WaitsFor(claim.Alloc))
				continue
			}
			if claim.Mount == claims.Unmanaged {
				continue
			}
			mount := c.mountOf(view, claim)
			switch {
			case claim.ReadOnly: // only a writer's mount can grow a file system
			case c.layout.ExpandsOnline:
				must.GreaterEq(c.t, v.Spec.MinBytes, mount.Bytes)
			default:
				must.GreaterEq(c.t, v.Status.Bytes, mount.Bytes)
			}
		}
	}
}

// requireVolumesAreUsable is the proof of progress. Once all claims have gone, each volume that was made
// has its full size, and a new alloc starts on it.
func (c *chaos) requireVolumesAreUsable() {
	must.SliceEmpty(c.t, c.allocs())
	for _, v := range c.volumes() {
		if v.Status.State == volume.Failed {
			continue
		}
		must.GreaterEq(c.t, v.Spec.MinBytes, c.plugin.Capacity(v.Status.ExternalID))
		source, _ := c.plugin.Source(v.Status.ExternalID)
		must.Eq(c.t, v.Spec.CloneID+v.Spec.SnapshotID, source)
		c.requireModified(v)
		if source == "" && v.Spec.MinBytes > volumeBytes+1 && !c.layout.ExpandsOnline {
			c.count("grown offline")
		}
		c.requireUsable(v)
	}
}

func (c *chaos) requireUsable(v statestore.VolumeInfo) {
	alloc := claims.Alloc{
		ID:        volume.AllocID(c.newName("a")),
		Namespace: v.Spec.Namespace,
		Requests:  []volume.Request{c.requestFor("last", v)},
	}
	placed := slices.ContainsFunc(c.machines, func(m *machine) bool {
		return c.try(statestore.Place{Alloc: alloc, Node: m.node}, statestore.Mount{Alloc: alloc.ID})
	})
	must.True(c.t, placed, must.Sprintf("no node can use %s", v.Spec.Key()))
	c.settle()
	must.True(c.t, c.store.View().CanStart(alloc.ID))
	c.requireGrantedAreServed()
	c.release(alloc.ID)
	c.settle()
	c.count("served")
	if c.layout.Local {
		c.count("served at home")
	}
}

func (c *chaos) requireNothingLeft() {
	must.SliceEmpty(c.t, c.plugin.Remains())
	must.SliceEmpty(c.t, c.allocs())
	must.SliceEmpty(c.t, c.volumes())
	must.SliceEmpty(c.t, c.snapshots())
	for _, m := range c.machines {
		must.False(c.t, c.store.View().PluginNeeded(m.node, pluginID))
		left, err := filepath.Glob(filepath.Join(m.dir, "*", "*"))
		must.NoError(c.t, err)
		must.SliceEmpty(c.t, left, must.Sprint("directories left: ", left))
	}
}

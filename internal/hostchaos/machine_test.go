//go:build unix

package hostchaos

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	"github.com/shoenig/test/must"

	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
	"github.com/berth/berth/volume/hostplugin"
)

// bootsRemembered is how many boots before a node's present one the store can tell.
const bootsRemembered = 8

var errLost = errors.New("the message was lost")

// machine is a node. Its agent is the process that has the [hostplugin.Node]; allocs outlive that, but
// not a power cut.
type machine struct {
	id    volume.NodeID
	dir   string
	agent *hostplugin.Node // nil while it is dead
	boot  int
	// announced says that the store has had a report from this agent, which starts no alloc until then.
	announced bool
	// bootsHeard lists the boots from which the store has had a report.
	bootsHeard []int
	// dieAnnouncing kills the agent when it next announces.
	dieAnnouncing bool
	// away holds, by path, where each directory of a missing disk is kept.
	away map[string]string
	// damages counts, by volume ID, how often its record was lost or corrupted.
	damages map[string]int
}

func newMachine(t *testing.T, id volume.NodeID, dir string) *machine {
	m := &machine{id: id, dir: dir, away: map[string]string{}, damages: map[string]int{}}
	must.NoError(t, os.MkdirAll(m.importsDir(), 0o755))
	return m
}

func (m *machine) stateDir() string   { return filepath.Join(m.dir, "state") }
func (m *machine) volumesDir() string { return filepath.Join(m.dir, "volumes") }

// importsDir is where the operator puts the copy of a volume that is moved here.
func (m *machine) importsDir() string { return filepath.Join(m.dir, "imports") }

func (m *machine) recordFile(id string) string {
	return filepath.Join(m.stateDir(), "volume-"+id+".json")
}

func (m *machine) isUp() bool   { return m.agent != nil }
func (m *machine) isDown() bool { return m.agent == nil }

func (f *fleet) startSomeMachine() {
	withOneOf(f, where(f.machines, (*machine).isDown), f.startMachine)
}

func (f *fleet) startMachine(m *machine) {
	if m.isUp() {
		return
	}
	f.history.note("%s starts its agent in boot %d", m.id, m.boot)
	agent, err := hostplugin.Open(f.t.Context(), hostplugin.Config{
		NodeID: m.id, StateDir: m.stateDir(), VolumesDir: m.volumesDir(), PluginDir: f.pluginDir,
		Announce: func(_ context.Context, report hostplugin.Report) error { return f.announce(m, report) },
	})
	must.NoError(f.t, err)
	m.agent = agent
	f.oracle.checkDisk(m.id)
	f.rejoin(m)
}

// rejoin announces a machine, and lifts its fence if it has one. Only a machine that has lost power is
// ever fenced, so none of its old allocs runs.
func (f *fleet) rejoin(m *machine) {
	_ = m.agent.Announce(f.t.Context()) // the next heartbeat tries again
	node := f.view().Node(m.id)
	if node.Fenced {
		f.send(message{
			text:     fmt.Sprintf("unfence %s in epoch %d", m.id, node.Epoch),
			commands: batch(statestore.UnfenceNode{Node: m.id, Epoch: &node.Epoch}),
		})
	}
}

func (f *fleet) heartbeatOfSomeMachine() {
	withOneOf(f, where(f.machines, (*machine).isUp), f.heartbeat)
}

func (f *fleet) heartbeat(m *machine) {
	err := m.agent.Refresh(f.t.Context())
	f.history.noteResult(err, "%s refreshes", m.id)
	f.oracle.checkDisk(m.id)
	f.rejoin(m)
}

// announce takes a machine's report to the store, and perhaps again later.
func (f *fleet) announce(m *machine, report hostplugin.Report) error {
	if m.dieAnnouncing || f.faultOneIn(15) {
		return errLost
	}
	boot := m.boot
	node := fingerprint.Node{ID: m.id, BootID: strconv.Itoa(boot), HostVolumes: report.HostVolumes, HostPlugins: report.HostPlugins}
	put := message{text: describe(node), commands: batch(statestore.PutNode{Node: node})}
	must.NoError(f.t, f.commit(put))
	f.oracle.reported(node)
	m.announced = true
	m.bootsHeard = slices.Compact(append(m.bootsHeard, boot))

	if f.faultOneIn(5) {
		put.accepted = func(*statestore.View) {
			f.history.count(lateFingerprint)
			f.oracle.reportedLate(node)
		}
		heard := len(m.bootsHeard)
		f.sendLate(put, func() bool { return len(m.bootsHeard) > heard+bootsRemembered })
	}
	return nil
}

func describe(node fingerprint.Node) string {
	text := fmt.Sprintf("%s reports in boot %s:", node.ID, node.BootID)
	for _, name := range slices.Sorted(maps.Keys(node.HostVolumes)) {
		v := node.HostVolumes[name]
		text += fmt.Sprintf(" %s=%s/%s#%d", name, v.Namespace, v.ID, v.Incarnation)
		if v.Problem != "" {
			text += "(problem)"
		}
	}
	return text
}

func (f *fleet) stopAgent(m *machine) {
	if m.isUp() {
		must.NoError(f.t, m.agent.Close())
	}
	m.agent = nil
	m.announced = false
	m.dieAnnouncing = false
}

func (f *fleet) killSomeAgent() { f.killAgent(pick(f, f.machines)) }

// killAgent can stand for a kill between calls because closing a node writes nothing.
func (f *fleet) killAgent(m *machine) {
	f.history.note("%s's agent is killed", m.id)
	f.stopAgent(m)
}

// cutPowerOfSomeMachine ends a machine's allocs. The host may fence it, and it may lose its disk.
func (f *fleet) cutPowerOfSomeMachine() {
	m := pick(f, f.machines)
	f.history.note("%s loses power", m.id)
	f.stopAgent(m)
	m.boot++
	for _, w := range f.workloads {
		if f.oracle.runsOn(w.wanted, m.id) {
			w.wanted = ""
		}
	}
	f.oracle.allExited(m.id)
	if f.oneIn(2) {
		f.loseDisk(m)
	}
	if f.oneIn(2) {
		epoch := f.view().Node(m.id).Epoch
		fence := message{
			text:     fmt.Sprintf("fence %s in epoch %d", m.id, epoch),
			commands: batch(statestore.FenceNode{Node: m.id, Epoch: epoch}),
		}
		must.NoError(f.t, f.commit(fence))
		f.sendLate(fence, nil)
	}
}

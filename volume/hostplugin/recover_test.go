//go:build unix

package hostplugin

import (
	"bytes"
	"encoding/json"
	"hash/crc32"
	"os"
	"testing"

	"github.com/shoenig/test/must"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

var (
	recoverIt  = statestore.RecoverVolume{Volume: theVolume}
	acceptLoss = statestore.RecoverVolume{Volume: theVolume, AcceptLoss: true}
)

func (r *rig) move(from, to string) { must.NoError(r.t, os.Rename(r.path(from), r.path(to))) }

func (r *rig) remove(path string) { must.NoError(r.t, os.RemoveAll(r.path(path))) }

func TestMissingDiskIsNotMadeUpFor(t *testing.T) {
	forEachOrigin(t, func(c *cluster, _ volume.PluginID) {
		c.calls()
		c.move("volumes", "away")
		c.reboot()
		c.isNotReady("does not exist")
		c.repeatSteps()
		c.submit(recoverIt)
		c.isNotReady("does not exist")
		must.Eq(c.t, "", c.list("volumes")+c.calls())

		c.remove("volumes")
		c.move("away", "volumes")
		c.refresh()
		c.hasItsData()
	})
}

func TestAnotherDirectoryIsNotTheVolumeUntilAnOperatorSaysSo(t *testing.T) {
	forEachOrigin(t, func(c *cluster, _ volume.PluginID) {
		c.remove("volumes/Vol")
		c.mkdir("volumes/Vol")
		c.refresh()
		c.isNotReady("is an empty directory")

		c.write("volumes/Vol/file", "kept", 0o600)
		c.repeatSteps()
		c.reboot()
		c.isNotReady("if that is its data, recover the volume")
		c.submit(recoverIt)
		c.reboot()
		c.hasItsData()
	})
}

func TestVolumeThatItsUserEmptiedStaysReady(t *testing.T) {
	forEachOrigin(t, func(c *cluster, _ volume.PluginID) {
		c.refresh()
		c.remove("volumes/Vol/file")
		c.reboot()
		c.isReady()
		must.Eq(c.t, "", c.list("volumes/Vol"))
	})
}

func TestALossIsAcceptedOnce(t *testing.T) {
	forEachOrigin(t, func(c *cluster, plugin volume.PluginID) {
		lose := func() {
			c.remove("volumes/Vol")
			if plugin == "" {
				c.mkdir("volumes/Vol")
			}
			c.refresh()
		}
		lose()
		c.submit(recoverIt)
		c.isNotReady("accept the loss")
		c.submit(acceptLoss)
		c.reboot()
		c.isReady()
		must.Eq(c.t, c.status().Incarnation, c.Report().HostVolumes["data"].Incarnation)

		lose()
		c.repeatSteps()
		c.isNotReady("accept the loss")
	})
}

func TestLostOrCorruptRecordIsRecoveredUnderAClaim(t *testing.T) {
	const file = "state/volume-vol.json"
	forEachOrigin(t, func(c *cluster, plugin volume.PluginID) {
		request := volume.Request{Name: "r", Kind: volume.Host, Source: "data"}
		c.submit(statestore.Place{Alloc: claims.Alloc{ID: "a", Requests: []volume.Request{request}}, Node: "n1"})
		half := c.read(file)[:100]
		c.write(file, half, 0o600)
		c.reboot()
		c.repeatSteps()
		c.isNotReady("recover the volume, or repair or remove the file")
		c.submit(recoverIt)
		c.hasItsData()
		must.Eq(c.t, half, c.read(file+asideSuffix))

		c.remove(file)
		c.reboot()
		must.Eq(c.t, volume.Unavailable, c.status().State)
		c.submit(recoverIt)
		c.hasItsData()

		// It is still its plugin's to bring back and to delete.
		c.calls()
		c.reboot()
		c.submit(statestore.Release{Alloc: "a"}, statestore.DeleteVolume{Volume: theVolume})
		must.Eq(c.t, map[volume.PluginID]string{"disk": "create Vol 10, delete Vol", "": "Vol"}[plugin], c.calls()+c.list("volumes"))
	})
}

func TestWithItsRecordLostAnEmptyVolumeIsALoss(t *testing.T) {
	forEachOrigin(t, func(c *cluster, _ volume.PluginID) {
		c.remove("state/volume-vol.json")
		c.remove("volumes/Vol/file")
		c.reboot()
		c.submit(recoverIt)
		c.isNotReady("is an empty directory")
		c.submit(recoverIt)
		c.isNotReady("is an empty directory")
		c.submit(acceptLoss)
		c.isNotReady("accepts the loss when it is retried")
		c.submit()
		c.isReady()
	})
}

// loseAll takes away theVolume's record and its data, and leaves a bare mount point.
func (c *cluster) loseAll() {
	c.remove("state/volume-vol.json")
	c.remove("volumes/Vol")
	c.mkdir("volumes/Vol")
	c.reboot()
}

func TestLateStepAcceptsNoSecondLossWhenTheRecordIsGoneToo(t *testing.T) {
	forEachOrigin(t, func(c *cluster, _ volume.PluginID) {
		c.taken = nil
		c.loseAll()
		c.submit(acceptLoss)
		c.submit()
		c.isReady()

		c.loseAll()
		c.repeatSteps()
		c.repeatSteps()
		must.Eq(c.t, volume.Unavailable, c.status().State)
		c.reports()
	})
}

func TestStepThatIsStillDueAcceptsNoSecondLoss(t *testing.T) {
	forEachOrigin(t, func(c *cluster, _ volume.PluginID) {
		c.loseAll()
		c.submit(acceptLoss)
		for step := range c.store.View().Steps() {
			must.NoError(c.t, c.try(step)) // the store never hears of the outcome
		}
		c.isReady()

		c.loseAll()
		c.submit()
		c.submit()
		c.isNotReady("is an empty directory")
	})
}

func TestRecordOfALaterReleaseIsNotReplaced(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	c.provide(Mkdir)
	const later = `{"version": 99, "record": {"id": "Vol"}}`
	c.write("state/volume-vol.json", later, 0o600)
	c.reboot()
	c.submit(recoverIt)
	c.isNotReady("it has version 99")
	must.Eq(t, later, c.read("state/volume-vol.json"))
}

func TestOrphanRegisteredAgainAndMovedOnItsNode(t *testing.T) {
	forEachOrigin(t, func(c *cluster, plugin volume.PluginID) {
		c.submit(statestore.DeregisterVolume{Volume: theVolume})
		spec := c.spec(plugin)
		spec.Path = c.path("volumes/Vol")
		c.submit(statestore.RegisterVolume{Spec: spec})
		c.hasItsData()

		c.submit(statestore.MoveVolume{Volume: theVolume, Node: "n1", Path: c.mkdir("copy")})
		c.repeatSteps()
		c.reboot()
		c.isReady()
		want := fingerprint.HostVolume{Path: c.path("copy"), ID: "Vol", Namespace: "default", Incarnation: c.status().Incarnation}
		must.Eq(c.t, want, c.Report().HostVolumes["data"])
	})
}

func TestGrowthDoesNotReplaceLostData(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	v := r.do(claims.Create, r.volume("v", "data", "disk"))
	r.remove("volumes/v")
	r.failsForGood(claims.Expand, v, "does not exist")
	r.failsForGood(claims.Create, r.volume("v", "data", "disk"), "does not exist")
	r.reports()
	must.Eq(t, "create v 10", r.calls()+r.list("volumes"))
}

func TestWithoutIdentitiesAFilledVolumeMayNotTurnEmpty(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	c.examine = func(path string) sighting {
		found := examine(path)
		found.identity = identity{}
		return found
	}
	c.provide(Mkdir)
	c.refresh()
	c.hasItsData()
	c.remove("volumes/Vol/file")
	c.refresh()
	c.isNotReady("is an empty directory")
}

// The files in testdata/state-v1 were written by the release that had version 1, and never change.
func TestStateDirectoryOfVersion1(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	for _, id := range []string{"made", "plain", "given"} {
		data, err := os.ReadFile("testdata/state-v1/volume-" + id + ".json")
		must.NoError(t, err)
		_, err = decodeRecord(data)
		must.NoError(t, err)
		r.write("state/volume-"+id+".json", relocated(t, data, r.dir), 0o600)
	}
	r.restart()
	r.reports()
	must.Eq(t, "", r.calls())

	r.behave(`echo "$DHV_PARAMETERS" >../parameters`)
	want := map[string]fingerprint.HostVolume{
		"made":  {Path: r.mkdir("volumes/made"), ID: "made", Namespace: "prod", Incarnation: 1},
		"plain": {Path: r.mkdir("volumes/plain"), ID: "plain", Namespace: "default", Incarnation: 3},
		"given": {Path: r.mkdir("given"), ID: "given", Namespace: "default", Incarnation: 5},
	}
	r.restart()
	must.Eq(t, want, r.Report().HostVolumes)
	must.Eq(t, `create made 10{"tier":"ssd"}`+"\n", r.calls()+r.read("parameters"))

	// From then on they are marked.
	for _, reported := range want {
		must.NoError(t, os.Remove(reported.Path))
		must.NoError(t, os.Mkdir(reported.Path, 0o700))
	}
	r.restart()
	r.reports()
}

// relocated returns a record file with its paths under another directory.
func relocated(t *testing.T, data []byte, dir string) string {
	var file envelope
	must.NoError(t, json.Unmarshal(data, &file))
	var body bytes.Buffer
	must.NoError(t, json.Compact(&body, bytes.ReplaceAll(file.Record, []byte("/tmp/node-v1"), []byte(dir))))
	file.Record = body.Bytes()
	file.CRC32 = crc32.ChecksumIEEE(file.Record)
	data, err := json.Marshal(file)
	must.NoError(t, err)
	return string(data)
}

func TestACreateThatIsStillDueDoesNotReplaceLostData(t *testing.T) {
	for _, state := range []volume.State{volume.Ready, volume.Unavailable} {
		r := newRig(t)
		v := r.volume("vol", "data", Mkdir)
		r.do(claims.Create, v) // the store never hears of the outcome
		v.Status.State = state
		r.do(claims.Create, v)

		r.remove("volumes/vol")
		r.remove("state/volume-vol.json")
		r.restart()
		r.failsForGood(claims.Create, v, "move it to where its data is")
		must.Eq(t, "", r.list("volumes"))

		restored := r.mkdir("restored")
		r.write("restored/table", "rows", 0o600)
		r.do(claims.Adopt, at(v, restored))
		r.reports("data=vol")
	}
}

package transition_test

import (
	"slices"
	"testing"

	"github.com/shoenig/test/must"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/internal/fixture"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

var (
	pauseDB          = statestore.PauseVolume{Volume: fixture.Key("db")}
	resumeDB         = statestore.ResumeVolume{Volume: fixture.Key("db")}
	deleteDB         = statestore.DeleteVolume{Volume: fixture.Key("db")}
	deleteDBWhenIdle = statestore.DeleteVolume{Volume: fixture.Key("db"), WhenIdle: true}
)

func TestAPausedVolumeKeepsItsClaimsAndTakesImports(t *testing.T) {
	s := withDisk(t)
	s.Do(writeDB("a", "n1"), statestore.Stop{Alloc: "a"}, writeDB("b", "n2"), pauseDB)
	must.Eq(t, []volume.AllocID{"b"}, s.Do(statestore.Release{Alloc: "a"}).Startable)

	s.Do(statestore.Release{Alloc: "b"})
	next := writeDB("c", "n1")
	must.StrContains(t, s.Refuses(volume.Paused, next).Detail, "resume it")
	s.Do(statestore.Import{Alloc: next.Alloc, Node: "n1"})
}

func TestResumeLiftsThePauseAndThenTheDeletion(t *testing.T) {
	s := withDisk(t)
	s.Do(writeDB("a", "n1"), statestore.Stop{Alloc: "a"}, pauseDB, deleteDBWhenIdle)
	must.StrContains(t, s.Refuses(volume.Paused, writeDB("b", "n1")).Detail, "resume it twice")
	s.Do(resumeDB)
	s.Refuses(volume.Paused, writeDB("b", "n1"))
	s.Do(resumeDB, statestore.Release{Alloc: "a"})
	s.Steps()

	s.Do(deleteDBWhenIdle)
	s.Steps("delete db")
	s.Refuses(volume.VolumeNotReady, resumeDB)
}

func TestAVolumeIsIdleHoweverItsLastMountEnds(t *testing.T) {
	release, fence := statestore.Release{Alloc: "a"}, statestore.FenceNode{Node: "n1"}
	for name, test := range map[string]struct {
		attaches bool
		end      statestore.Command
	}{
		"released": {false, release}, "released and detached": {true, release},
		"fenced": {false, fence}, "fenced and detached": {true, fence},
	} {
		t.Run(name, func(t *testing.T) {
			s := withDisk(t)
			s.Edit("c", func(n *fingerprint.Node) {
				n.CSIControllers["ebs"] = fingerprint.CSIController{Healthy: true, Creates: true, Attaches: test.attaches}
			})
			s.Do(writeDB("a", "n1"), statestore.Mount{Alloc: "a"}, deleteDBWhenIdle)
			must.SliceNotContains(t, finish(s), "delete db")
			s.Do(test.end)
			must.SliceContains(t, finish(s), "delete db")
		})
	}
}

func TestAForgottenClaimTurnsADeletionIntoAPause(t *testing.T) {
	s := withDisk(t)
	s.Do(writeDB("a", "n1"), statestore.Mount{Alloc: "a"}, deleteDBWhenIdle, statestore.Forget{Alloc: "a"})
	s.Steps()
	must.True(t, s.Volume("db").Status.Paused)
	must.False(t, s.Volume("db").Status.DeleteWhenIdle)
}

func TestDeletionWhenIdleWaitsForEachCopy(t *testing.T) {
	s := withDisk(t)
	s.Do(create("copy", 0, cloningDB), take("nightly"), deleteDBWhenIdle)
	must.Eq(t, []string{"create copy", "take-snapshot nightly"}, finishOldest(s, 2))
	s.Steps("poll-snapshot nightly", "delete db")
}

// finishOldest completes a number of steps, oldest first, and returns them as they print.
func finishOldest(s fixture.Store, steps int) (done []string) {
	for range steps {
		step := slices.Collect(s.View().Steps())[0]
		done = append(done, step.String())
		s.Do(statestore.CompleteStep{Token: step.Token, Outcome: claims.Outcome{ExternalID: "id-" + step.Token.Volume.ID}})
	}
	return done
}

func TestAPinRefusesDeletionWhenIdleUnlessThatIsForced(t *testing.T) {
	s := withNodes(t)
	s.CreateHost(fixture.Host("data", "n1", 0))
	s.Do(statestore.Place{Alloc: replica("a", 0), Node: "n1"})
	deletion := statestore.DeleteVolume{Volume: fixture.Key("data"), WhenIdle: true}
	s.Refuses(volume.Pinned, deletion)

	deletion.Force = true
	s.Do(deletion)
	pins := slices.Collect(s.View().Pins())
	must.Len(t, 1, pins)
	s.Refuses(volume.Paused, statestore.Pin{Pin: pins[0]})
	s.Do(statestore.Release{Alloc: "a"})
	s.Steps("delete data on n1")
	must.SliceEmpty(t, slices.Collect(s.View().Pins()))
}

package transition_test

import (
	"strconv"
	"testing"

	"github.com/shoenig/test/must"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/internal/check"
	"github.com/berth/berth/internal/fixture"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

type pairs = map[string]string

func mutable(parameters pairs) func(*volume.Spec) {
	return func(spec *volume.Spec) { spec.MutableParameters = parameters }
}

func iops(value string) func(*volume.Spec) { return mutable(pairs{"iops": value}) }

func labelled(spec *volume.Spec) { spec.Labels = pairs{"team": "shop"} }

func TestMutableParametersComeIntoForceWithTheirStep(t *testing.T) {
	s := withDisk(t)
	s.Do(writeDB("a", "n1"), update(s, "db", iops("100")))
	must.MapEmpty(t, s.Volume("db").Status.MutableParameters)
	s.Complete("modify db", claims.Outcome{})

	s.Do(update(s, "db", mutable(pairs{"tier": "gold"})))
	both := pairs{"iops": "100", "tier": "gold"}
	must.Eq(t, both, s.Complete("modify db", claims.Outcome{}).Volume.Spec.MutableParameters)
	s.Do(update(s, "db", mutable(nil)))
	s.Steps()
	must.Eq(t, both, s.Volume("db").Status.MutableParameters)
}

func TestGoingBackToWhatIsInForceStillNeedsACall(t *testing.T) {
	s := withController(t, capable)
	s.Do(create("db", 10, iops("100")))
	must.Eq(t, []string{"create db"}, finish(s))
	s.Do(update(s, "db", iops("200")))
	late := s.Steps("modify db")[0]
	s.Do(update(s, "db", iops("100")))
	s.Refuses(volume.Stale, statestore.CompleteStep{Token: late.Token})
	s.Steps("modify db")
}

func TestAChangeDuringACreateWaitsForIt(t *testing.T) {
	s := withController(t, capable)
	s.Do(create("db", 10, iops("100")))
	before := s.Steps("create db")[0]
	s.Do(update(s, "db", iops("200")))
	after := s.Steps("create db")[0]
	must.EqOp(t, before.Token, after.Token)
	must.Eq(t, pairs{"iops": "100"}, after.Volume.Status.MutableParameters)
	must.Eq(t, []string{"create db", "modify db"}, finish(s))
}

func TestACreateThatIsTriedAfreshTakesTheLatestParameters(t *testing.T) {
	s := withController(t, capable)
	s.Do(create("db", 10, iops("wrong")))
	s.Do(update(s, "db", iops("100")))
	failWith(s, "create db", claims.Failure{Final: true})
	s.Do(update(s, "db"))
	must.Eq(t, pairs{"iops": "100"}, s.Steps("create db")[0].Volume.Status.MutableParameters)
	must.Eq(t, []string{"create db"}, finish(s))
}

func TestACreateWhoseDiskMayExistIsRepeatedAsItWas(t *testing.T) {
	s := withController(t, capable)
	s.Do(create("db", 10, iops("100")))
	failWith(s, "create db", claims.Failure{Final: true, MayExist: true})
	s.Do(update(s, "db", iops("200")))
	must.Eq(t, pairs{"iops": "100"}, s.Steps("create db")[0].Volume.Status.MutableParameters)
	must.Eq(t, []string{"create db", "modify db"}, finish(s))
}

func TestARegisteredVolumeHasNoParametersInForce(t *testing.T) {
	s, spec := withController(t, capable), fixture.CSI("db", volume.SingleNodeWriter)
	iops("100")(&spec)
	s.Do(statestore.RegisterVolume{Spec: spec}, writeDB("a", "n1"))
	s.Steps("modify db")
	must.True(t, s.View().CanStart("a"))
}

func TestAGrowthOrADeletionComesBeforeAModify(t *testing.T) {
	s := withDisk(t)
	s.Do(update(s, "db", iops("100"), doubled))
	must.Eq(t, []string{"expand db", "modify db"}, finish(s))
	s.Do(update(s, "db", iops("200")), deleteDB)
	s.Steps("delete db")
	s.Refuses(volume.VolumeNotReady, update(s, "db", iops("300")))
}

func TestMutableParametersNeedAControllerThatModifies(t *testing.T) {
	s := withController(t, fingerprint.CSIController{})
	s.Refuses(volume.Unsupported, create("db", 10, iops("100")))
	s.Refuses(volume.Unsupported, place("a", "n1", fromTemplate("db", volume.Template{MutableParameters: pairs{"iops": "100"}})))
	s.Do(create("db", 10))
	s.Refuses(volume.Unsupported, update(s, "db", iops("100")))
}

func TestTheParametersThatAnUpdateKeepsCountTowardsTheLimit(t *testing.T) {
	s, most := withController(t, capable), pairs{}
	for i := range check.MaxEntries {
		most[strconv.Itoa(i)] = ""
	}
	s.Do(create("db", 10, mutable(most)))
	must.Eq(t, []string{"MutableParameters"}, badFields(t, s, update(s, "db", iops("100"))))
}

func TestLabelsChangeAtAnyTimeAndDisturbNoStep(t *testing.T) {
	for name, arrange := range map[string]func(fixture.Store){
		"pending": func(fixture.Store) {},
		"claimed": func(s fixture.Store) { finish(s); s.Do(writeDB("a", "n1"), statestore.Mount{Alloc: "a"}) },
		"deleting": func(s fixture.Store) {
			finish(s)
			s.Do(deleteDB)
			failWith(s, "delete db", claims.Failure{Final: true})
		},
		"failed, under a cordon": func(s fixture.Store) {
			failWith(s, "create db", claims.Failure{Final: true})
			s.Do(statestore.Cordon{Plugin: "ebs"})
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := withController(t, capable)
			s.Do(create("db", 10))
			arrange(s)
			status, tokens := s.Volume("db").Status, dueTokens(s)
			s.Do(update(s, "db", labelled))
			must.Eq(t, pairs{"team": "shop"}, s.Volume("db").Spec.Labels)
			must.Eq(t, status, s.Volume("db").Status)
			must.Eq(t, tokens, dueTokens(s))
		})
	}
}

func dueTokens(s fixture.Store) (tokens []claims.Token) {
	for step := range s.View().Steps() {
		tokens = append(tokens, step.Token)
	}
	return tokens
}

package transition_test

import (
	"testing"

	"github.com/shoenig/test/must"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/internal/fixture"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

// poolOf returns a fresh report of the pool of a zone.
func poolOf(s fixture.Store, zone string, free int64) statestore.ReportPool {
	return statestore.ReportPool{Plugin: "ebs", Pool: fingerprint.StoragePool{Place: fixture.Zone(zone)[0], FreeBytes: free}, AsOf: s.View().Index()}
}

// reserved returns the bytes that are reserved in each zone that has any.
func reserved(s fixture.Store) map[string]int64 {
	byZone := map[string]int64{}
	for pool := range s.View().Pools() {
		if pool.Reserved > 0 {
			byZone[pool.Place["zone"]] = pool.Reserved
		}
	}
	return byZone
}

func diskOf(id string, bytes int64) volume.Request {
	return fromTemplate(id, volume.Template{MinBytes: bytes})
}

func TestATemplateNeedsRoomInThePoolOfItsNode(t *testing.T) {
	s := withController(t, capable)
	s.Do(poolOf(s, "a", 15))
	must.Eq(t, []volume.NodeID{"n1", "n2"}, feasible(s, fixture.Alloc("a", diskOf("db", 15))))
	must.Eq(t, []volume.NodeID{"n2"}, feasible(s, fixture.Alloc("a", diskOf("db", 16))))
	must.Eq(t, []volume.NodeID{"n2"}, feasible(s, fixture.Alloc("a", diskOf("db", 8), diskOf("logs", 8))))

	// Each was feasible on the same view, and only the first commits.
	s.Do(place("a", "n1", diskOf("db", 10)))
	must.StrContains(t, s.Refuses(volume.NoCapacity, place("b", "n1", diskOf("logs", 10))).Detail, "has 5 free")
}

func TestThePoolOfAPlaceHasItsParametersAndTheMostSegments(t *testing.T) {
	s := withController(t, capable)
	everywhere, gold, capitals := poolOf(s, "", 0), poolOf(s, "a", 0), poolOf(s, "a", 100)
	everywhere.Pool.Place = nil
	gold.Pool.Parameters = pairs{"tier": "gold"}
	capitals.Pool.Place = volume.Segments{"Zone": "a"}
	capitals.Pool.LargestVolume = 50
	s.Do(everywhere, gold, capitals)
	must.Eq(t, []volume.NodeID{"n1"}, feasible(s, fixture.Alloc("a", diskOf("db", 0))))
	must.SliceEmpty(t, feasible(s, fixture.Alloc("a", diskOf("db", 51))))
	must.Eq(t, []volume.NodeID{"n2"}, feasible(s, fixture.Alloc("a", fromTemplate("db", volume.Template{Parameters: gold.Pool.Parameters}))))
}

func TestAReservationLastsUntilAReportFromAfterTheCreate(t *testing.T) {
	s := withController(t, capable)
	s.Do(poolOf(s, "a", 15), create("db", 10))
	s.Do(poolOf(s, "a", 15))
	takenBefore := poolOf(s, "a", 15)
	finish(s)
	takenAfter := poolOf(s, "a", 5)
	s.Do(takenBefore)
	must.Eq(t, map[string]int64{"a": 10}, reserved(s))
	s.Do(takenAfter)
	must.MapEmpty(t, reserved(s))
	s.Refuses(volume.Stale, takenBefore)
}

func TestAReservationEndsWithItsCreateItsVolumeOrItsPool(t *testing.T) {
	for name, end := range map[string]func(fixture.Store){
		"failed":    func(s fixture.Store) { failWith(s, "create db", claims.Failure{Final: true}) },
		"abandoned": func(s fixture.Store) { s.Do(statestore.DeregisterVolume{Volume: fixture.Key("db"), Abandon: true}) },
		"deleted":   func(s fixture.Store) { s.Do(deleteDB); finish(s) },
		"no pool":   func(s fixture.Store) { s.Do(statestore.RemovePool{Plugin: "ebs", Place: fixture.Zone("a")[0]}) },
	} {
		t.Run(name, func(t *testing.T) {
			s := withController(t, capable)
			s.Do(poolOf(s, "a", 15), create("db", 10))
			failWith(s, "create db", claims.Failure{})
			s.Refuses(volume.NoCapacity, create("logs", 10))
			end(s)
			s.Do(create("logs", 10))
		})
	}
}

func TestAPoolsFirstReportCountsTheCreatesUnderWay(t *testing.T) {
	s := withController(t, capable)
	s.Do(place("a", "n1", diskOf("db", 10)), place("b", "n2", diskOf("logs", 10)))
	s.Do(poolOf(s, "a", 15))
	must.Eq(t, map[string]int64{"a": 10}, reserved(s))
}

func TestAFirstReportCountsACreateThatMayBeThereOrElsewhere(t *testing.T) {
	s := withController(t, capable)
	either := create("db", 10)
	either.Spec.Topology = volume.Topology{{"zone": "a"}, {"zone": "b"}}
	s.Do(either)
	s.Do(poolOf(s, "c", 100), poolOf(s, "a", 0))
	must.Eq(t, map[string]int64{"a": 10}, reserved(s))
}

func TestLackOfRoomMakesAPoolTooSmallUntilItsNextReport(t *testing.T) {
	s := withController(t, capable)
	s.Do(poolOf(s, "a", 100), create("db", 10))
	failWith(s, "create db", claims.Failure{NoRoom: true})
	must.StrContains(t, s.Refuses(volume.NoCapacity, update(s, "db")).Detail, "has refused 10")
	s.Do(create("small", 9), poolOf(s, "a", 100), update(s, "db"))
	must.Eq(t, map[string]int64{"a": 19}, reserved(s))
}

func TestACreateIsSteeredToAPoolThatHasRoom(t *testing.T) {
	const nowhere = ""
	for name, test := range map[string]struct {
		command statestore.CreateVolume
		zone    string // in which it reserves its bytes
	}{
		"the roomiest":                   {create("new", 10), "b"},
		"the preferred":                  {create("new", 10, preferring("a")), "a"},
		"past a preferred that is full":  {create("new", 30, preferring("a")), "b"},
		"the first required":             {create("new", 10, requiring("a", "b")), "a"},
		"its source's":                   {create("new", 10, cloningDB), "a"},
		"its source's, of the required":  {create("new", 10, cloningDB, requiring("b", "a"), preferring("b")), "a"},
		"a preferred that has no report": {create("new", 10, preferring("c")), nowhere},
		"a required that has no report":  {create("new", 30, requiring("a", "c")), nowhere},
	} {
		t.Run(name, func(t *testing.T) {
			s, source := withController(t, capable), fixture.CSI("db", volume.SingleNodeWriter)
			source.Topology = fixture.Zone("a")
			s.Do(statestore.RegisterVolume{Spec: source}, poolOf(s, "a", 20), poolOf(s, "b", 40), test.command)
			preferred := s.Steps("create new")[0].Volume.Spec.Preferred
			if test.zone == nowhere {
				must.MapEmpty(t, reserved(s))
				must.Eq(t, test.command.Spec.Preferred, preferred)
				return
			}
			must.Eq(t, map[string]int64{test.zone: test.command.Spec.MinBytes}, reserved(s))
			must.Eq(t, fixture.Zone(test.zone), preferred[:1])
		})
	}
}

func TestANodeLocalVolumeGoesToANodeWithRoom(t *testing.T) {
	s := withLocalControllers(t)
	s.Do(poolOf(s, "a", 10), poolOf(s, "b", 10), create("db", 10), create("logs", 10))
	must.Eq(t, map[string]int64{"a": 10, "b": 10}, reserved(s))
	s.Refuses(volume.NoCapacity, create("more", 1))
}

func TestBadPoolsNameTheirFields(t *testing.T) {
	s := withNodes(t)
	bad := statestore.ReportPool{Pool: fingerprint.StoragePool{FreeBytes: -1}, AsOf: s.View().Index() + 1}
	must.Eq(t, []string{"Plugin", "Pool.FreeBytes", "AsOf"}, badFields(t, s, bad))
	must.Eq(t, []string{"Plugin", "Place"}, badFields(t, s, statestore.RemovePool{Place: volume.Segments{"zone": "a", "Zone": "a"}}))
}

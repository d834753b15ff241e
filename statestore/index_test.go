package statestore_test

import (
	"bytes"
	"testing"

	"github.com/shoenig/test/must"

	"github.com/berth/berth/internal/fixture"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

// indexedByMeta returns a store that lists each node under the values of its metadata.
func indexedByMeta(t *testing.T, name statestore.IndexName) fixture.Store {
	backend, err := statestore.MemDBWith(statestore.Index{Name: name, Values: func(row statestore.Row) (values []string) {
		node, _ := row.Node()
		for _, key := range []string{"zone", "rack"} {
			if value, set := node.Fingerprint.Meta[key]; set {
				values = append(values, value)
			}
		}
		return values
	}})
	must.NoError(t, err)
	s := fixture.NewStore(t)
	s.Store = statestore.NewOn(backend)
	return s
}

func nodeWithMeta(id volume.NodeID, zone, rack string) statestore.Command {
	node := fixture.Node(id, "a")
	node.Meta = map[string]string{"zone": zone, "rack": rack}
	return statestore.PutNode{Node: node}
}

func lookUpNodes(t *testing.T, view *statestore.View, index statestore.IndexName, value string) (ids []volume.NodeID) {
	rows, err := view.Lookup(index, value)
	must.NoError(t, err)
	for row := range rows {
		node, _ := row.Node()
		ids = append(ids, node.ID)
	}
	return ids
}

func TestAnIndexFollowsEveryViewAndMatchesWholeValues(t *testing.T) {
	// The last two names mean something to go-memdb.
	for _, name := range []statestore.IndexName{"meta", "id", "meta_prefix"} {
		s := indexedByMeta(t, name)
		s.Do(nodeWithMeta("n2", "a", "a"), nodeWithMeta("n1", "a", "ab"), nodeWithMeta("n10", "ab", ""))
		before := s.View()
		s.Do(nodeWithMeta("n1", "b", "ab"), statestore.RemoveNode{Node: "n2"})

		must.Eq(t, []volume.NodeID{"n1", "n2"}, lookUpNodes(t, before, name, "a"))
		must.SliceEmpty(t, lookUpNodes(t, s.View(), name, "a"))
		must.Eq(t, []volume.NodeID{"n1"}, lookUpNodes(t, s.View(), name, "b"))
		must.Eq(t, []volume.NodeID{"n1", "n10"}, lookUpNodes(t, s.View(), name, "ab"))
		must.Eq(t, []volume.NodeID{"n10"}, lookUpNodes(t, s.View(), name, ""))
	}
}

func TestAnIndexFollowsRestoresAndEntries(t *testing.T) {
	s, source := indexedByMeta(t, "meta"), withDisk(t)
	s.Do(nodeWithMeta("gone", "a", "a"))
	must.NoError(t, s.Restore(bytes.NewReader(source.Snapshot())))
	must.Eq(t, []volume.NodeID{"n1"}, lookUpNodes(t, s.View(), "meta", "a"))

	staged, err := source.Stage(nodeWithMeta("n2", "a", "a"))
	must.NoError(t, err)
	must.NoError(t, errorOf(s.Follower().Apply(staged.Entry())))
	must.Eq(t, []volume.NodeID{"n1", "n2"}, lookUpNodes(t, s.View(), "meta", "a"))
}

func TestAnIndexThatWasNotAddedIsNotFound(t *testing.T) {
	for _, store := range []*statestore.Store{statestore.New(), statestore.NewOn(statestore.Tree()), indexedByMeta(t, "meta").Store} {
		must.ErrorIs(t, errorOf(store.View().Lookup("id", "a")), volume.NotFound)
	}
}

func TestBadIndexesAreNamed(t *testing.T) {
	none := func(statestore.Row) []string { return nil }
	_, err := statestore.MemDBWith(statestore.Index{Values: none}, statestore.Index{Name: "a"}, statestore.Index{Name: "a", Values: none})
	must.Eq(t, []string{"indexes[0].Name", "indexes[1].Values", "indexes[2].Name"}, fixture.BadFields(t, err))
}

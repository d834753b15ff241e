package state

import (
	"cmp"
	"container/heap"
	"iter"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/berth/berth/volume"
)

// Filter selects volumes. statestore.Filter documents the fields.
type Filter struct {
	Namespace     string
	AllNamespaces bool
	Kind          volume.Kind
	Node          volume.NodeID
	Pool          string
	Plugin        volume.PluginID
	State         volume.State
	Prefix        string
	Label         volume.Label
	OwnerJob      string
	UnusedSince   time.Time
}

func (f *Filter) accepts(l bucketLabel) bool {
	return (f.Kind == 0 || f.Kind == l.kind) && (f.State == 0 || f.State == l.state) &&
		(f.Plugin == "" || f.Plugin == l.plugin) && (f.Pool == "" || f.Pool == l.pool)
}

// List yields, in order, the first keys that match and come after the given one. If exact is true the prefix
// must be the whole ID. It seeks past each run of IDs that lack the prefix.
func (s *State) List(filter Filter, exact bool, after volume.Key, limit int) iter.Seq[volume.Key] {
	filter.Namespace = cmp.Or(filter.Namespace, volume.DefaultNamespace)
	return func(yield func(volume.Key) bool) {
		from := filter.start(after)
		keys, sifted := s.narrowest(&filter, from, limit)
		for left := limit; left > 0; {
			joined := keys.seek(from)
			var key volume.Key
			key.Namespace, key.ID, _ = strings.Cut(joined, separator)
			from = bound{joined, true}
			switch {
			case joined == "", !filter.AllNamespaces && key.Namespace != filter.Namespace:
				return
			case !strings.HasPrefix(key.ID, filter.Prefix), exact && key.ID != filter.Prefix:
				from = filter.nextPossible(key)
			case sifted || s.matches(&filter, key):
				if !yield(key) {
					return
				}
				left--
			}
		}
	}
}

// start returns where a listing that has got as far as a key, which may be zero, goes on.
func (f *Filter) start(after volume.Key) (from bound) {
	if !f.AllNamespaces {
		from.key = f.Namespace + separator + f.Prefix
	}
	if after.ID != "" && joinKey(after.Normalized()) >= from.key {
		return bound{joinKey(after.Normalized()), true}
	}
	return from
}

// nextPossible returns where a match could next be, after a key whose ID is none.
func (f *Filter) nextPossible(key volume.Key) bound {
	if key.ID > f.Prefix {
		return bound{key: key.Namespace + "\x02"} // past the separator, and so past the namespace
	}
	return bound{key: key.Namespace + separator + f.Prefix}
}

// narrowest returns keys among which are all that match. If sifted is true, only their namespaces and IDs are
// yet to be checked.
func (s *State) narrowest(f *Filter, from bound, limit int) (keys seeker, sifted bool) {
	if f.Node != "" {
		node := s.NodeEntry(f.Node)
		if node.listed.Len() > 0 {
			return &setSeeker{keys: node.listed}, false
		}
		gathered := sortedKeys(node.gatherKeys())
		return &gathered, false
	}
	if f.OwnerJob != "" && !f.AllNamespaces {
		// Past this many, it is quicker to look for a page of them among all the volumes than to sort them.
		tooMany := math.Sqrt(float64(limit) * float64(s.counters.Rows))
		if owned, few := s.keysOwnedBy(f.Namespace, f.OwnerJob, int(tooMany)); few {
			return &owned, false
		}
	}
	if f.Label != (volume.Label{}) {
		return &setSeeker{keys: s.labelled.Get(f.Label)}, false
	}
	return s.bucketsFor(f, from), f.OwnerJob == "" && f.UnusedSince.IsZero()
}

func (s *State) bucketsFor(f *Filter, from bound) *union {
	var prefix string
	if f.Pool != "" {
		prefix = f.Pool + separator
	}
	matching := new(union)
	for bucket := range withPrefix(s.buckets.From(prefix), prefix) {
		if f.accepts(bucket.label) {
			matching.add(bucket.volumes, from)
		}
	}
	heap.Init(matching)
	return matching
}

// keysOwnedBy returns the volumes that a job's replicas own, unless there are more than so many.
func (s *State) keysOwnedBy(namespace, job string, most int) (owned sortedKeys, few bool) {
	for ref := range s.OwnedByJob(namespace, job) {
		if len(owned) > most {
			return nil, false
		}
		if !ref.Static() {
			owned = append(owned, joinKey(ref.Key))
		}
	}
	slices.Sort(owned)
	return owned, true
}

// matches applies every filter but the namespace, the prefix and the node.
func (s *State) matches(f *Filter, key volume.Key) bool {
	entry := s.VolumeEntry(key)
	status := &entry.Row.Status
	return (f.OwnerJob == "" || f.OwnerJob == status.Owner.Job) && f.Label.In(entry.Row.Spec.Labels) &&
		(f.UnusedSince.IsZero() || !entry.Claimed() && status.LastUsed.Before(volume.TimestampOf(f.UnusedSince))) &&
		f.accepts(s.bucketOf(entry.Row))
}

package state

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/go-set/v3"

	"github.com/berth/berth/internal/persist"
	"github.com/berth/berth/volume"
)

// listBucket is the volumes that no filter but namespace, prefix and node can tell apart. A page merges
// the buckets that match, so it never reads a volume that does not.
type listBucket struct {
	label   bucketLabel
	volumes keySet
}

// keySet is volumes' keys as joinKey gives them.
type keySet = persist.Tree[string, struct{}]

type bucketLabel struct {
	kind   volume.Kind
	state  volume.State
	plugin volume.PluginID
	pool   string // of a host volume's node, if that is known
}

func (l bucketLabel) name() string {
	return string([]byte{byte(l.kind), byte(l.state)}) + string(l.plugin) + separator + l.pool
}

// bucketOf returns the zero label for nil.
func (s *State) bucketOf(row *VolumeRow) bucketLabel {
	if row == nil {
		return bucketLabel{}
	}
	return bucketLabel{row.Spec.Kind, row.Status.State, row.Spec.Plugin, s.Node(row.Spec.Node).Reports().Pool}
}

// rebucket moves a volume between buckets. A zero label stands for none.
func (d *Draft) rebucket(key volume.Key, from, to bucketLabel) {
	if from == to {
		return
	}
	joined := joinKey(key)
	if from.kind != 0 {
		name := from.name()
		volumes := d.buckets.Get(name).volumes.Delete(joined)
		d.buckets = d.buckets.SetOrDelete(name, listBucket{from, volumes}, volumes.Len() > 0)
	}
	if to.kind != 0 {
		name := to.name()
		volumes := d.buckets.Get(name).volumes.Set(joined, struct{}{})
		d.buckets = d.buckets.Set(name, listBucket{to, volumes})
	}
}

// rebucketPool moves the volumes of a node that has left a pool.
func (d *Draft) rebucketPool(node *NodeEntry, oldPool string) {
	for _, key := range node.Volumes.All() {
		to := d.bucketOf(d.Volume(key))
		from := to
		from.pool = oldPool
		d.rebucket(key, from, to)
	}
}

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

type search struct {
	Filter
	exact bool
	state *State
}

func (f *Filter) accepts(l bucketLabel) bool {
	return (f.Kind == 0 || f.Kind == l.kind) && (f.State == 0 || f.State == l.state) &&
		(f.Plugin == "" || f.Plugin == l.plugin) && (f.Pool == "" || f.Pool == l.pool)
}

// List returns, in order, the first keys that match and come after the given one. If exact is
// true the prefix must be the whole ID.
func (s *State) List(filter Filter, exact bool, after volume.Key, limit int) []volume.Key {
	f := search{filter, exact, s}
	f.Namespace = cmp.Or(f.Namespace, volume.DefaultNamespace)
	var from string
	if after.ID != "" {
		from = joinKey(after.Normalized()) + "\x00"
	}
	var page []string
	switch {
	case f.Node != "":
		page = f.take(s.keysOnNode(&f.Filter), from, limit, "")
	case f.OwnerJob != "" && !f.AllNamespaces:
		page = f.take(s.keysOwnedBy(f.Namespace, f.OwnerJob), from, limit, "")
	case f.Label != volume.Label{}:
		page = f.take(s.labelled.Get(f.Label), from, limit, "")
	default:
		page = s.mergeBuckets(&f, from, limit)
	}
	keys := make([]volume.Key, len(page))
	for i, joined := range page {
		keys[i].Namespace, keys[i].ID, _ = strings.Cut(joined, separator)
	}
	return keys
}

func (s *State) mergeBuckets(f *search, from string, limit int) (page []string) {
	for _, bucket := range s.buckets.All() {
		if !f.accepts(bucket.label) {
			continue
		}
		var last string
		if len(page) == limit {
			last = page[limit-1]
		}
		page = append(page, f.take(bucket.volumes, from, limit, last)...)
		slices.Sort(page)
		page = page[:min(len(page), limit)]
	}
	return page
}

// keysOnNode returns the host volumes on the filter's node, and the CSI volumes claimed there.
func (s *State) keysOnNode(f *Filter) (matching keySet) {
	node := s.NodeEntry(f.Node)
	keys := set.New[volume.Key](0)
	for _, key := range node.Volumes.All() {
		keys.Insert(key)
	}
	for _, c := range node.Claims.All() {
		keys.Insert(c.Volume.Key)
	}
	for key := range keys.Items() {
		if row := s.Volume(key); row != nil && f.accepts(s.bucketOf(row)) {
			matching = matching.Set(joinKey(key), struct{}{})
		}
	}
	return matching
}

func (s *State) keysOwnedBy(namespace, job string) (owned keySet) {
	for ref := range s.OwnedByJob(namespace, job) {
		if !ref.Static() {
			owned = owned.Set(joinKey(ref.Key), struct{}{})
		}
	}
	return owned
}

// acceptsVolume applies the filters that no bucket answers, if there are any.
func (f *search) acceptsVolume(key volume.Key) bool {
	if f.Label == (volume.Label{}) && f.OwnerJob == "" && f.UnusedSince.IsZero() {
		return true
	}
	entry := f.state.VolumeEntry(key)
	status := &entry.Row.Status
	unused := !entry.Claimed() && status.LastUsed.Before(volume.TimestampOf(f.UnusedSince))
	return f.accepts(f.state.bucketOf(entry.Row)) && f.Label.In(entry.Row.Spec.Labels) &&
		(f.OwnerJob == "" || f.OwnerJob == status.Owner.Job) && (f.UnusedSince.IsZero() || unused)
}

// take returns up to limit keys in the filter's namespaces with its prefix, from one key up to
// another if that is given. It seeks past each run that does not match.
func (f *search) take(all keySet, from string, limit int, before string) (keys []string) {
	if !f.AllNamespaces {
		from = max(from, f.Namespace+separator)
	}
	for seeking := true; seeking; {
		seeking = false
		for key := range all.From(from) {
			namespace, id, _ := strings.Cut(key, separator)
			if len(keys) == limit || before != "" && key >= before || !f.AllNamespaces && namespace != f.Namespace {
				break
			}
			if !strings.HasPrefix(id, f.Prefix) || f.exact && id != f.Prefix {
				from, seeking = f.nextPossible(namespace, id), true
				break
			}
			if f.acceptsVolume(volume.Key{Namespace: namespace, ID: id}) {
				keys = append(keys, key)
			}
		}
	}
	return keys
}

// nextPossible returns where a match could next be, after an ID that is none.
func (f *search) nextPossible(namespace, id string) string {
	if id > f.Prefix {
		return namespace + "\x02" // past the separator, and so past the namespace
	}
	return namespace + separator + f.Prefix
}

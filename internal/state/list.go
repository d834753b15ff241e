package state

import (
	"slices"
	"strings"

	"github.com/berth/berth/internal/persist"
	"github.com/berth/berth/volume"
)

// shelf is the volumes that no filter but namespace, prefix and node can tell apart. A page merges
// the shelves that match, so it never reads a volume that does not.
type shelf struct {
	label   shelfLabel
	volumes persist.Tree[string, struct{}] // by joinKey
}

type shelfLabel struct {
	kind   volume.Kind
	state  volume.State
	plugin volume.PluginID
	pool   string // of a host volume's node, if that is known
}

func (l shelfLabel) inPool(pool string) shelfLabel {
	l.pool = pool
	return l
}

// shelfOf returns the zero label for nil.
func (s *State) shelfOf(row *volumeRow) shelfLabel {
	if row == nil {
		return shelfLabel{}
	}
	return shelfLabel{row.Spec.Kind, row.Status.State, row.Spec.Plugin, s.node(row.Spec.Node).reports().Pool}
}

func (d *Draft) reshelve(key volume.Key, from, to shelfLabel) {
	if from == to {
		return
	}
	for _, label := range []shelfLabel{from, to} {
		if label.kind != 0 {
			name := string([]byte{byte(label.kind), byte(label.state)}) + string(label.plugin) + separator + label.pool
			volumes := d.shelves.Get(name).volumes.Put(joinKey(key), struct{}{}, label == to)
			d.shelves = d.shelves.Put(name, shelf{label, volumes}, volumes.Len() > 0)
		}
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
}

type search struct {
	Filter
	exact bool
}

func (f *Filter) accepts(l shelfLabel) bool {
	return (f.Kind == 0 || f.Kind == l.kind) && (f.State == 0 || f.State == l.state) &&
		(f.Plugin == "" || f.Plugin == l.plugin) && (f.Pool == "" || f.Pool == l.pool)
}

// List returns, in order, the first keys that match and come after the given one. If exact is
// true the prefix must be the whole ID.
func (s *State) List(filter Filter, exact bool, after volume.Key, limit int) []volume.Key {
	f := search{filter, exact}
	f.Namespace = volume.Key{Namespace: f.Namespace}.Normalized().Namespace
	var from string
	if after.ID != "" {
		from = joinKey(after.Normalized()) + "\x00"
	}
	var page []string
	if f.Node != "" {
		page = f.take(s.keysOn(&f.Filter), from, limit, "")
	} else {
		for _, shelf := range s.shelves.All() {
			if !f.accepts(shelf.label) {
				continue
			}
			var last string
			if len(page) == limit {
				last = page[limit-1]
			}
			page = append(page, f.take(shelf.volumes, from, limit, last)...)
			slices.Sort(page)
			page = page[:min(len(page), limit)]
		}
	}
	keys := make([]volume.Key, len(page))
	for i, joined := range page {
		keys[i].Namespace, keys[i].ID, _ = strings.Cut(joined, separator)
	}
	return keys
}

// keysOn returns the host volumes on the filter's node, and the CSI volumes claimed there.
func (s *State) keysOn(f *Filter) (tree persist.Tree[string, struct{}]) {
	node, keys := s.nodes.Get(f.Node), map[volume.Key]bool{}
	for _, key := range node.volumes.All() {
		keys[key] = true
	}
	for _, c := range node.claims.All() {
		keys[c.Volume.Key] = true
	}
	for key := range keys {
		if row := s.volume(key); row != nil && f.accepts(s.shelfOf(row)) {
			tree = tree.Set(joinKey(key), struct{}{})
		}
	}
	return tree
}

// take returns up to limit keys in the filter's namespaces with its prefix, from one key up to
// another if that is given. It seeks past each run that does not match.
func (f *search) take(tree persist.Tree[string, struct{}], from string, limit int, before string) (keys []string) {
	if !f.AllNamespaces {
		from = max(from, f.Namespace+separator)
	}
	for seeking := true; seeking; {
		seeking = false
		for key := range tree.From(from) {
			namespace, id, _ := strings.Cut(key, separator)
			if len(keys) == limit || before != "" && key >= before || !f.AllNamespaces && namespace != f.Namespace {
				break
			}
			if !strings.HasPrefix(id, f.Prefix) || f.exact && id != f.Prefix {
				if from, seeking = namespace+separator+f.Prefix, true; id > f.Prefix {
					from = namespace + "\x02" // past the separator, and so past the namespace
				}
				break
			}
			keys = append(keys, key)
		}
	}
	return keys
}

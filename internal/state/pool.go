package state

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/internal/check"
	"github.com/berth/berth/internal/persist"
	"github.com/berth/berth/internal/wire"
	"github.com/berth/berth/volume"
)

// PoolKey identifies a storage pool. The zero value is none.
type PoolKey string

// KeyOfPool returns the key of a plugin's pool.
func KeyOfPool(plugin volume.PluginID, place volume.Segments, parameters map[string]string) PoolKey {
	return PoolKey(poolGroup(plugin, parameters) + digest(foldKeys(place)))
}

// poolGroup is the start of the keys of the pools that differ only in their places.
func poolGroup(plugin volume.PluginID, parameters map[string]string) string {
	return string(plugin) + separator + digest(parameters)
}

// digest keeps a key short, whatever the size of the map.
func digest(values map[string]string) string {
	sum := sha256.Sum256([]byte(segmentsSignature(values)))
	return hex.EncodeToString(sum[:16])
}

func foldKeys(place volume.Segments) volume.Segments {
	folded := make(volume.Segments, len(place))
	for key, value := range place {
		folded[check.Fold(key)] = value
	}
	return folded
}

// PoolRow is the last report of a storage pool.
type PoolRow struct {
	Plugin volume.PluginID
	fingerprint.StoragePool
	AsOf uint64 // the store's index before the report was taken
	// TooSmallFor is the least size that the plugin has refused for lack of room since, or 0.
	TooSmallFor int64
}

// Kind implements [Row].
func (*PoolRow) Kind() Kind { return PoolKind }

// Key implements [Row].
func (r *PoolRow) Key() string { return PoolKind.prefix() + string(r.ID()) }

// ID returns the pool's key.
func (r *PoolRow) ID() PoolKey { return KeyOfPool(r.Plugin, r.Place, r.Parameters) }

func (r *PoolRow) code(c *wire.Coder) {
	defer c.Record("a storage pool's row").End()
	wire.String(c, &r.Plugin)
	wire.StoragePool(c, &r.StoragePool)
	c.Uint64(&r.AsOf)
	wire.Int(c, &r.TooSmallFor)
}

func (r *PoolRow) indexed(s *State) Row { return rowOrNil(s.Pool(r.ID()).Row) }

func (r *PoolRow) check(*State) error {
	return cmp.Or(requireKeyParts(string(r.Plugin)), require(r.FreeBytes >= 0, "its free bytes are negative"))
}

func (r *PoolRow) insert(d *Draft) { d.SetPool(r.ID(), r) }

func (r *PoolRow) withdraw(d *Draft, _ Row) { d.SetPool(r.ID(), nil) }

func diffPools(before, after *State, found *differences) {
	before.pools.Diff(after.pools, func(_ string, old, changed *PoolEntry) {
		found.add(rowOrNil(orZero(old).Row), rowOrNil(orZero(changed).Row))
	})
}

// PoolEntry is a pool with the volumes that have reserved bytes of it.
type PoolEntry struct {
	Key      PoolKey
	Row      *PoolRow
	Volumes  persist.Tree[string, volume.Key]
	reserved byteSum
}

// Reserved returns the bytes that the pool's report does not yet count.
func (e *PoolEntry) Reserved() int64 { return e.reserved.total() }

// Free returns the bytes that new volumes can have.
func (e *PoolEntry) Free() int64 { return max(e.Row.FreeBytes-e.Reserved(), 0) }

// poolShape is the folded topology keys that some pools of a group have in common.
type poolShape struct {
	keys  []string
	pools int32
}

// noPool stands in for a pool that has no report. Nothing writes to it.
var noPool PoolEntry

// Pool returns a pool, which may be empty.
func (s *State) Pool(key PoolKey) *PoolEntry { return cmp.Or(s.pools.Find(string(key)), &noPool) }

// Pools yields every reported pool, by plugin.
func (s *State) Pools() iter.Seq[*PoolEntry] { return s.poolsUnder("") }

func (s *State) poolsUnder(prefix string) iter.Seq[*PoolEntry] {
	return func(yield func(*PoolEntry) bool) {
		for entry := range withPrefix(s.pools.From(prefix), prefix) {
			if entry.Row != nil && !yield(&entry) {
				return
			}
		}
	}
}

// PoolGroup is the reported pools of one plugin that have one set of parameters. A nil one has none.
type PoolGroup struct {
	state  *State
	prefix string
	shapes [][]string
	keys   []string // those of any shape
}

// PoolsFor returns the pools from which a CSI volume could be made, or nil.
func (s *State) PoolsFor(spec *volume.Spec) *PoolGroup {
	if s.poolShapes.Len() == 0 {
		return nil
	}
	group := &PoolGroup{state: s, prefix: poolGroup(spec.Plugin, spec.Parameters)}
	for shape := range withPrefix(s.poolShapes.From(group.prefix), group.prefix) {
		group.shapes = append(group.shapes, shape.keys)
	}
	if len(group.shapes) == 0 {
		return nil
	}
	slices.SortStableFunc(group.shapes, func(a, b []string) int { return len(b) - len(a) })
	group.keys = slices.Compact(slices.Sorted(slices.Values(slices.Concat(group.shapes...))))
	return group
}

// All yields the pools in the order of their keys.
func (g *PoolGroup) All() iter.Seq[*PoolEntry] { return g.state.poolsUnder(g.prefix) }

// At returns the pool that serves a place, or nil. Of those that the place lies in, it has the most segments.
func (g *PoolGroup) At(place volume.Segments) *PoolEntry {
	if g == nil {
		return nil
	}
	for _, keys := range g.shapes {
		if sum, hasAll := sumOfPlace(place, keys); hasAll {
			if key := g.state.poolsAt.Find(poolPlace{g.prefix, sum}); key != nil {
				return g.state.Pool(*key)
			}
		}
	}
	return nil
}

// poolPlace finds a reported pool of a group without making its key.
type poolPlace struct {
	group string
	sum   [sha256.Size]byte
}

// sumOfPlace sums up what a place has under some folded keys, which are in order. For a small place it allocates nothing.
func sumOfPlace(place volume.Segments, keys []string) (sum [sha256.Size]byte, hasAll bool) {
	values := append(make([]string, 0, 8), keys...)
	found := 0
	for key, value := range place {
		if position, wanted := slices.BinarySearch(keys, check.Fold(key)); wanted {
			values[position] = value
			found++
		}
	}
	if found < len(keys) {
		return sum, false
	}
	text := make([]byte, 0, 512)
	for i := range keys {
		for _, part := range [...]string{keys[i], values[i]} {
			text = binary.AppendUvarint(text, uint64(len(part)))
			text = append(text, part...)
		}
	}
	return sha256.Sum256(text), true
}

// ServedAlike returns nodes of a page that have the same pool as a place, since they agree with it on every key
// that the pools have. It may leave some out.
func (g *PoolGroup) ServedAlike(plugin *PluginEntry, place volume.Segments, page int) uint64 {
	alike, found := ^uint64(0), 0
	for key, value := range place {
		if _, matters := slices.BinarySearch(g.keys, check.Fold(key)); matters {
			alike &= plugin.NodesWith(key, value, page)
			found++
		}
	}
	if found < len(g.keys) {
		return 0
	}
	return alike
}

// SetPool replaces the report of a pool. The row is nil for none.
func (d *Draft) SetPool(key PoolKey, row *PoolRow) {
	entry := *d.Pool(key)
	old := entry.Row
	d.record(rowOrNil(old), rowOrNil(row))
	entry.Row = row
	d.putPool(key, entry)
	either := cmp.Or(row, old)
	d.touch(RoomTopic(either.Plugin))
	if change := OneIf(row != nil) - OneIf(old != nil); change != 0 {
		keys := slices.Sorted(maps.Keys(foldKeys(either.Place)))
		group := poolGroup(either.Plugin, either.Parameters)
		sum, _ := sumOfPlace(either.Place, keys)
		d.poolsAt = d.poolsAt.SetOrDelete(poolPlace{group, sum}, key, row != nil)
		name := group + strings.Join(keys, separator)
		shape := poolShape{keys, d.poolShapes.Get(name).pools + change}
		d.poolShapes = d.poolShapes.SetOrDelete(name, shape, shape.pools > 0)
	}
}

func (d *Draft) putPool(key PoolKey, entry PoolEntry) {
	entry.Key = key
	d.pools = d.pools.SetOrDelete(string(key), entry, entry.Row != nil || entry.Volumes.Len() > 0)
}

// countReservation counts a volume's bytes in or out of its pool.
func (d *Draft) countReservation(key volume.Key, f footprint, sign int32) {
	entry := *d.Pool(f.pool)
	entry.Volumes = entry.Volumes.SetOrDelete(joinKey(key), key, sign > 0)
	entry.reserved = entry.reserved.plus(f.bytes, int64(sign))
	d.putPool(f.pool, entry)
	if sign < 0 {
		d.touch(RoomTopic(f.plugin))
	}
}

// PoolInfo is the twin of statestore.PoolInfo, which documents its fields.
type PoolInfo struct {
	Plugin volume.PluginID
	fingerprint.StoragePool
	AsOf        uint64
	TooSmallFor int64
	Reserved    int64
}

// Info returns a copy of what the row says.
func (r *PoolRow) Info() PoolInfo {
	return PoolInfo{Plugin: r.Plugin, StoragePool: r.Clone(), AsOf: r.AsOf, TooSmallFor: r.TooSmallFor}
}

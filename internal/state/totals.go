package state

import (
	"iter"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/internal/persist"
	"github.com/berth/berth/volume"
)

// Totals counts what a state has. Each array is indexed by a state or a phase.
type Totals struct {
	Volumes   [volume.Deleting + 1]int32
	Snapshots [volume.SnapshotDeleting + 1]int32
	Claims    [claims.Releasing + 1]int32

	StepsFailing, StepsFailedForGood int32
}

// Totals returns the counts.
func (s *State) Totals() *Totals { return &s.totals }

// StepsDue returns how many steps are due.
func (s *State) StepsDue() int { return s.due.Len() }

// consumption is what some volumes and snapshots take.
type consumption struct {
	volumes, snapshots int32
	bytes              byteSum
}

func (c consumption) withBytes(bytes int64) consumption {
	c.bytes = byteSum{}.plus(bytes, 1)
	return c
}

func (c consumption) plus(other consumption, times int32) consumption {
	c.volumes += times * other.volumes
	c.snapshots += times * other.snapshots
	c.bytes.high += int64(times) * other.bytes.high
	c.bytes.low += int64(times) * other.bytes.low
	return c
}

// namespaceEntry is what one namespace takes.
type namespaceEntry struct {
	all      consumption
	byPlugin persist.Tree[volume.PluginID, consumption]
}

// consume counts a volume or a snapshot in or out.
func (d *Draft) consume(namespace string, plugin volume.PluginID, amount consumption, sign int32) {
	entry := d.namespaces.Get(namespace)
	entry.all = entry.all.plus(amount, sign)
	ofPlugin := entry.byPlugin.Get(plugin).plus(amount, sign)
	entry.byPlugin = entry.byPlugin.SetOrDelete(plugin, ofPlugin, ofPlugin != consumption{})
	d.namespaces = d.namespaces.SetOrDelete(namespace, entry, entry.all != consumption{})
	if sign < 0 && d.Quota(namespace) != nil {
		d.touch(QuotaTopic(namespace))
	}
}

// Consumption is the twin of statestore.Consumption, which documents its fields.
type Consumption struct {
	Namespace          string
	Plugin             volume.PluginID
	Volumes, Snapshots int
	Bytes              int64
}

func (c consumption) of(namespace string, plugin volume.PluginID) Consumption {
	return Consumption{namespace, plugin, int(c.volumes), int(c.snapshots), c.bytes.total()}
}

// Consumption returns what a namespace takes, from all plugins together.
func (s *State) Consumption(namespace string) Consumption {
	return s.namespaces.Get(namespace).all.of(namespace, "")
}

// Consumptions yields what each namespace takes from each plugin, in that order.
func (s *State) Consumptions() iter.Seq[Consumption] {
	return func(yield func(Consumption) bool) {
		for namespace, entry := range s.namespaces.All() {
			for plugin, amount := range entry.byPlugin.All() {
				if !yield(amount.of(namespace, plugin)) {
					return
				}
			}
		}
	}
}

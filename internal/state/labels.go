package state

import (
	"maps"
	"math"

	"github.com/berth/berth/volume"
)

// label is one key and value of a volume's labels.
type label struct{ key, value string }

// indexLabels follows a change in a volume's labels.
func (d *Draft) indexLabels(key volume.Key, before, after map[string]string) {
	if maps.Equal(before, after) {
		return
	}
	joined := joinKey(key)
	for name, value := range before {
		volumes := d.labelled.Get(label{name, value}).Delete(joined)
		d.labelled = d.labelled.SetOrDelete(label{name, value}, volumes, volumes.Len() > 0)
	}
	for name, value := range after {
		volumes := d.labelled.Get(label{name, value}).Set(joined, struct{}{})
		d.labelled = d.labelled.Set(label{name, value}, volumes)
	}
}

// labels returns the labels of a row that may be nil.
func (r *VolumeRow) labels() map[string]string {
	if r == nil {
		return nil
	}
	return r.Spec.Labels
}

// withRarestLabel returns the volumes that have the rarest of some labels.
func (s *State) withRarestLabel(labels map[string]string) (rarest keySet) {
	least := math.MaxInt
	for name, value := range labels {
		if volumes := s.labelled.Get(label{name, value}); volumes.Len() < least {
			rarest, least = volumes, volumes.Len()
		}
	}
	return rarest
}

// HasLabels reports whether some labels have every one of those wanted.
func HasLabels(labels, wanted map[string]string) bool {
	for name, want := range wanted {
		if value, has := labels[name]; !has || value != want {
			return false
		}
	}
	return true
}

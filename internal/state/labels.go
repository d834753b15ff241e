package state

import (
	"maps"

	"github.com/berth/berth/volume"
)

// indexLabels follows a change in a volume's labels.
func (d *Draft) indexLabels(key volume.Key, before, after map[string]string) {
	if maps.Equal(before, after) {
		return
	}
	joined := joinKey(key)
	for name, value := range before {
		volumes := d.labelled.Get(volume.Label{Key: name, Value: value}).Delete(joined)
		d.labelled = d.labelled.SetOrDelete(volume.Label{Key: name, Value: value}, volumes, volumes.Len() > 0)
	}
	for name, value := range after {
		volumes := d.labelled.Get(volume.Label{Key: name, Value: value}).Set(joined, struct{}{})
		d.labelled = d.labelled.Set(volume.Label{Key: name, Value: value}, volumes)
	}
}

// labels returns the labels of a row that may be nil.
func (r *VolumeRow) labels() map[string]string {
	if r == nil {
		return nil
	}
	return r.Spec.Labels
}

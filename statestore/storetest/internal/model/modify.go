package model

import (
	"maps"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/volume"
)

// This file holds the rules under "Labels and mutable parameters".

func (m *Model) mayModify(spec volume.Spec) Reasons {
	return when(len(spec.MutableParameters) > 0 && m.Plugin(spec.Plugin).Modifying == 0, volume.Unsupported)
}

// startsAfresh reports whether a volume's create has failed for good, and has left nothing behind.
func (v *record) startsAfresh() bool { return v.gaveUp != "" && !v.mayExist }

// mutableParametersAfter adds to an update's parameters those that are in force and that it leaves out.
func (v *record) mutableParametersAfter(spec volume.Spec) map[string]string {
	wanted := map[string]string{}
	if !v.startsAfresh() {
		maps.Copy(wanted, v.status.MutableParameters)
	}
	maps.Copy(wanted, spec.MutableParameters)
	return wanted
}

func (m *Model) reviseMutable(v *record, wanted map[string]string) Reasons {
	if v.startsAfresh() {
		v.status.MutableParameters = wanted
	}
	if maps.Equal(wanted, v.spec.MutableParameters) {
		return none
	}
	v.spec.MutableParameters = wanted
	m.renew(func(c call) bool { return c == call{kind: claims.Modify, volume: keyOf(v.spec)} })
	return m.mayModify(v.spec) | when(v.deleting, volume.VolumeNotReady)
}

// noteModifies runs after every command.
func (m *Model) noteModifies() {
	for _, v := range m.volumes {
		differ := !maps.Equal(v.spec.MutableParameters, v.status.MutableParameters)
		v.owesModify = len(v.spec.MutableParameters) > 0 && v.owes == 0 && (v.owesModify || differ)
	}
}

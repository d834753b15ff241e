package model

import (
	"fmt"

	"github.com/berth/berth/volume"
)

// Reasons is the set of reasons that apply, any one of which may be given. It is empty, and zero,
// if nothing is refused.
type Reasons uint64

const none Reasons = 0

func because(reason volume.Reason) Reasons { return 1 << reason }

func when(applies bool, reason volume.Reason) Reasons {
	if applies {
		return because(reason)
	}
	return none
}

// misfit is an invalid that only a look at another record shows, so that any other reason may come first.
const misfit Reasons = 1 << 63

// foremost puts invalid, and then node-unknown, before all others.
func (r Reasons) foremost() Reasons {
	for _, first := range []volume.Reason{volume.Invalid, volume.NodeUnknown} {
		if r&because(first) != none {
			return because(first) | when(r&misfit != none, volume.Invalid)
		}
	}
	return r&^misfit | when(r&misfit != none, volume.Invalid)
}

// Allows reports whether an answer is right. The zero reason, success, is right for the empty set.
func (r Reasons) Allows(answer volume.Reason) bool {
	return r == none && answer == 0 || r&because(answer) != none
}

// String lists the reasons.
func (r Reasons) String() string {
	var list []string
	for reason := range volume.Reason(64) {
		if r&because(reason) != none {
			list = append(list, reason.String())
		}
	}
	return fmt.Sprint(list)
}

package storetest

import (
	"slices"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/volume"
)

func (a *audit) identities() {
	type identity struct{ what, scope, value string }
	owners := map[identity]volume.Key{}
	for _, v := range a.volumes {
		key := v.Spec.Key()
		own := []identity{{"key", key.Namespace, key.ID}}
		if v.Spec.Kind == volume.Host {
			own = append(own, identity{"host volume ID", "", key.ID}, identity{"name on one node", string(v.Spec.Node), v.Spec.Name})
		} else if v.Status.ExternalID != "" {
			own = append(own, identity{"external ID", string(v.Spec.Plugin), v.Status.ExternalID})
		}
		for _, id := range own {
			other, taken := owners[id]
			a.require(!taken, "%s and %s have the same %s", other, key, id.what)
			owners[id] = key
		}
	}
}

func (a *audit) volumeStates() {
	for key, v := range a.volume {
		state := v.Status.State
		ready := v.Status.ExternalID != ""
		if v.Spec.Kind == volume.Host {
			ready = a.up(v.Spec.Node) && a.hasGoodReport(v.Volume)
		}
		a.require(state == volume.Deleting || ready == (state == volume.Ready), "%s is %s, against what its node or plugin has said", key, state)
		a.require(state != volume.Failed || v.Status.Message != "", "%s has failed with no message", key)
		explained := v.Status.Message != "" || len(a.dueOf(key, claims.Create, claims.Adopt)) > 0
		a.require(state != volume.Unavailable || explained || a.firstRules, "%s is unavailable with no message", key)
	}
}

func (a *audit) dueOf(key volume.Key, kinds ...claims.StepKind) []claims.Step {
	return where(a.stepsOf[key], func(s claims.Step) bool { return slices.Contains(kinds, s.Token.Kind) })
}

// volumeSteps checks that a volume owes the step that its state implies, and no other.
func (a *audit) volumeSteps() {
	for key, v := range a.volume {
		csi := v.Spec.Kind == volume.CSI
		state := v.Status.State
		making := len(a.dueOf(key, claims.Create, claims.Adopt))
		deleting := len(a.dueOf(key, claims.Delete))
		changing := len(a.dueOf(key, claims.Expand, claims.Modify))
		a.require(making+deleting+changing <= 1, "%s owes several steps of its own at once", key)
		if csi {
			a.require((making > 0) == (v.Status.ExternalID == "" && state != volume.Failed), "%s is %s, and owes %d create steps", key, state, making)
		}
		a.require((deleting > 0) == (state == volume.Deleting && (!csi || making == 0)), "%s is %s, and owes %d delete steps", key, state, deleting)
	}
}

// growthSteps checks that no step of a growth is due before its time.
func (a *audit) growthSteps() {
	for key, v := range a.volume {
		totals := a.totals[v.Spec.Plugin]
		for _, step := range a.dueOf(key, claims.Expand) {
			a.require(v.Spec.MinBytes > v.Status.Bytes && v.Spec.Plugin != "", "%s is due with nothing to grow", step)
			offline := v.Spec.Kind == volume.CSI && totals.Expanding > 0 && totals.ExpandingOnline == 0
			a.require(!offline || v.Readers+v.Writers == 0, "%s is offline, and due while a claim holds", step)
		}
		for _, step := range a.dueOf(key, claims.ExpandNode) {
			usable := slices.ContainsFunc(a.byAlloc[step.Alloc], func(c claims.Claim) bool {
				return c.Request == step.Request && c.Mount == claims.Published && writes(c)
			})
			a.require(usable || a.firstRules, "%s is due with no writer's mount", step)
		}
	}
}

func (a *audit) stepTokens() {
	for i, step := range a.steps {
		_, held := a.volume[step.Token.Volume]
		a.require(held || !isOfVolume(step), "%s is due for no volume", step)
		a.require(i == 0 || a.steps[i-1].Token.Serial < step.Token.Serial, "%s is out of order, or shares its token", step)
	}
	byNode := groupBy(a.steps, func(s claims.Step) volume.NodeID { return s.Node })
	for node, listed := range a.stepsOn {
		a.require(slices.EqualFunc(listed, byNode[node], func(x, y claims.Step) bool { return x.Token == y.Token }), "StepsOnNode %s differs from Steps", node)
	}
}

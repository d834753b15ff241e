package runner_test

import (
	"testing"
	"time"

	"github.com/shoenig/test/must"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/statestore"
)

func TestAFenceCancelsTheCallOnItsNode(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.start(hangWhere(func(step claims.Step) bool { return step.Node == "n0" && !step.OnController() }))
		r.apply(registerCSI("db", "a"))
		r.apply(mount("old", "db", "n0")...)
		r.apply(mount("new", "db", "n1")...)
		r.apply(statestore.FenceNode{Node: "n2"})
		r.pass(time.Minute)
		must.False(t, r.Store.View().CanStart("new"))

		r.apply(statestore.FenceNode{Node: "n0"})
		r.pass(time.Second)
		must.True(t, r.Store.View().CanStart("new"))
		must.SliceEmpty(t, r.due())
	})
}

func TestAFenceCancelsTheCallOnAVolumesHomeOnce(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.start(hang)
		r.apply(localNode("l0"), localNode("l1"), createLocal("db", "l1"))
		r.apply(statestore.FenceNode{Node: "l1"})
		r.pass(2 * time.Second)
		must.Eq(t, claims.Failure{Message: "no answer before the node l1 was fenced"}, r.due()[0].Failure)

		r.apply(localNode("l2"))
		r.pass(time.Minute)
		must.Len(t, 2, r.called())
	})
}

package runner

import (
	"math/rand/v2"
	"time"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

// jobID says which step a job is, and where its call goes.
type jobID struct {
	token        claims.Token
	restores     uint64     // after a restore, the store can give out a token again for another call
	source       volume.Key // for a snapshot's step
	plugin       volume.PluginID
	node         volume.NodeID
	onController bool
	home         volume.NodeID // see homeOf; it can change between attempts
}

func identify(view *statestore.View, step claims.Step) jobID {
	return jobID{
		token:        step.Token,
		restores:     view.Restores(),
		source:       step.Volume.Spec.Key(),
		plugin:       step.Volume.Spec.Plugin,
		node:         step.Node,
		onController: step.OnController(),
		home:         homeOf(view, step),
	}
}

// homeOf returns the node whose controller is to take a step of a volume that lives on one machine. It is
// empty for any other step.
func homeOf(view *statestore.View, step claims.Step) volume.NodeID {
	status := step.Volume.Status
	recorded := status.Home.Node != ""
	mayHaveHome := recorded || len(status.Topology) > 0 && view.Plugin(step.Volume.Spec.Plugin).ControllerOnEachNode()
	if !step.OnController() || !mayHaveHome {
		return ""
	}
	var only volume.NodeID
	for node := range view.Controllers(step.Token) {
		if recorded {
			return node
		}
		if only != "" {
			return ""
		}
		only = node
	}
	return only
}

// runsOn returns the node that runs the call, or "" if the performer chooses among controllers.
func (id jobID) runsOn() volume.NodeID {
	if id.onController {
		return id.home
	}
	return id.node
}

// stepIn returns the step as a view has it, and whether it is still worth calling.
func (id jobID) stepIn(view *statestore.View) (claims.Step, bool) {
	step, due := view.Step(id.token)
	return step, due && !step.Failure.Final && view.Restores() == id.restores
}

// job is a step from when the runner sees it until the store shows that it needs no more calls. At
// any moment it waits at a gate, is being attempted, or waits for its timer.
type job struct {
	jobID

	// Guarded by the dispatcher's mutex.
	passed int  // how many stages of its route it holds
	next   *job // behind it at a gate
	delay  time.Duration

	// Owned by the attempt.
	called   bool               // this runner has made the call, or another may have; the store need not have heard of that
	slow     bool               // the last call's failure asks for the longest backoff
	verdict  statestore.Command // a success or final failure that the store does not show yet
	reported claims.Failure     // the last failure committed, as it was before the store tidied it
}

// backoff returns how long to wait after one more failure, or one more poll.
func (j *job) backoff(least, most time.Duration) time.Duration {
	if j.slow {
		return withJitter(most)
	}
	j.delay = max(least, j.delay+min(j.delay, most-j.delay))
	return withJitter(j.delay)
}

// withJitter takes up to half off a wait, so that steps that failed together are not tried again together.
func withJitter(wait time.Duration) time.Duration { return wait - rand.N(wait/2+1) }

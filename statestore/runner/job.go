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
	restores     uint64 // after a restore, the store can give out a token again for another call
	plugin       volume.PluginID
	node         volume.NodeID
	onController bool
}

func identify(view *statestore.View, step claims.Step) jobID {
	return jobID{step.Token, view.Restores(), step.Volume.Spec.Plugin, step.Node, step.OnController()}
}

// current returns the step as the store has it now, and whether it is still worth calling.
func (id jobID) current(store *statestore.Store) (claims.Step, bool) {
	view := store.View()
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
	verdict  statestore.Command // a success or final failure that the store does not show yet
	reported claims.Failure     // the last failure committed, as it was before the store tidied it
}

// backoff returns how long to wait after one more failure.
func (j *job) backoff(least, most time.Duration) time.Duration {
	j.delay = max(least, j.delay+min(j.delay, most-j.delay))
	return j.delay - rand.N(j.delay/2+1)
}

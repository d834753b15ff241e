package runner

import (
	"math/rand/v2"
	"time"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

// jobID says which call a step is. The token alone would not do: after a restore, the store can
// give out a token again for a call elsewhere.
type jobID struct {
	token        claims.Token
	incarnation  uint64
	plugin       volume.PluginID
	node         volume.NodeID
	alloc        volume.AllocID
	request      string
	onController bool
}

func identify(step claims.Step) jobID {
	id := jobID{
		token: step.Token, incarnation: step.Volume.Status.Incarnation,
		plugin: step.Volume.Spec.Plugin, node: step.Node, onController: step.OnController(),
	}
	// Expand-node keeps its token while the claim that it goes through changes.
	if step.Token.Kind != claims.ExpandNode {
		id.alloc, id.request = step.Alloc, step.Request
	}
	return id
}

// current returns the step as the store has it now, and whether it is still worth calling.
func (id jobID) current(store *statestore.Store) (claims.Step, bool) {
	step, due := store.View().Step(id.token)
	return step, due && !step.Failure.Final && identify(step) == id
}

// job is a step from when the runner sees it until the store shows that it needs no more calls. At
// any moment it waits at a gate, is being attempted, or waits for its timer.
type job struct {
	jobID

	// Guarded by the dispatcher's mutex.
	passed int  // how many stages of its route it holds
	next   *job // behind it at a gate
	delay  time.Duration
	timer  *time.Timer

	// Owned by the attempt.
	verdict  statestore.Command // a success or final failure that the store does not show yet
	reported claims.Failure     // the last failure committed, as it was before the store tidied it
}

// backoff returns how long to wait after one more failure.
func (j *job) backoff(least, most time.Duration) time.Duration {
	j.delay = max(least, j.delay+min(j.delay, most-j.delay))
	return j.delay - rand.N(j.delay/2+1)
}

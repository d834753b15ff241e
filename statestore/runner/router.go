package runner

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

// ErrNotReached is what a [ReachFunc] wraps to say that its call was not made and never will be, as
// when no connection could be opened.
var ErrNotReached = errors.New("the node was not reached")

// ReachFunc has a node perform a step: with the node's CSI controller if [claims.Step.OnController].
// The node must give the call up by the context's deadline, even if it hears no more from the caller.
//
// An error says what became of the call. One that wraps [ErrNotReached] means that it was not made. One
// that wraps a [*claims.Failure], final or not, is the node's answer, so the call is over;
// [claims.FailureOf] makes that of a plugin's error. After any other error the call may still be running.
type ReachFunc func(ctx context.Context, node volume.NodeID, step claims.Step) (claims.Outcome, error)

// Router is a [Performer] that sends each step to its node, or to a controller that
// [statestore.View.Controllers] allows, the best first. It goes to another controller only when the
// volume's or snapshot's earlier call was not made or is over: it was answered, its node is fenced, or its deadline
// has passed.
//
// It knows only of its own calls, so keep one Router for as long as the process lives. Like a [Runner],
// its caller must have one call in flight for each volume or snapshot. Both fields are required, and a Router must
// not be copied after its first use.
type Router struct {
	Store *statestore.Store
	Reach ReachFunc

	mu         sync.Mutex
	unanswered map[subject]controllerCall
}

// controllerCall is a call that a controller may be running until the deadline.
type controllerCall struct {
	node     volume.NodeID
	deadline time.Time
}

func (c controllerCall) mayBeRunning(view *statestore.View) bool {
	return time.Now().Before(c.deadline) && !view.Node(c.node).Fenced
}

// Perform implements [Performer]. If the context has no deadline, the call gets 3 minutes.
func (r *Router) Perform(ctx context.Context, step claims.Step) (claims.Outcome, error) {
	if r.Store == nil || r.Reach == nil {
		return claims.Outcome{}, errors.New("the router needs both a Store and a Reach")
	}
	if _, limited := ctx.Deadline(); !limited {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, defaultTimeout)
		defer cancel()
	}
	if !step.OnController() {
		return r.Reach(ctx, step.Node, step)
	}

	view := r.Store.View()
	controllers := slices.Collect(view.Controllers(step.Token))
	earlier := r.unansweredCall(subjectOf(step.Token))
	if earlier.mayBeRunning(view) {
		return r.stayWith(ctx, view, step, earlier, controllers)
	}
	r.forget(subjectOf(step.Token))
	return r.tryInTurn(ctx, step, startAfter(controllers, earlier.node))
}

// stayWith calls only the controller that may be running an earlier call, since no other can order the two.
func (r *Router) stayWith(
	ctx context.Context, view *statestore.View, step claims.Step, earlier controllerCall, controllers []volume.NodeID,
) (claims.Outcome, error) {
	waiting := fmt.Sprintf("the controller on %s may still be running an earlier call: waiting until %s, or for a fence of that node",
		earlier.node, earlier.deadline.UTC().Format(time.RFC3339))
	if !slices.Contains(controllers, earlier.node) {
		return claims.Outcome{}, errors.New(waiting)
	}
	// With a deadline of its own, each further call would put the failover off again.
	ctx, cancel := context.WithDeadline(ctx, earlier.deadline)
	defer cancel()
	outcome, err := r.callController(ctx, view, step, earlier.node)
	if errors.Is(err, ErrNotReached) {
		err = fmt.Errorf("%s: %w", waiting, err)
	}
	return outcome, err
}

// tryInTurn calls the first controller that can be reached.
func (r *Router) tryInTurn(ctx context.Context, step claims.Step, controllers []volume.NodeID) (claims.Outcome, error) {
	var bestMissed error
	for _, node := range controllers {
		// Missing the controllers before it took time, in which a fence or an undo may have come.
		view := r.Store.View()
		if !slices.Contains(slices.Collect(view.Controllers(step.Token)), node) {
			continue
		}
		outcome, err := r.callController(ctx, view, step, node)
		if !errors.Is(err, ErrNotReached) || ctx.Err() != nil {
			return outcome, err
		}
		if bestMissed == nil {
			bestMissed = err
		}
	}
	if bestMissed == nil {
		return claims.Outcome{}, noController(r.Store.View(), step)
	}
	plugin := step.Volume.Spec.Plugin
	if len(controllers) == 1 {
		return claims.Outcome{}, fmt.Errorf("waiting for the node %s, whose controller of %s alone may take the step: %w", controllers[0], plugin, bestMissed)
	}
	return claims.Outcome{}, fmt.Errorf("waiting for any of %d controllers of %s: %w", len(controllers), plugin, bestMissed)
}

// callController makes one call, and remembers it unless it is known to be over.
func (r *Router) callController(ctx context.Context, view *statestore.View, step claims.Step, node volume.NodeID) (claims.Outcome, error) {
	deadline, _ := ctx.Deadline()
	ctx, cancel := untilFenced(ctx, r.Store, view, node)
	defer cancel()
	over := false
	defer func() { // even if Reach panics
		if !over {
			r.remember(subjectOf(step.Token), controllerCall{node, deadline})
		}
	}()

	outcome, err := r.Reach(ctx, node, step)
	var fenced *fencedError
	var answer *claims.Failure
	switch {
	case err == nil || errors.Is(err, ErrNotReached):
		over = true
	case errors.As(context.Cause(ctx), &fenced):
		over = fenced.node == node
		err = fmt.Errorf("no answer from the controller on %s: %w", node, fenced)
	case ctx.Err() != nil:
		// The call was cut off, so what Reach makes of it is no answer, and must not count as final.
		err = errors.New(err.Error())
	default:
		over = errors.As(err, &answer)
	}
	return outcome, err
}

// noController says what a step that no controller may take waits for.
func noController(view *statestore.View, step claims.Step) error {
	if _, due := view.Step(step.Token); !due {
		return errors.New("the step is no longer due")
	}
	plugin := step.Volume.Spec.Plugin
	if len(step.Volume.Status.Topology) > 0 && view.Plugin(plugin).ControllerOnEachNode() {
		return fmt.Errorf("waiting for a node that is up, inside the volume's topology, to report a controller of %s", plugin)
	}
	return fmt.Errorf("waiting for a node that is up to report a controller of %s", plugin)
}

// startAfter gives the other controllers their turn before one that left a call unanswered.
func startAfter(controllers []volume.NodeID, silent volume.NodeID) []volume.NodeID {
	at := slices.Index(controllers, silent)
	if at < 0 {
		return controllers
	}
	return slices.Concat(controllers[at+1:], controllers[:at+1])
}

// unansweredCall returns zero if there is none.
func (r *Router) unansweredCall(of subject) controllerCall {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.unanswered[of]
}

func (r *Router) remember(of subject, call controllerCall) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.unanswered == nil {
		r.unanswered = map[subject]controllerCall{}
	}
	// A subject that gets no further call would otherwise be remembered for ever.
	longAgo := time.Now().Add(-time.Hour)
	maps.DeleteFunc(r.unanswered, func(_ subject, old controllerCall) bool { return old.deadline.Before(longAgo) })
	r.unanswered[of] = call
}

func (r *Router) forget(of subject) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.unanswered, of)
}

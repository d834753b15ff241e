package memplugin

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/volume"
)

// Fault makes some calls go wrong. The zero value makes every call fail.
type Fault struct {
	// Step, Node and Volume select the calls. Each that is zero selects all.
	Step   claims.StepKind
	Node   volume.NodeID
	Volume volume.Key

	Effect Effect
	// Times is how many calls go wrong. If it is 0, they all do until the fault is healed.
	Times int
}

// Effect is what a [Fault] does to a call.
type Effect uint8

// The effects.
const (
	Fail      Effect = iota // the call does nothing, and returns an error that is worth retrying
	FailFinal               // the call does nothing, and returns a final failure
	NoRoom                  // the call does nothing, and says that there is no room
	LoseReply               // the call takes effect, and returns an error that is worth retrying
	Hang                    // the call waits until its context ends, or goes on once the fault is healed
)

// injected is a fault that is in force. A nil one does nothing.
type injected struct {
	Fault
	hits   int
	healed chan struct{}
}

// Inject puts a fault in force, and returns the function that heals it. Where several faults select a
// call, the oldest applies.
func (p *Plugin) Inject(fault Fault) (heal func()) {
	f := &injected{Fault: fault, healed: make(chan struct{})}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.faults = append(p.faults, f)
	return sync.OnceFunc(func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.faults = slices.DeleteFunc(p.faults, func(other *injected) bool { return other == f })
		close(f.healed)
	})
}

// nextFault returns the fault that applies to a call, if any, and counts the call against it.
func (p *Plugin) nextFault(step claims.Step) *injected {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, f := range p.faults {
		if f.selects(step) && (f.Times == 0 || f.hits < f.Times) {
			f.hits++
			return f
		}
	}
	return nil
}

func (f Fault) selects(step claims.Step) bool {
	return (f.Step == 0 || f.Step == step.Token.Kind) &&
		(f.Node == "" || f.Node == step.Node) &&
		(f.Volume == volume.Key{} || f.Volume.Normalized() == step.Token.Volume.Normalized())
}

// before returns the error of a call that is not to take effect.
func (f *injected) before(ctx context.Context) error {
	if f == nil || ctx.Err() != nil {
		return ctx.Err()
	}
	switch f.Effect {
	case LoseReply:
		return nil
	case FailFinal:
		return finalf("an injected permanent failure")
	case NoRoom:
		return &claims.Failure{Message: "an injected lack of room", Final: true, NoRoom: true}
	case Hang:
		select {
		case <-f.healed:
		case <-ctx.Done():
		}
		return ctx.Err()
	default:
		return errors.New("an injected failure")
	}
}

// after returns the error of a call that has taken effect.
func (f *injected) after() error {
	if f != nil && f.Effect == LoseReply {
		return errors.New("an injected loss of the reply")
	}
	return nil
}

package strictcsi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// Call is a call on a volume, or else on a snapshot.
type Call struct {
	Method           string // such as "NodeStageVolume"
	Volume, Snapshot string
	// Machine is the one that the volume is put on or taken off. It is empty for any other call.
	Machine string
	// Source is the volume or snapshot that a create copies, if any.
	Source string
}

// String returns the method, the volume or snapshot, and the machine.
func (c Call) String() string {
	return strings.TrimSpace(c.Method + " " + c.subject() + " " + c.Machine)
}

func (c Call) subject() string { return cmp.Or(c.Volume, c.Snapshot) }

func (c Call) deletes() bool { return strings.HasPrefix(c.Method, "Delete") }

func (c Call) onNode() bool { return strings.HasPrefix(c.Method, "Node") }

func (c Call) changesAttachments() bool { return c.Machine != "" && !c.onNode() }

// Fault is the fate of a call. The zero value is success at once.
type Fault struct {
	// Delay is how long the call takes, unless the caller gives up first.
	Delay time.Duration
	// Code fails the call, with a message that repeats the request, secrets and all.
	Code codes.Code
	// Applied has the call take effect even if it fails or is given up on: its reply is lost.
	Applied bool
}

// effect is the end of a call that takes effect. Only if it is answered may the caller build on it.
type effect func(answered bool)

// flight is a call that has not ended.
type flight struct {
	Call
	ctx           context.Context
	server        *machine // where the plugin's instance runs
	outagesBefore int      // of that machine
}

// killed reports whether the machine that runs the call has stopped since it began.
func (f *flight) killed() bool { return f.server.outages != f.outagesBefore }

// awaited reports whether the caller still waits. Both sides see a deadline pass at the same moment,
// but either may act on it first.
func (f *flight) awaited() bool {
	deadline, limited := f.ctx.Deadline()
	return f.ctx.Err() == nil && (!limited || time.Now().Before(deadline))
}

// handle runs a [Call]. begin checks it and marks it as perhaps done. An error from begin
// that is not a gRPC status is a rule that the caller broke.
func (i instance) handle(ctx context.Context, request fmt.Stringer, call Call, begin func() (effect, error)) error {
	p := i.p
	method, _ := grpc.Method(ctx)
	call.Method = path.Base(method)
	p.mu.Lock()
	defer p.mu.Unlock()
	f := &flight{Call: call, ctx: ctx, server: i.machine, outagesBefore: i.machine.outages}
	p.record(f.String())
	err := p.requireAlone(f.Call)
	if err == nil {
		err = p.fly(f, request, begin)
	}
	if _, lawful := status.FromError(err); !lawful {
		p.t.Errorf("strictcsi: %s: %v", f, err)
		err = status.Error(codes.FailedPrecondition, err.Error())
	}
	p.record(fmt.Sprintf("%s: %s", f, status.Code(err)))
	return err
}

func (p *Plugin) requireAlone(call Call) error {
	for other := range p.inFlight.Items() {
		switch {
		case other.killed() || !other.awaited():
		case other.subject() == call.subject():
			return fmt.Errorf("two calls at once for a volume or snapshot: %s is in flight", other)
		case call.deletes() && other.Source == call.subject() && p.snapshots[other.Snapshot] == nil:
			// A snapshot that has been cut no longer reads its source.
			return fmt.Errorf("it is being copied: %s is in flight", other)
		case other.Machine != call.Machine || !other.changesAttachments() || !call.changesAttachments():
		case p.machines[call.Machine] != nil && p.machines[call.Machine].wasRenamed:
			// The caller takes turns for each of its own node IDs, and this machine has had two.
		default:
			return fmt.Errorf("two attaches or detaches at once for a node: %s is in flight", other)
		}
	}
	return nil
}

// fly is called with the mutex held, and lets go of it for the call's delay.
func (p *Plugin) fly(f *flight, request fmt.Stringer, begin func() (effect, error)) error {
	finish, err := begin()
	if err != nil {
		return err
	}
	var fault Fault
	if p.faults != nil {
		fault = p.faults(f.Call)
	}
	p.inFlight.Insert(f)
	p.mu.Unlock()
	select {
	case <-time.After(fault.Delay):
	case <-f.ctx.Done():
	}
	p.mu.Lock()
	p.inFlight.Remove(f)
	if f.killed() {
		return errPoweredOff
	}
	err = cmp.Or(status.FromContextError(f.ctx.Err()).Err(), status.Errorf(fault.Code, "injected into %s", request))
	if err == nil || fault.Applied {
		finish(err == nil)
	}
	return err
}

// rule returns the complaint as an error unless it holds.
func rule(holds bool, complaint string) error {
	if holds {
		return nil
	}
	return errors.New(complaint)
}

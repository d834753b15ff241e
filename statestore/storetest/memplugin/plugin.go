package memplugin

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

// Plugin is a runner.Performer for every node that [Plugin.PutNode] has added, and for every plugin
// that their fingerprints name. It is safe for concurrent use. Make one with [New].
type Plugin struct {
	commit statestore.CommitFunc
	// reporting is held from when a report is taken until it is committed, so that none overtakes a later one.
	reporting sync.Mutex

	mu        sync.Mutex
	machines  map[volume.NodeID]*machine
	disks     map[DiskID]*disk
	snapshots map[string]Snapshot // by external ID
	pools     []pool
	faults    []*injected
	misuses   []error
}

// New returns storage with no nodes and no disks. It sends the reports of its nodes to commit, which
// is usually a store's Commit method.
func New(commit statestore.CommitFunc) *Plugin {
	return &Plugin{commit: commit, machines: map[volume.NodeID]*machine{}, disks: map[DiskID]*disk{}, snapshots: map[string]Snapshot{}}
}

// Perform makes the call that a step stands for, unless a [Fault] gets in the way. It is idempotent.
// A node's own steps fail while the node is off. Controllers are always reachable.
func (p *Plugin) Perform(ctx context.Context, step claims.Step) (claims.Outcome, error) {
	fault := p.nextFault(step)
	if err := fault.before(ctx); err != nil {
		return claims.Outcome{}, err
	}
	outcome, err := p.perform(step)
	if err == nil && step.Volume.Spec.Kind == volume.Host {
		err = p.report(ctx, step.Node)
	}
	if err == nil {
		err = fault.after()
	}
	if err != nil {
		return claims.Outcome{}, err
	}
	return outcome, nil
}

func (p *Plugin) perform(step claims.Step) (claims.Outcome, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if step.Node != "" && p.machines[step.Node] == nil {
		return claims.Outcome{}, errNoNode(step.Node)
	}
	if !step.OnController() && p.machines[step.Node].isOff() {
		return claims.Outcome{}, errOff(step.Node)
	}
	call := p.performCSI
	if step.Volume.Spec.Kind == volume.Host {
		call = p.performHost
	}
	outcome, err := call(step)
	if errors.As(err, new(misuse)) {
		p.misuses = append(p.misuses, fmt.Errorf("%s: %w", step, err))
	}
	return outcome, err
}

// misuse is the refusal of a call that a correct program never makes.
type misuse string

func (m misuse) Error() string { return string(m) }

func misusef(format string, args ...any) error { return misuse(fmt.Sprintf(format, args...)) }

// Misuse returns an error that lists the calls that a correct program never makes, or nil if there were
// none. Those are calls out of order, such as a detach or delete of a disk that is mounted, and calls
// that break a disk's access mode, its topology or a node's attach limit. Each was refused.
func (p *Plugin) Misuse() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	return errors.Join(p.misuses...)
}

func finalf(format string, args ...any) error {
	return &claims.Failure{Message: fmt.Sprintf(format, args...), Final: true}
}

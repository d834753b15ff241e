package storetest

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

// volumeLives takes volumes through their lives on one node. Like the runner, it has one call in flight
// for each volume, and one attach or detach for the node.
type volumeLives struct {
	store *statestore.Store
	node  volume.NodeID
	// take performs a step, and judges how that went.
	take func(claims.Step) (claims.Outcome, error)

	attaching sync.Mutex
	reporting sync.Mutex
}

const allSteps = math.MaxInt

// run has one life go all the way. Each of the others is cut short after a few steps.
func (l *volumeLives) run(spec volume.Spec) error {
	lengths := []int{allSteps, 0, 1, 2, 3}
	atOnce := len(lengths)
	if limit := l.store.View().Node(l.node).Fingerprint.CSINodes[spec.Plugin].AttachLimit; limit > 0 {
		atOnce = int(min(int64(atOnce), limit))
	}
	turns := make(chan struct{}, atOnce)
	failures := make([]error, len(lengths))
	var living sync.WaitGroup
	for i, length := range lengths {
		living.Go(func() {
			turns <- struct{}{}
			defer func() { <-turns }()
			failures[i] = l.live(l.numbered(spec, i+1), length)
		})
	}
	living.Wait()
	return cmp.Or(failures...)
}

func (l *volumeLives) numbered(spec volume.Spec, number int) volume.Spec {
	spec = spec.Normalized()
	spec.ID = fmt.Sprintf("%s-%d", spec.ID, number)
	spec.Name = fmt.Sprintf("%s-%d", cmp.Or(spec.Name, "volume"), number)
	if spec.Kind == volume.Host {
		spec.Node = l.node
	}
	return spec
}

// live creates and mounts a volume, as far as that many steps go, and then undoes it all.
func (l *volumeLives) live(spec volume.Spec, length int) error {
	key := spec.Key()
	unmodified := spec
	unmodified.MutableParameters = nil
	if _, err := l.store.Apply(statestore.CreateVolume{Spec: unmodified}); err != nil {
		return fmt.Errorf("the spec is refused: %w", err)
	}
	var undoing []statestore.Command
	if length > 0 {
		alloc := allocOn(spec)
		if err := l.use(spec, alloc, length); err != nil {
			return err
		}
		undoing = append(undoing, statestore.Release{Alloc: alloc.ID})
	}
	for _, command := range append(undoing, statestore.DeleteVolume{Volume: key}) {
		err := l.advance(key, allSteps, command)
		if err != nil && length != allSteps {
			return fmt.Errorf("after a step that was due and was never performed: %w", err)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// use takes a new volume's create step, and up to length-1 steps more.
func (l *volumeLives) use(spec volume.Spec, alloc claims.Alloc, length int) error {
	if err := l.advance(spec.Key(), allSteps); err != nil {
		return err
	}
	err := l.advance(spec.Key(), length-1, statestore.Place{Alloc: alloc, Node: l.node}, statestore.Mount{Alloc: alloc.ID})
	if err != nil || length != allSteps {
		return err
	}
	for _, change := range []func(volume.Spec) error{l.grow, l.modify, l.snapshot} {
		if err := change(spec); err != nil {
			return err
		}
	}
	return nil
}

func allocOn(spec volume.Spec) claims.Alloc {
	offered := spec.Capabilities[0]
	request := volume.Request{
		Name: "data", Kind: spec.Kind, Source: spec.ID, Access: offered.Access, Attachment: offered.Attachment, ReadOnly: offered.Access.ReaderOnly(),
	}
	if spec.Kind == volume.Host {
		request.Source = spec.Name
	}
	return claims.Alloc{ID: volume.AllocID("user-of-" + spec.ID), Namespace: spec.Namespace, Requests: []volume.Request{request}}
}

// grow doubles a volume, if it has a size and its spec and plugin allow that.
func (l *volumeLives) grow(spec volume.Spec) error {
	v, _ := l.store.View().Volume(spec.Key())
	spec.MutableParameters = nil
	spec.MinBytes = 2 * max(spec.MinBytes, v.Status.Bytes)
	if spec.MinBytes == 0 || spec.MaxBytes > 0 && spec.MinBytes > spec.MaxBytes {
		return nil
	}
	_, err := l.store.Apply(statestore.UpdateVolume{Spec: spec})
	if errors.Is(err, volume.Unsupported) || errors.Is(err, volume.NoCapacity) {
		return nil
	}
	if err != nil {
		return fmt.Errorf("the growth is refused: %w", err)
	}
	return l.advance(spec.Key(), allSteps)
}

// modify gives a volume the spec's mutable parameters, if that has any.
func (l *volumeLives) modify(spec volume.Spec) error {
	if len(spec.MutableParameters) == 0 {
		return nil
	}
	v, _ := l.store.View().Volume(spec.Key())
	v.Spec.MutableParameters = spec.MutableParameters
	return l.advance(spec.Key(), allSteps, statestore.UpdateVolume{Spec: v.Spec})
}

// snapshot takes and deletes a snapshot, if the plugin offers that. It polls once, and does not wait for it to be usable.
func (l *volumeLives) snapshot(spec volume.Spec) error {
	if spec.Kind != volume.CSI || l.store.View().Plugin(spec.Plugin).Snapshotting == 0 {
		return nil
	}
	snapshot := volume.SnapshotSpec{Namespace: spec.Namespace, ID: spec.ID + "-snapshot", Source: spec.ID}
	const takeAndPoll = 2
	if err := l.advance(snapshot.Key(), takeAndPoll, statestore.TakeSnapshot{Spec: snapshot}); err != nil {
		return err
	}
	return l.advance(snapshot.Key(), allSteps, statestore.DeleteSnapshot{Snapshot: snapshot.Key()})
}

// advance commits the commands, and then takes up to that many steps of a volume or snapshot.
func (l *volumeLives) advance(key volume.Key, steps int, commands ...statestore.Command) error {
	if _, err := l.store.Apply(commands...); err != nil {
		return fmt.Errorf("the life of %s cannot go on: %w", key, err)
	}
	for range steps {
		due := where(slices.Collect(l.store.View().Steps()), func(s claims.Step) bool { return s.Token.Volume == key })
		if len(due) == 0 {
			break
		}
		if err := l.complete(due[0]); err != nil {
			return fmt.Errorf("%s: %w", due[0], err)
		}
	}
	return nil
}

func (l *volumeLives) complete(step claims.Step) error {
	if step.Failure.Final {
		return fmt.Errorf("the store does not accept its outcome: %s", step.Failure.Message)
	}
	if step.OnController() && step.Node != "" {
		l.attaching.Lock()
		defer l.attaching.Unlock()
	}
	outcome, err := l.take(step)
	if err != nil {
		return err
	}
	l.reporting.Lock()
	defer l.reporting.Unlock()
	batch := []statestore.Command{statestore.CompleteStep{Token: step.Token, Outcome: outcome}}
	if made := step.Volume; made.Spec.Kind == volume.Host && step.Token.Kind == claims.Create {
		made.Status.Path = outcome.Path
		batch = append(batch, reportVolume(l.store.View(), made))
	}
	if _, err := l.store.Apply(batch...); err != nil {
		return fmt.Errorf("the store does not accept its outcome: %w", err)
	}
	return nil
}

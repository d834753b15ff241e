package storetest

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/statestore/runner"
	"github.com/berth/berth/volume"
)

// CheckPerformer tests a [runner.Performer] that does the work of a plugin. It takes volumes like the spec
// through their lives on a node with that fingerprint, several at once: it creates, mounts, unmounts and
// deletes them. As far as the plugin offers it, one is also grown, modified to the spec's mutable parameters,
// and has a snapshot taken. They are real if the plugin is, and a failed check may leave some behind. Their IDs
// and names are the spec's, with a suffix. It returns the first breach of the contract, or nil. A performer must:
//
//   - succeed at each step, with an outcome that the store accepts, and give each volume its own storage;
//   - give the same outcome when a step is repeated;
//   - undo a step that was due and was never performed;
//   - return soon once its context has ended, with an error that holds no secret, and never panic.
//
// For a performer that only carries steps to a plugin, see [CheckRelay]. Run both under -race.
func CheckPerformer(performer runner.Performer, node fingerprint.Node, spec volume.Spec) error {
	if performer == nil {
		return errors.New("the performer is nil")
	}
	store := statestore.New()
	if _, err := store.Apply(statestore.PutNode{Node: node}); err != nil {
		return fmt.Errorf("the node is refused: %w", err)
	}
	c := &performerCheck{performer: performer, storage: map[string]volume.Key{}}
	return (&volumeLives{store: store, node: node.ID, take: c.take}).run(spec)
}

type performerCheck struct {
	performer runner.Performer

	mu sync.Mutex
	// storage has the volume that was given each external ID or path.
	storage map[string]volume.Key
}

// take makes a step's call three times: once too late, and twice in earnest.
func (c *performerCheck) take(step claims.Step) (claims.Outcome, error) {
	ended, cancel := context.WithCancel(context.Background())
	cancel()
	late, err := callPerformer(ended, c.performer, step)
	if err != nil {
		return claims.Outcome{}, err
	}
	if late.err != nil && revealsSecret(late.err, step) {
		return claims.Outcome{}, errors.New("its error holds one of the volume's secrets")
	}
	first, err := succeed(c.performer, step)
	if err != nil {
		return first, err
	}
	second, err := succeed(c.performer, step)
	if err != nil {
		return first, fmt.Errorf("when it is repeated: %w", err)
	}
	if step.Snapshot != nil { // it may have become usable meanwhile
		second.Usable, second.Bytes = first.Usable, first.Bytes
	}
	if !sameOutcome(first, second) {
		return first, fmt.Errorf("it gives %+v, and when it is repeated %+v", first, second)
	}
	return first, c.requireOwnStorage(step, first)
}

func (c *performerCheck) requireOwnStorage(step claims.Step, outcome claims.Outcome) error {
	what, id := "path", outcome.Path
	switch kind := step.Token.Kind; {
	case kind == claims.Create && step.Volume.Spec.Kind == volume.CSI:
		what, id = "external ID", outcome.ExternalID
	case kind != claims.Create && kind != claims.Publish:
		return nil
	}
	if id == "" {
		return fmt.Errorf("it gives no %s", what)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if other, taken := c.storage[id]; taken && other != step.Token.Volume {
		return fmt.Errorf("it gives the %s %q, which it gave %s too", what, id, other)
	}
	c.storage[id] = step.Token.Volume
	return nil
}

func sameOutcome(a, b claims.Outcome) bool {
	// Unlike reflect.DeepEqual, printing takes an empty collection for a nil one.
	return fmt.Sprintf("%+v", a) == fmt.Sprintf("%+v", b)
}

func revealsSecret(err error, step claims.Step) bool {
	secrets := slices.Collect(maps.Values(step.Volume.Spec.Secrets.Reveal()))
	return slices.ContainsFunc(secrets, func(secret string) bool { return secret != "" && strings.Contains(err.Error(), secret) })
}

const (
	// stepTimeout is the runner's default limit for a call.
	stepTimeout = 3 * time.Minute
	// grace is how long a call may go on after its context has ended.
	grace = 10 * time.Second
)

// reply is what a call returns.
type reply struct {
	outcome claims.Outcome
	err     error
}

// callPerformer makes one call. Its own error says that the call panicked or outlived its context.
func callPerformer(ctx context.Context, performer runner.Performer, step claims.Step) (reply, error) {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	var r reply
	returned := make(chan error, 1)
	go func() {
		returned <- guarded(func() error {
			r.outcome, r.err = performer.Perform(ctx, step)
			return nil
		})
	}()
	select {
	case panicked := <-returned:
		return r, panicked
	case <-ctx.Done():
	}
	select {
	case panicked := <-returned:
		return r, panicked
	case <-time.After(grace):
		return reply{}, fmt.Errorf("it has not returned %v after its context ended", grace)
	}
}

// succeed makes a call that has no reason to fail.
func succeed(performer runner.Performer, step claims.Step) (claims.Outcome, error) {
	r, err := callPerformer(context.Background(), performer, step)
	switch {
	case err != nil:
		return r.outcome, err
	case r.err != nil && revealsSecret(r.err, step):
		return r.outcome, errors.New("it fails, with an error that holds one of the volume's secrets")
	case r.err != nil:
		return r.outcome, fmt.Errorf("it fails: %w", r.err)
	}
	return r.outcome, nil
}

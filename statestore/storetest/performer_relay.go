package storetest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/statestore/runner"
	"github.com/berth/berth/statestore/storetest/memplugin"
	"github.com/berth/berth/volume"
)

// CheckRelay tests a [runner.Performer] that carries steps to plugins elsewhere, such as a [runner.Router] on
// your own RPC. Connect must return such a performer for the store, whose one node is "n1", with plugin
// as all of that node's plugins. The check takes CSI and host volumes through their lives, several at once.
// It returns the first breach of the contract, or nil. A relay must:
//
//   - deliver each step whole, secrets included, and bring back the whole outcome;
//   - bring back each failure with its message and flags, and add no secret to it;
//   - return soon once its context has ended, and not leave the plugin's call without an end.
func CheckRelay(connect func(store *statestore.Store, plugin runner.Performer) (runner.Performer, error)) error {
	if connect == nil {
		return errors.New("the function that connects the relay is nil")
	}
	store := statestore.New()
	node := memplugin.Node("n1", "a")
	if _, err := store.Apply(statestore.PutNode{Node: node}); err != nil {
		return err
	}
	unheard := func(context.Context, ...statestore.Command) (statestore.Result, error) {
		return statestore.Result{}, nil
	}
	c := &relayCheck{storage: memplugin.New(unheard), scripts: map[volume.Key]runner.PerformerFunc{}}
	if err := c.storage.PutNode(context.Background(), node); err != nil {
		return err
	}
	err := guarded(func() (err error) {
		c.relay, err = connect(store, runner.PerformerFunc(c.farEnd))
		return err
	})
	if err != nil {
		return err
	}
	if c.relay == nil {
		return errors.New("the performer is nil")
	}
	lives := &volumeLives{store: store, node: node.ID, take: c.take}
	err = lives.run(volume.Spec{
		Kind: volume.CSI, Namespace: "prod", ID: "db", Plugin: memplugin.CSI, MinBytes: gib, Parameters: map[string]string{"tier": "gold"},
		Capabilities: []volume.Capability{{Access: volume.SingleNodeWriter}}, Topology: volume.Topology{{"zone": "a"}},
		Secrets: volume.NewSecrets(map[string]string{"token": "open-sesame"}), MountFlags: volume.NewMountFlags("noatime"),
		MutableParameters: map[string]string{"iops": "3000"},
	})
	if err != nil {
		return err
	}
	return lives.run(volume.Spec{Kind: volume.Host, ID: "cache", Name: "cache", Plugin: memplugin.Host, MinBytes: gib})
}

type relayCheck struct {
	relay   runner.Performer
	storage *memplugin.Plugin

	mu sync.Mutex
	// scripts has what the far end is to do with the next call for each volume.
	scripts map[volume.Key]runner.PerformerFunc
}

func (c *relayCheck) farEnd(ctx context.Context, step claims.Step) (claims.Outcome, error) {
	c.mu.Lock()
	script := c.scripts[step.Token.Volume]
	c.mu.Unlock()
	if script == nil {
		return claims.Outcome{}, errors.New("the step has reached the plugin with another token")
	}
	return script(ctx, step)
}

func (c *relayCheck) script(step claims.Step, script runner.PerformerFunc) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.scripts[step.Token.Volume] = script
}

// take sends a step several times, with a different answer each time. The last is the real one.
func (c *relayCheck) take(step claims.Step) (claims.Outcome, error) {
	for _, probe := range []func(claims.Step) error{c.sendWhole, c.sendFailures, c.sendInVain} {
		if err := probe(step); err != nil {
			return claims.Outcome{}, err
		}
	}
	c.script(step, c.storage.Perform)
	return succeed(c.relay, step)
}

func (c *relayCheck) sendWhole(step claims.Step) error {
	full := claims.Outcome{
		Bytes: 1<<53 + 1, Path: "/path/of " + step.String(), ExternalID: "disk", Context: map[string]string{"pool": "p1"},
		Topology: volume.Topology{{"zone": "a"}, {}}, PublishContext: map[string]string{"device": "/dev/xvdf"},
		ExpandOnNodes: true, OnlyOnNodes: true, Usable: true, Warning: "mind the gap",
	}
	c.script(step, func(_ context.Context, arrived claims.Step) (claims.Outcome, error) {
		if !arrived.Volume.Spec.Secrets.Equal(step.Volume.Spec.Secrets) {
			return claims.Outcome{}, errors.New("the step has reached the plugin without its secrets: send it with statestore.EncodeStep")
		}
		if !bytes.Equal(statestore.EncodeStep(arrived), statestore.EncodeStep(step)) {
			return claims.Outcome{}, errors.New("the step has reached the plugin changed: send it with statestore.EncodeStep")
		}
		return full, nil
	})
	got, err := succeed(c.relay, step)
	if err == nil && !sameOutcome(got, full) {
		return fmt.Errorf("the plugin gives %+v, and the relay %+v", full, got)
	}
	return err
}

func (c *relayCheck) sendFailures(step claims.Step) error {
	const message = "the plugin's own words"
	for _, sent := range []error{
		errors.New(message),
		&claims.Failure{Message: message, Final: true},
		&claims.Failure{Message: message, Final: true, NoRoom: true},
		&claims.Failure{Message: message, Final: true, MayExist: true},
		&claims.Failure{Message: message, Slow: true},
		fmt.Errorf("wrapped: %w", &claims.Failure{Message: message, InUse: true}),
	} {
		c.script(step, func(context.Context, claims.Step) (claims.Outcome, error) { return claims.Outcome{}, sent })
		r, err := callPerformer(context.Background(), c.relay, step)
		switch {
		case err != nil:
			return err
		case r.err == nil:
			return errors.New("the plugin fails, and the relay succeeds")
		case revealsSecret(r.err, step):
			return errors.New("the relay's error holds one of the volume's secrets")
		}
		got, want := claims.FailureOf(r.err), claims.FailureOf(sent)
		if strings.Contains(got.Message, message) {
			got.Message = want.Message
		}
		if got != want {
			return fmt.Errorf("the plugin fails with %#v, and the relay with %#v", want, got)
		}
	}
	return nil
}

// sendInVain gives up a call that the plugin does not answer.
func (c *relayCheck) sendInVain(step claims.Step) error {
	ctx, giveUp := context.WithCancel(context.Background())
	defer giveUp()
	over := make(chan struct{})
	defer close(over)
	arrivals := make(chan context.Context, 1)
	c.script(step, func(far context.Context, _ claims.Step) (claims.Outcome, error) {
		select {
		case arrivals <- far:
		default:
		}
		giveUp()
		select {
		case <-far.Done():
		case <-over:
		}
		return claims.Outcome{}, errors.New("the call was given up")
	})
	r, err := callPerformer(ctx, c.relay, step)
	switch {
	case err != nil:
		return err
	case r.err == nil || len(arrivals) == 0:
		return errors.New("the relay answers for a plugin that has not")
	}
	far := <-arrivals
	if _, hasDeadline := far.Deadline(); hasDeadline {
		return nil
	}
	select {
	case <-far.Done():
		return nil
	case <-time.After(grace):
		return errors.New("the plugin's call goes on, with no deadline, after its caller has given it up")
	}
}

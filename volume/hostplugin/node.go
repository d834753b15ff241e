package hostplugin

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/volume"
)

var (
	// ErrLocked says that another Node, in this process or another, has the state directory open.
	ErrLocked = errors.New("the state directory is in use")
	// ErrClosed says that the Node has been closed.
	ErrClosed = errors.New("the node is closed")
)

// Node holds one node's plugins and volumes. It is safe for concurrent use: calls that concern one
// volume take turns, and others run side by side.
type Node struct {
	config  Config
	disk    *stateDir
	calls   sync.WaitGroup             // what Close waits for
	release func() error               // unlocks the state directory, once
	examine func(path string) sighting // a test can make it hang
	session string                     // random, so that no step from before Open can quote it

	announcing chan struct{} // full during a call of config.Announce; guards announced
	announced  *edition      // what the store is known to have

	mu       sync.Mutex
	closed   bool
	plugins  map[volume.PluginID]discovery
	dirError error // why PluginDir could not be listed
	entries  map[slot]entry
	names    slotsBy[string]            // of the entries, but for deleted volumes
	paths    pathIndex                  // of the entries
	listing  *listing                   // of the entries
	swept    sweep                      // the last look at every path
	expired  time.Time                  // when old records were last dropped
	clearing map[slot][]sighting        // what each deletion under way may remove
	busy     map[resource]chan struct{} // each is closed when its holder is done
	lookups  map[string]*lookup         // those outstanding, by path
}

// Open fingerprints the plugins and restores the recorded volumes. A plugin, record or volume that
// fails hides no other: [Node.Problems] gives the cause, and so does the report for a volume.
//
// Open announces nothing, so that a node can start while its servers are out of reach: follow it
// with [Node.Announce]. The context bounds only this call.
func Open(ctx context.Context, config Config) (*Node, error) {
	config, err := config.normalized()
	if err != nil {
		return nil, err
	}
	disk, err := openStateDir(config.StateDir)
	if err != nil {
		return nil, err
	}
	n := &Node{
		config:     config,
		disk:       disk,
		release:    sync.OnceValue(disk.unlock),
		examine:    examine,
		session:    rand.Text(),
		announcing: make(chan struct{}, 1),
		plugins:    map[volume.PluginID]discovery{},
		entries:    map[slot]entry{},
		names:      slotsBy[string]{},
		paths:      newPathIndex(),
		listing:    newListing(config.Static),
		clearing:   map[slot][]sighting{},
		busy:       map[resource]chan struct{}{},
		lookups:    map[string]*lookup{},
	}
	err = makeDurableDir(config.VolumesDir)
	if err == nil {
		err = n.survey(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, n.Close())
	}
	return n, nil
}

// Close waits for calls in flight, which their contexts can cut short, and frees the state
// directory. Volumes stay as they are.
func (n *Node) Close() error {
	n.mu.Lock()
	n.closed = true
	n.mu.Unlock()
	n.calls.Wait()
	return n.release()
}

// whileOpen runs a call that Close must wait for.
func (n *Node) whileOpen(call func() error) error {
	n.mu.Lock()
	if n.closed {
		n.mu.Unlock()
		return ErrClosed
	}
	n.calls.Add(1)
	n.mu.Unlock()
	defer n.calls.Done()
	return call()
}

// final returns an error that a retry cannot help.
func final(format string, args ...any) error {
	return &claims.Failure{Message: fmt.Sprintf(format, args...), Final: true}
}

func isFinal(err error) bool { return err != nil && claims.FailureOf(err).Final }

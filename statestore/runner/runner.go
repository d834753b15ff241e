package runner

import (
	"cmp"
	"context"
	"log/slog"
	"time"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/internal/check"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

// defaultTimeout limits a call that has no other limit.
const defaultTimeout = 3 * time.Minute

// Performer makes the plugin call that a step stands for, here or on another machine. [Router]
// is one for a fleet.
type Performer interface {
	// Perform must be idempotent and safe for concurrent use, and must return soon after its context
	// ends: until it returns, no other call is made for the volume. An error is retried, unless it
	// is or wraps a [*claims.Failure] that is final. Its text is stored and logged, so it must hold
	// no secret.
	Perform(context.Context, claims.Step) (claims.Outcome, error)
}

// PerformerFunc is a function as a [Performer].
type PerformerFunc func(context.Context, claims.Step) (claims.Outcome, error)

// Perform calls f.
func (f PerformerFunc) Perform(ctx context.Context, step claims.Step) (claims.Outcome, error) {
	return f(ctx, step)
}

// Runner performs steps. It has one call in flight for each volume or snapshot, and one attach or
// detach for each node and plugin, and cancels a call when the node that runs it is fenced.
//
// The first three fields are required; any other that is zero has a default.
type Runner struct {
	// Store is where due steps are read. The runner never writes to it.
	Store *statestore.Store
	// Commit takes each [statestore.CompleteStep] and [statestore.FailStep] to the store, through your
	// program's log if it has one. It is called concurrently, and must return soon after its context ends.
	Commit    statestore.CommitFunc
	Performer Performer

	// Concurrency bounds the calls in flight. The default is 128.
	Concurrency int
	// PerNode bounds the calls that run on one node, and PerController those on one CSI plugin's
	// controller, so that one that hangs leaves room for the rest. They default to a 32nd and a
	// quarter of Concurrency, but to at least 2 where that leaves a call over. A controller
	// that serves its own node's volumes is counted apart from the plugin's others, and gets the smaller bound.
	PerNode, PerController int
	// Timeout limits each call, and each commit. The default is 3 minutes.
	Timeout time.Duration
	// The wait after a failure, or between polls of a snapshot, starts at MinBackoff and doubles up to
	// MaxBackoff. Up to half of it is taken off at random. The defaults are a second and 2 minutes.
	MinBackoff, MaxBackoff time.Duration
	// Logger is told of failed calls, failed commits and panics. The default is [slog.Default].
	Logger *slog.Logger
}

// Run performs steps until the context ends. It then cancels the calls in flight, reports none of
// them, and returns nil once all have returned; their steps stay due for the next run. Its only
// error is [volume.Invalid], at once, for a bad field.
func (r Runner) Run(ctx context.Context) error {
	err := r.validate()
	if err != nil {
		return err
	}
	d := newDispatcher(r.withDefaults())
	defer d.stop()
	d.follow(ctx)
	return nil
}

func (r Runner) validate() error {
	var bad volume.FieldErrors
	bad.Add("Store", check.If(r.Store == nil, "is required"))
	bad.Add("Commit", check.If(r.Commit == nil, "is required"))
	bad.Add("Performer", check.If(r.Performer == nil, "is required"))
	bad.Add("Concurrency", check.Natural(r.Concurrency))
	bad.Add("PerNode", check.Natural(r.PerNode))
	bad.Add("PerController", check.Natural(r.PerController))
	bad.Add("Timeout", check.Natural(int64(r.Timeout)))
	bad.Add("MinBackoff", check.Natural(int64(r.MinBackoff)))
	bad.Add("MaxBackoff", check.Natural(int64(r.MaxBackoff)))
	bad.Add("MaxBackoff", check.If(r.MaxBackoff > 0 && r.MaxBackoff < r.MinBackoff, "is below MinBackoff"))
	return bad.Err()
}

func (r Runner) withDefaults() Runner {
	r.Concurrency = cmp.Or(r.Concurrency, 128)
	least := max(1, min(2, r.Concurrency-1))
	r.PerNode = cmp.Or(r.PerNode, max(least, r.Concurrency/32))
	r.PerController = cmp.Or(r.PerController, max(least, r.Concurrency/4))
	r.Timeout = cmp.Or(r.Timeout, defaultTimeout)
	r.MaxBackoff = cmp.Or(r.MaxBackoff, max(r.MinBackoff, 2*time.Minute))
	r.MinBackoff = cmp.Or(r.MinBackoff, min(r.MaxBackoff, time.Second))
	r.Logger = cmp.Or(r.Logger, slog.Default())
	return r
}

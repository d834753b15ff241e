//go:build unix

package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/examples/cluster/internal/api"
	"github.com/berth/berth/placement"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

var exclusives = []string{"disk0", "disk1", "disk2"}

// workload is the cluster's clients, with their own record of what they have been told.
type workload struct {
	*trio
	ending atomic.Bool

	writers  sync.Map // an exclusive volume to the alloc that was told it may write, until that is released
	released sync.Map // allocs
	exists   sync.Map // a volume's ID to true once created, and false once deleted

	kills, grants, refusals, handovers, creates, doubts atomic.Int64
}

// loop repeats work until the workload ends. The work under way is finished, so its fate is known.
func (w *workload) loop(ctx context.Context, work func(ctx context.Context, round int) error) {
	for round := 0; !w.ending.Load() && ctx.Err() == nil; round++ {
		if err := work(ctx, round); err != nil && ctx.Err() == nil {
			w.t.Error(err)
			return
		}
		time.Sleep(10 * time.Millisecond) // leaves the servers most of a small machine
	}
}

func tell[Reply any](ctx context.Context, w *workload, method, target, body string) (Reply, bool, error) {
	reply, doubted, err := ask[Reply](ctx, w.trio, method, target, body)
	if doubted {
		w.doubts.Add(1)
	}
	return reply, doubted, err
}

// schedule races for an exclusive volume, writes to it for a while, and hands it over. A patient
// scheduler keeps it until the leader that granted it has been killed.
func (w *workload) schedule(ctx context.Context, name string, patient bool) error {
	disk := exclusives[rand.N(len(exclusives))]
	placed, _, err := tell[api.Placed](ctx, w, "POST", "/v1/allocs", writerOf(name+disk, disk))
	if errors.Is(err, volume.InUse) || errors.Is(err, volume.NodeNotReady) || errors.Is(err, volume.VolumeMissing) || errors.Is(err, volume.VolumeNotReady) {
		w.refusals.Add(1)
		return nil
	} else if err != nil || len(placed.Claims) != 1 {
		return fmt.Errorf("placing %s: %v: %w", name, placed, err)
	}
	alloc := placed.Claims[0].Alloc
	if placed.Claims[0].Phase == claims.Waiting {
		w.handovers.Add(1)
	}
	if err := w.watch(ctx, disk, alloc, func(p claims.Phase) bool { return p == claims.Granted }); err != nil {
		return err
	}
	if other, taken := w.writers.LoadOrStore(disk, alloc); taken {
		return fmt.Errorf("%s was granted to %s while %s writes to it", disk, alloc, other)
	}
	w.grants.Add(1)
	kills := w.kills.Load()
	if err := w.watch(ctx, disk, alloc, func(claims.Phase) bool { return !patient || w.kills.Load() > kills || w.ending.Load() }); err != nil {
		return err
	}
	if _, _, err := tell[[]volume.AllocID](ctx, w, "POST", "/v1/allocs/stop?id="+string(alloc), ""); err != nil {
		return fmt.Errorf("stopping %s: %w", alloc, err)
	}
	if phase, err := w.phase(ctx, disk, alloc); err != nil || phase != claims.Stopping {
		return fmt.Errorf("%s is %v after its stop was acknowledged: %w", alloc, phase, err)
	}
	w.writers.Delete(disk)
	if _, doubted, err := tell[[]volume.AllocID](ctx, w, "POST", "/v1/allocs/release?id="+string(alloc), ""); err != nil && (!doubted || !errors.Is(err, volume.NotFound)) {
		return fmt.Errorf("releasing %s: %w", alloc, err)
	}
	w.released.Store(alloc, true)
	return nil
}

func (w *workload) watch(ctx context.Context, disk string, alloc volume.AllocID, until func(claims.Phase) bool) error {
	for {
		if phase, err := w.phase(ctx, disk, alloc); err != nil || until(phase) {
			return err
		}
		time.Sleep(20 * time.Millisecond)
	}
}

// phase reads a claim that has been acknowledged, and checks its volume's other claims on the way.
func (w *workload) phase(ctx context.Context, disk string, alloc volume.AllocID) (claims.Phase, error) {
	v, _, err := ask[api.Volume](ctx, w.trio, "GET", "/v1/volume/"+disk, "")
	if err != nil {
		return 0, fmt.Errorf("reading %s: %w", disk, err)
	}
	holders := slices.DeleteFunc(slices.Clone(v.Claims), func(c api.Claim) bool { return !c.Phase.Holds() })
	mine := slices.IndexFunc(v.Claims, func(c api.Claim) bool { return c.Alloc == alloc })
	if len(holders) > 1 || mine < 0 {
		return 0, fmt.Errorf("%s must have one holder at most, and the acknowledged claim of %s: %+v", disk, alloc, v.Claims)
	}
	return v.Claims[mine].Phase, nil
}

// churn creates a host volume and reads it back. It deletes two in three, a few rounds later.
func (w *workload) churn(ctx context.Context, name string, round int) error {
	id := fmt.Sprint(name, round)
	if _, _, err := tell[placement.Receipt](ctx, w, "POST", "/v1/volumes/create", hostSpec(id)); err != nil {
		return fmt.Errorf("creating %s: %w", id, err)
	}
	w.exists.Store(id, true)
	w.creates.Add(1)
	if _, _, err := ask[api.Volume](ctx, w.trio, "GET", "/v1/volume/"+id, ""); err != nil {
		return fmt.Errorf("reading %s after its creation was acknowledged: %w", id, err)
	}
	if round < 4 || round%3 == 0 {
		return nil
	}
	id = fmt.Sprint(name, round-4)
	if _, doubted, err := tell[statestore.Result](ctx, w, "DELETE", "/v1/volume/"+id, ""); err != nil && (!doubted || !errors.Is(err, volume.NotFound)) {
		return fmt.Errorf("deleting %s: %w", id, err)
	}
	w.exists.Store(id, false)
	return nil
}

// progress waits until the cluster has granted more claims and accepted more volumes.
func (w *workload) progress() {
	w.t.Helper()
	grants, creates := w.grants.Load(), w.creates.Load()
	waitFor(w.t, "progress", func() bool { return w.grants.Load() >= grants+4 && w.creates.Load() >= creates+4 })
}

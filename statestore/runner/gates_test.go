package runner_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/shoenig/test"
	"github.com/shoenig/test/must"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/statestore/runner"
	"github.com/berth/berth/volume"
)

func hangWhere(hangs func(claims.Step) bool) runner.PerformerFunc {
	return func(ctx context.Context, step claims.Step) (claims.Outcome, error) {
		if hangs(step) {
			return hang(ctx, step)
		}
		return succeed(ctx, step)
	}
}

// No time passes in the tests of what hangs, so whatever gets done was not delayed.

func TestHungNodeDelaysNoOther(t *testing.T) {
	for _, concurrency := range []int{0, 2, 3, 8} {
		withRig(t, func(t *testing.T, r *rig) {
			r.Concurrency = concurrency
			r.start(hangWhere(func(step claims.Step) bool { return step.Node == "n0" }))
			for i := range 200 {
				r.apply(createHost(name("stuck", i), "n0"))
			}
			// Its queued steps hold no volume either.
			r.apply(registerCSI("shared", "nfs"))
			r.apply(mount("stuck", "shared", "n0")...)
			r.apply(mount("fine", "shared", "n1")...)
			must.True(t, r.Store.View().CanStart("fine"))
		})
	}
}

func TestHungVolumeDelaysNoOther(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.start(hangWhere(func(step claims.Step) bool {
			return step.Token.Volume.ID == "stuck" && step.Token.Kind == claims.Publish
		}))
		r.apply(registerCSI("stuck", "a"), registerCSI("fine", "a"))
		for i := range 200 {
			r.apply(mount(name("stuck", i), "stuck", name("n", i%4))...)
		}
		for i := range 4 {
			r.apply(mount(name("fine", i), "fine", name("n", i))...)
			must.True(t, r.Store.View().CanStart(volume.AllocID(name("fine", i))))
		}
	})
}

func TestHungControllerDelaysNoOther(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.start(hangWhere(func(step claims.Step) bool { return step.Volume.Spec.Plugin == "a" }))
		for i := range 200 {
			r.apply(createCSI(name("stuck", i), "a"))
		}
		r.apply(registerCSI("stuck", "a"), createCSI("fine", "b"))
		r.apply(mount("stuck", "stuck", "n0")...)
		r.apply(mount("fine", "fine", "n0")...)
		must.True(t, r.Store.View().CanStart("fine"))
		must.Len(t, 32+4, r.called())
	})
}

func TestNodesTakeTurnsAtASharedVolume(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.Timeout = time.Minute
		r.start(hangWhere(func(step claims.Step) bool { return step.Node == "n0" }))
		r.apply(registerCSI("shared", "nfs"))
		for i := range 20 {
			r.apply(mount(name("stuck", i), "shared", "n0")...)
		}
		r.apply(mount("fine", "shared", "n1")...)
		r.pass(time.Minute)
		must.True(t, r.Store.View().CanStart("fine"))
	})
}

// meter records the most calls that were in flight at once, for each kind of limit.
type meter struct {
	mu       sync.Mutex
	inFlight map[[2]string]int
	most     map[string]int
}

func (m *meter) add(step claims.Step, n int) {
	plugin := string(step.Volume.Spec.Plugin)
	uses := [][2]string{{"all"}, {"volume", step.Token.Volume.ID}, {"node", string(step.Node)}}
	if step.OnController() {
		uses[2] = [2]string{"controller", plugin}
	}
	if step.Token.Kind == claims.Attach || step.Token.Kind == claims.Detach {
		uses = append(uses, [2]string{"attach", plugin + string(step.Node)})
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, use := range uses {
		m.inFlight[use] += n
		m.most[use[0]] = max(m.most[use[0]], m.inFlight[use])
	}
}

func TestLimitsAreReachedAndKeptUnderChurn(t *testing.T) {
	m := meter{inFlight: map[[2]string]int{}, most: map[string]int{}}
	for seed := range uint64(20) {
		withRig(t, func(t *testing.T, r *rig) {
			var mu sync.Mutex
			source := rand.New(rand.NewPCG(seed, 0))
			draw := func(n int) int {
				mu.Lock()
				defer mu.Unlock()
				return source.IntN(n)
			}
			r.Concurrency, r.PerNode, r.PerController = 7, 2, 3
			r.Commit = func(ctx context.Context, commands ...statestore.Command) (result statestore.Result, err error) {
				if draw(8) > 0 {
					result, err = r.Store.Commit(ctx, commands...)
					test.NotEq(t, volume.Invalid, volume.ReasonOf(err))
					if draw(8) > 0 {
						return result, err
					}
				}
				return statestore.Result{}, errors.New("lost")
			}
			perform := func(ctx context.Context, step claims.Step) (claims.Outcome, error) {
				m.add(step, 1)
				defer m.add(step, -1)
				if time.Sleep(time.Duration(draw(2000)) * time.Millisecond); draw(4) == 0 {
					return claims.Outcome{}, fmt.Errorf("fault %d", draw(2))
				}
				return succeed(ctx, step)
			}
			r.start(perform)
			for i := range 18 {
				r.apply(registerCSI(name("v", i), []volume.PluginID{"a", "b", "nfs"}[i%3]))
			}
			var live []volume.AllocID
			for i := range 100 {
				r.apply(mount(name("alloc", i), name("v", draw(18)), name("n", draw(4)))...)
				live = append(live, volume.AllocID(name("alloc", i)))
				switch n := draw(30); {
				case n == 0:
					r.stop()
					r.start(perform)
				case n == 1:
					must.NoError(t, r.Store.Restore(r.save()))
				case n < 12:
					gone := draw(len(live))
					r.apply(statestore.Release{Alloc: live[gone]})
					live = slices.Delete(live, gone, gone+1)
				}
				r.pass(time.Duration(draw(500)) * time.Millisecond)
			}
			r.pass(24 * time.Hour)
			for _, id := range live {
				must.True(t, r.Store.View().CanStart(id))
			}
			must.Len(t, len(live), slices.Collect(r.Store.View().Allocs()))
			must.SliceEmpty(t, r.due())
		})
	}
	must.Eq(t, map[string]int{"all": 7, "node": 2, "controller": 3, "volume": 1, "attach": 1}, m.most)
}

func TestHungNodeLocalControllerDelaysNoOther(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.start(hangWhere(func(step claims.Step) bool { return step.Volume.Status.Home.Node == "l0" }))
		r.apply(localNode("l0"), localNode("l1"))
		for i := range 200 {
			r.apply(createLocal(name("stuck", i), "l0"))
		}
		r.apply(createLocal("fine", "l1"))
		must.Len(t, 200, r.due())
		must.Len(t, 4+1, r.called())
	})
}

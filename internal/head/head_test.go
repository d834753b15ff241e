package head_test

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/shoenig/test/must"

	"github.com/berth/berth/internal/fixture"
	"github.com/berth/berth/internal/head"
	"github.com/berth/berth/internal/state"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

func register(id string) statestore.Command {
	return statestore.RegisterVolume{Spec: fixture.CSI(id, volume.SingleNodeWriter)}
}

// untilExists waits for a volume, and calls looked each time that it has read a state.
func untilExists(s fixture.Store, id string, looked func()) func(context.Context) (*state.State, error) {
	return func(ctx context.Context) (*state.State, error) {
		return (*head.Head)(s.Store).Wait(ctx, func(now *state.State) []state.Topic {
			defer looked()
			if now.Volume(fixture.Key(id)) != nil {
				return nil
			}
			return []state.Topic{state.VolumeTopic(fixture.Key(id))}
		})
	}
}

func TestACommitWakesOnlyTheWaitersThatItConcerns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := fixture.NewStore(t)
		var looks atomic.Int32
		var waiters []fixture.Waiter
		for i := range 100 {
			waiters = append(waiters, fixture.Start(t, untilExists(s, fmt.Sprint("v", i), func() { looks.Add(1) })))
		}
		looks.Store(0)
		s.Do(statestore.PutNode{Node: fixture.Node("n1", "a")}, register("other"))
		s.Refuses(volume.Exists, register("v1"), register("other"))
		s.Do(register("v7"))
		must.NoError(t, waiters[7].Returned())
		must.EqOp(t, 1, looks.Load())
	})
}

func TestACommitBetweenTheLookAndTheSleepIsNotMissed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := fixture.NewStore(t)
		found, err := untilExists(s, "v", func() { _, _ = s.Apply(register("v")) })(t.Context())
		must.NoError(t, err)
		must.EqOp(t, 1, found.Index())
	})
}

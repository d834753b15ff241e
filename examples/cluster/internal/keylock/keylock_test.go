package keylock_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/shoenig/test/must"

	"github.com/berth/berth/examples/cluster/internal/keylock"
)

func TestEqualKeysTakeTurns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var locks keylock.Locks[string]
		lock := func(key string) (func(), error) {
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			return locks.Lock(ctx, key)
		}
		unlock, err := lock("a")
		must.NoError(t, err)
		_, err = lock("b")
		must.NoError(t, err)
		_, err = lock("a")
		must.ErrorIs(t, err, context.DeadlineExceeded)
		time.AfterFunc(time.Second, unlock)
		_, err = lock("a")
		must.NoError(t, err)
	})
}

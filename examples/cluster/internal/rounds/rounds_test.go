package rounds

import (
	"context"
	"testing"
	"testing/synctest"

	"github.com/shoenig/test/must"
)

func TestCallersShareTheNextRoundAndNeverTheRunningOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		finish := make(chan string)
		shared := New(func() (string, error) { return <-finish, nil })
		results := make(chan string, 10)
		join := func() {
			result, _ := shared.Join(t.Context())
			results <- result
		}

		go join()
		synctest.Wait()
		for range 5 {
			go join()
		}
		synctest.Wait()

		finish <- "first"
		synctest.Wait()
		must.EqOp(t, 1, len(results))
		must.EqOp(t, "first", <-results)
		finish <- "second"
		for range 5 {
			must.EqOp(t, "second", <-results)
		}

		synctest.Wait()
		go join()
		finish <- "after a rest"
		must.EqOp(t, "after a rest", <-results)
	})
}

func TestACallerThatLeavesDoesNotEndTheRound(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		finish := make(chan int)
		shared := New(func() (int, error) { return <-finish, nil })
		ended, cancel := context.WithCancel(t.Context())
		cancel()
		_, err := shared.Join(ended)
		must.ErrorIs(t, err, context.Canceled)
		synctest.Wait()

		go func() {
			synctest.Wait()
			finish <- 1
			finish <- 2
		}()
		result, err := shared.Join(t.Context())
		must.NoError(t, err)
		must.EqOp(t, 2, result)
	})
}

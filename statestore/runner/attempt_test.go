package runner_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/shoenig/test/must"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/statestore/runner"
	"github.com/berth/berth/volume"
)

func TestBackoffDoublesToItsCapWithJitter(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.MinBackoff, r.MaxBackoff = time.Second, 10*time.Second
		r.apply(createHost("v", "n0"))
		r.start(failWith(errors.New("busy")))
		r.pass(10 * time.Minute)
		r.stop()

		must.Greater(t, 60, len(r.calls))
		limit, distinct := time.Second, map[time.Duration]bool{}
		for i, c := range r.calls[1:] {
			wait := c.at.Sub(r.calls[i].at)
			must.Between(t, limit/2, wait, limit)
			limit, distinct[wait] = min(2*limit, r.MaxBackoff), true
		}
		must.Greater(t, 30, len(distinct))
	})
}

func TestSlowFailureIsRetriedAtTheLongestBackoff(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.MinBackoff, r.MaxBackoff = time.Second, time.Minute
		r.apply(createHost("v", "n0"))
		r.start(failWith(&claims.Failure{Message: "in use elsewhere", Slow: true}))
		r.pass(10 * time.Minute)
		r.stop()

		must.Eq(t, "in use elsewhere", r.due()[0].Failure.Message)
		must.GreaterEq(t, 10, len(r.calls))
		for i, c := range r.calls[1:] {
			must.Between(t, time.Minute/2, c.at.Sub(r.calls[i].at), time.Minute)
		}
	})
}

func TestFailureIsCommittedOnlyWhenItChanges(t *testing.T) {
	for name, message := range map[string]string{"plain": "busy", "tidied by the store": " busy\nnow\n", "empty": "", "huge": strings.Repeat("é", 1<<20)} {
		t.Run(name, func(t *testing.T) {
			withRig(t, func(t *testing.T, r *rig) {
				r.apply(createHost("v", "n0"))
				change := time.Now().Add(time.Hour)
				r.start(func(context.Context, claims.Step) (claims.Outcome, error) {
					if time.Now().Before(change) {
						return claims.Outcome{}, errors.New(message)
					}
					return claims.Outcome{}, errors.New("full")
				})
				r.pass(2 * time.Hour)
				r.stop()
				must.Greater(t, 60, len(r.called()))
				must.Eq(t, 2, r.committed())
				must.Eq(t, claims.Failure{Message: "full"}, r.due()[0].Failure)
				must.Eq(t, 2, strings.Count(r.log.String(), "step failed"))
				must.Less(t, 5000, r.log.Len())

				r.start(failWith(errors.New("full")))
				must.Eq(t, 2, r.committed())
			})
		})
	}
}

func TestFinalFailureWaitsForANewToken(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.apply(createHost("v", "n0"))
		refuse := failWith(fmt.Errorf("create: %w", &claims.Failure{Message: "unimplemented", Final: true}))
		for range 2 {
			r.start(refuse)
			r.pass(time.Hour)
			r.stop()
		}
		must.Len(t, 1, r.called())
		must.Eq(t, "create: unimplemented", r.finalFailure())

		r.start(succeed)
		r.apply(statestore.RetryStep{Token: r.due()[0].Token})
		must.SliceEmpty(t, r.due())
	})
}

func TestTimeoutIsNeverFinal(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.Timeout = time.Minute
		r.apply(createHost("v", "n0"))
		r.start(func(ctx context.Context, _ claims.Step) (claims.Outcome, error) {
			<-ctx.Done()
			return claims.Outcome{}, &claims.Failure{Message: "killed", Final: true, NoRoom: true}
		})
		r.pass(time.Minute + time.Second)
		must.Eq(t, claims.Failure{Message: "no answer in 1m0s: killed"}, r.due()[0].Failure)
		must.Len(t, 2, r.called())
	})
}

func TestCallThatOutlivesItsLimitKeepsItsVolumeAndCounts(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.apply(createHost("v", "n0"))
		r.start(func(ctx context.Context, step claims.Step) (claims.Outcome, error) {
			time.Sleep(time.Hour)
			return succeed(ctx, step)
		})
		r.pass(time.Hour)
		must.Len(t, 1, r.called())
		must.SliceEmpty(t, r.due())
	})
}

func TestOnlyTheReportIsRepeated(t *testing.T) {
	lost := errors.New("connection reset")
	faults := map[string]struct {
		commit  func(ctx context.Context, apply func()) error
		commits int
	}{
		"commit fails": {func(context.Context, func()) error { return lost }, 4},
		"commit hangs": {func(ctx context.Context, _ func()) error { <-ctx.Done(); return ctx.Err() }, 4},
		"store lags":   {func(context.Context, func()) error { return nil }, 4},
		"reply lost":   {func(_ context.Context, apply func()) error { apply(); return lost }, 1},
	}
	for name, fault := range faults {
		for _, final := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s, final failure %t", name, final), func(t *testing.T) {
				withRig(t, func(t *testing.T, r *rig) {
					r.Commit = func(ctx context.Context, commands ...statestore.Command) (result statestore.Result, err error) {
						if r.committed() > 3 {
							return r.Store.Commit(ctx, commands...)
						}
						return result, fault.commit(ctx, func() { result, err = r.Store.Commit(ctx, commands...) })
					}
					r.apply(createHost("v", "n0"))
					if final {
						r.start(failWith(&claims.Failure{Message: "no", Final: true}))
						r.pass(time.Hour)
						must.Eq(t, "no", r.finalFailure())
					} else {
						r.start(succeed)
						r.pass(time.Hour)
						must.SliceEmpty(t, r.due())
					}
					must.Len(t, 1, r.called())
					must.Eq(t, fault.commits, r.committed())
				})
			})
		}
	}
}

func TestFailureThatWasNotCommittedIsReportedAgain(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.Commit = func(ctx context.Context, commands ...statestore.Command) (statestore.Result, error) {
			if r.committed() == 1 {
				return statestore.Result{}, errors.New("no quorum")
			}
			return r.Store.Commit(ctx, commands...)
		}
		r.apply(createHost("v", "n0"))
		r.apply(statestore.FailStep{Token: r.due()[0].Token, Failure: claims.Failure{Message: "earlier"}})
		r.start(failWith(errors.New("busy")))
		r.pass(time.Hour)
		r.stop()
		must.Eq(t, "busy", r.due()[0].Failure.Message)
		must.Eq(t, 2, r.committed())
		must.StrContains(t, r.log.String(), "no quorum")
	})
}

func TestUnusableOutcomeFailsForGood(t *testing.T) {
	for want, outcome := range map[string]claims.Outcome{
		"Bytes is negative":              {ExternalID: "x", Bytes: -1},
		"Outcome.ExternalID is required": {},
		"external ID of another volume":  {ExternalID: "disk-other"},
	} {
		t.Run(want, func(t *testing.T) {
			withRig(t, func(t *testing.T, r *rig) {
				r.apply(registerCSI("other", "a"), createCSI("v", "a"))
				r.start(func(context.Context, claims.Step) (claims.Outcome, error) { return outcome, nil })
				_, err := r.Store.WaitReady(t.Context(), volume.Key{ID: "v"})
				must.ErrorContains(t, err, want)
				r.pass(time.Hour)
				must.Len(t, 1, r.called())
			})
		})
	}
}

func TestBrokenPerformerIsRetried(t *testing.T) {
	for name, test := range map[string]struct {
		perform runner.PerformerFunc
		message string
	}{
		"panic": {
			func(context.Context, claims.Step) (claims.Outcome, error) { panic("hunter2") },
			"the performer panicked: a value of type string",
		},
		"nil failure": {
			failWith((*claims.Failure)(nil)),
			"the performer panicked: runtime error: invalid memory address or nil pointer dereference",
		},
		"goroutine ended": {
			func(ctx context.Context, step claims.Step) (claims.Outcome, error) {
				runtime.Goexit()
				return succeed(ctx, step)
			},
			"",
		},
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, func(t *testing.T, r *rig) {
				r.apply(createHost("v", "n0"))
				r.start(func(ctx context.Context, step claims.Step) (claims.Outcome, error) {
					if len(r.called()) == 1 {
						return test.perform(ctx, step)
					}
					return succeed(ctx, step)
				})
				must.Eq(t, claims.Failure{Message: test.message}, r.due()[0].Failure)
				r.pass(time.Second)
				r.stop()
				must.SliceEmpty(t, r.due())
				must.StrNotContains(t, r.log.String(), "hunter2")
			})
		})
	}
}

func TestAFinalFailureSaysWhetherTheDiskMayExist(t *testing.T) {
	refused := claims.Failure{Message: "no", Final: true}
	marked := claims.Failure{Message: "no", Final: true, MayExist: true}
	create := createCSI("v", "a")
	for name, test := range map[string]struct {
		arrange func(*rig)
		want    claims.Failure
	}{
		"first attempt": {want: refused, arrange: func(r *rig) {
			r.start(failWith(&refused))
			r.apply(create)
		}},
		"said by the performer": {want: marked, arrange: func(r *rig) {
			r.start(failWith(fmt.Errorf("%w", &marked)))
			r.apply(create)
		}},
		"due before the run": {want: marked, arrange: func(r *rig) {
			r.apply(create)
			r.start(failWith(&refused))
		}},
		"due before the run, and no room": {want: claims.Failure{Message: "full", Final: true, NoRoom: true}, arrange: func(r *rig) {
			r.apply(create)
			r.start(failWith(&claims.Failure{Message: "full", NoRoom: true}))
		}},
		"host volume due before the run": {want: refused, arrange: func(r *rig) {
			r.apply(createHost("v", "n0"))
			r.start(failWith(&refused))
		}},
		"due before a restore": {want: marked, arrange: func(r *rig) {
			empty := r.save()
			r.apply(create)
			pending := r.save()
			must.NoError(r.t, r.Store.Restore(empty))
			r.start(failWith(&refused))
			must.NoError(r.t, r.Store.Restore(pending))
		}},
		"earlier failure not committed": {want: marked, arrange: func(r *rig) {
			r.Commit = func(ctx context.Context, commands ...statestore.Command) (statestore.Result, error) {
				if r.committed() == 1 {
					return statestore.Result{}, errors.New("no quorum")
				}
				return r.Store.Commit(ctx, commands...)
			}
			r.start(func(context.Context, claims.Step) (claims.Outcome, error) {
				if len(r.called()) == 1 {
					return claims.Outcome{}, errors.New("still copying")
				}
				return claims.Outcome{}, &refused
			})
			r.apply(create)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, func(t *testing.T, r *rig) {
				test.arrange(r)
				r.pass(time.Minute)
				r.stop()
				must.Eq(t, test.want, r.lastFailure)
			})
		})
	}
}

func TestADiskWithAnUnusableOutcomeIsNotForgotten(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.start(func(context.Context, claims.Step) (claims.Outcome, error) { return claims.Outcome{}, nil })
		r.apply(createCSI("v", "a"))
		r.apply(statestore.DeleteVolume{Volume: volume.Key{ID: "v"}})
		kept, _ := r.Store.View().Volume(volume.Key{ID: "v"})
		must.Eq(t, volume.Deleting, kept.Status.State)
	})
}

package strictcsi_test

import (
	"context"
	"errors"
	"strings"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/berth/berth/internal/strictcsi"
	"github.com/berth/berth/statestore"
)

// commit loses some reports on the way to the store, and some answers on the way back.
func (c *cluster) commit(ctx context.Context, commands ...statestore.Command) (statestore.Result, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.reports = append(c.reports, commands...)
	if c.strikes("lost report", 10) {
		return statestore.Result{}, errors.New("no leader")
	}
	result, err := c.store.Commit(ctx, commands...)
	if c.strikes("lost acknowledgement", 10) {
		return statestore.Result{}, errors.New("leadership lost")
	}
	return result, err
}

func (c *cluster) fateOfCall(call strictcsi.Call) strictcsi.Fault {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.counts[call.Method]++
	switch {
	case call.Method != "CreateVolume" || call.Source == "":
	case strings.HasPrefix(call.Source, "snapshot-"):
		c.counts["copy of a snapshot"]++
	default:
		c.counts["copy of a volume"]++
	}
	failures := []codes.Code{codes.Unavailable, codes.Internal, codes.Aborted, codes.Unknown, codes.PermissionDenied}
	refusals := []codes.Code{codes.Unauthenticated, codes.InvalidArgument}
	// These codes state facts about the volume, which the caller may rightly act on, so they are sent
	// only where they could be true.
	switch call.Method {
	case "ControllerPublishVolume", "NodeStageVolume", "NodePublishVolume", "NodeExpandVolume":
		failures = append(failures, codes.ResourceExhausted)
		refusals = append(refusals, codes.NotFound, codes.FailedPrecondition)
	}
	fault := strictcsi.Fault{Delay: time.Duration(1+c.luck.IntN(2000)) * time.Millisecond}
	switch {
	case c.strikes("failed call", 8):
		fault.Code = pick(c.luck, failures...)
	case c.strikes("lost reply", 8):
		fault.Code = pick(c.luck, codes.Unavailable, codes.DeadlineExceeded)
		fault.Applied = true
	case c.strikes("hung call", 40):
		fault.Delay = 2 * callTimeout
		fault.Applied = c.luck.IntN(2) == 0
	case c.strikes("refused call", 25):
		fault.Code = pick(c.luck, refusals...)
	}
	return fault
}

// strikes reports whether a fault with odds of one in n happens now. The caller holds the mutex.
func (c *cluster) strikes(fault string, n int) bool {
	strikes := c.faulty && c.luck.IntN(n) == 0
	if strikes {
		c.counts[fault]++
	}
	return strikes
}

package hostplugin

import (
	"time"

	"golang.org/x/sys/unix"
)

// fileClock returns a time that no file made from now on is born before. The kernel stamps files from its
// coarse clock, which lags behind [time.Now] by a few milliseconds.
func fileClock() time.Time {
	var now unix.Timespec
	if unix.ClockGettime(unix.CLOCK_REALTIME_COARSE, &now) != nil {
		return time.Now().Add(-clockSlack).UTC()
	}
	return time.Unix(now.Unix()).UTC()
}

//go:build !linux

package hostplugin

import "time"

// fileClock returns a time that no file made from now on is born before, even where file times are rounded
// down to whole seconds.
func fileClock() time.Time { return time.Now().Add(-2 * time.Second).UTC() }

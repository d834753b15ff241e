package csiplugin

import "sync"

// callsAtOnce bounds the calls that one survey has in flight.
const callsAtOnce = 8

// sideBySide runs work for each index below count, a few at a time, and waits for them all.
func sideBySide(count int, work func(index int)) {
	var running sync.WaitGroup
	places := make(chan struct{}, callsAtOnce)
	for index := range count {
		places <- struct{}{}
		running.Go(func() {
			defer func() { <-places }()
			work(index)
		})
	}
	running.Wait()
}

package csiplugin

import "sync"

// probes puts the probes of one service in the order in which they began. A slow one may have been
// talking to an instance that has since been replaced, so it never overrules a later one.
type probes[Report any] struct {
	mu       sync.Mutex
	begun    uint64
	newest   uint64  // the latest to begin, of those that have ended
	problem  error   // what that one found wrong
	lastGood *Report // nil until one has succeeded
}

// run makes a probe. It returns the last good report, which may be nil, and the problem that the
// newest probe found.
func (p *probes[Report]) run(probe func() (Report, error)) (*Report, error) {
	p.mu.Lock()
	p.begun++
	turn := p.begun
	p.mu.Unlock()

	report, problem := probe()

	p.mu.Lock()
	defer p.mu.Unlock()
	if turn > p.newest {
		p.newest = turn
		p.problem = problem
		if problem == nil {
			p.lastGood = &report
		}
	}
	return p.lastGood, p.problem
}

package runner

import "github.com/berth/berth/volume"

// gateID names something that only so many jobs may hold at once.
type gateID struct {
	kind    gateKind
	subject subject
	node    volume.NodeID
	plugin  volume.PluginID
}

type gateKind uint8

const (
	siteGate       gateKind = iota // a volume on a node
	subjectGate                    // a volume or a snapshot
	attachGate                     // attach and detach, for a node and plugin
	nodeGate                       // what runs on a node
	controllerGate                 // what runs on a plugin's controller
	homeGate                       // what runs on one node's controller of a plugin, for the volumes that live there
	runnerGate                     // every call
	gateKinds
)

// stages is the length of a job's route.
const stages = 4

// stage returns the gates at one stage of a job's route. The job takes a stage's gates all at once
// or not at all, and keeps them while it waits at later stages.
//
// The volume and the node are one stage, so a job that waits for a hung one does not hold the other.
// The site comes before them so that only one of its jobs contends there, which makes a shared
// volume's nodes take turns.
//
// Taking or polling a snapshot is a call for its source too.
func (id jobID) stage(n int, gates []gateID) []gateID {
	own, source := subjectOf(id.token), subject{key: id.source}
	switch n {
	case 0:
		if namesSource(id.token.Kind) {
			return append(gates, gateID{kind: siteGate, subject: source})
		}
		return append(gates, gateID{kind: siteGate, subject: own, node: id.node})
	case 1:
		gates = append(gates, gateID{kind: subjectGate, subject: own})
		if namesSource(id.token.Kind) {
			return append(gates, gateID{kind: subjectGate, subject: source})
		}
		if !id.onController {
			return append(gates, gateID{kind: nodeGate, node: id.node})
		}
		if id.node != "" {
			return append(gates, gateID{kind: attachGate, node: id.node, plugin: id.plugin})
		}
	case 2:
		if id.home != "" {
			return append(gates, gateID{kind: homeGate, node: id.home, plugin: id.plugin})
		}
		if id.onController {
			return append(gates, gateID{kind: controllerGate, plugin: id.plugin})
		}
	default:
		return append(gates, gateID{kind: runnerGate})
	}
	return gates
}

// gate counts its holders, and queues the jobs that found it full.
type gate struct {
	held        int
	first, last *job
}

// gates decides when each job may run. A job is looked at only when the gate that stopped it opens,
// so the cost of a call does not depend on how many jobs wait.
type gates struct {
	limits [gateKinds]int
	inUse  map[gateID]*gate
}

func newGates(r Runner) gates {
	return gates{inUse: map[gateID]*gate{}, limits: [gateKinds]int{
		siteGate:       1,
		subjectGate:    1,
		attachGate:     1,
		nodeGate:       r.PerNode,
		controllerGate: r.PerController,
		homeGate:       min(r.PerNode, r.PerController),
		runnerGate:     r.Concurrency,
	}}
}

// advance takes a job along its route, and reports whether it got to the end. If not, it is queued.
func (g *gates) advance(j *job) bool {
	for ; j.passed < stages; j.passed++ {
		ids := j.stage(j.passed, make([]gateID, 0, 2))
		for _, id := range ids {
			if at := g.inUse[id]; at != nil && at.held == g.limits[id.kind] {
				at.push(j)
				return false
			}
		}
		for _, id := range ids {
			at := g.inUse[id]
			if at == nil {
				at = &gate{}
				g.inUse[id] = at
			}
			at.held++
		}
	}
	return true
}

// release frees the gates of a job that got to the end, and returns the jobs that now get there.
func (g *gates) release(j *job) (admitted []*job) {
	// Last stage first, so that the jobs queued at a gate come before those that have yet to reach it.
	for ; j.passed > 0; j.passed-- {
		ids := j.stage(j.passed-1, make([]gateID, 0, 2))
		for _, id := range ids {
			g.inUse[id].held--
		}
		for _, id := range ids {
			at := g.inUse[id]
			for at.first != nil && at.held < g.limits[id.kind] {
				next := at.pop()
				if g.advance(next) {
					admitted = append(admitted, next)
				}
			}
			if at.held == 0 {
				delete(g.inUse, id)
			}
		}
	}
	return admitted
}

func (g *gate) push(j *job) {
	if g.first == nil {
		g.first = j
	} else {
		g.last.next = j
	}
	g.last = j
}

func (g *gate) pop() *job {
	j := g.first
	g.first = j.next
	j.next = nil
	if g.first == nil {
		g.last = nil
	}
	return j
}

package claims

import (
	"github.com/berth/berth/internal/check"
	"github.com/berth/berth/volume"
)

// Group describes a set of like replicas, so that a job can be refused when it is submitted.
type Group struct {
	Replicas  int
	Canaries  int
	EveryNode bool // the job runs one replica on every node
	Requests  []volume.Request
}

// Validate reports every bad field, and every request that could never be met for the whole group.
func (g Group) Validate() error {
	var bad volume.FieldErrors
	bad.Add("Replicas", check.Natural(g.Replicas))
	bad.Add("Canaries", check.Natural(g.Canaries))
	bad.Nest("", Alloc{ID: "alloc", Job: "job", Requests: g.Requests}.Validate())
	if len(g.Requests) > check.MaxRequests {
		return bad.Err()
	}
	for i, request := range g.Requests {
		if request.Validate() == nil {
			bad.Add(requestPath(i), g.problem(request))
		}
	}
	return bad.Err()
}

func (g Group) problem(request volume.Request) string {
	if request.Scratch {
		return check.If(request.Template.ID != "" && (g.Replicas > 1 || g.Canaries > 0 || g.EveryNode), "is scratch, so each alloc needs a volume of its own: leave out the template's ID")
	}
	var replica Usage // of this source, by all the requests of one replica
	for _, other := range g.Requests {
		if other.Kind == request.Kind && other.Source == request.Source && other.PerAlloc == request.PerAlloc && !other.Scratch {
			replica = replica.Join(UsageOf(other))
		}
	}
	exclusive := !replica.Join(replica).Sound()
	switch {
	case !replica.Sound():
		return "conflicts with another request for the same volume"
	case request.PerAlloc && g.Canaries > 0:
		return "is per-alloc, so a canary would need the volume of the replica that it runs beside"
	case request.PerAlloc && g.EveryNode:
		return "is per-alloc, but a job that runs on every node has no stable replica indexes"
	case request.Sticky && exclusive && g.Canaries > 0:
		return "is sticky and exclusive, so a canary could never run beside its replica"
	case request.Kind != volume.CSI || request.PerAlloc:
		return ""
	case exclusive && (g.Replicas > 1 || g.Canaries > 0 || g.EveryNode):
		return "asks for an exclusive CSI volume that several allocs would need at once: make it per-alloc, or use a mode that shares"
	case g.EveryNode && request.Access == volume.SingleNodeMultiWriter:
		return "asks for a single-node CSI volume in a job that runs on every node"
	}
	return ""
}

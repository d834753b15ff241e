package storetest

import (
	"maps"
	"slices"
	"strings"

	"pgregory.net/rapid"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/fingerprint"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

// Request generates valid requests, with every flag and with templates. Most ask for a volume that
// the view has in the default namespace, in a way that it offers.
func Request(view *statestore.View) *rapid.Generator[volume.Request] {
	s := survey(view)
	return rapid.Custom(func(t *rapid.T) volume.Request {
		return s.request(t, requestIDs[0], 0, s.offers(volume.DefaultNamespace, s.readyNode(t)))
	})
}

// Alloc generates valid allocs with up to three requests. On a [Cluster], most have a feasible node.
func Alloc(view *statestore.View) *rapid.Generator[claims.Alloc] {
	s := survey(view)
	return rapid.Custom(func(t *rapid.T) claims.Alloc { return s.alloc(t, s.readyNode(t)) })
}

func (s *scene) readyNode(t *rapid.T) volume.NodeID {
	return s.nodeThat(t, func(n statestore.NodeInfo) bool { return n.Status == fingerprint.Ready && !n.Fenced })
}

// alloc draws an alloc that is likely to fit the node, or the successor of one that is placed.
func (s *scene) alloc(t *rapid.T, node volume.NodeID) claims.Alloc {
	id := s.newAllocID(t)
	if len(s.allocs) > 0 && chance(t, 35) {
		successor, found := s.view.Alloc(s.allocThat(t, func(c claims.Claim) bool { return !c.Phase.Live() }))
		if found {
			successor.ID = id
			return successor
		}
	}
	replica := s.replica(t)
	alloc := claims.Alloc{ID: id, Namespace: replica.Namespace, Job: replica.Job, Group: replica.Group, Index: replica.Index}
	offers := s.offers(replica.Normalized().Namespace, node)
	for _, name := range requestIDs[:oneOf(t, 1, 1, 1, 1, 1, 2, 2, 2, 3, 0)] {
		longer := alloc
		longer.Requests = append(longer.Requests, s.request(t, name, alloc.Index, offers))
		if longer.Validate() == nil { // two templates may not make one ID
			alloc = longer
		}
		if len(offers) > 1 && !chance(t, 20) {
			asked := longer.Requests[len(longer.Requests)-1].SourceFor(alloc.Index)
			offers = where(offers, func(o offer) bool { return o.source != asked })
		}
	}
	return alloc
}

// offer is a volume that a request can find from some node.
type offer struct {
	kind         volume.Kind
	source       string
	capabilities []volume.Capability // none for a static volume
	readOnly     bool
}

func (s *scene) offers(namespace string, id volume.NodeID) (offers []offer) {
	node := s.view.Node(id).Fingerprint
	for _, v := range s.volumes {
		report, served := node.CSINodes[v.Spec.Plugin]
		switch {
		case v.Spec.Namespace != namespace || v.Status.State != volume.Ready:
		case v.Spec.Node == id:
			offers = append(offers, offer{kind: volume.Host, source: v.Spec.Name, capabilities: v.Spec.Capabilities})
		case v.Spec.Kind == volume.CSI && served && v.Status.Topology.Reaches(report.Topology):
			offers = append(offers, offer{kind: volume.CSI, source: v.Spec.ID, capabilities: v.Spec.Capabilities})
		}
	}
	for _, name := range slices.Sorted(maps.Keys(node.HostVolumes)) {
		if report := node.HostVolumes[name]; report.ID == "" {
			offers = append(offers, offer{kind: volume.Host, source: name, readOnly: report.ReadOnly})
		}
	}
	return offers
}

func (s *scene) request(t *rapid.T, name string, index int, offers []offer) volume.Request {
	aimed := len(offers) > 0 && !chance(t, 20)
	var target offer
	switch {
	case aimed:
		target = pick(t, offers)
	case chance(t, 60):
		target = offer{kind: volume.Host, source: pick(t, hostNames)}
	default:
		target = offer{kind: volume.CSI, source: pick(t, csiIDs)}
	}
	capability := mostly(t, target.capabilities, []volume.Capability{drawCapability(t, target.kind)})
	request := volume.Request{
		Name: name, Kind: target.kind, Source: target.source, Access: capability.Access, Attachment: capability.Attachment,
		ReadOnly: capability.Access.ReaderOnly() || chance(t, 20) != target.readOnly,
	}
	perAlloc := request
	perAlloc.PerAlloc = true
	perAlloc.Source, _, _ = strings.Cut(request.Source, "[")
	if perAlloc.SourceFor(index) == request.Source && !chance(t, 20) {
		request = perAlloc
	}
	if request.Kind == volume.Host {
		request.Sticky = !request.PerAlloc && chance(t, 40)
		implicit := request
		implicit.Access = 0
		if implicit.Capability() == capability && chance(t, 50) {
			request = implicit
		}
	}
	if chance(t, 15) == aimed {
		request.Scratch = !request.Sticky && !request.PerAlloc && chance(t, 25)
		request.Template = s.template(t, request)
	}
	return request
}

func (s *scene) template(t *rapid.T, request volume.Request) *volume.Template {
	template := &volume.Template{MinBytes: drawBytes(t) / 2, Parameters: drawMap(t), Labels: drawLabels(t)}
	template.Reclaim = (request.Sticky || request.PerAlloc) && chance(t, 60)
	template.MaxBytes = maybe(t, 15, template.MinBytes+gib)
	if other := drawCapability(t, request.Kind); other != request.Capability() && chance(t, 25) {
		template.Capabilities = append([]volume.Capability{other}, maybe(t, 90, []volume.Capability{request.Capability()})...)
	}
	if request.Kind == volume.CSI {
		template.Plugin = mostly(t, csiPlugins[:1], csiPlugins)
		template.Secrets = drawSecrets(t)
		source := s.dataSource(t)
		template.SnapshotID, template.CloneID = source.snapshotID, source.cloneID
		template.FromSnapshot, template.FromVolume = source.fromSnapshot, source.fromVolume
		template.MutableParameters = maybe(t, 10, drawMutableParameters(t))
		template.ID = maybe(t, 20*oneIf(request.Scratch), pick(t, csiIDs))
		template.Topology = maybe(t, 40, s.topology(t))
		template.Preferred = maybe(t, 40, s.topology(t))
		offered := template.Capabilities
		if len(offered) == 0 {
			offered = []volume.Capability{request.Capability()}
		}
		template.FSType = drawFSType(t, offered)
		return template
	}
	template.Plugin = mostly(t, hostPlugins[:1], hostPlugins)
	template.ID = maybe(t, 20, pick(t, hostIDs))
	template.Pool = drawPool(t)
	template.Constraints = drawConstraints(t)
	return template
}

package admit

import (
	"fmt"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/internal/state"
	"github.com/berth/berth/volume"
)

// Check returns nil if a node is feasible, and otherwise the refusal.
func (m *Matcher) Check(id volume.NodeID) error {
	if m.invalid != nil {
		return m.invalid
	}
	nodeIndex := indexOf(m.state, id)
	if nodeIndex == noNode {
		return RequireNode(m.state, id)
	}
	if v := m.judge(nodeIndex); v.reason != 0 {
		return m.refusal(nodeIndex, v.need, v.reason)
	}
	return nil
}

// Cause is the nodes that fail one request for one reason. feasibility.Cause documents the fields.
type Cause struct {
	Nodes   int
	Example *volume.Refusal
}

// Explain judges every node. It returns their number and the causes, in the order first met.
func (m *Matcher) Explain() (nodes int, causes []Cause) {
	nodes = m.columns.IDs.Len()
	if m.invalid != nil {
		return nodes, []Cause{{nodes, AsRefusal(m.invalid)}}
	}
	for _, count := range countVerdicts(&m.columns.IDs, m.sift) {
		causes = append(causes, Cause{count.nodes, m.refusal(count.first, count.need, count.reason)})
	}
	return nodes, causes
}

func (m *Matcher) refusal(nodeIndex int, n *need, reason volume.Reason) *volume.Refusal {
	node := m.columns.IDAt(nodeIndex)
	r := &volume.Refusal{Reason: reason, Node: node}
	switch {
	case reason == volume.AllocExists:
		r.Holders = []volume.AllocID{m.alloc.ID}
		r.Detail = fmt.Sprintf("it has claims on %s", m.placed.Node)
		return r
	case reason == volume.Stale:
		r.Detail = AllocEnded(m.alloc.ID).Detail
		return r
	case n == nil:
		r.Detail = describeNode(m.state.Node(node))
		return r
	}
	var found bool
	r.Request = n.request.Name
	r.Plugin = n.pluginID
	r.Volume, found = FindVolume(m.state, &m.alloc, n.request, node)
	switch {
	case reason == volume.Exists && n.request.Scratch:
		r.Detail = fmt.Sprintf("a scratch volume is always new, and the ID %s is taken", n.source)
	case !found && n.request.Kind == volume.Host:
		m.describeCreation(r, nodeIndex, n)
	case !found && n.creates:
		m.describeCSICreation(r, n)
	}
	m.describe(r, n)
	return r
}

// describeCreation says why a host template cannot make its volume.
func (m *Matcher) describeCreation(r *volume.Refusal, nodeIndex int, n *need) {
	switch {
	case n.request.Template == nil || n != n.first:
	case r.Reason == volume.VolumeMissing:
		r.Detail = m.dataElsewhere(n)
	case r.Reason == volume.Exists:
		r.Detail = fmt.Sprintf("the ID %s, which its template would give it, is taken", n.fit.spec.ID)
	default:
		created := n.fit.refusal(nodeIndex, r.Reason)
		r.Plugin = created.Plugin
		r.Detail = created.Detail
	}
}

// describeCSICreation says why a CSI template cannot make its volume.
func (m *Matcher) describeCSICreation(r *volume.Refusal, n *need) {
	_, unmakeable := m.resolveTemplate(n.request)
	switch {
	case r.Reason == volume.ReasonOf(unmakeable):
		r.Detail = AsRefusal(unmakeable).Detail
		r.Fields = AsRefusal(unmakeable).Fields
	case r.Reason == volume.Paused:
		r.Detail = describeCordon(m.state, n.pluginID)
	case r.Reason == volume.NoCapacity:
		r.Detail = describePool(n.poolOn(indexOf(m.state, r.Node)), n.newBytes)
	}
}

// describe adds the holders, or the cause in words.
func (m *Matcher) describe(r *volume.Refusal, n *need) {
	entry := m.state.Entry(r.Volume)
	switch r.Reason {
	case volume.InUse:
		r.Holders = rivals(entry.Claims, n.usage, r.Node, claims.Phase.Live)
		if len(r.Holders) == 0 {
			r.Holders = []volume.AllocID{m.alloc.ID}
			r.Detail = "its own requests conflict"
		}
	case volume.AttachLimit:
		r.Holders = slotHolders(m.state, r.Node, r.Plugin, func(p claims.Phase) bool { return p != claims.Stopping })
	case volume.VolumeNotReady:
		if entry.Row != nil {
			r.Detail = describeState(entry.Row)
		}
	case volume.Paused:
		if entry.Row != nil {
			r.Detail = DescribePause(entry.Row)
		} else if n != n.first {
			r.Detail = "it is the scratch volume of request " + n.first.request.Name + ", and takes no other claim"
		}
	case volume.OverQuota:
		r.Detail = describeQuota(m.state, m.alloc.Namespace)
	case volume.NoCapability:
		r.Detail = describeCapability(r.Volume, n)
	case volume.ReadOnly:
		if !m.state.Node(r.Node).Reports().HostVolumes[n.source].ReadOnly {
			r.Detail = "its directory is another volume's too"
		}
	case volume.OutsideTopology:
		r.Detail = m.describeTopology(r.Node, n)
	case volume.Pinned:
		r.Detail = describePinned(m.state, r.Volume, m.alloc.Replica(), n.request)
	}
}

func (m *Matcher) describeTopology(node volume.NodeID, n *need) string {
	switch {
	case n.entry.Row != nil:
		return "the volume is in " + abridge(n.topology())
	case n.topology().Reaches(m.state.Node(node).Reports().CSINodes[n.pluginID].Topology):
		return "what its template copies is in " + abridge(n.made.ofSource)
	}
	return "its template asks for " + abridge(n.topology())
}

// abridge names a topology's first few entries, and counts the rest.
func abridge(topology volume.Topology) string {
	const named = 4
	if len(topology) <= named+1 {
		return fmt.Sprintf("%.512s", topology)
	}
	return fmt.Sprintf("%.512s or %d other places", topology[:named], len(topology)-named)
}

func describeCapability(ref volume.Ref, n *need) string {
	capability := n.request.Capability()
	switch {
	case n.plugin != nil:
		return "the node's plugin cannot do " + capability.String()
	case ref.Node != "" && capability.Attachment == volume.FileSystem:
		return "another static volume can write its directory, so it cannot promise a single writer"
	}
	return "the volume does not offer " + capability.String()
}

func describeNode(row *state.NodeRow) string {
	if row.Fenced {
		return "it is fenced"
	}
	return "it is " + row.EffectiveStatus().String()
}

func describeState(row *state.VolumeRow) string {
	if row.Status.Message != "" {
		return fmt.Sprintf("it is %s: %s", row.Status.State, row.Status.Message)
	}
	return fmt.Sprintf("it is %s", row.Status.State)
}

package wire

import (
	"github.com/berth/berth/claims"
	"github.com/berth/berth/volume"
)

// Alloc codes an alloc.
func Alloc(c *Coder, a *claims.Alloc) {
	defer c.Record("an alloc").End()
	c.Strings((*string)(&a.ID), &a.Namespace, &a.Job, &a.Group)
	Int(c, &a.Index)
	List(c, &a.Requests, request)
	c.EndOfFormat1()
	if c.version == 1 {
		GiveFormat1TemplateIDs(a)
	}
}

// GiveFormat1TemplateIDs writes into an alloc's host templates the IDs that they had by default in format 1.
func GiveFormat1TemplateIDs(a *claims.Alloc) {
	for _, request := range a.Requests {
		if request.Kind == volume.Host && request.Template != nil && request.Template.ID == "" {
			request.Template.ID = string(a.ID) + "-" + request.Name
		}
	}
}

// Replica codes a replica.
func Replica(c *Coder, r *claims.Replica) {
	c.Strings(&r.Namespace, &r.Job, &r.Group)
	Int(c, &r.Index)
}

// Pin codes a pin.
func Pin(c *Coder, p *claims.Pin) {
	defer c.Record("a pin").End()
	Replica(c, &p.Replica)
	String(c, &p.Request)
	Ref(c, &p.Volume)
	c.EndOfFormat1()
}

// Claim codes a claim, less its alloc and node, which its row has.
func Claim(c *Coder, v *claims.Claim) {
	defer c.Record("a claim").End()
	Ref(c, &v.Volume)
	c.Strings(&v.Request, (*string)(&v.Plugin), &v.ExternalNodeID, &v.Path)
	c.Uint64(&v.Serial)
	c.Uint64(&v.Since)
	Int(c, &v.Phase)
	Int(c, &v.Kind)
	Int(c, &v.Mount)
	Capability(c, &v.Capability)
	c.Flags(&v.ReadOnly, &v.Sticky, &v.Attaches, &v.Stages, &v.DataInDoubt)
	c.EndOfFormat1()
	Int(c, &v.SinceTime)
}

// Mounted codes what an import says of a mount.
func Mounted(c *Coder, m *claims.Mounted) {
	defer c.Record("a mount").End()
	c.Strings(&m.StagingPath, &m.TargetPath)
	StringMap(c, &m.PublishContext)
	c.EndOfFormat1()
}

// Token codes a step's token.
func Token(c *Coder, t *claims.Token) {
	defer c.Record("a token").End()
	Int(c, &t.Kind)
	Key(c, &t.Volume)
	c.Uint64(&t.Serial)
	c.EndOfFormat1()
}

// Failure codes a step's failure.
func Failure(c *Coder, f *claims.Failure) {
	defer c.Record("a failure").End()
	String(c, &f.Message)
	c.Flags(&f.Final, &f.NoRoom, &f.MayExist, &f.InUse, &f.Slow)
	c.EndOfFormat1()
}

// Outcome codes a step's outcome.
func Outcome(c *Coder, o *claims.Outcome) {
	defer c.Record("an outcome").End()
	Int(c, &o.Bytes)
	c.Strings(&o.Path, &o.ExternalID)
	StringMap(c, &o.Context)
	Topology(c, &o.Topology)
	StringMap(c, &o.PublishContext)
	c.Flags(&o.ExpandOnNodes, &o.OnlyOnNodes, &o.Usable)
	c.EndOfFormat1()
	String(c, &o.Warning)
}

// WholeStep codes a step, with its secrets.
func WholeStep(c *Coder, s *claims.Step) {
	defer c.Record("a step").End()
	Token(c, &s.Token)
	Volume(c, &s.Volume)
	Failure(c, &s.Failure)
	c.Strings((*string)(&s.Node), &s.ExternalNodeID, &s.StagingPath, &s.TargetPath, (*string)(&s.Alloc), &s.Request)
	Capability(c, &s.Capability)
	c.Flags(&s.ReadOnly, &s.Stages, &s.Fenced, &s.AcceptLoss, &s.NodeOff, &s.ShortPaths)
	StringMap(c, &s.PublishContext)
	c.EndOfFormat1()
	Topology(c, &s.Allowed)
	Int(c, &s.DueSince)
	Optional(c, &s.Snapshot, VolumeSnapshot)
}

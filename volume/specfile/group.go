package specfile

import (
	"io"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/internal/check"
	"github.com/berth/berth/volume"
)

// Group is a file that asks for a number of like replicas. Its keys are the names of these fields, and
// of those of [volume.Request] and [volume.Template].
type Group struct {
	// Namespace and Group are empty unless the file sets them.
	Namespace string
	Job       string
	Group     string
	// Replicas is 1 if the file leaves it out.
	Replicas int
	Requests []volume.Request

	sources sources
}

// ReadGroup reads a group, in the formats and with the errors of [Read]. The group has a job and at
// least one request, and passes [claims.Group.Validate].
func ReadGroup(name string, r io.Reader) (Group, error) {
	b, err := readRoot(name, r)
	if err != nil {
		return Group{}, err
	}
	group := Group{
		Namespace: b.text("Namespace", "Namespace"),
		Job:       b.text("Job", "Job"),
		Group:     b.text("Group", "Group"),
		Replicas:  b.integer("Replicas", "Replicas", 1),
		Requests:  repeated(b, "Requests", "Requests", readRequest),
		sources:   b.sources,
	}
	b.refuseRest()
	err = b.err()
	if err == nil {
		err = group.Locate(group.validate())
	}
	if err != nil {
		return Group{}, err
	}
	return group, nil
}

// Locate gives lines to a later refusal of the group or of its allocs: it returns the refusal's bad
// fields as an [*Error] each. It returns an error that names no field of the file as it is.
func (g Group) Locate(err error) error { return g.sources.locate(err) }

func (g Group) validate() error {
	var bad volume.FieldErrors
	bad.Add("Job", check.If(g.Job == "", "is required"))
	bad.Add("Requests", check.If(len(g.Requests) == 0, "is required"))
	bad.Nest("", volume.Replica{Namespace: g.Namespace, Job: g.Job, Group: g.Group}.Validate())
	bad.Nest("", claims.Group{Replicas: g.Replicas, Requests: g.Requests}.Validate())
	return bad.Err()
}

func readRequest(b *block) (request volume.Request) {
	before := len(b.errors)
	request.Name = b.text("Name", ".Name")
	b.enum("Kind", ".Kind", &request.Kind)
	request.Source = b.text("Source", ".Source")
	b.enum("Access", ".Access", &request.Access)
	b.enum("Attachment", ".Attachment", &request.Attachment)
	request.ReadOnly = b.boolean("ReadOnly", ".ReadOnly")
	request.PerAlloc = b.boolean("PerAlloc", ".PerAlloc")
	request.Sticky = b.boolean("Sticky", ".Sticky")
	request.Scratch = b.boolean("Scratch", ".Scratch")

	hasTemplate := b.has("Template")
	template := b.merged("Template", ".Template")
	template.target += ".Template"
	if hasTemplate {
		request.Template = readTemplate(template)
	}
	b.refuseRest()
	if len(b.errors) == before {
		requireKindAndMode(b, request)
	}

	if hasTemplate {
		traceName(template, b.sources.places[b.target+".Source"], request)
	}
	return request
}

// traceName says which key gives a template's volume its name and ID, for which a template may have none.
func traceName(template *block, source place, request volume.Request) {
	places := template.sources.places
	name := template.target + ".Name"
	id := template.target + ".ID"
	if request.Scratch {
		places[name] = places[id]
		return
	}
	places[name] = source
	if request.Kind == volume.CSI && request.Template.ID == "" {
		places[id] = source
	}
}

// requireKindAndMode comes before validation, which would blame the keys whose defaults follow from these.
func requireKindAndMode(b *block, request volume.Request) {
	access := b.sources.places[b.target+".Access"]
	switch {
	case request.Kind == 0:
		b.add(b.sources.places[b.target+".Kind"], kindIsRequired)
	case request.Kind == volume.CSI && request.Access == 0:
		b.add(access, `is required for a CSI volume: write a mode such as "single-node-writer"`)
	case request.Access.ReaderOnly() && !request.ReadOnly:
		b.add(access, "is a reader-only mode, so it needs ReadOnly to be true")
	}
}

func readTemplate(b *block) *volume.Template {
	defer b.refuseRest()
	segments := func(entry *block) volume.Segments { return entry.asMap() }
	return &volume.Template{
		Plugin:            volume.PluginID(b.text("Plugin", ".Plugin")),
		Capabilities:      repeated(b, "Capabilities", ".Capabilities", readTemplateCapability),
		MinBytes:          b.size("MinBytes", ".MinBytes"),
		MaxBytes:          b.size("MaxBytes", ".MaxBytes"),
		Parameters:        b.textMap("Parameters", ".Parameters"),
		Labels:            b.textMap("Labels", ".Labels"),
		Reclaim:           b.boolean("Reclaim", ".Reclaim"),
		ID:                b.text("ID", ".ID"),
		Pool:              b.text("Pool", ".Pool"),
		Constraints:       repeated(b, "Constraints", ".Constraints", readConstraint),
		SnapshotID:        b.text("SnapshotID", ".SnapshotID"),
		CloneID:           b.text("CloneID", ".CloneID"),
		FromSnapshot:      b.text("FromSnapshot", ".FromSnapshot"),
		FromVolume:        b.text("FromVolume", ".FromVolume"),
		MutableParameters: b.textMap("MutableParameters", ".MutableParameters"),
		Topology:          repeated(b, "Topology", ".Topology", segments),
		Preferred:         repeated(b, "Preferred", ".Preferred", segments),
		FSType:            b.text("FSType", ".FSType"),
		MountFlags:        b.mountFlags("MountFlags", ".MountFlags"),
		Secrets:           volume.NewSecrets(b.textMap("Secrets", ".Secrets")),
	}
}

func readTemplateCapability(b *block) (c volume.Capability) {
	b.enum("Access", ".Access", &c.Access)
	b.enum("Attachment", ".Attachment", &c.Attachment)
	return c
}

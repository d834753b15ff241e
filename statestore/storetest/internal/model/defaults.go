package model

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/volume"
)

func namespace(given string) string { return cmp.Or(given, "default") }

func fullKey(key volume.Key) volume.Key {
	return volume.Key{Namespace: namespace(key.Namespace), ID: key.ID}
}

func keyOf(spec volume.Spec) volume.Key {
	return fullKey(volume.Key{Namespace: spec.Namespace, ID: spec.ID})
}

func compareKeys(a, b volume.Key) int {
	return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.ID, b.ID))
}

func fullSpec(spec volume.Spec) volume.Spec {
	spec.Namespace = namespace(spec.Namespace)
	if spec.Kind == volume.Host && len(spec.Capabilities) == 0 {
		spec.Capabilities = []volume.Capability{{Access: volume.SingleNodeWriter, Attachment: volume.FileSystem}}
	}
	return spec
}

func fullReplica(replica claims.Replica) claims.Replica {
	replica.Namespace = namespace(replica.Namespace)
	return replica
}

func fullAlloc(alloc claims.Alloc) claims.Alloc {
	alloc.Namespace = namespace(alloc.Namespace)
	alloc.Requests = slices.Clone(alloc.Requests)
	for i, r := range alloc.Requests {
		if r.Kind == volume.Host && r.Access == 0 {
			alloc.Requests[i].Access = volume.SingleNodeWriter
			if r.ReadOnly {
				alloc.Requests[i].Access = volume.SingleNodeReaderOnly
			}
		}
	}
	return alloc
}

func replicaOf(alloc claims.Alloc) claims.Replica {
	return claims.Replica{Namespace: alloc.Namespace, Job: alloc.Job, Group: alloc.Group, Index: alloc.Index}
}

func capabilityOf(r volume.Request) volume.Capability {
	return volume.Capability{Access: r.Access, Attachment: r.Attachment}
}

func sourceOf(alloc claims.Alloc, r volume.Request) string {
	if r.Scratch && r.Template != nil {
		return cmp.Or(r.Template.ID, derivedID(alloc, r.Name))
	}
	if r.PerAlloc {
		return fmt.Sprintf("%s[%d]", r.Source, alloc.Index)
	}
	return r.Source
}

// templateSpec is the volume that a request's template makes, before it has a place.
func templateSpec(alloc claims.Alloc, r volume.Request) volume.Spec {
	t := r.Template
	spec := volume.Spec{
		Kind: r.Kind, Namespace: alloc.Namespace, ID: sourceOf(alloc, r), Name: sourceOf(alloc, r), Plugin: t.Plugin,
		Capabilities: t.Capabilities, MinBytes: t.MinBytes, MaxBytes: t.MaxBytes, Parameters: t.Parameters,
		Pool: t.Pool, Constraints: t.Constraints, Topology: t.Topology, Preferred: t.Preferred,
		SnapshotID: t.SnapshotID, CloneID: t.CloneID, FSType: t.FSType, MountFlags: t.MountFlags, Secrets: t.Secrets,
		FromSnapshot: t.FromSnapshot, FromVolume: t.FromVolume, Labels: t.Labels, MutableParameters: t.MutableParameters,
	}
	if r.Kind == volume.Host {
		spec.ID = cmp.Or(t.ID, derivedID(alloc, r.Name))
	}
	if len(spec.Capabilities) == 0 {
		spec.Capabilities = []volume.Capability{capabilityOf(r)}
	}
	return spec
}

// derivedID asks the product, since the rules say what the ID follows from, and not how.
func derivedID(alloc claims.Alloc, request string) string {
	bare := volume.Request{Name: request, Kind: volume.Host, Template: &volume.Template{}}
	return bare.TemplateSpec(alloc.Namespace, alloc.ID, 0).ID
}

package volume_test

import (
	"testing"

	"github.com/shoenig/test/must"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/volume"
)

func TestTheUsualRequestsAreValidAndShareAsTheySay(t *testing.T) {
	template := volume.Template{Plugin: "disks", MinBytes: volume.GiB}
	for _, c := range []struct {
		request volume.Request
		shares  bool
	}{
		{volume.HostRequest("shared", "data", volume.SingleNodeWriter), true},
		{volume.HostRequest("alone", "data", volume.SingleNodeSingleWriter), false},
		{volume.HostRequest("host-reader", "data", volume.SingleNodeReaderOnly), true},
		{volume.CSIRequest("csi-reader", "data", volume.MultiNodeReaderOnly), true},
		{volume.CSIRequest("csi-writer", "data", volume.SingleNodeWriter), false},
		{volume.StickyRequest("sticky", "data", template), false},
		{volume.PerAllocRequest("host-per-alloc", volume.Host, "data", template), false},
		{volume.PerAllocRequest("csi-per-alloc", volume.CSI, "data", template), false},
		{volume.ScratchRequest("host-scratch", volume.Host, template), false},
		{volume.ScratchRequest("csi-scratch", volume.CSI, template), false},
	} {
		t.Run(c.request.Name, func(t *testing.T) {
			must.NoError(t, claims.Group{Replicas: 1, Requests: []volume.Request{c.request}}.Validate())
			usage := claims.UsageOf(c.request)
			must.EqOp(t, c.shares, usage.Join(usage).Sound())
		})
	}
}

func TestTheUsualSpecsSuitTheirOriginAndTheUsualRequests(t *testing.T) {
	host := volume.HostRequest("data", "data", volume.SingleNodeSingleWriter)
	csi := volume.CSIRequest("data", "v1", volume.SingleNodeWriter)
	for _, c := range []struct {
		spec    volume.Spec
		origin  volume.Origin
		request volume.Request
	}{
		{volume.HostSpec("v1", "data", "mkdir", volume.GiB), volume.Created, host},
		{volume.ExistingHostSpec("v1", "data", "n1", "/srv/data"), volume.Registered, host},
		{volume.CSISpec("v1", "ebs", volume.SingleNodeWriter, volume.GiB), volume.Created, csi},
		{volume.ExistingCSISpec("v1", "ebs", volume.SingleNodeWriter, "vol-1"), volume.Registered, csi},
	} {
		must.NoError(t, c.spec.ValidateFor(c.origin))
		must.SliceContains(t, c.spec.Capabilities, c.request.Capability())
	}
}

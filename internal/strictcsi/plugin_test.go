package strictcsi_test

import (
	"context"
	"fmt"
	"net"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"github.com/shoenig/test/must"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/berth/berth/internal/strictcsi"
)

// caller makes raw calls, and collects the plugin's complaints in place of the test.
type caller struct {
	*testing.T
	plugin     *strictcsi.Plugin
	features   strictcsi.Features
	controller csi.ControllerClient
	nodes      map[string]csi.NodeClient
	dir        string
	mode       csi.VolumeCapability_AccessMode_Mode
	tamper     func(request any)

	mu         sync.Mutex
	complaints []string
}

func (c *caller) Errorf(format string, args ...any) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.complaints = append(c.complaints, fmt.Sprintf(format, args...))
}

func newCaller(t *testing.T, s script) *caller {
	c := &caller{T: t, features: s.features, dir: t.TempDir(), mode: s.mode, tamper: s.tamper}
	c.plugin = strictcsi.New(c, s.features)
	c.nodes = map[string]csi.NodeClient{}
	for _, id := range []string{"n1", "n2"} {
		c.nodes[id] = csi.NewNodeClient(c.connect(c.plugin.ServeNode(id, "zone-"+id)))
	}
	c.controller = csi.NewControllerClient(c.connect(c.plugin.ServeController()))
	return c
}

func (c *caller) connect(dial strictcsi.Dialer) *grpc.ClientConn {
	conn, err := grpc.NewClient("passthrough:///strict", grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return dial(ctx) }),
		grpc.WithUnaryInterceptor(func(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, next grpc.UnaryInvoker, options ...grpc.CallOption) error {
			if c.tamper != nil {
				c.tamper(request)
			}
			return next(ctx, method, request, reply, conn, options...)
		}))
	must.NoError(c.T, err)
	c.Cleanup(func() { must.NoError(c.T, conn.Close()) })
	return conn
}

// run performs lines of the form "VERB VOLUME NODE TARGET". A copy has its source in place of NODE.
// After "lost", "failed" or "slow", a call has that fate; a slow one is left in flight.
func (c *caller) run(lines string) {
	var slow sync.WaitGroup
	defer slow.Wait()
	fates := map[string]strictcsi.Fault{"lost": {Code: codes.Unavailable, Applied: true}, "failed": {Code: codes.Internal}, "slow": {Delay: time.Hour}}
	for line := range strings.SplitSeq(lines, ";") {
		words := append(strings.Fields(line), "", "", "")
		fault, fated := fates[words[0]]
		if fated {
			words = words[1:]
		}
		c.plugin.Inject(func(strictcsi.Call) strictcsi.Fault { return fault })
		slow.Go(func() {
			err := c.call(words[0], words[1], words[2], words[3])
			c.mu.Lock()
			defer c.mu.Unlock()
			if len(c.complaints) == 0 && (err != nil) != (fault.Code != codes.OK) {
				c.T.Errorf("%s: %v", line, err)
			}
		})
		synctest.Wait()
	}
}

func (c *caller) call(verb, name, node, target string) (err error) {
	ctx, id, volumeContext := c.Context(), "disk-"+name, map[string]string{"name": name}
	capability := &csi.VolumeCapability{
		AccessMode: &csi.VolumeCapability_AccessMode{Mode: c.mode},
		AccessType: &csi.VolumeCapability_Mount{Mount: &csi.VolumeCapability_MountVolume{}},
	}
	staging, path, size := "", filepath.Join(c.dir, "target"+target), &csi.CapacityRange{RequiredBytes: 10}
	var publishContext map[string]string
	if c.features.Attaches {
		publishContext = map[string]string{"device": id + "@" + node}
	}
	if c.features.Stages {
		staging = c.dir
	}
	switch verb {
	case "off":
		c.plugin.PowerOff(name)
	case "on":
		c.plugin.PowerOn(name)
	case "fence":
		c.plugin.Fence(name)
	case "cut":
		c.plugin.CutOff(name)
	case "rename":
		c.plugin.Rename(name)
	case "replace":
		c.plugin.Replace(name, node)
	case "hold":
		c.plugin.Hold(strictcsi.Holder{Workload: "w", Volume: id, Machine: node, Path: path})
	case "exit":
		c.plugin.LetGo("w")
	case "via":
		c.controller = csi.NewControllerClient(c.connect(c.plugin.ServeControllerOn(name)))
	case "clone":
		source := &csi.VolumeContentSource_Volume{Volume: &csi.VolumeContentSource_VolumeSource{VolumeId: "disk-" + node}}
		_, err = c.controller.CreateVolume(ctx, &csi.CreateVolumeRequest{
			Name: name, VolumeCapabilities: []*csi.VolumeCapability{capability}, VolumeContentSource: &csi.VolumeContentSource{Type: source},
		})
	case "restore":
		source := &csi.VolumeContentSource_Snapshot{Snapshot: &csi.VolumeContentSource_SnapshotSource{SnapshotId: "snapshot-" + node}}
		_, err = c.controller.CreateVolume(ctx, &csi.CreateVolumeRequest{
			Name: name, VolumeCapabilities: []*csi.VolumeCapability{capability}, VolumeContentSource: &csi.VolumeContentSource{Type: source},
		})
	case "snapshot":
		_, err = c.controller.CreateSnapshot(ctx, &csi.CreateSnapshotRequest{Name: name, SourceVolumeId: "disk-" + node})
	case "delete-snapshot":
		_, err = c.controller.DeleteSnapshot(ctx, &csi.DeleteSnapshotRequest{SnapshotId: "snapshot-" + name})
	case "modify":
		_, err = c.controller.ControllerModifyVolume(ctx, &csi.ControllerModifyVolumeRequest{VolumeId: id, MutableParameters: map[string]string{"tier": "fast"}})
	case "capacity":
		_, err = c.controller.GetCapacity(ctx, &csi.GetCapacityRequest{})
	case "create":
		_, err = c.controller.CreateVolume(ctx, &csi.CreateVolumeRequest{Name: name, VolumeCapabilities: []*csi.VolumeCapability{capability}})
	case "delete":
		_, err = c.controller.DeleteVolume(ctx, &csi.DeleteVolumeRequest{VolumeId: id})
	case "expand":
		_, err = c.controller.ControllerExpandVolume(ctx, &csi.ControllerExpandVolumeRequest{VolumeId: id, CapacityRange: size})
	case "attach":
		_, err = c.controller.ControllerPublishVolume(ctx, &csi.ControllerPublishVolumeRequest{VolumeId: id, NodeId: node, VolumeCapability: capability, VolumeContext: volumeContext})
	case "detach":
		_, err = c.controller.ControllerUnpublishVolume(ctx, &csi.ControllerUnpublishVolumeRequest{VolumeId: id, NodeId: node, Reason: csi.ControllerUnpublishVolumeRequest_NODE_CLEANUP_SUCCEEDED})
	case "evict":
		_, err = c.controller.ControllerUnpublishVolume(ctx, &csi.ControllerUnpublishVolumeRequest{VolumeId: id, NodeId: node, Reason: csi.ControllerUnpublishVolumeRequest_NODE_OUT_OF_SERVICE})
	case "stage":
		_, err = c.nodes[node].NodeStageVolume(ctx, &csi.NodeStageVolumeRequest{VolumeId: id, StagingTargetPath: staging, VolumeCapability: capability, VolumeContext: volumeContext, PublishContext: publishContext})
	case "unstage":
		_, err = c.nodes[node].NodeUnstageVolume(ctx, &csi.NodeUnstageVolumeRequest{VolumeId: id, StagingTargetPath: staging})
	case "publish":
		_, err = c.nodes[node].NodePublishVolume(ctx, &csi.NodePublishVolumeRequest{VolumeId: id, StagingTargetPath: staging, TargetPath: path, VolumeCapability: capability, VolumeContext: volumeContext, PublishContext: publishContext})
	case "unpublish":
		_, err = c.nodes[node].NodeUnpublishVolume(ctx, &csi.NodeUnpublishVolumeRequest{VolumeId: id, TargetPath: path})
	case "expand-node":
		_, err = c.nodes[node].NodeExpandVolume(ctx, &csi.NodeExpandVolumeRequest{VolumeId: id, VolumePath: path, StagingTargetPath: staging, CapacityRange: size})
	default:
		err = fmt.Errorf("no verb %q", verb)
	}
	return err
}

type script struct {
	features strictcsi.Features
	mode     csi.VolumeCapability_AccessMode_Mode
	lines    string
	tamper   func(request any)
}

func (s script) play(t *testing.T) (complaints, remains []string) {
	synctest.Test(t, func(t *testing.T) {
		c := newCaller(t, s)
		c.run(s.lines)
		complaints, remains = c.complaints, c.plugin.Remains()
	})
	return complaints, remains
}

const (
	exclusive = csi.VolumeCapability_AccessMode_SINGLE_NODE_WRITER
	oneWriter = csi.VolumeCapability_AccessMode_MULTI_NODE_SINGLE_WRITER
	shared    = csi.VolumeCapability_AccessMode_MULTI_NODE_MULTI_WRITER

	attached  = "create a; attach a n1; "
	staged    = attached + "stage a n1; "
	published = staged + "publish a n1; "
)

var (
	full      = strictcsi.Features{Attaches: true, Stages: true, ExpandsOnline: true, ExpandsOnNodes: true, Clones: true, Snapshots: true, Modifies: true}
	local     = strictcsi.Features{Zonal: true, Local: true, ExpandsOnline: true, Clones: true, Snapshots: true, Modifies: true}
	uploading = strictcsi.Features{Snapshots: true, SnapshotPolls: 1}
	forgetful = strictcsi.Features{Attaches: true, Stages: true, LosesAttachments: true}
)

func usual(lines string) script { return script{features: full, mode: exclusive, lines: lines} }

func on(features strictcsi.Features, mode csi.VolumeCapability_AccessMode_Mode, lines string) script {
	return script{features: features, mode: mode, lines: lines}
}

func tampered[R any](lines string, change func(R)) script {
	s := usual(lines)
	s.tamper = func(request any) {
		if r, ok := request.(R); ok {
			change(r)
		}
	}
	return s
}

func TestAllowsWhatTheSpecificationDoes(t *testing.T) {
	for name, s := range map[string]script{
		"cycle":     usual(published + "expand a; expand-node a n1; unpublish a n1; unstage a n1; detach a n1; delete a"),
		"repeats":   usual("lost create a; create a; lost attach a n1; attach a n1; lost detach a n1; detach a n1; detach a n1; delete a; delete a"),
		"reboot":    usual(published + "off n1; on n1; stage a n1; publish a n1; unpublish a n1; unstage a n1; detach a n1; delete a"),
		"fence":     usual(published + "fence n1; evict a n1; attach a n2; detach a n2; delete a"),
		"shared":    on(full, shared, attached+"attach a n2; detach a n1; detach a n2; delete a"),
		"bare":      on(strictcsi.Features{}, exclusive, "create a; publish a n1; unpublish a n1; publish a n2; unpublish a n2; delete a"),
		"held":      usual(attached + "hold a n1; exit; detach a n1; attach a n1; hold a n1; fence n1; evict a n1; delete a"),
		"lost disk": on(forgetful, exclusive, staged+"off n1; on n1; attach a n1; stage a n1; unstage a n1; detach a n1; delete a"),
		"rebuilt":   usual(published + "replace n1 n2; unpublish a n2; unstage a n2; evict a n1; delete a"),
		"renamed":   usual(published + "rename n1; on n1; attach a n1; stage a n1; unstage a n1; detach a n1; delete a"),
		"local":     on(local, exclusive, "via n2; create a; clone b a; expand a; delete a; delete b"),
		"modified":  usual("create a; lost modify a; modify a; delete a"),
		"restored":  on(uploading, exclusive, "create a; snapshot s a; delete a; snapshot s a; restore b s; delete-snapshot s; delete-snapshot s; delete b"),
		"apart":     usual("create a; create b; slow delete a; delete b"),
	} {
		t.Run(name, func(t *testing.T) {
			complaints, remains := s.play(t)
			must.SliceEmpty(t, complaints)
			must.SliceEmpty(t, remains)
		})
	}
}

func TestRemainsHasWhatIsPerhapsThere(t *testing.T) {
	_, remains := usual("lost create a; failed create b; create c; failed attach c n1; lost snapshot s c; failed snapshot t c").play(t)
	must.Eq(t, []string{"disk-a", "disk-c", "disk-c on n1", "snapshot-s"}, remains)
}

func TestCatches(t *testing.T) {
	wrong := map[string]string{"k": "v"}
	zone := func(name string) []*csi.Topology {
		return []*csi.Topology{{Segments: map[string]string{strictcsi.ZoneKey: name}}}
	}
	zonal := func(lines string, topology *csi.TopologyRequirement) script {
		s := tampered(lines, func(r *csi.CreateVolumeRequest) { r.AccessibilityRequirements = topology })
		s.features.Zonal = true
		return s
	}
	for want, scripts := range map[string][]script{
		"out of order": {
			usual("attach a n1"), usual("create a; delete a; attach a n1"), usual("expand a"),
			usual("create a; stage a n1"), usual("create a; lost attach a n1; stage a n1"), usual(attached + "failed detach a n1; stage a n1"),
			usual(attached + "publish a n1"), usual(attached + "lost stage a n1; publish a n1"), usual(published + "off n1; on n1; publish a n1"),
			usual(published + "unstage a n1"), usual(staged + "failed publish a n1; unstage a n1"), usual(published + "lost unpublish a n1; unstage a n1"),
			usual(staged + "detach a n1"), usual(staged + "off n1; detach a n1"), usual(staged + "lost unstage a n1; detach a n1"),
			usual(attached + "unpublish a n1"), usual(attached + "detach a n1; unstage a n1"),
			usual(attached + "delete a"), usual(attached + "lost detach a n1; delete a"),
			usual(published + "expand-node a n1"), usual(staged + "expand a; expand-node a n1"),
			on(strictcsi.Features{Attaches: true}, exclusive, attached+"expand a"), usual("modify a"),
			usual("create a; lost snapshot s a; restore b s"), on(uploading, exclusive, "create a; snapshot s a; restore b s"),
		},
		"two calls at once for a volume": {
			usual("slow create a; create a"), usual(attached + "slow stage a n1; expand a"),
			usual("create a; slow snapshot s a; delete-snapshot s"), usual("create a; slow modify a; expand a"),
			on(full, shared, attached+"attach a n2; slow stage a n1; stage a n2"),
		},
		"two attaches or detaches at once": {usual(attached + "create b; slow detach a n1; attach b n1")},
		"an exclusive volume on two nodes": {
			usual(attached + "attach a n2"), usual("create a; failed attach a n1; attach a n2"), usual(attached + "fence n1; attach a n2"),
			usual(attached + "replace n1 n2; attach a n2"),
			on(strictcsi.Features{Stages: true}, exclusive, "create a; stage a n1; stage a n2"),
			on(strictcsi.Features{}, exclusive, "create a; publish a n1; publish a n2"),
		},
		"under a holder": {
			usual(attached + "hold a n1; detach a n1"), usual(staged + "hold a n1; unstage a n1"),
			usual(published + "hold a n1; unpublish a n1"), usual("create a; hold a n1; delete a"),
			on(strictcsi.Features{}, exclusive, "create a; hold a n1; expand a"),
		},
		"the wrong controller": {
			on(local, exclusive, "via n1; lost create a; via n2; create a"), on(local, exclusive, "via n1; create a; via n2; delete a"),
			on(local, exclusive, "via n1; create a; via n2; expand a"), on(local, exclusive, "via n1; create a; via n2; clone b a"),
			on(local, exclusive, "via n1; create a; via n2; snapshot s a"), on(local, exclusive, "via n1; create a; via n2; modify a"),
			on(local, exclusive, "via n1; create a; snapshot s a; via n2; snapshot s a"),
			on(local, exclusive, "via n1; create a; snapshot s a; via n2; restore b s"),
			on(local, exclusive, "via n1; create a; snapshot s a; via n2; delete-snapshot s"),
		},
		"read-write on two machines": {on(strictcsi.Features{Attaches: true, AttachesReadOnly: true}, oneWriter, attached+"attach a n2")},
		"since the reboot":           {on(forgetful, exclusive, staged+"off n1; on n1; stage a n1")},
		"being copied": {
			usual("create a; slow clone b a; delete a"), usual("create a; slow snapshot s a; delete a"),
			usual("create a; snapshot s a; slow restore b s; delete-snapshot s"),
		},
		"smaller than its snapshot": {usual("create a; expand a; snapshot s a; restore b s")},
		"no mutable parameters":     {tampered("create a; modify a", func(r *csi.ControllerModifyVolumeRequest) { r.MutableParameters = nil })},
		"published twice":           {usual(published + "publish a n1 2")},
		"two writers":               {on(strictcsi.Features{}, oneWriter, "create a; publish a n1; publish a n2")},
		"a writer on a read-only":   {on(full, csi.VolumeCapability_AccessMode_MULTI_NODE_READER_ONLY, staged+"publish a n1")},
		"attach limit":              {on(strictcsi.Features{Attaches: true, AttachLimit: 1}, exclusive, attached+"create b; attach b n1")},
		"every node":                {usual(attached + "detach a")},
		"reason":                    {usual(attached + "evict a n1"), usual(staged + "fence n1; detach a n1"), usual(staged + "cut n1; evict a n1")},
		"not offered": {
			on(strictcsi.Features{}, exclusive, "create a; attach a n1"), on(strictcsi.Features{}, exclusive, "create a; detach a n1"),
			on(strictcsi.Features{}, exclusive, "create a; stage a n1"), on(strictcsi.Features{}, exclusive, "create a; unstage a n1"),
			on(strictcsi.Features{}, exclusive, "create a; publish a n1; expand-node a n1"),
			on(strictcsi.Features{}, exclusive, "create a; snapshot s a"), on(strictcsi.Features{}, exclusive, "delete-snapshot s"),
			on(strictcsi.Features{}, exclusive, "restore b s"), on(strictcsi.Features{}, exclusive, "create a; modify a"), usual("capacity"),
			on(full, csi.VolumeCapability_AccessMode_SINGLE_NODE_SINGLE_WRITER, "create a"),
			tampered("create a; attach a n1", func(r *csi.ControllerPublishVolumeRequest) { r.Readonly = true }),
			tampered("create a", func(r *csi.CreateVolumeRequest) { r.AccessibilityRequirements = &csi.TopologyRequirement{} }),
		},
		"128 bytes":       {usual("create " + strings.Repeat("a", 129))},
		"range is empty":  {tampered("create a", func(r *csi.CreateVolumeRequest) { r.CapacityRange = &csi.CapacityRange{} })},
		"preferred":       {zonal("create a", &csi.TopologyRequirement{Requisite: zone("a"), Preferred: zone("b")})},
		"outside":         {zonal("create a; attach a n1", &csi.TopologyRequirement{Requisite: zone("zone-n2")})},
		"volume context":  {tampered(attached+"stage a n1", func(r *csi.NodeStageVolumeRequest) { r.VolumeContext = wrong })},
		"publish context": {tampered(attached+"stage a n1", func(r *csi.NodeStageVolumeRequest) { r.PublishContext = nil })},
		"secrets":         {tampered("create a; delete a", func(r *csi.DeleteVolumeRequest) { r.Secrets = wrong })},
		"capability":      {tampered(attached+"stage a n1", func(r *csi.NodeStageVolumeRequest) { r.VolumeCapability.AccessMode.Mode = shared })},
		"not a directory": {tampered(attached+"stage a n1", func(r *csi.NodeStageVolumeRequest) { r.StagingTargetPath += "/absent" })},
		"another path":    {tampered(staged+"unstage a n1", func(r *csi.NodeUnstageVolumeRequest) { r.StagingTargetPath += "/other" })},
		"target exists":   {tampered(staged+"publish a n1", func(r *csi.NodePublishVolumeRequest) { r.TargetPath = r.StagingTargetPath })},
	} {
		for i, s := range scripts {
			t.Run(want+"/"+strconv.Itoa(i), func(t *testing.T) {
				complaints, _ := s.play(t)
				must.Len(t, 1, complaints, must.Sprint(s.lines))
				must.StrContains(t, complaints[0], want)
				// The last line is the one at fault.
				if last := strings.LastIndex(s.lines, ";"); last >= 0 {
					s.lines = s.lines[:last]
					complaints, _ = s.play(t)
					must.SliceEmpty(t, complaints)
				}
			})
		}
	}
}

package csiplugin_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"github.com/shoenig/test/must"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/volume"
	"github.com/berth/berth/volume/csiplugin"
)

func TestMountAndUnmount(t *testing.T) {
	f := newFake(t)
	stage, staged := sent[*csi.NodeStageVolumeRequest](f, stepOf(claims.Stage))
	mustEqual(t, &csi.NodeStageVolumeRequest{
		VolumeId: "disk-1", StagingTargetPath: staged.Path, VolumeCapability: writer, Secrets: secrets, VolumeContext: volumeContext, PublishContext: publishContext,
	}, stage)
	must.DirExists(t, staged.Path)

	// None of these steps has a path on record, as after a lost report.
	step := stepOf(claims.Publish)
	step.ReadOnly = true
	publish, published := sent[*csi.NodePublishVolumeRequest](f, step)
	mustEqual(t, &csi.NodePublishVolumeRequest{
		VolumeId: "disk-1", StagingTargetPath: staged.Path, TargetPath: published.Path, VolumeCapability: writer, Readonly: true,
		Secrets: secrets, VolumeContext: volumeContext, PublishContext: publishContext,
	}, publish)
	must.DirExists(t, filepath.Dir(published.Path))
	must.DirNotExists(t, published.Path)

	expand, _ := sent[*csi.NodeExpandVolumeRequest](f, stepOf(claims.ExpandNode))
	mustEqual(t, &csi.NodeExpandVolumeRequest{
		VolumeId: "disk-1", VolumePath: published.Path, StagingTargetPath: staged.Path, VolumeCapability: writer,
		CapacityRange: &csi.CapacityRange{RequiredBytes: 10}, Secrets: secrets,
	}, expand)

	must.NoError(t, os.Mkdir(published.Path, 0o700)) // as a careless plugin leaves it
	for range 2 {
		unpublish, _ := sent[*csi.NodeUnpublishVolumeRequest](f, stepOf(claims.Unpublish))
		mustEqual(t, &csi.NodeUnpublishVolumeRequest{VolumeId: "disk-1", TargetPath: published.Path}, unpublish)
		unstage, _ := sent[*csi.NodeUnstageVolumeRequest](f, stepOf(claims.Unstage))
		mustEqual(t, &csi.NodeUnstageVolumeRequest{VolumeId: "disk-1", StagingTargetPath: staged.Path}, unstage)
		must.DirNotExists(t, filepath.Dir(published.Path))
		must.DirNotExists(t, staged.Path)
	}
}

func TestUnmountingNeverRemovesData(t *testing.T) {
	f := newFake(t)
	for do, undo := range map[claims.StepKind]claims.StepKind{claims.Stage: claims.Unstage, claims.Publish: claims.Unpublish} {
		outcome, err := f.Perform(t.Context(), stepOf(do))
		must.NoError(t, err)
		data := filepath.Join(outcome.Path, "data")
		must.NoError(t, os.MkdirAll(data, 0o700))
		_, err = f.Perform(t.Context(), stepOf(undo))
		must.NoError(t, err)
		must.DirExists(t, data)

		must.NoError(t, os.Remove(data))
		f.fail(calls[undo], status.New(codes.Internal, "busy"))
		_, err = f.Perform(t.Context(), stepOf(undo))
		must.Error(t, err)
		must.DirExists(t, outcome.Path)
	}
}

func TestImportedPathsAreUsedAndLeft(t *testing.T) {
	f, step := newFake(t), stepOf(claims.Publish)
	step.StagingPath, step.TargetPath = t.TempDir(), filepath.Join(t.TempDir(), "mount")
	publish, _ := sent[*csi.NodePublishVolumeRequest](f, step)
	must.Eq(t, step.StagingPath, publish.GetStagingTargetPath())
	step.Token.Kind = claims.Unpublish
	unpublish, _ := sent[*csi.NodeUnpublishVolumeRequest](f, step)
	must.Eq(t, step.TargetPath, unpublish.GetTargetPath())
	step.Token.Kind = claims.Unstage
	unstage, _ := sent[*csi.NodeUnstageVolumeRequest](f, step)
	must.Eq(t, step.StagingPath, unstage.GetStagingTargetPath())
	must.DirExists(t, step.StagingPath)
	must.DirExists(t, filepath.Dir(step.TargetPath))
}

func TestNodeIsCalledOnlyForWhatItOffers(t *testing.T) {
	f, unstaged := newFake(t), stepOf(claims.Publish)
	unstaged.Stages = false
	f.refuses(unstaged, volume.Unsupported)

	f.nodeLacks(csi.NodeServiceCapability_RPC_STAGE_UNSTAGE_VOLUME)
	for _, kind := range []claims.StepKind{claims.Stage, claims.Unstage} {
		f.skips(stepOf(kind))
	}
	publish, _ := sent[*csi.NodePublishVolumeRequest](f, unstaged)
	must.Eq(t, "", publish.GetStagingTargetPath())
}

func TestAccessModes(t *testing.T) {
	f := newFake(t)
	modeSent := func(access volume.AccessMode) string {
		attach, stage := stepOf(claims.Attach), stepOf(claims.Stage)
		attach.Capability.Access, stage.Capability.Access = access, access
		toController, _ := sent[*csi.ControllerPublishVolumeRequest](f, attach)
		toNode, _ := sent[*csi.NodeStageVolumeRequest](f, stage)
		mustEqual(t, toController.GetVolumeCapability(), toNode.GetVolumeCapability())
		return strings.ToLower(strings.ReplaceAll(toNode.GetVolumeCapability().GetAccessMode().GetMode().String(), "_", "-"))
	}
	for access := volume.SingleNodeReaderOnly; access <= volume.MultiNodeMultiWriter; access++ {
		must.Eq(t, access.String(), modeSent(access))
	}

	f = newFake(t)
	f.controllerLacks(csi.ControllerServiceCapability_RPC_SINGLE_NODE_MULTI_WRITER)
	f.nodeLacks(csi.NodeServiceCapability_RPC_SINGLE_NODE_MULTI_WRITER)
	for _, kind := range []claims.StepKind{claims.Create, claims.Attach, claims.Stage, claims.Publish} {
		step := stepOf(kind)
		step.Capability.Access, step.Volume.Spec.Capabilities[0].Access = volume.SingleNodeMultiWriter, volume.SingleNodeMultiWriter
		f.refuses(step, volume.Unsupported)
	}
	must.Eq(t, "single-node-writer", modeSent(volume.SingleNodeSingleWriter))
}

func TestIDsStayText(t *testing.T) {
	f, seen := newFake(t), map[string]bool{}
	name := regexp.MustCompile(`^berth-([a-z0-9]+-)*[0-9a-f]{32}$`)
	digestFirst := regexp.MustCompile(`^b[a-z2-7]{30}-berth(-[a-z0-9]+)*$`)
	path := regexp.MustCompile(`^(staging/[a-z0-9][a-z0-9-]*|targets/[a-z0-9][a-z0-9-]*/mount)$`)
	fresh := func(text string) {
		must.False(t, seen[text], must.Sprint(text, " was given out twice"))
		seen[text] = true
	}
	perform := func(step claims.Step, kind claims.StepKind) {
		step.Token.Kind = kind
		outcome, err := f.Perform(t.Context(), step)
		must.NoError(t, err)
		inside, err := filepath.Rel(f.dir, outcome.Path)
		must.NoError(t, err)
		must.RegexMatch(t, path, filepath.ToSlash(inside))
		fresh(inside)
	}
	ids := []string{"a", "A", "a/a", "a-a", "1:a", ".", "..", "../../x", "/", `C:\x`, "-rf", "$(id) `id` '\"", "%2e", "é", "日本", strings.Repeat("x-", 256)}
	for _, first := range ids {
		for _, second := range ids {
			step := stepOf(claims.Publish)
			step.Alloc, step.Request = volume.AllocID(first), second
			perform(step, claims.Publish)
			step.Volume.Spec.Namespace, step.Volume.Spec.ID = first, second
			perform(step, claims.Stage)
			perform(step, claims.Publish)
			must.RegexMatch(t, name, f.VolumeName(step.Volume))
			must.LessEq(t, 63, len(f.VolumeName(step.Volume)))
			fresh(f.VolumeName(step.Volume))
			step.Volume.Status.DigestFirst = true
			must.RegexMatch(t, digestFirst, f.VolumeName(step.Volume))
			must.LessEq(t, 63, len(f.VolumeName(step.Volume)))
			fresh(f.VolumeName(step.Volume)[:31])
		}
	}
}

// Volumes and mounts made by one release must be found by the next.
func TestNamesNeverChange(t *testing.T) {
	f, v := newFake(t), stepOf(claims.Create).Volume
	name := f.VolumeName(v)
	_, staged := sent[*csi.NodeStageVolumeRequest](f, stepOf(claims.Stage))
	_, published := sent[*csi.NodePublishVolumeRequest](f, stepOf(claims.Publish))
	must.Eq(t, "berth-db-0-49b0611f82900a50fddf4adba0982358", name)
	must.Eq(t, filepath.Join(f.dir, "staging", "db-0-e9a3445043a54abe7068ae76a223edfd"), staged.Path)
	must.Eq(t, filepath.Join(f.dir, "targets", "web-1-44e982304fbcfda6895698c25fe95f1d", "mount"), published.Path)

	must.NotEq(t, name, newClient(t, csiplugin.Config{Endpoint: socketPath(t, "csi.sock"), Cluster: "other"}).VolumeName(v))
	v.Spec.Namespace, v.Spec.MinBytes = volume.DefaultNamespace, 1
	must.Eq(t, name, f.VolumeName(v))
	v.Status.Incarnation++
	must.NotEq(t, name, f.VolumeName(v))
}

func TestShortNamesAndPathsNeverChange(t *testing.T) {
	f, stage, publish := newFake(t), stepOf(claims.Stage), stepOf(claims.Publish)
	stage.ShortPaths, publish.ShortPaths, stage.Volume.Status.DigestFirst = true, true, true
	_, staged := sent[*csi.NodeStageVolumeRequest](f, stage)
	_, published := sent[*csi.NodePublishVolumeRequest](f, publish)
	must.Eq(t, "bjgygch4csaffb7o7jln26xfxhsm5rn-berth-db-0", f.VolumeName(stage.Volume))
	must.Eq(t, filepath.Join(f.dir, "staging", "e9a3445043a54abe7068ae76"), staged.Path)
	must.Eq(t, filepath.Join(f.dir, "targets", "44e982304fbcfda6895698c2", "mount"), published.Path)
	const longestMountDir = 89
	must.Eq(t, 128, longestMountDir+len(published.Path)-len(f.dir))
}

package csiplugin_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"github.com/shoenig/test/must"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/volume"
	"github.com/berth/berth/volume/csiplugin"
)

func TestEveryCodeOfEveryCall(t *testing.T) {
	always := []codes.Code{codes.InvalidArgument, codes.Unimplemented, codes.Unauthenticated}
	final := map[claims.StepKind][]codes.Code{
		claims.Create:       {codes.NotFound, codes.AlreadyExists, codes.OutOfRange, codes.ResourceExhausted},
		claims.TakeSnapshot: {codes.NotFound, codes.AlreadyExists, codes.ResourceExhausted},
		claims.PollSnapshot: {codes.AlreadyExists, codes.ResourceExhausted},
		claims.Expand:       {codes.OutOfRange},
		claims.Attach:       {codes.AlreadyExists},
		claims.Stage:        {codes.AlreadyExists},
		claims.Publish:      {codes.AlreadyExists},
		claims.ExpandNode:   {codes.FailedPrecondition, codes.OutOfRange},
	}
	f := newFake(t)
	f.hidesSnapshots()
	for kind, call := range calls {
		creates := strings.HasPrefix(call, "Create")
		for code := codes.Canceled; code <= codes.Unauthenticated+1; code++ {
			f.fail(call, status.New(code, "the plugin's own words"))
			if code == codes.NotFound && (kind == claims.Unstage || kind == claims.Unpublish) {
				continue // it depends on what is mounted
			}
			outcome, err := f.Perform(t.Context(), stepOf(kind))
			about := must.Sprint(call, " ", code)
			must.Eq(t, claims.Outcome{}, outcome, about)
			must.ErrorContains(t, err, call, about)
			must.ErrorContains(t, err, "the plugin's own words", about)
			must.Eq(t, code, status.Code(err), about)
			brieflyInUse := code == codes.InvalidArgument && (kind == claims.Attach || kind == claims.Detach || kind == claims.Delete)
			must.Eq(t, claims.Failure{
				Message:  err.Error(),
				Final:    slices.Contains(always, code) && !brieflyInUse || slices.Contains(final[kind], code),
				Slow:     brieflyInUse,
				NoRoom:   creates && code == codes.ResourceExhausted,
				MayExist: creates && code == codes.AlreadyExists,
				InUse:    kind == claims.Expand && code == codes.FailedPrecondition,
			}, claims.FailureOf(err), about)
			must.Eq(t, code == codes.Unimplemented, errors.Is(err, volume.Unsupported), about)
		}
	}
}

func TestClashingCreateNamesTheStorage(t *testing.T) {
	f, step := newFake(t), stepOf(claims.Create)
	f.fail("CreateVolume", status.New(codes.AlreadyExists, "another size"))
	_, err := f.Perform(t.Context(), step)
	must.ErrorContains(t, err, f.VolumeName(step.Volume))

	f.fail("CreateSnapshot", status.New(codes.AlreadyExists, "another source"))
	_, err = f.Perform(t.Context(), stepOf(claims.TakeSnapshot))
	must.ErrorContains(t, err, f.SnapshotName(*aSnapshot()))
}

func TestNoAnswerIsNeverFinal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFake(t)
		f.listsSnapshots(&csi.Snapshot{SnapshotId: "snap-1"})
		cancelled, cancel := context.WithCancel(t.Context())
		cancel()
		for kind, call := range calls {
			f.hang(call)
			for ctx, cause := range map[context.Context]error{t.Context(): context.DeadlineExceeded, cancelled: context.Canceled} {
				_, err := f.Perform(ctx, stepOf(kind))
				must.ErrorIs(t, err, cause)
				must.False(t, claims.FailureOf(err).Final)
			}
		}
		f.stop()
		for kind := range calls {
			_, err := f.Perform(t.Context(), stepOf(kind))
			must.Eq(t, codes.Unavailable, status.Code(err))
			must.False(t, claims.FailureOf(err).Final)
		}
	})
}

// A final failure would let the record be dropped while the storage exists.
func TestUnusableReplyIsNotFinal(t *testing.T) {
	f := newFake(t)
	for _, made := range []*csi.Volume{nil, {}, {VolumeId: "disk-1", CapacityBytes: -1}} {
		f.reply("CreateVolume", &csi.CreateVolumeResponse{Volume: made})
		_, err := f.Perform(t.Context(), stepOf(claims.Create))
		must.ErrorContains(t, err, "unusable")
		must.False(t, claims.FailureOf(err).Final)
	}
}

func TestBadStepsReachNoPlugin(t *testing.T) {
	f := newFake(t)
	for _, c := range []struct {
		kind  claims.StepKind
		spoil func(*claims.Step)
	}{
		{claims.Detach, func(s *claims.Step) { s.ExternalNodeID = "" }},
		{claims.Attach, func(s *claims.Step) { s.ExternalNodeID = "" }},
		{claims.Detach, func(s *claims.Step) { s.Volume.Spec.Plugin = "efs" }},
		{claims.Delete, func(s *claims.Step) { s.Volume.Spec.Kind = volume.Host }},
		{claims.Delete, func(s *claims.Step) { s.Volume.Status.ExternalID = "" }},
		{claims.Create, func(s *claims.Step) { s.Volume.Spec.Capabilities = nil }},
		{claims.Create, func(s *claims.Step) { s.Volume.Spec.Secrets = volume.NewSecrets(map[string]string{"key": "\xff"}) }},
		{claims.Create, func(s *claims.Step) { *s = claims.Step{} }},
		{claims.Expand, func(s *claims.Step) { s.Volume.Spec.MinBytes = 0 }},
		{claims.Stage, func(s *claims.Step) { s.Capability.Access = 99 }},
		{claims.Stage, func(s *claims.Step) { s.Capability.Attachment = 99 }},
		{claims.Unstage, func(s *claims.Step) { s.StagingPath = "relative" }},
		{claims.Publish, func(s *claims.Step) { s.TargetPath = "relative" }},
		{claims.Unpublish, func(s *claims.Step) { s.Alloc = "" }},
		{claims.Modify, func(s *claims.Step) { s.Volume.Spec.MutableParameters = nil }},
		{claims.TakeSnapshot, func(s *claims.Step) { s.Snapshot = nil }},
		{claims.TakeSnapshot, func(s *claims.Step) { s.Snapshot.Status.SourceExternalID = "" }},
		{claims.PollSnapshot, func(s *claims.Step) { s.Snapshot.Status.ExternalID = "" }},
		{claims.DeleteSnapshot, func(s *claims.Step) { s.Snapshot.Spec.Plugin = "efs" }},
		{claims.Adopt, func(*claims.Step) {}},
	} {
		step := stepOf(c.kind)
		c.spoil(&step)
		f.refuses(step, volume.Invalid)
	}
	_, err := newClient(t, csiplugin.Config{Dial: f.listener.Load().DialContext}).Perform(t.Context(), stepOf(claims.Stage))
	must.ErrorContains(t, err, "MountDir")
}

package csiplugin_test

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"github.com/shoenig/test/must"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"pgregory.net/rapid"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/volume"
)

// echo returns what a caller sees of the plugin's message, from a call that carries no secret itself.
func (f *fake) echo(message string, secrets map[string]string, flags ...string) string {
	step := stepOf(claims.Unpublish)
	step.Volume.Spec.Secrets, step.Volume.Spec.MountFlags = volume.NewSecrets(secrets), volume.NewMountFlags(flags...)
	f.fail("NodeUnpublishVolume", status.New(codes.Internal, message))
	_, err := f.Perform(f.t.Context(), step)
	return strings.TrimPrefix(err.Error(), "NodeUnpublishVolume: Internal: ")
}

func TestEchoedRequestsAreRedacted(t *testing.T) {
	f := newFake(t)
	f.hidesSnapshots()
	requireClean := func(err error) {
		must.ErrorContains(t, err, "[redacted]")
		everything := fmt.Sprintf("%v %+v %#v %v %v", err, err, err, status.Convert(err).Proto(), claims.FailureOf(err))
		must.StrNotContains(t, everything, "hunter2")
		must.StrNotContains(t, everything, "noatime")
	}
	for _, code := range []codes.Code{codes.Internal, codes.AlreadyExists, codes.NotFound, codes.Unimplemented} {
		repeat := func(_ context.Context, request any) (proto.Message, error) {
			failure, err := status.Newf(code, "%v, and hunter2 before", request).WithDetails(&csi.DeleteVolumeRequest{Secrets: secrets})
			must.NoError(t, err)
			return nil, failure.Err()
		}
		for kind, call := range calls {
			if code == codes.NotFound && (kind == claims.Unstage || kind == claims.Unpublish) {
				continue // nothing is mounted, so it succeeds
			}
			f.on(call, repeat)
			_, err := f.Perform(t.Context(), stepOf(kind))
			requireClean(err)
		}
		f.on("ValidateVolumeCapabilities", repeat)
		requireClean(f.ValidateVolume(t.Context(), registered()))
	}
	f.reply("ValidateVolumeCapabilities", &csi.ValidateVolumeCapabilitiesResponse{Message: "hunter2 cannot mount with noatime"})
	requireClean(f.ValidateVolume(t.Context(), registered()))
}

func TestRedaction(t *testing.T) {
	f := newFake(t)
	const key = "-----BEGIN-----\nMIIEvQIBADANBg\nkqhkiG9w0BAQEF\n"
	hidden := map[string]string{"a": "abcdef", "b": "defghi", "pin": "42", "empty": "", "key": key, "line": "s3same\n"}
	flags := []string{"ro", `user=alice,password="op3n up"`, "vers=4"}
	for message, want := range map[string]string{
		"nothing to hide":                    "nothing to hide",
		"overlap abcdefghi":                  "overlap [redacted]",
		"pin42":                              "pin[redacted]",
		"bad line: kqhkiG9w0BAQEF":           "bad line: [redacted]",
		"cut short: MIIEvQIBA...":            "cut short: [redacted]...",
		"trimmed s3same.":                    "trimmed [redacted].",
		"error from mount -o ro,vers=4":      "error from mount -o [redacted],[redacted]",
		"alice denied with op3n up":          "[redacted] denied with [redacted]",
		"two\nlines \x1b[2J \u202ebackwards": "two lines  [2J  backwards",
	} {
		must.Eq(t, want, f.echo(message, hidden, flags...))
	}
}

func TestLongMessageIsCutWithoutUncoveringASecret(t *testing.T) {
	f := newFake(t)
	for before := 2030; before < 2050; before++ {
		for _, secret := range []string{"ZZZZZZZ", "ZZZZZZZZZZZZ"} {
			shown := f.echo(strings.Repeat(".", before)+secret+strings.Repeat(".", 4000), map[string]string{"key": secret})
			must.StrNotContains(t, shown, "Z")
			must.LessEq(t, 2048+len("[redacted]"), len(shown))
		}
	}
}

func TestAnySecretInAnyCommonForm(t *testing.T) {
	f := newFake(t)
	rapid.Check(t, func(t *rapid.T) {
		secret := rapid.StringMatching(`[!-~éλ\n\t ]{1,40}`).Draw(t, "secret")
		asJSON, err := json.Marshal(secret)
		must.NoError(t, err)
		unquoted := func(quoted string) string { return quoted[1 : len(quoted)-1] }
		for _, form := range []string{
			secret, unquoted(fmt.Sprintf("%q", secret)), unquoted(fmt.Sprintf("%+q", secret)), unquoted(string(asJSON)),
			fmt.Sprintf("%x", secret), url.QueryEscape(secret), base64.RawStdEncoding.EncodeToString([]byte(secret)),
		} {
			must.Eq(t, "«[redacted]»", f.echo("«"+form+"»", map[string]string{"key": secret}))
		}
	})
}

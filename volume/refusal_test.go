package volume_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/shoenig/test/must"

	"github.com/berth/berth/internal/fixture"
	"github.com/berth/berth/volume"
)

func ExampleRefusal() {
	err := fmt.Errorf("placing: %w", &volume.Refusal{
		Reason: volume.InUse, Request: "data", Volume: volume.Ref{Key: volume.Key{Namespace: "prod", ID: "db"}},
		Node: "n1", Plugin: "ebs", Holders: []volume.AllocID{"a", "b"},
	})
	fmt.Println(err)
	fmt.Println(errors.Is(err, volume.InUse), volume.ReasonOf(err))
	// Output:
	// placing: in-use: request data, volume prod/db, node n1, plugin ebs, held by a b
	// true in-use
}

func ExampleSpec_Validate() {
	fmt.Println(volume.Spec{Kind: volume.Host, ID: "data", MinBytes: -1}.Validate())
	// Output: invalid: MinBytes is negative; Name is required
}

func TestTheZeroReasonIsNeverAnEmptyError(t *testing.T) {
	none := volume.ReasonOf(errors.New("the disk is full"))
	must.NoError(t, none.Err())
	must.ErrorIs(t, volume.InUse.Err(), volume.InUse)
	must.EqError(t, none, "no reason")

	var blank *volume.Refusal
	must.NoError(t, json.Unmarshal([]byte(`{"Detail": "why"}`), &blank))
	must.EqError(t, blank, "no reason: why")
	must.NoError(t, errors.Unwrap(blank))
	must.False(t, errors.Is(blank, none))
	must.EqOp(t, volume.InUse, volume.ReasonOf(errors.Join(blank, volume.InUse)))
}

func TestEveryReasonSurvivesJSON(t *testing.T) {
	for reason := volume.Invalid; reason <= volume.OverQuota; reason++ {
		sent, received := &volume.Refusal{Reason: reason, Volume: volume.Ref{Node: "n", Name: "data"}, Detail: "why"}, new(volume.Refusal)
		data, err := json.Marshal(sent)
		must.NoError(t, err)
		must.NoError(t, json.Unmarshal(data, received))
		must.Eq(t, sent, received)
	}
}

func TestAVolumeSurvivesJSON(t *testing.T) {
	sent := volume.Volume{Spec: fixture.CSI("db", volume.MultiNodeSingleWriter), Status: volume.Status{State: volume.Ready, Origin: volume.Registered}}
	data, err := json.Marshal(sent)
	must.NoError(t, err)
	must.StrContains(t, string(data), `{"Access":"multi-node-single-writer","Attachment":"file-system"}`)
	var received volume.Volume
	must.NoError(t, json.Unmarshal(data, &received))
	must.Eq(t, sent, received)
	must.ErrorContains(t, json.Unmarshal([]byte(`{"Spec": {"Kind": "nfs"}}`), &received), `"nfs" is not one of host, csi`)
}

func TestALongListOfBadFieldsIsCutShort(t *testing.T) {
	spec := fixture.CSI("db", make([]volume.AccessMode, 25)...)
	must.SliceLen(t, 25, fixture.BadFields(t, spec.Validate()))
	must.StrHasSuffix(t, "; and 5 more", spec.Validate().Error())
}

func TestBadFieldsPastTheLimitAreOnlyCounted(t *testing.T) {
	inner := fixture.CSI("db", make([]volume.AccessMode, 4000)...).Validate()
	var bad volume.FieldErrors
	bad.Nest("First", inner)
	bad.Nest("Second", inner)
	must.SliceLen(t, 257, bad)
	must.EqOp(t, volume.FieldError{Problem: "and 7744 more"}, bad[256])
	must.StrHasSuffix(t, "; and 7980 more", bad.Err().Error())
}

func TestAHugeRefusalIsCutInTextAndInJSON(t *testing.T) {
	huge := strings.Repeat("é", 50_000)
	refusal := &volume.Refusal{
		Reason: volume.Invalid, Request: huge, Node: volume.NodeID(huge), Volume: volume.Ref{Name: huge},
		Detail:  huge + "the way out",
		Holders: slices.Repeat([]volume.AllocID{volume.AllocID(huge)}, 100),
		Fields:  slices.Repeat(volume.FieldErrors{{Path: huge, Problem: huge}}, 100),
	}
	data, err := json.Marshal(refusal)
	must.NoError(t, err)
	must.Less(t, 64<<10, len(data))
	must.Less(t, 64<<10, len(refusal.Error()))

	var received volume.Refusal
	must.NoError(t, json.Unmarshal(data, &received))
	must.StrHasSuffix(t, "éthe way out", received.Detail)
	must.EqOp(t, "and 68 more", received.Fields[32].Problem)
	must.EqOp(t, refusal.Error(), received.Error())
	must.EqOp(t, volume.AllocID(huge), refusal.Holders[0])
}

func TestARefusalCannotDriveATerminal(t *testing.T) {
	must.EqError(t, &volume.Refusal{Reason: volume.Invalid, Detail: "a\x1b[2J\nb"}, "invalid: a [2J b")
}

package runner

import (
	"github.com/berth/berth/claims"
	"github.com/berth/berth/volume"
)

// subject is a volume or a snapshot, which has one call in flight at a time. One of each can have the same key.
type subject struct {
	key        volume.Key
	isSnapshot bool
}

func subjectOf(token claims.Token) subject {
	kind := token.Kind
	return subject{key: token.Volume, isSnapshot: namesSource(kind) || kind == claims.DeleteSnapshot}
}

// namesSource reports whether a step is a snapshot's, and its call names the snapshot's source.
func namesSource(kind claims.StepKind) bool {
	return kind == claims.TakeSnapshot || kind == claims.PollSnapshot
}

// makesStorage reports whether a step has a CSI plugin make something, which a lost reply could leak.
func makesStorage(step claims.Step) bool {
	kind := step.Token.Kind
	return kind == claims.TakeSnapshot || kind == claims.Create && step.Volume.Spec.Kind == volume.CSI
}

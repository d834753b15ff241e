package storetest

import (
	"pgregory.net/rapid"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

// step draws a due step, or one whose token is stale in its serial, its kind or its volume.
func (s *scene) step(t *rapid.T) claims.Step {
	if len(s.steps) == 0 {
		return claims.Step{Token: claims.Token{Kind: claims.Create, Volume: s.volumeOf(t, 0), Serial: uint64(below(t, 20))}}
	}
	step := pick(t, s.steps)
	switch below(t, 30) {
	case 27:
		step.Token.Serial--
	case 28:
		step.Token.Kind = step.Token.Kind%claims.DeleteSnapshot + 1
	case 29:
		step.Token.Volume = s.volumeOf(t, 0)
	}
	return step
}

func (s *scene) completeStep(t *rapid.T) statestore.Command {
	step := s.step(t)
	spec := step.Volume.Spec
	var outcome claims.Outcome
	switch step.Token.Kind {
	case claims.Create, claims.Adopt:
		outcome.Bytes = oneOf(t, max(spec.MinBytes, gib), spec.MinBytes+gib, spec.MinBytes, 0)
		if spec.Kind == volume.Host {
			outcome.Path = s.drawPath(t, faithfulReport(step.Volume).Path)
		} else {
			outcome.ExternalID = s.unusedDisk(t)
			outcome.Context = drawMap(t)
			outcome.Topology = maybe(t, 30, s.topology(t))
			outcome.Warning = maybe(t, 10, "the source was not confirmed")
		}
	case claims.Expand:
		outcome.Bytes = oneOf(t, spec.MinBytes, spec.MinBytes, spec.MinBytes+gib, 0, step.Volume.Status.Bytes)
		outcome.ExpandOnNodes = !chance(t, 30)
		outcome.OnlyOnNodes = outcome.ExpandOnNodes && chance(t, 30)
	case claims.TakeSnapshot, claims.PollSnapshot:
		outcome.ExternalID = pick(t, externalSnapshotIDs)
		outcome.Bytes = drawBytes(t) / 2
		outcome.Topology = maybe(t, 30, s.topology(t))
		outcome.Usable = !chance(t, 45)
	case claims.Attach:
		outcome.PublishContext = drawMap(t)
	case claims.Stage, claims.Publish:
		outcome.Path = maybe(t, 70, "/"+step.Token.Kind.String()+"/"+spec.ID)
	}
	return statestore.CompleteStep{Token: step.Token, Outcome: outcome}
}

func (s *scene) failStep(t *rapid.T) statestore.Command {
	failure := claims.Failure{Message: oneOf(t, "timed out", "disk on fire"), Final: chance(t, 50)}
	token := s.step(t).Token
	switch token.Kind {
	case claims.Create, claims.TakeSnapshot:
		failure.NoRoom = chance(t, 25)
		failure.MayExist = chance(t, 15)
	case claims.Expand:
		failure.InUse = chance(t, 50)
	}
	return statestore.FailStep{Token: token, Failure: failure}
}

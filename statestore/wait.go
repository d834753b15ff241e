package statestore

import (
	"context"
	"fmt"

	"github.com/berth/berth/internal/admit"
	"github.com/berth/berth/internal/state"
	"github.com/berth/berth/volume"
)

// WaitChange returns a view whose index is past the given one, or any view after a restore that
// comes while it waits. To follow the store from a view in hand, use [Store.WaitNext].
func (s *Store) WaitChange(ctx context.Context, index uint64) (*View, error) {
	restores := s.View().Restores()
	return s.waitUntil(ctx, func(now *View) bool { return now.Index() > index || now.Restores() != restores })
}

// WaitNext returns the present view once that is not the one seen: after a commit or a restore,
// whether it came before the call or during it.
func (s *Store) WaitNext(ctx context.Context, seen *View) (*View, error) {
	return s.waitUntil(ctx, func(now *View) bool { return now != seen })
}

func (s *Store) waitUntil(ctx context.Context, done func(*View) bool) (*View, error) {
	last, err := s.head().Wait(ctx, func(now *state.State) []state.Topic {
		if done((*View)(now)) {
			return nil
		}
		return []state.Topic{state.AnyCommit()}
	})
	return (*View)(last), err
}

// WaitReady returns a volume once it is ready. If the volume is absent it returns [volume.NotFound].
// If it has failed or is being deleted it returns [volume.VolumeNotReady], with the plugin's message.
// If the context ends first, its error carries the message in the volume's status.
func (s *Store) WaitReady(ctx context.Context, key volume.Key) (VolumeInfo, error) {
	key = key.Normalized()
	last, err := s.head().Wait(ctx, func(now *state.State) []state.Topic {
		row := now.Volume(key)
		if row != nil && (row.Status.State == volume.Pending || row.Status.State == volume.Unavailable) {
			return []state.Topic{state.VolumeTopic(key)}
		}
		return nil
	})
	if err != nil {
		if info, _ := s.View().Volume(key); info.Status.Message != "" {
			err = fmt.Errorf("%w, and the volume's status says: %s", err, info.Status.Message)
		}
		return VolumeInfo{}, err
	}
	info, _ := (*View)(last).Volume(key)
	return info, admit.RequireReady(last, key)
}

// WaitCanStart returns a view in which the alloc can start. It returns [volume.NotFound] once that
// can never be: the alloc has no claims, or has been stopped or released. It returns
// [volume.VolumeNotReady], with the plugin's message, once a step that the alloc waits for has failed
// permanently.
func (s *Store) WaitCanStart(ctx context.Context, id volume.AllocID) (*View, error) {
	last, err := s.head().Wait(ctx, func(now *state.State) []state.Topic {
		if !now.Live(id) || now.CanStart(id) || admit.FinalFailure(now, id) != nil {
			return nil
		}
		topics := []state.Topic{state.AllocTopic(id)}
		for _, c := range now.Alloc(id).Claims {
			topics = append(topics, state.FailureTopic(c.Volume.Key))
		}
		return topics
	})
	switch {
	case err != nil || last.CanStart(id):
		return (*View)(last), err
	case last.Live(id):
		return nil, admit.FinalFailure(last, id)
	}
	return nil, &volume.Refusal{Reason: volume.NotFound, Detail: fmt.Sprintf("alloc %.512s has no live claims", id)}
}

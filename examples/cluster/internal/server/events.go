package server

import (
	"context"
	"encoding/json"
	"net/http"
	"time"

	"github.com/berth/berth/examples/cluster/internal/api"
	"github.com/berth/berth/statestore"
)

// sendTimeout ends the stream of a client that has stopped reading, which would keep old views alive.
const sendTimeout = 30 * time.Second

// streamEvents sends what changes in this server's own store, as a line of JSON each, until the client
// goes. It buffers nothing: a client that is slow gets the difference between two views further apart.
func (s *server) streamEvents(w http.ResponseWriter, r *http.Request) {
	stream := eventStream{encoder: json.NewEncoder(w), control: http.NewResponseController(w)}
	err := (&request{Request: r}).parameters(setters{"namespace": text(&stream.namespace), "existing": boolean(&stream.existing)})
	if err != nil {
		respond(w, nil, err)
		return
	}
	w.Header().Set("Content-Type", "application/jsonl")
	_ = stream.follow(r.Context(), s.fsm.store) // it ends only when there is nobody left to tell
}

type eventStream struct {
	namespace string
	// existing has the stream begin with all that there is.
	existing bool
	encoder  *json.Encoder
	control  *http.ResponseController
}

func (e eventStream) follow(ctx context.Context, store *statestore.Store) error {
	seen := store.View()
	err := e.begin(seen)
	if err != nil {
		return err
	}
	for {
		err = e.control.Flush()
		if err != nil {
			return err
		}
		next, err := store.WaitNext(ctx, seen)
		if err != nil {
			return err
		}
		for _, difference := range statestore.Diff(seen, next) {
			err = e.sendDifference(next, difference)
			if err != nil {
				return err
			}
		}
		seen = next
	}
}

func (e eventStream) begin(view *statestore.View) error {
	if e.existing {
		for row := range view.Rows() {
			err := e.sendDifference(view, statestore.Difference{After: row})
			if err != nil {
				return err
			}
		}
	}
	return e.send(api.Event{Index: view.Index(), Change: api.Synced})
}

func (e eventStream) sendDifference(view *statestore.View, difference statestore.Difference) error {
	change, row := api.Changed, difference.After
	switch {
	case difference.Before == statestore.Row{}:
		change = api.Added
	case difference.After == statestore.Row{}:
		change, row = api.Removed, difference.Before
	}
	event, shown := e.describe(row)
	if !shown {
		return nil
	}
	event.Index = view.Index()
	event.Change = change
	return e.send(event)
}

// describe shows no row of another namespace, or of a kind that is the store's own bookkeeping.
func (e eventStream) describe(row statestore.Row) (event api.Event, shown bool) {
	if node, ok := row.Node(); ok {
		return api.Event{Node: &node}, true
	}
	if v, ok := row.Volume(); ok {
		v.Spec = v.Spec.WithoutSecrets()
		return api.Event{Volume: &v}, e.selects(v.Spec.Namespace)
	}
	if info, ok := row.Alloc(); ok {
		alloc := api.Alloc{ID: info.ID, Replica: info.Replica(), Node: info.Node, Claims: info.Claims}
		return api.Event{Alloc: &alloc}, e.selects(alloc.Replica.Namespace)
	}
	if pin, ok := row.Pin(); ok {
		return api.Event{Pin: &pin}, e.selects(pin.Replica.Namespace)
	}
	if attachment, ok := row.Attachment(); ok {
		return api.Event{Attachment: &attachment}, e.selects(attachment.Volume.Namespace)
	}
	if snapshot, ok := row.Snapshot(); ok {
		snapshot = withoutSecrets(snapshot)
		return api.Event{Snapshot: &snapshot}, e.selects(snapshot.Spec.Namespace)
	}
	if quota, ok := row.Quota(); ok {
		return api.Event{Quota: &quota}, e.selects(quota.Namespace)
	}
	if cordon, ok := row.Cordon(); ok {
		return api.Event{Cordon: &cordon}, true
	}
	if pool, ok := row.Pool(); ok {
		return api.Event{Pool: &pool}, true
	}
	return api.Event{}, false
}

func (e eventStream) selects(namespace string) bool { return selectsNamespace(e.namespace, namespace) }

func (e eventStream) send(event api.Event) error {
	err := e.control.SetWriteDeadline(time.Now().Add(sendTimeout))
	if err != nil {
		return err
	}
	return e.encoder.Encode(event)
}

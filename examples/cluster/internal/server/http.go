package server

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"

	"github.com/berth/berth/examples/cluster/internal/api"
)

// handler answers a request with a value to send as JSON.
type handler[Reply any] func(*request) (Reply, error)

func (s *server) requireToken(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !s.token.Signed(r) {
			w.Header().Set("WWW-Authenticate", "Bearer")
			respond(w, nil, api.Errorf(http.StatusUnauthorized, "the request needs the cluster's token, as Authorization: Bearer TOKEN"))
			return
		}
		next.ServeHTTP(w, r)
	})
}

// serve reads a body of at most limit bytes, and sends the handler's answer.
func serve[Reply any](limit int64, handle handler[Reply]) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, limit))
		if tooLarge := new(http.MaxBytesError); errors.As(err, &tooLarge) {
			respond(w, nil, api.Errorf(http.StatusRequestEntityTooLarge, "the body is over %d bytes", limit))
		} else if err != nil {
			respond(w, nil, invalid("body", err.Error()))
		} else {
			reply, err := handle(&request{r, body})
			respond(w, reply, err)
		}
	})
}

func respond(w http.ResponseWriter, reply any, err error) {
	w.Header().Set("Content-Type", "application/json")
	if err != nil {
		failure := api.ErrorOf(err)
		w.WriteHeader(failure.Status)
		reply = failure
	}
	_ = json.NewEncoder(w).Encode(reply) // fails only if the client has gone
}

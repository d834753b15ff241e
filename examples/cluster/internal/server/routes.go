package server

import (
	"net/http"

	"github.com/berth/berth/examples/cluster/internal/api"
	"github.com/berth/berth/examples/cluster/internal/node"
	"github.com/berth/berth/volume/specfile"
)

// The largest bodies that are read. A node's report lists all its volumes.
const (
	maxBody   = specfile.MaxSize
	maxReport = 32 << 20
)

// publicRoutes is the API. What is not marked onLeader is answered by the server that is asked.
func (s *server) publicRoutes() *http.ServeMux {
	mux := http.NewServeMux()
	mux.Handle("GET /v1/status", serve(maxBody, s.status))
	mux.HandleFunc("GET /v1/events", s.streamEvents)

	mux.Handle("GET /v1/volumes", serve(maxBody, onLeader(s, s.listVolumes)))
	mux.Handle("GET /v1/volumes/search", serve(maxBody, onLeader(s, s.searchVolumes)))
	mux.Handle("GET /v1/volumes/usage", serve(maxBody, onLeader(s, s.volumeUsage)))
	mux.Handle("POST /v1/volumes/create", serve(maxBody, onLeader(s, s.createVolume)))
	mux.Handle("POST /v1/volumes/register", serve(maxBody, onLeader(s, s.registerVolume)))
	mux.Handle("POST /v1/volumes/move", serve(maxBody, onLeader(s, s.moveVolume)))
	mux.Handle("POST /v1/volumes/recover", serve(maxBody, onLeader(s, s.recoverVolume)))
	mux.Handle("POST /v1/volumes/retry", serve(maxBody, onLeader(s, s.retrySteps)))
	mux.Handle("POST /v1/volumes/disown", serve(maxBody, onLeader(s, s.disownVolume)))
	mux.Handle("GET /v1/volume/{id...}", serve(maxBody, onLeader(s, s.getVolume)))
	mux.Handle("DELETE /v1/volume/{id...}", serve(maxBody, onLeader(s, s.deleteVolume)))

	mux.Handle("GET /v1/allocs", serve(maxBody, onLeader(s, s.listAllocs)))
	mux.Handle("POST /v1/allocs", serve(maxBody, onLeader(s, s.placeGroup)))
	mux.Handle("POST /v1/allocs/stop", serve(maxBody, onLeader(s, s.stopAllocs)))
	mux.Handle("POST /v1/allocs/release", serve(maxBody, onLeader(s, s.releaseAllocs)))
	mux.Handle("POST /v1/allocs/forget", serve(maxBody, onLeader(s, s.forgetAllocs)))

	mux.Handle("GET /v1/pins", serve(maxBody, onLeader(s, s.listPins)))
	mux.Handle("POST /v1/pins", serve(maxBody, onLeader(s, s.pin)))
	mux.Handle("DELETE /v1/pins", serve(maxBody, onLeader(s, s.unpin)))
	mux.Handle("POST /v1/jobs/disown", serve(maxBody, onLeader(s, s.disownJob)))

	mux.Handle("GET /v1/orphans", serve(maxBody, onLeader(s, s.listOrphans)))
	mux.Handle("POST /v1/orphans/dismiss", serve(maxBody, onLeader(s, s.dismissOrphan)))
	mux.Handle("POST /v1/orphans/forget", serve(maxBody, onLeader(s, s.forgetOrphan)))

	mux.Handle("GET /v1/plugin/{id}/differences", serve(maxBody, onLeader(s, s.reconcile)))

	mux.Handle("GET /v1/nodes", serve(maxBody, onLeader(s, s.listNodes)))
	mux.Handle("POST /v1/node/{id}/fence", serve(maxBody, onLeader(s, s.fenceNode)))
	mux.Handle("POST /v1/node/{id}/unfence", serve(maxBody, onLeader(s, s.unfenceNode)))
	mux.Handle("POST /v1/node/{id}/remount", serve(maxBody, onLeader(s, s.remountNode)))
	mux.Handle("POST /v1/node/{id}/drain", serve(maxBody, onLeader(s, s.drainNode)))
	mux.Handle("POST /v1/node/{id}/undrain", serve(maxBody, onLeader(s, s.undrainNode)))
	mux.Handle("POST /v1/node/{id}/refresh", serve(maxBody, onLeader(s, s.refreshNode)))
	mux.Handle("DELETE /v1/node/{id}", serve(maxBody, onLeader(s, s.removeNode)))
	return mux
}

// peerRoutes adds what servers and nodes say to each other. Secrets cross these, so they are served
// only under TLS.
func (s *server) peerRoutes() *http.ServeMux {
	mux := s.publicRoutes()
	mux.Handle("POST /leader/report", serve(maxReport, onLeader(s, s.putNode)))
	mux.Handle("POST /leader/step", serve(maxBody, onLeader(s, s.dueStep)))
	mux.Handle("GET /node/ping", serve(maxBody, onNode(s, (*node.Node).Ping)))
	mux.Handle("POST /node/perform", serve(maxBody, onNode(s, (*node.Node).Perform)))
	mux.Handle("POST /node/refresh", serve(maxBody, onNode(s, (*node.Node).Refresh)))
	mux.Handle("POST /node/forget", serve(maxBody, onNode(s, (*node.Node).ForgetOrphan)))
	mux.Handle("POST /node/measure-host", serve(maxBody, onNode(s, (*node.Node).MeasureHost)))
	mux.Handle("POST /node/measure-csi", serve(maxReport, onNode(s, (*node.Node).MeasureCSI)))
	mux.Handle("POST /node/list", serve(maxBody, onNode(s, (*node.Node).ListVolumes)))
	mux.Handle("POST /node/validate", serve(maxReport, onNode(s, (*node.Node).ValidateVolume)))
	return mux
}

func (s *server) status(r *request) (api.Status, error) {
	err := r.parameters(nil)
	if err != nil {
		return api.Status{}, err
	}
	first, err := s.entries.FirstIndex()
	if err != nil {
		return api.Status{}, err
	}
	return api.Status{
		ID:       s.ID,
		Leader:   s.leader(),
		Term:     s.raft.CurrentTerm(),
		Index:    s.fsm.store.View().Index(),
		FirstLog: first,
		LastLog:  s.raft.LastIndex(),
	}, nil
}

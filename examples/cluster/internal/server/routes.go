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
	mux.HandleFunc("GET /metrics", s.metrics)
	mux.Handle("GET /v1/stuck", serve(maxBody, onLeader(s, s.listStuck)))

	mux.Handle("GET /v1/volumes", serve(maxBody, onLeader(s, s.listVolumes)))
	mux.Handle("GET /v1/volumes/search", serve(maxBody, onLeader(s, s.searchVolumes)))
	mux.Handle("GET /v1/volumes/usage", serve(maxBody, onLeader(s, s.volumeUsage)))
	mux.Handle("POST /v1/volumes/create", serve(maxBody, onLeader(s, s.createVolume)))
	mux.Handle("POST /v1/volumes/register", serve(maxBody, onLeader(s, s.registerVolume)))
	mux.Handle("POST /v1/volumes/move", serve(maxBody, onLeader(s, s.moveVolume)))
	mux.Handle("POST /v1/volumes/recover", serve(maxBody, onLeader(s, s.recoverVolume)))
	mux.Handle("POST /v1/volumes/retry", serve(maxBody, onLeader(s, s.retrySteps)))
	mux.Handle("POST /v1/volumes/disown", serve(maxBody, onLeader(s, s.disownVolume)))
	mux.Handle("POST /v1/volumes/pause", serve(maxBody, onLeader(s, s.pauseVolume)))
	mux.Handle("POST /v1/volumes/resume", serve(maxBody, onLeader(s, s.resumeVolume)))
	mux.Handle("POST /v1/volumes/label", serve(maxBody, onLeader(s, s.labelVolume)))
	mux.Handle("POST /v1/volumes/modify", serve(maxBody, onLeader(s, s.modifyVolume)))
	mux.Handle("GET /v1/volume/{id...}", serve(maxBody, onLeader(s, s.getVolume)))
	mux.Handle("DELETE /v1/volume/{id...}", serve(maxBody, onLeader(s, s.deleteVolume)))

	mux.Handle("GET /v1/snapshots", serve(maxBody, onLeader(s, s.listSnapshots)))
	mux.Handle("GET /v1/snapshot/{id...}", serve(maxBody, onLeader(s, s.getSnapshot)))
	mux.Handle("POST /v1/snapshots/take", serve(maxBody, onLeader(s, s.takeSnapshot)))
	mux.Handle("POST /v1/snapshots/register", serve(maxBody, onLeader(s, s.registerSnapshot)))
	mux.Handle("POST /v1/snapshots/label", serve(maxBody, onLeader(s, s.labelSnapshot)))
	mux.Handle("POST /v1/snapshots/retry", serve(maxBody, onLeader(s, s.retrySnapshot)))
	mux.Handle("DELETE /v1/snapshots", serve(maxBody, onLeader(s, s.deleteSnapshot)))

	mux.Handle("GET /v1/allocs", serve(maxBody, onLeader(s, s.listAllocs)))
	mux.Handle("POST /v1/allocs", serve(maxBody, onLeader(s, s.placeGroup)))
	mux.Handle("POST /v1/allocs/stop", serve(maxBody, onLeader(s, s.stopAllocs)))
	mux.Handle("POST /v1/allocs/release", serve(maxBody, onLeader(s, s.releaseAllocs)))
	mux.Handle("POST /v1/allocs/forget", serve(maxBody, onLeader(s, s.forgetAllocs)))

	mux.Handle("GET /v1/pins", serve(maxBody, onLeader(s, s.listPins)))
	mux.Handle("POST /v1/pins", serve(maxBody, onLeader(s, s.pin)))
	mux.Handle("DELETE /v1/pins", serve(maxBody, onLeader(s, s.unpin)))
	mux.Handle("POST /v1/jobs/disown", serve(maxBody, onLeader(s, s.disownJob)))
	mux.Handle("POST /v1/jobs/retire", serve(maxBody, onLeader(s, s.retireJob)))
	mux.Handle("POST /v1/jobs/grow", serve(maxBody, onLeader(s, s.growJob)))

	mux.Handle("GET /v1/orphans", serve(maxBody, onLeader(s, s.listOrphans)))
	mux.Handle("POST /v1/orphans/dismiss", serve(maxBody, onLeader(s, s.dismissOrphan)))
	mux.Handle("POST /v1/orphans/forget", serve(maxBody, onLeader(s, s.forgetOrphan)))

	mux.Handle("GET /v1/plugin/{id}/differences", serve(maxBody, onLeader(s, s.reconcile)))
	mux.Handle("POST /v1/plugin/{id}/cordon", serve(maxBody, onLeader(s, s.cordon)))
	mux.Handle("POST /v1/plugin/{id}/uncordon", serve(maxBody, onLeader(s, s.uncordon)))
	mux.Handle("POST /v1/plugin/{id}/refresh", serve(maxBody, onLeader(s, s.refreshPools)))
	mux.Handle("GET /v1/cordons", serve(maxBody, onLeader(s, s.listCordons)))
	mux.Handle("GET /v1/pools", serve(maxBody, onLeader(s, s.listPools)))
	mux.Handle("GET /v1/quotas", serve(maxBody, onLeader(s, s.listQuotas)))
	mux.Handle("POST /v1/quotas", serve(maxBody, onLeader(s, s.setQuota)))

	mux.Handle("GET /v1/nodes", serve(maxBody, onLeader(s, s.listNodes)))
	mux.Handle("GET /v1/node/{id}", serve(maxBody, onLeader(s, s.getNode)))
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
	mux.Handle("POST /node/list-snapshots", serve(maxBody, onNode(s, (*node.Node).ListSnapshots)))
	mux.Handle("POST /node/find-snapshot", serve(maxReport, onNode(s, (*node.Node).FindSnapshot)))
	mux.Handle("POST /node/capacity", serve(maxReport, onNode(s, (*node.Node).Capacity)))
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

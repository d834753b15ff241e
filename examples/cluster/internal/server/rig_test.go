package server

import (
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
	"github.com/shoenig/test/must"
	"github.com/shoenig/test/wait"

	"github.com/berth/berth/examples/cluster/internal/api"
	"github.com/berth/berth/examples/cluster/internal/trust"
	"github.com/berth/berth/volume"
)

// member is a server in this process, with no node. Its Raft never times out, so it holds an
// election only when told to, and a leader that is cut off goes on believing that it leads.
type member struct {
	*server
	t         *testing.T
	transport *raft.InmemTransport
	web       *httptest.Server
	logged    *gatedLog
}

// gatedLog is a store for Raft's entries whose next write can be held up.
type gatedLog struct {
	raft.LogStore
	before atomic.Pointer[func()]
}

func (l *gatedLog) StoreLogs(entries []*raft.Log) error {
	before := l.before.Swap(nil)
	if before != nil {
		(*before)()
	}
	return l.LogStore.StoreLogs(entries)
}

// startMembers returns three members, of which the first leads.
func startMembers(t *testing.T) (a, b, c *member) {
	allStopped := make(chan struct{})
	t.Cleanup(func() { close(allStopped) })
	token := trust.NewToken()
	clients := map[volume.NodeID]*api.Client{}
	var members []*member
	var configuration raft.Configuration
	for _, id := range []volume.NodeID{"a", "b", "c"} {
		s, err := newServer(Config{})
		must.NoError(t, err)
		s.ID = id
		s.clients = clients
		s.entries, err = openLog(t.TempDir())
		must.NoError(t, err)
		t.Cleanup(func() { must.NoError(t, s.entries.Close()) })

		m := &member{server: s, t: t, web: httptest.NewUnstartedServer(s.peerRoutes()), logged: &gatedLog{LogStore: s.entries}}
		clients[id], err = api.NewClient("http://"+m.web.Listener.Addr().String(), token)
		must.NoError(t, err)
		_, m.transport = raft.NewInmemTransportWithTimeout(raft.ServerAddress(id), time.Minute)
		members = append(members, m)
		configuration.Servers = append(configuration.Servers, raft.Server{ID: raft.ServerID(id), Address: raft.ServerAddress(id)})
	}
	for _, m := range members {
		m.join(members...)
		m.start(configuration, allStopped)
	}
	members[0].elect()
	return members[0], members[1], members[2]
}

func (m *member) start(configuration raft.Configuration, allStopped <-chan struct{}) {
	config := raft.DefaultConfig()
	config.LocalID = raft.ServerID(m.ID)
	config.Logger = hclog.NewNullLogger()
	config.HeartbeatTimeout = time.Hour
	config.ElectionTimeout = time.Hour
	config.LeaderLeaseTimeout = time.Hour
	snapshots := raft.NewInmemSnapshotStore()
	err := raft.BootstrapCluster(config, m.logged, m.entries, snapshots, m.transport, configuration)
	must.NoError(m.t, err)
	m.raft, err = raft.NewRaft(config, &m.fsm, m.logged, m.entries, snapshots, m.transport)
	must.NoError(m.t, err)
	m.t.Cleanup(func() {
		must.NoError(m.t, m.raft.Shutdown().Error())
		go m.refuseCalls(allStopped)
	})
	m.raftLog.connect(m.raft, newQuorum(m.ID, m.clients))
	m.web.Start()
	m.t.Cleanup(m.web.Close)
}

// refuseCalls stands in for a Raft that has stopped. The others cannot stop while they wait for it.
func (m *member) refuseCalls(until <-chan struct{}) {
	for {
		select {
		case call := <-m.transport.Consumer():
			call.Respond(&raft.AppendEntriesResponse{}, raft.ErrRaftShutdown)
		case <-until:
			return
		}
	}
}

// join and leave make and cut Raft's links to others, both ways. HTTP is not affected.
func (m *member) join(others ...*member) {
	for _, other := range others {
		m.transport.Connect(other.transport.LocalAddr(), other.transport)
		other.transport.Connect(m.transport.LocalAddr(), m.transport)
	}
}

func (m *member) leave(others ...*member) {
	for _, other := range others {
		m.transport.Disconnect(other.transport.LocalAddr())
		other.transport.Disconnect(m.transport.LocalAddr())
	}
}

// elect has the member stand for election, which it wins if its log is as long as its voters'.
func (m *member) elect() {
	request := raft.TimeoutNowRequest{RPCHeader: raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax}}
	err := m.transport.TimeoutNow(raft.ServerID(m.ID), m.transport.LocalAddr(), &request, &raft.TimeoutNowResponse{})
	must.NoError(m.t, err)
	eventually(m.t, func() bool { return m.leader() == m.ID })
}

// awaitFollowers returns once the others have the leader's whole log.
func (m *member) awaitFollowers(others ...*member) {
	for _, other := range others {
		eventually(m.t, func() bool { return other.raft.LastIndex() == m.raft.LastIndex() })
	}
}

func eventually(t *testing.T, condition func() bool) {
	t.Helper()
	must.Wait(t, wait.InitialSuccess(wait.BoolFunc(condition), wait.Timeout(time.Minute), wait.Gap(time.Millisecond)))
}

func (m *member) mustPut(id volume.NodeID) {
	m.t.Helper()
	must.NoError(m.t, m.confirmLeadership(m.t.Context()))
	_, err := m.commit(m.t.Context(), putNode(id))
	must.NoError(m.t, err)
}

// answer returns the status of the member's own answer to a request, which it may not forward.
func (m *member) answer(method, path string) int {
	response := httptest.NewRecorder()
	m.peerRoutes().ServeHTTP(response, httptest.NewRequestWithContext(m.t.Context(), method, path+"?"+forwarded, http.NoBody))
	return response.Code
}

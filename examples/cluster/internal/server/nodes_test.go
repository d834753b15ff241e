package server

import (
	"log/slog"
	"net/http"
	"testing"

	"github.com/shoenig/test/must"

	"github.com/berth/berth/fingerprint"
)

func TestADrainOutlastsSilenceAndAnElection(t *testing.T) {
	a, b, c := startMembers(t)
	for _, m := range []*member{a, b} {
		m.Log = slog.New(slog.DiscardHandler)
		m.Peers = []Peer{{ID: "c"}}
	}
	a.mustPut("c")
	statusAfter := func(leader *member, seen health) fingerprint.Status {
		must.NoError(t, leader.settleStatus(t.Context(), "c", seen))
		return leader.fsm.store.View().Node("c").Status
	}
	must.EqOp(t, http.StatusOK, a.answer("POST", "/v1/node/c/drain"))
	must.EqOp(t, fingerprint.Draining, statusAfter(a, answering))
	must.EqOp(t, fingerprint.Down, statusAfter(a, silent))

	a.awaitFollowers(b, c)
	b.elect()
	must.NoError(t, b.confirmLeadership(t.Context()))
	must.EqOp(t, fingerprint.Down, statusAfter(b, unsure))
	must.EqOp(t, fingerprint.Draining, statusAfter(b, answering))

	must.EqOp(t, fingerprint.Down, statusAfter(b, silent))
	must.EqOp(t, http.StatusOK, b.answer("POST", "/v1/node/c/undrain"))
	must.EqOp(t, fingerprint.Down, statusAfter(b, unsure))
	must.EqOp(t, fingerprint.Ready, statusAfter(b, answering))
}

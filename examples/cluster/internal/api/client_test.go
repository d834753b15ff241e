package api_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/shoenig/test/must"

	"github.com/berth/berth/examples/cluster/internal/api"
	"github.com/berth/berth/examples/cluster/internal/trust"
)

func TestAWriteIsInDoubtOnlyIfItWasSent(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	client, err := api.NewClient(server.URL, trust.NewToken())
	must.NoError(t, err)
	status := func(method string) int {
		_, err := api.Call[struct{}](t.Context(), client, method, "/", nil)
		return api.ErrorOf(err).Status
	}
	must.EqOp(t, api.InDoubt, status("POST"))
	must.EqOp(t, api.InDoubt, status("DELETE"))
	must.EqOp(t, api.NotDone, status("GET"))
	server.Close()
	must.EqOp(t, api.NotDone, status("POST"))
}

func TestTheTokenIsNeitherSentInTheClearNorPrinted(t *testing.T) {
	token := trust.NewToken()
	_, err := api.NewClient("http://server.invalid:7646", token) // makes no connection
	must.ErrorContains(t, err, "in the clear")

	request := httptest.NewRequest("GET", "/", nil)
	token.Sign(request)
	must.StrNotContains(t, fmt.Sprintf("%v %+v %#v", token, token, token), request.Header.Get("Authorization")[len("Bearer "):])
}

//go:build unix

package main

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/shoenig/test"
	"github.com/shoenig/test/must"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/examples/cluster/internal/api"
	"github.com/berth/berth/placement"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

// curl calls a server's loopback port as any HTTP client would.
func (p *process) curl(token, method, target, body string) (int, string) {
	address := regexp.MustCompile(`http://127\S+`).FindString(p.output())
	request, err := http.NewRequestWithContext(p.t.Context(), method, address+target, strings.NewReader(body))
	must.NoError(p.t, err)
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := http.DefaultClient.Do(request)
	must.NoError(p.t, err)
	data, err := io.ReadAll(response.Body)
	must.NoError(p.t, err)
	must.NoError(p.t, response.Body.Close())
	return response.StatusCode, string(data)
}

func TestBadRequests(t *testing.T) {
	dev := startDev(t)
	token := dev.read(api.TokenFile)
	for _, wrong := range []string{"", token[1:], token + "A", strings.ToLower(token)} {
		for _, target := range []string{"/v1/status", "/v1/volumes", "/absent"} {
			status, _ := dev.curl(wrong, "GET", target, "")
			must.EqOp(t, http.StatusUnauthorized, status)
		}
	}
	for _, c := range []struct {
		method, target, body string
		status               int
		text                 string
	}{
		{"GET", "/v1/volumes?type=host", "", 200, `"Volumes":[]`},
		{"GET", "/v1/volumes?type=tape", "", 400, "type"},
		{"GET", "/v1/volumes?namespce=x", "", 400, "namespce"},
		{"GET", "/v1/volumes?limit=-1", "", 400, "limit"},
		{"GET", "/v1/volumes?after=x", "", 400, "after"},
		{"GET", "/v1/volumes?a;b", "", 400, "malformed"},
		{"GET", "/v1/volume/absent", "", 404, `"Reason":"not-found"`},
		{"POST", "/v1/volumes/create", "colour = 1", 400, "colour"},
		{"POST", "/v1/volumes/create", strings.Repeat(" ", 1<<20+1), 413, "1048576"},
		{"POST", "/v1/volumes/create", hostSpec("v", `node_pool = "far"`), 409, `"Reason":"no-node"`},
		{"POST", "/v1/volumes/create", hostSpec("v", `capacity_min = "1TB"`), 403, "100 GiB"},
		{"POST", "/v1/node/dev/fence", "", 400, "epoch"},
		{"POST", "/v1/node/dev/fence?epoch=0", "", 200, "Index"},
		{"POST", "/v1/node/dev/unfence", "", 200, "Index"},
		{"POST", "/v1/node/dev/fence?epoch=0", "", 409, `"Reason":"stale"`},
		{"POST", "/leader/step", "{}", 404, ""}, // it gives secrets, so it needs TLS
	} {
		status, body := dev.curl(token, c.method, c.target, c.body)
		must.EqOp(t, c.status, status, must.Sprint(c.target, body))
		must.StrContains(t, body, c.text)
	}
	must.StrNotContains(t, dev.output(), token)
}

func TestPagesAndFilters(t *testing.T) {
	client := startDev(t).client()
	for i := range 5 {
		spec := fmt.Sprintf(`type = "host", plugin_id = "mkdir", name = "n%d"`, i)
		_, err := api.Call[placement.Receipt](t.Context(), client, "POST", fmt.Sprintf("/v1/volumes/create?id=v%d&namespace=ns%d", i, i%2), []byte(spec))
		must.NoError(t, err)
	}
	for query, want := range map[string]string{
		"namespace=*":                        "v0 v2 | v4 v1 | v3 |",
		"namespace=ns1&type=host&node=dev":   "v1 v3 |",
		"namespace=*&prefix=v4&pool=default": "v4 |",
		"namespace=*&plugin=other":           "|",
		"namespace=*&state=failed":           "|",
		"namespace=*&type=csi":               "|",
	} {
		var got []string
		for after, more := "", true; more; more = after != "" {
			page, err := api.Get[api.Page](t.Context(), client, "/v1/volumes?limit=2&after="+after+"&"+query)
			must.NoError(t, err)
			for _, v := range page.Volumes {
				got = append(got, v.Spec.ID)
			}
			got, after = append(got, "|"), page.Next
		}
		must.EqOp(t, want, strings.Join(got, " "), must.Sprint(query))
	}
}

func TestAGroupThatIsRunManyTimesAtOnceIsPlacedOnce(t *testing.T) {
	client := startDev(t).client()
	write(t, "v.hcl", `type = "host", plugin_id = "mkdir", name = "shared"`)
	succeeds(t, "volume create v.hcl")
	const group = `{"Job": "j", "Replicas": 2, "Requests": [{"Name": "v", "Kind": "host", "Source": "shared"}]}`
	var runs sync.WaitGroup
	for range 16 {
		runs.Go(func() {
			_, err := api.Call[api.Placed](t.Context(), client, "POST", "/v1/allocs", []byte(group))
			test.NoError(t, err)
		})
	}
	runs.Wait()
	must.Len(t, 2, decoded[[]api.Claim](t, "alloc status -json"))
}

// A deposed leader's call to delete a volume arrives after that volume's ID has been used again.
func TestANodeRefusesAStepThatIsNoLongerDue(t *testing.T) {
	dev := startDev(t)
	write(t, "v.hcl", hostSpec("v"))
	succeeds(t, "volume create v.hcl")
	succeeds(t, "volume delete v")
	succeeds(t, "volume create v.hcl")
	v := decoded[api.Volume](t, "volume status v -json")
	for serial := range v.Status.Incarnation + 2 {
		token := claims.Token{Kind: claims.Delete, Volume: v.Spec.Key(), Serial: serial}
		late, err := json.Marshal(api.Order{Token: token, Within: patience})
		must.NoError(t, err)
		_, err = api.Call[claims.Outcome](t.Context(), dev.client(), "POST", "/node/perform", late)
		must.ErrorIs(t, err, volume.Stale)
	}
	must.DirExists(t, v.Status.Path)
}

func TestANodeCorrectsAnOldReportThatOvertookANewOne(t *testing.T) {
	dev := startDev(t)
	old, err := json.Marshal(decoded[[]statestore.NodeInfo](t, "node status -json")[0].Fingerprint)
	must.NoError(t, err)
	write(t, "v.hcl", hostSpec("v"))
	succeeds(t, "volume create v.hcl")
	_, err = api.Call[statestore.Result](t.Context(), dev.client(), "POST", "/leader/report", old)
	must.NoError(t, err)
	waitFor(t, "a new report", func() bool { return decoded[api.Volume](t, "volume status v -json").Status.State == volume.Ready })
}

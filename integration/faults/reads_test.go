package faults

import (
	"bytes"
	"math/bits"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"time"

	"github.com/holdfast-operator/holdfast/integration/sim"
)

const webPage = "<!DOCTYPE html><html><head><title>Sign in</title></head><body><p>Please sign in.</p></body></html>"

var readFaults = []*kind{
	{name: "read-error", suits: isRead, lasts: true, fault: effect(sim.Fail)},
	{name: "hang", suits: isRead, fault: effect(sim.Hang), settings: map[string]any{"pass-timeout": "15s", "gardenlet-request-timeout": "10s"}},
	{name: "stale-answer", suits: mayBeStale, lasts: true, fault: staleAnswer},
	{name: "empty-page", suits: func(p point) bool { return isRead(p) && p.paged }, lasts: true, fault: effect(sim.EmptyPage)},
	{name: "web-page", suits: isRead, lasts: true, fault: notTheAPI(http.StatusOK, "text/html", webPage)},
	{name: "empty-body", suits: isRead, lasts: true, fault: notTheAPI(http.StatusOK, "application/json", "{}")},
	{name: "web-404", suits: isRead, lasts: true, fault: notTheAPI(http.StatusNotFound, "text/html", webPage)},
}

// isRead takes each action's 1st, 2nd, 4th, 8th read and so on, since a chain repeats most reads in every pass.
func isRead(p point) bool { return p.read && bits.OnesCount(uint(p.nth)) == 1 }

// mayBeStale leaves out Kubernetes' lists, on whose freshness a teardown has to rely. The watches stand in for those.
func mayBeStale(p point) bool {
	return isRead(p) && !strings.Contains(p.action, ":LIST-") && (p.deleting || p.nth > 1)
}

// notTheAPI answers as a proxy, a captive portal or a wrong address might.
func notTheAPI(status int, contentType, body string) func(*run) sim.Fault {
	return func(*run) sim.Fault {
		return sim.Fault{Rewrite: func(_ *http.Request, reply *httptest.ResponseRecorder) {
			clear(reply.Header())
			reply.Header().Set("Content-Type", contentType)
			reply.Code, reply.Body = status, bytes.NewBufferString(body)
		}}
	}
}

// staleFor is how far a service's reads may lag: half of the shortest time for which a chain distrusts "not found".
const staleFor = 3 * time.Second

// staleAnswer repeats the last answer to the same request. It fires only if the truth has changed since.
func staleAnswer(r *run) sim.Fault {
	r.missed.Store(true)
	return sim.Fault{Rewrite: func(request *http.Request, reply *httptest.ResponseRecorder) {
		last, ok := r.answers.last(request)
		// An API server never denies an object that it has stored.
		deniesAnObject := last.status != http.StatusOK && resourcePath.MatchString(request.URL.Path)
		if !ok || deniesAnObject || time.Since(last.given) > staleFor || bytes.Equal(last.body, reply.Body.Bytes()) {
			r.answers.remember(request, reply)
			return
		}
		r.missed.Store(false)
		clear(reply.Header())
		for name, values := range last.header {
			reply.Header()[name] = values
		}
		reply.Code, reply.Body = last.status, bytes.NewBuffer(last.body)
	}}
}

// answers are the last true answer to each read.
type answers struct{ byRequest sync.Map }

type answer struct {
	status int
	header http.Header
	body   []byte
	given  time.Time
}

func requestKey(request *http.Request) string {
	// An access key tells one AWS account from another.
	accessKey, _, _ := strings.Cut(request.Header.Get("Authorization"), "/")
	return strings.Join([]string{request.Host, accessKey, request.URL.String(), request.PostForm.Encode(), request.Header.Get("Accept")}, " ")
}

func (a *answers) remember(request *http.Request, reply *httptest.ResponseRecorder) {
	a.byRequest.Store(requestKey(request), answer{reply.Code, reply.Header().Clone(), reply.Body.Bytes(), time.Now()})
}

func (a *answers) last(request *http.Request) (answer, bool) {
	stored, _ := a.byRequest.Load(requestKey(request))
	last, ok := stored.(answer)
	return last, ok
}

package armsim

import (
	"io"
	"net/http"
	"regexp"
	"strings"

	"github.com/holdfast-operator/holdfast/integration/sim"
)

var operationURL = regexp.MustCompile(`(?i)^/subscriptions/([^/]+)/providers/[^/]+/locations/[^/]+/(operations|DiskOperations|operationResults)/([^/]+)$`)

var listingURL = regexp.MustCompile(`(?i)^/subscriptions/([^/]+)/providers/([^/]+/[^/]+)$`)

// request is an ARM call to a resource or a collection.
type request struct {
	*http.Request
	path         path
	body         []byte
	instanceView bool
}

type action func(w http.ResponseWriter) *refusal

func (s *Simulator) handler(caller string) http.Handler {
	mux := http.NewServeMux()
	handle := func(pattern string, exchange func(*http.Request) sim.Exchange) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			x := exchange(r)
			x.Call.Caller, x.Request, x.Latency = caller, r, s.config.Latency
			s.config.Log.Serve(w, x)
		})
	}
	handle("GET /{tenant}/v2.0/.well-known/openid-configuration", discoveryExchange)
	handle("POST /{tenant}/oauth2/v2.0/token", s.tokenExchange)
	handle("/", s.armExchange)
	return mux
}

func (s *Simulator) armExchange(r *http.Request) sim.Exchange {
	body, _ := io.ReadAll(r.Body) // a cut-off body is refused as bad JSON
	call, act := s.route(r, body)
	return sim.Exchange{
		Call:   call,
		Reject: func(w http.ResponseWriter, f sim.Fault) string { return refusalFor(f).write(w) },
		Apply: func(w http.ResponseWriter) string {
			defer s.enter()()
			w.Header().Set("x-ms-request-id", s.newUUID())
			no := s.admit(w, r, body, call.Scope)
			if no == nil {
				no = act(w)
			}
			if no != nil {
				return no.write(w)
			}
			return ""
		},
	}
}

// route says what a request is, for the log, and how to carry it out.
func (s *Simulator) route(r *http.Request, body []byte) (sim.Call, action) {
	if m := operationURL.FindStringSubmatch(r.URL.Path); m != nil && r.Method == http.MethodGet {
		viaLocation := strings.EqualFold(m[2], "operationResults") || r.URL.Query().Get("monitor") == "true"
		return sim.Call{Scope: m[1], Action: "GET operations", Target: s.operationTarget(m[3])},
			func(w http.ResponseWriter) *refusal { return s.poll(w, m[1], m[3], viaLocation) }
	}

	for _, kind := range []Kind{KindSecurityGroup, KindPublicIP, KindNIC, KindVM, KindDisk} {
		if m := listingURL.FindStringSubmatch(r.URL.Path); m != nil && r.Method == http.MethodGet && strings.EqualFold(m[2], kind.fullType()) {
			return sim.Call{Scope: m[1], Action: "LIST " + string(kind)}, func(w http.ResponseWriter) *refusal { return s.listAll(w, r, m[1], kind) }
		}
	}

	call := sim.Call{Write: r.Method != http.MethodGet && r.Method != http.MethodHead, Destructive: r.Method == http.MethodDelete}
	p, ok := parsePath(r.URL.Path)
	req := request{Request: r, body: body}
	if !ok && !call.Write {
		p, ok = parsePath(strings.TrimSuffix(r.URL.Path, "/instanceView"))
		ok = ok && p.kind == KindVM
		req.instanceView = true
	}
	if !ok {
		call.Action, call.Target = r.Method+" unknown", r.URL.Path
		return call, func(http.ResponseWriter) *refusal { return notModelled(r.Method + " " + r.URL.Path) }
	}

	req.path = p
	call.Scope, call.Action, call.Target = p.subscription, r.Method+" "+string(p.kind), p.name
	if p.name == "" && !call.Write {
		call.Action, call.Target = "LIST "+string(p.kind), p.parentPath().name
	}
	if p.kind == KindSecurityGroup && r.Method == http.MethodPut {
		call.Destructive = s.dropsRules(req)
	}
	return call, func(w http.ResponseWriter) *refusal { return s.serveResource(w, req) }
}

// admit is ARM's gateway: who is calling, with what right, and how often.
func (s *Simulator) admit(w http.ResponseWriter, r *http.Request, body []byte, subscription string) *refusal {
	if subscription == "" {
		return nil // not a modelled URL, which the action will say
	}
	p, no := s.authorize(r, subscription)
	if no == nil {
		no = s.role.check(p.ClientID, permissionsFor(r, body))
	}
	if no != nil {
		return no
	}
	if r.URL.Query().Get("api-version") == "" {
		return badRequest("MissingApiVersionParameter", "The api-version query parameter is required for all requests.")
	}
	return s.checkRate(w, r.Method, subscription, p.ClientID)
}

func (s *Simulator) serveResource(w http.ResponseWriter, req request) *refusal {
	p := req.path
	if no := s.checkParents(p); no != nil {
		return no
	}
	switch {
	case req.Method == http.MethodGet && p.name == "":
		return s.list(w, p)
	case req.Method == http.MethodGet:
		return s.get(w, req)
	case p.name == "" || p.kind == KindGroup || p.kind == KindVirtualNetwork || p.kind == KindSubnet:
		return notModelled(req.Method + " " + req.URL.Path)
	case s.resources[groupPath(p.subscription, p.group).key()].state == Deleting:
		return conflict("ResourceGroupBeingDeleted", "The resource group '%s' is in deprovisioning state and cannot perform this operation.", p.group)
	}
	if no := s.checkLocks(req.Method, p); no != nil {
		return no
	}
	switch req.Method {
	case http.MethodPut:
		return s.put(w, req)
	case http.MethodPatch:
		return s.patchTags(w, req)
	case http.MethodDelete:
		return s.delete(w, req)
	}
	return notModelled(req.Method + " " + req.URL.Path)
}

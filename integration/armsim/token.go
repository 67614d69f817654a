package armsim

import (
	"crypto/rand"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/holdfast-operator/holdfast/integration/sim"
)

const jwtBearer = "urn:ietf:params:oauth:client-assertion-type:jwt-bearer"

// Principal is an application that may ask for tokens.
type Principal struct {
	TenantID, ClientID string
	// Secret and Assertion are what it may prove itself with; set at least one.
	Secret, Assertion string
	// Subscriptions are those in which it has a role.
	Subscriptions []string
}

// TokenRequest is one request for a token, granted or not.
type TokenRequest struct {
	TenantID, ClientID string
	// Audience is the first scope without "/.default". It differs between clouds.
	Audience string
	// ByAssertion is set for workload identity, and unset for a client secret.
	ByAssertion bool
	Granted     bool
}

type principal struct {
	Principal
	revoked, roleRemoved bool
}

// token works for as long as the proof that it was issued for is accepted.
type token struct {
	clientID, proof string
	byAssertion     bool
}

func (p *principal) accepts(t token) bool {
	want := p.Secret
	if t.byAssertion {
		want = p.Assertion
	}
	return !p.revoked && want != "" && t.proof == want
}

// AddPrincipal registers a principal, or replaces the one with its client id.
func (s *Simulator) AddPrincipal(p Principal) {
	defer s.enter()()
	s.principals[strings.ToLower(p.ClientID)] = &principal{Principal: p}
}

// Rotate replaces a principal's secret, or its assertion if it has one, and ends
// a revocation. The old value gives invalid_client and its tokens give 401.
func (s *Simulator) Rotate(clientID, credential string) {
	s.changePrincipal(clientID, func(p *principal) {
		p.revoked = false
		if p.Assertion != "" {
			p.Assertion = credential
		} else {
			p.Secret = credential
		}
	})
}

// Revoke makes a principal's credential give invalid_client and its tokens 401.
func (s *Simulator) Revoke(clientID string) (restore func()) {
	s.changePrincipal(clientID, func(p *principal) { p.revoked = true })
	return func() { s.changePrincipal(clientID, func(p *principal) { p.revoked = false }) }
}

// RemoveRole makes all of a principal's ARM calls give 403.
func (s *Simulator) RemoveRole(clientID string) (restore func()) {
	s.changePrincipal(clientID, func(p *principal) { p.roleRemoved = true })
	return func() { s.changePrincipal(clientID, func(p *principal) { p.roleRemoved = false }) }
}

// TokenRequests lists the requests for tokens so far.
func (s *Simulator) TokenRequests() []TokenRequest {
	defer s.enter()()
	return slices.Clone(s.tokenRequests)
}

func (s *Simulator) changePrincipal(clientID string, change func(*principal)) {
	defer s.enter()()
	p, ok := s.principals[strings.ToLower(clientID)]
	if !ok {
		panic("armsim: no principal has the client id " + clientID)
	}
	change(p)
}

func discoveryExchange(r *http.Request) sim.Exchange {
	tenant := r.PathValue("tenant")
	base := "https://" + r.Host + "/" + tenant
	return sim.Exchange{
		Call:   sim.Call{Action: "GET openid-configuration", Target: tenant},
		Reject: rejectOAuth,
		Apply: func(w http.ResponseWriter) string {
			writeJSON(w, http.StatusOK, object{
				"token_endpoint":         base + "/oauth2/v2.0/token",
				"authorization_endpoint": base + "/oauth2/v2.0/authorize",
				"issuer":                 base + "/v2.0",
			})
			return ""
		},
	}
}

func (s *Simulator) tokenExchange(r *http.Request) sim.Exchange {
	_ = r.ParseForm() // a broken form is refused for the fields it lacks
	return sim.Exchange{
		Call:   sim.Call{Action: "token", Target: r.PostForm.Get("client_id")},
		Reject: rejectOAuth,
		Apply: func(w http.ResponseWriter) string {
			defer s.enter()()
			value, no := s.issueToken(r.PathValue("tenant"), r.PostForm)
			if no != nil {
				return writeOAuth(w, no)
			}
			writeJSON(w, http.StatusOK, object{"token_type": "Bearer", "expires_in": 3599, "access_token": value})
			return ""
		},
	}
}

func (s *Simulator) issueToken(tenant string, form url.Values) (string, *refusal) {
	t := token{clientID: form.Get("client_id"), proof: form.Get("client_secret")}
	if form.Get("client_assertion_type") == jwtBearer {
		t.proof, t.byAssertion = form.Get("client_assertion"), true
	}
	scope, _, _ := strings.Cut(form.Get("scope"), " ")
	audience, isDefault := strings.CutSuffix(scope, "/.default")
	request := TokenRequest{TenantID: tenant, ClientID: t.clientID, Audience: audience, ByAssertion: t.byAssertion}
	defer func() { s.tokenRequests = append(s.tokenRequests, request) }()

	p := s.principals[strings.ToLower(t.clientID)]
	switch {
	case form.Get("grant_type") != "client_credentials":
		return "", badRequest("unsupported_grant_type", "AADSTS70003: The grant type is not supported.")
	case !isDefault:
		return "", badRequest("invalid_scope", "AADSTS1002012: The scope %q does not end in /.default.", scope)
	case p == nil || !strings.EqualFold(p.TenantID, tenant):
		return "", badRequest("unauthorized_client", "AADSTS700016: Application %q was not found in the directory %q.", t.clientID, tenant)
	case !p.accepts(t):
		return "", refuse(http.StatusUnauthorized, "invalid_client", "AADSTS7000215: Invalid credential provided for application %q.", t.clientID)
	}
	request.Granted = true
	value := rand.Text()
	s.tokens[value] = t
	return value, nil
}

// authorize returns the principal behind a request, if it may use the subscription.
func (s *Simulator) authorize(r *http.Request, subscription string) (*principal, *refusal) {
	value, isBearer := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
	if !isBearer {
		return nil, refuse(http.StatusUnauthorized, "AuthenticationFailed", "Authentication failed. The 'Authorization' header is missing.")
	}
	t, ok := s.tokens[value]
	p := s.principals[strings.ToLower(t.clientID)]
	if !ok || !p.accepts(t) {
		return nil, refuse(http.StatusUnauthorized, "InvalidAuthenticationToken", "The access token is invalid.")
	}
	if p.roleRemoved || !containsFold(p.Subscriptions, subscription) {
		return nil, refuse(http.StatusForbidden, "AuthorizationFailed",
			"The client '%s' does not have authorization to perform %s over scope '%s'.", p.ClientID, r.Method, r.URL.Path)
	}
	return p, nil
}

func rejectOAuth(w http.ResponseWriter, f sim.Fault) string { return writeOAuth(w, refusalFor(f)) }

func writeOAuth(w http.ResponseWriter, r *refusal) string {
	setRetryAfter(w, r.retryAfter)
	writeJSON(w, r.status, object{"error": r.Code, "error_description": r.Message})
	return r.Code
}

func containsFold(list []string, value string) bool {
	return slices.ContainsFunc(list, func(v string) bool { return strings.EqualFold(v, value) })
}

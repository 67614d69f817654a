package azure

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/holdfast-operator/holdfast/integration/armsim"
	"github.com/holdfast-operator/holdfast/pkg/hold"
)

// detour sends the requests that it matches to another server, as a proxy would answer them itself.
type detour struct {
	azure   *http.Client
	proxy   *httptest.Server
	matches func(*http.Request) bool
}

func (d detour) Do(request *http.Request) (*http.Response, error) {
	if !d.matches(request) {
		return d.azure.Do(request)
	}
	request = request.Clone(request.Context())
	request.URL.Host = d.proxy.Listener.Addr().String()
	return d.proxy.Client().Do(request)
}

func TestAReplyThatIsNotAzuresIsAnError(t *testing.T) {
	const page = "<html><body>Please sign in</body></html>"
	replies := map[string]struct {
		status int
		body   string
	}{
		"a web page":                   {200, page},
		"an empty body":                {200, ""},
		"no content":                   {204, ""},
		"an empty 202":                 {202, ""},
		"null":                         {200, "null"},
		"an empty object":              {200, "{}"},
		"a list":                       {200, "[]"},
		"a health check":               {200, `{"status":"ok"}`},
		"another resource":             {200, `{"id":"/subscriptions/s/resourceGroups/g","properties":{"provisioningState":"Succeeded"}}`},
		"a 404 page":                   {404, page},
		"an empty 404":                 {404, ""},
		"a 404 of another API":         {404, `{"code":"NotFound","error":"no route matched"}`},
		"a demand for a proxy's login": {407, page},
	}

	name := armsim.BaseName("shoot", "cli")
	get := func(kind Kind, suffix string) func(context.Context, *Session) error {
		return func(ctx context.Context, s *Session) error {
			_, err := s.Get(ctx, kind, name+suffix)
			return err
		}
	}
	existing := func(s *Session, kind Kind, suffix string) Part {
		part := s.Part(kind, name+suffix)
		part.Exists, part.state = true, "Failed"
		return part
	}
	deleteVM := func(ctx context.Context, s *Session) error { return s.Delete(ctx, existing(s, VM, "")) }
	calls := map[string]func(context.Context, *Session) error{
		"GET /.well-known/":          get(VM, ""),
		"POST /token":                get(VM, ""),
		"GET /virtualMachines/":      get(VM, ""),
		"GET /disks/":                get(Disk, "-disk"),
		"GET /networkInterfaces/":    get(NIC, "-nic"),
		"GET /publicIPAddresses/":    get(PublicIP, "-public-ip"),
		"GET /networkSecurityGroups": get(SecurityRule, "-deny-all"),
		"DELETE /virtualMachines/":   deleteVM,
		"GET /operations/":           func(ctx context.Context, s *Session) error { return errors.Join(deleteVM(ctx, s), deleteVM(ctx, s)) },
		"GET /instanceView": func(ctx context.Context, s *Session) error {
			_, err := s.ReportFailedVM(ctx, existing(s, VM, ""))
			return err
		},
		"PUT /publicIPAddresses/": func(ctx context.Context, s *Session) error {
			return s.PutPublicIP(ctx, existing(s, PublicIP, "-public-ip"), nil)
		},
		"PATCH /disks/": func(ctx context.Context, s *Session) error {
			return s.AddTags(ctx, existing(s, Disk, "-disk"), map[string]string{"a": "b"})
		},
	}

	cloud := armsim.New(armsim.Config{})
	defer cloud.Close()
	defer cloud.Freeze()()
	network := cloud.SeedNetwork(armsim.Network{Subscription: "sub", Group: "shoot"})
	cloud.AddPrincipal(armsim.Principal{TenantID: "tenant", ClientID: "client", Secret: "dummy", Subscriptions: []string{"sub"}})
	if _, err := cloud.SeedBastion(network, "shoot", "cli", "203.0.113.0/24"); err != nil {
		t.Fatal(err)
	}

	for what, reply := range replies {
		proxy := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(reply.status)
			_, _ = io.WriteString(w, reply.body)
		}))
		for request, call := range calls {
			method, path, _ := strings.Cut(request, " ")
			transport := detour{cloud.Client(), proxy, func(r *http.Request) bool { return r.Method == method && strings.Contains(r.URL.Path, path) }}
			pool := NewPool(Config{Transport: transport, Endpoint: cloud.URL("test"), Authority: cloud.URL("test"), PollInterval: time.Second})
			session, err := pool.Open("shoot", Identity{tenant: "tenant", client: "client", secret: "dummy"},
				Place{Cloud: Public, Subscription: "sub", Region: network.Location, ResourceGroup: "shoot", SecurityGroup: network.SecurityGroup})
			if err == nil {
				err = call(hold.NewContext(t.Context()), session)
			}
			failure, _ := errors.AsType[*hold.Error](err)
			if failure == nil || failure.Reason.Code != CodeUnavailable || !strings.Contains(failure.Reason.Message, "did not come from Azure") {
				t.Errorf("%s answered with %s: got %v", request, what, err)
			}
		}
		proxy.Close()
	}
}

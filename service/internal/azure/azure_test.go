package azure

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	"github.com/holdfast-operator/holdfast/pkg/hold"
)

// canned is a transport that opens no connection. It grants every login, and
// gives one answer to everything else.
type canned struct {
	status int
	body   string
	header http.Header
	hosts  []string
}

func (c *canned) Do(request *http.Request) (*http.Response, error) {
	c.hosts = append(c.hosts, request.URL.Host)
	status, body := c.status, c.body
	if base := "https://" + request.URL.Host + "/tenant"; strings.HasPrefix(request.URL.Path, "/tenant/") {
		status, body = http.StatusOK, fmt.Sprintf(`{"token_endpoint":"%[1]s/token","authorization_endpoint":"%[1]s/authorize","issuer":"%[1]s/v2.0",
			"token_type":"Bearer","expires_in":3599,"access_token":"dummy"}`, base)
	}
	return &http.Response{StatusCode: status, Header: c.header, Body: io.NopCloser(strings.NewReader(body)), Request: request}, nil
}

func open(t *testing.T, c *canned) *Session {
	pool := NewPool(Config{Transport: c, Endpoint: "https://127.0.0.1:1", Authority: "https://127.0.0.1:2", PollInterval: time.Second})
	session, err := pool.Open("shoot", Identity{tenant: "tenant", client: "client", secret: "dummy"},
		Place{Cloud: Public, Subscription: "sub", ResourceGroup: "group", SecurityGroup: "workers"})
	if err != nil {
		t.Fatal(err)
	}
	return session
}

func TestRefusalsAreClassifiedByCodeAndStatus(t *testing.T) {
	for _, tc := range []struct {
		kind                Kind
		status              int
		code, message, want string
	}{
		{Disk, 409, "OperationNotAllowed", "is attached to VM", "waits AzureInUse"},
		{VM, 409, "OperationNotAllowed", "exceeding approved Cores quota", "fails AzureQuotaExceeded"},
		{VM, 409, "Conflict", "Unauthorized notFound Throttling", "fails AzureFailed"},
		{NIC, 400, "NicInUse", "", "waits AzureInUse"},
		{NIC, 409, "AnotherOperationInProgress", "", "waits AzureBusy"},
		{NIC, 429, "RetryableError", "", "waits AzureBusy"},
		{NIC, 429, "AnyOtherCode", "", "fails AzureThrottled"},
		{NIC, 409, "ScopeLocked", "", "fails AzureLocked"},
		{NIC, 403, "AuthorizationFailed", "", "fails AzureUnauthorized"},
		{NIC, 401, "InvalidAuthenticationToken", "", "fails AzureUnauthenticated"},
		{NIC, 404, "ResourceGroupNotFound", "", "waits AzureWorking"},
		{NIC, 404, "", "a proxy's page", "fails AzureUnavailable"},
		{NIC, 503, "", "", "fails AzureUnavailable"},
	} {
		transport := &canned{status: tc.status, body: fmt.Sprintf(`{"error":{"code":%q,"message":%q}}`, tc.code, tc.message)}
		session, ctx := open(t, transport), hold.NewContext(t.Context())
		err := session.Delete(ctx, session.Part(tc.kind, "part"))
		reason, _ := hold.FromContext(ctx)
		got := "waits " + reason.Code
		if failure, ok := errors.AsType[*hold.Error](err); ok {
			got = "fails " + failure.Reason.Code
		}
		if sent := len(transport.hosts) - slices.Index(transport.hosts, "127.0.0.1:1"); got != tc.want || sent != 1 {
			t.Errorf("%d %s: want %q after 1 request, got %q after %d", tc.status, tc.code, tc.want, got, sent)
		}
	}
}

func TestATokenGoesOnlyToTheConfiguredEndpoint(t *testing.T) {
	transport := &canned{status: http.StatusAccepted, header: http.Header{"Azure-Asyncoperation": {"https://127.0.0.1:3/operation"}}}
	session := open(t, transport)
	for range 2 {
		if err := session.Delete(t.Context(), session.Part(NIC, "part")); err != nil {
			t.Fatal(err)
		}
	}
	if slices.Contains(transport.hosts, "127.0.0.1:3") {
		t.Errorf("requests went to %q", transport.hosts)
	}
}

func TestAWriteThatDoesNotShowIsNotRepeatedAtOnce(t *testing.T) {
	session := open(t, &canned{status: http.StatusNoContent, header: http.Header{"X-Ms-Request-Id": {"1"}}})
	var got []time.Duration
	for range 3 {
		ctx := hold.NewContext(t.Context())
		if err := session.Delete(ctx, session.Part(NIC, "part")); err != nil {
			t.Fatal(err)
		}
		reason, _ := hold.FromContext(ctx)
		got = append(got, reason.RetryAfter)
	}
	if diff := cmp.Diff([]time.Duration{50 * time.Millisecond, 0, 0}, got); diff != "" {
		t.Errorf("delays, where zero leaves it to the runner (-want +got):\n%s", diff)
	}
}

func TestEachCloudHasItsOwnHosts(t *testing.T) {
	for region, want := range map[string]string{
		"westeurope":    "https://login.microsoftonline.com/ https://management.azure.com",
		"USGovVirginia": "https://login.microsoftonline.us/ https://management.usgovcloudapi.net",
		"usdodeast":     "https://login.microsoftonline.us/ https://management.usgovcloudapi.net",
		"chinanorth3":   "https://login.chinacloudapi.cn/ https://management.chinacloudapi.cn",
	} {
		c := CloudOfRegion(region).configuration(Config{})
		if got := c.ActiveDirectoryAuthorityHost + " " + c.Services["resourceManager"].Endpoint; got != want {
			t.Errorf("%s: want %s, got %s", region, want, got)
		}
	}
}

func TestPrioritiesEndAt4096(t *testing.T) {
	session := open(t, &canned{})
	var got []string
	for _, name := range []string{"a", "b", "a", "c"} {
		priority, err := session.Priority(session.Part(SecurityRule, name), 4095, 0)
		got = append(got, fmt.Sprint(priority, err == nil))
	}
	if diff := cmp.Diff([]string{"4095 true", "4096 true", "4095 true", "0 false"}, got); diff != "" {
		t.Errorf("priorities (-want +got):\n%s", diff)
	}
}

func TestMessagesLoseWhatDiffersBetweenTries(t *testing.T) {
	const id = "00000000-0000-4000-8000-0000000000a1"
	want := "Operation ... on /subscriptions/" + id + " failed at ..."
	if got := stableMessage("Operation " + id + " on /subscriptions/" + id + "\r\nfailed at 2026-01-02T03:04:05.6Z"); got != want {
		t.Errorf("want %q, got %q", want, got)
	}
}

func TestAWorkloadIdentityTakesAllItsIDsFromOnePlace(t *testing.T) {
	secret := &corev1.Secret{Data: map[string][]byte{
		"token": []byte("dummy\n"), "tenantID": []byte("stale"), "config": []byte("subscriptionID: s\ntenantID: t\nclientID: c\n"),
	}}
	secret.Labels = map[string]string{purposeLabel: workloadIdentity}
	if got, err := ReadIdentity(secret); got != (Identity{"s", "t", "c", "dummy", true}) {
		t.Errorf("got %v, %v", got, err)
	}
}

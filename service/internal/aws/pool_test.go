package aws

import (
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

var tenant = Role{ARN: "arn:aws:iam::111111111111:role/tenant", Account: "111111111111"}

// privateSTS serves STS under a certificate that only AWS_CA_BUNDLE vouches for.
// It grants a role to the key "operator", and that key to the token "pod-token".
func privateSTS(t *testing.T) *Pool {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		action, key := r.FormValue("Action"), "tenant"
		if r.FormValue("WebIdentityToken") == "pod-token" {
			key = "operator"
		} else if !strings.Contains(r.Header.Get("Authorization"), "Credential=operator/") {
			http.Error(w, "<ErrorResponse><Error><Code>AccessDenied</Code></Error></ErrorResponse>", http.StatusForbidden)
			return
		}
		fmt.Fprintf(w, `<%[1]sResponse><%[1]sResult><Credentials><AccessKeyId>%[2]s</AccessKeyId><SecretAccessKey>dummy</SecretAccessKey>
			<SessionToken>dummy</SessionToken><Expiration>2100-01-01T00:00:00Z</Expiration></Credentials></%[1]sResult></%[1]sResponse>`, action, key)
	}))
	t.Cleanup(server.Close)

	withoutAWSSettings(t)
	t.Setenv("AWS_CA_BUNDLE", fileWith(t, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
	return NewPool(Config{Endpoint: server.URL, RateLimit: 100, MaxPasses: 4})
}

// withoutAWSSettings keeps the SDK from the machine's own credentials and from the metadata service.
func withoutAWSSettings(t *testing.T) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") {
			t.Setenv(name, "")
		}
	}
	t.Setenv("HOME", t.TempDir())
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
}

func fileWith(t *testing.T, content []byte) string {
	path := filepath.Join(t.TempDir(), "file")
	equal(t, nil, os.WriteFile(path, content, 0o600))
	return path
}

// The SDK writes the bundle into the transport of each new session, while other regions are calling.
func TestRegionsTrustACABundleEachOnItsOwnTransport(t *testing.T) {
	pool := privateSTS(t)
	t.Setenv("AWS_ACCESS_KEY_ID", "operator")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "dummy")

	regions := []string{"eu-central-1", "eu-west-1", "us-east-1"}
	failures := make([]error, len(regions))
	var opening sync.WaitGroup
	for i, region := range regions {
		opening.Go(func() { _, failures[i] = pool.Open(t.Context(), tenant, region) })
	}
	opening.Wait()
	equal(t, nil, errors.Join(failures...))

	transports := map[http.RoundTripper]bool{http.DefaultTransport: true}
	for _, base := range pool.bases {
		transports[base.Config.HTTPClient.Transport] = true
	}
	equal(t, 1+len(regions), len(transports))
}

func TestTheOperatorsIdentityMayBeAWebIdentity(t *testing.T) {
	for token, wantGranted := range map[string]bool{"pod-token": true, "another-token": false} {
		t.Run(token, func(t *testing.T) {
			pool := privateSTS(t)
			t.Setenv("AWS_ROLE_ARN", "arn:aws:iam::222222222222:role/operator")
			t.Setenv("AWS_WEB_IDENTITY_TOKEN_FILE", fileWith(t, []byte(token)))

			_, err := pool.Open(t.Context(), tenant, "eu-central-1")
			equal(t, wantGranted, err == nil)
			equal(t, false, strings.Contains(fmt.Sprint(err), token))
		})
	}
}

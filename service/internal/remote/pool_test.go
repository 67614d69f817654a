package remote

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

func kubeconfig(server, cluster, user string) []byte {
	return fmt.Appendf(nil, `
clusters: [{name: c, cluster: {server: %q, %s}}]
users: [{name: u, user: {token: s3cret}}, {name: unused, user: {%s}}]
contexts: [{name: x, context: {cluster: c, user: u}}]
current-context: x
`, server, cluster, user)
}

func TestOnlySelfContainedKubeconfigsAreAcceptedAndNoneIsQuoted(t *testing.T) {
	const server = "https://garden.example"
	for want, input := range map[string][]byte{
		"(exec)":                        kubeconfig(server, "", "exec: {command: s3cret}"),
		"(auth-provider)":               kubeconfig(server, "", "auth-provider: {name: s3cret}"),
		"(tokenFile)":                   kubeconfig(server, "", "tokenFile: s3cret"),
		"(client-certificate, client-k": kubeconfig(server, "", "client-key: s3cret, client-certificate: s3cret"),
		"(certificate-authority)":       kubeconfig(server, "certificate-authority: s3cret", ""),
		"cannot be used":                kubeconfig(server, "certificate-authority-data: s3cretAA", ""),
		"without credentials":           kubeconfig("https://me:s3cret@garden.example", "", ""),
		"not a kubeconfig":              []byte("s3cret: ["),
		"no current-context":            []byte("current-context: s3cret"),
	} {
		_, err := NewPool(time.Second).Cluster("garden", input)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("want an error with %q that quotes nothing, got %v", want, err)
		}
	}
}

func TestAWatchIsSharedAndEndsWithItsLastUser(t *testing.T) {
	var open atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) {
		open.Add(1)
		defer open.Add(-1)
		<-request.Context().Done()
	}))
	defer server.Close()
	pool, topic := NewPool(time.Second), &Topic{Resource: schema.GroupVersionResource{Version: "v1", Resource: "shoots"}}
	await := func(requests int32, subscriptions int) {
		t.Helper()
		for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
			pool.mu.Lock()
			settled := open.Load() == requests && len(pool.watches) == int(requests) && len(pool.subscriptions) == subscriptions
			pool.mu.Unlock()
			if settled {
				return
			}
		}
		t.Fatalf("want %d watches for %d users; %d requests are open", requests, subscriptions, open.Load())
	}
	subscribe := func(lifetime context.Context, user string) {
		cluster, err := pool.Cluster("garden", kubeconfig(server.URL, "", user))
		if err != nil {
			t.Fatal(err)
		}
		cluster.subscribe(lifetime, topic, "seed", func() {})
	}
	first, endFirst := context.WithCancel(t.Context())
	defer endFirst()
	second, endSecond := context.WithCancel(t.Context())
	defer endSecond()

	subscribe(first, "")
	subscribe(second, "")
	await(1, 2)
	subscribe(first, "token: rotated")
	await(2, 2)
	endSecond()
	await(1, 1)
	endFirst()
	await(0, 0)
}

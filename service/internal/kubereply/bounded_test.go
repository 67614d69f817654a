package kubereply_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"github.com/holdfast-operator/holdfast/service/internal/kubereply"
)

type neverAnswers struct{}

func (neverAnswers) RoundTrip(request *http.Request) (*http.Response, error) {
	<-request.Context().Done()
	return nil, request.Context().Err()
}

func TestOnlyAWatchMayWaitForEver(t *testing.T) {
	for target, want := range map[string]time.Duration{"/api/v1/secrets": 70 * time.Second, "/api/v1/secrets?watch=true": time.Hour} {
		synctest.Test(t, func(t *testing.T) {
			ctx, stop := context.WithCancel(t.Context())
			defer time.AfterFunc(time.Hour, stop).Stop()
			began := time.Now()
			response, err := kubereply.Strict(neverAnswers{}).RoundTrip(httptest.NewRequestWithContext(ctx, http.MethodGet, target, nil))
			if err == nil {
				response.Body.Close()
				t.Errorf("%s: want an error", target)
			}
			if waited := time.Since(began); waited != want {
				t.Errorf("%s: gave up after %s, want %s", target, waited, want)
			}
		})
	}
}

package kubereply

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"time"
)

// longestReply is a little more than the minute after which an API server gives up on a request itself.
const longestReply = 70 * time.Second

// bounded sets a deadline on requests that have none. An informer's list has none, and a hung one would freeze its cache.
type bounded struct{ next http.RoundTripper }

// WrappedRoundTripper lets client-go reach the connections below.
func (b bounded) WrappedRoundTripper() http.RoundTripper { return b.next }

func (b bounded) RoundTrip(request *http.Request) (*http.Response, error) {
	if _, hasDeadline := request.Context().Deadline(); hasDeadline || isWatch(request) {
		return b.next.RoundTrip(request)
	}
	ctx, cancel := context.WithTimeout(request.Context(), longestReply)
	defer cancel()
	response, err := b.next.RoundTrip(request.WithContext(ctx))
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return nil, err
	}
	response.Body = io.NopCloser(bytes.NewReader(body))
	return response, nil
}

package kubereply

import (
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
	response, err := b.next.RoundTrip(request.WithContext(ctx))
	if err != nil {
		cancel()
		return nil, err
	}
	response.Body = boundedBody{response.Body, cancel}
	return response, nil
}

// boundedBody keeps the deadline in force until the reply has been read.
type boundedBody struct {
	io.ReadCloser
	cancel context.CancelFunc
}

func (b boundedBody) Close() error {
	defer b.cancel()
	return b.ReadCloser.Close()
}

// Package kubereply refuses HTTP replies that are not a Kubernetes API server's.
//
// client-go takes a proxy's 404 for a missing object, and a 200 with "{}" or
// no body for an empty list or a finished write.
package kubereply

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"mime"
	"net/http"
	"regexp"
	"strconv"
	"strings"

	"github.com/giantswarm/microerror"
	"k8s.io/apimachinery/pkg/runtime"
)

// Error is a refused reply. It leaves out the body, which could hold anything.
type Error struct {
	StatusCode int
	MediaType  string
}

func (e *Error) Error() string {
	return fmt.Sprintf("the reply (status %d, content type %q) is not a Kubernetes API server's", e.StatusCode, e.MediaType)
}

// Strict turns a reply that is not the API's into an *Error, unless clients
// already take it for a failure, and gives up on a reply that never comes. It fits rest.Config.Wrap.
func Strict(next http.RoundTripper) http.RoundTripper { return strict{bounded{next}} }

type strict struct{ next http.RoundTripper }

// WrappedRoundTripper lets client-go reach the connections below.
func (s strict) WrappedRoundTripper() http.RoundTripper { return s.next }

func (s strict) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := s.next.RoundTrip(request)
	if err != nil {
		return nil, err // client-go decides on retries by the error as it is
	}
	accepted, err := accept(request, response)
	if accepted {
		return response, nil
	}
	response.Body.Close()
	if err != nil {
		return nil, microerror.Mask(err)
	}
	return nil, &Error{StatusCode: response.StatusCode, MediaType: mediaType(response)}
}

// kindless matches the paths whose replies are no Kubernetes objects. A server's URL may put a prefix before them.
var kindless = regexp.MustCompile(`/(openapi/v[23](/.*)?|healthz|livez|readyz|pods/[^/]+/log)$`)

func accept(request *http.Request, response *http.Response) (bool, error) {
	switch code := response.StatusCode; {
	case code == http.StatusMovedPermanently, code == http.StatusFound, code == http.StatusSeeOther:
		// These are followed with a GET, whose success would pass for a write's.
		return request.Method == http.MethodGet, nil
	case code == http.StatusUnauthorized, code == http.StatusForbidden, code == http.StatusTooManyRequests:
		return true, nil // they mean the same from a proxy
	case code/100 == 4:
		// The server's router answers in plain text for a group or a resource that it does not serve.
		if hasServerHeader(response) && mediaType(response) == "text/plain" {
			return true, nil
		}
		body, err := readBody(response)
		return body.isBinary || body.Kind == "Status" && body.APIVersion != "", err
	case code/100 != 2:
		return true, nil
	case isWatch(request):
		// The first event may be hours away. A stream has no length, and clients refuse events that they cannot decode.
		return isAPIFormat(mediaType(response)) && (response.ContentLength < 0 || hasServerHeader(response)), nil
	case kindless.MatchString(request.URL.Path) && hasServerHeader(response):
		return true, nil
	default:
		body, err := readBody(response)
		return body.isObject() || body.GitVersion != "" && strings.HasSuffix(request.URL.Path, "/version"), err
	}
}

// hasServerHeader looks for the id that an API server gives every request, whether or not it keeps an audit log.
func hasServerHeader(response *http.Response) bool { return response.Header.Get("Audit-Id") != "" }

func isWatch(request *http.Request) bool {
	watch, _ := strconv.ParseBool(request.URL.Query().Get("watch")) // false if absent
	return watch
}

func mediaType(response *http.Response) string {
	name, _, _ := mime.ParseMediaType(response.Header.Get("Content-Type")) // empty if malformed
	return name
}

func isAPIFormat(mediaType string) bool {
	return mediaType == runtime.ContentTypeJSON || mediaType == runtime.ContentTypeProtobuf || mediaType == runtime.ContentTypeCBORSequence
}

// envelope is as much of a body as it takes to recognise it.
type envelope struct {
	Kind, APIVersion, GitVersion string
	// isBinary is set for protobuf and CBOR, which the API server starts with a signature.
	isBinary bool
}

func (e envelope) isObject() bool {
	// The core group's discovery documents have no apiVersion.
	return e.isBinary || e.Kind != "" && e.APIVersion != "" || e.Kind == "APIVersions" || e.Kind == "APIResourceList"
}

// readBody leaves the body in place for the client. Its envelope is zero if it is not the API's.
func readBody(response *http.Response) (envelope, error) {
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return envelope{}, microerror.Mask(err)
	}
	response.Body.Close()
	response.Body = io.NopCloser(bytes.NewReader(body))

	var found envelope
	if json.Unmarshal(body, &found) != nil {
		found = envelope{isBinary: bytes.HasPrefix(body, []byte("k8s\x00")) || bytes.HasPrefix(body, []byte("\xd9\xd9\xf7"))}
	}
	return found, nil
}

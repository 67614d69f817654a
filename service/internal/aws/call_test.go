package aws

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	sdk "github.com/aws/aws-sdk-go/aws"
	"github.com/aws/aws-sdk-go/aws/credentials"
	cfn "github.com/aws/aws-sdk-go/service/cloudformation"
)

func governed(t *testing.T, creds *credentials.Credentials, serve http.HandlerFunc) *cfn.CloudFormation {
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	server := httptest.NewServer(serve)
	t.Cleanup(server.Close)
	base, err := NewPool(Config{Endpoint: server.URL}).baseFor("eu-central-1")
	equal(t, nil, err)
	client := cfn.New(base, &sdk.Config{Credentials: creds})
	newLimiter(100).govern(client.Client)
	return client
}

func TestAWriteThatCannotBeSignedIsNotSent(t *testing.T) {
	var sent atomic.Bool
	denied := errors.New("the role can no longer be assumed")
	client := governed(t, credentials.NewCredentials(credentials.ErrorProvider{Err: denied}), func(http.ResponseWriter, *http.Request) { sent.Store(true) })

	_, err := client.DeleteStackWithContext(t.Context(), &cfn.DeleteStackInput{StackName: new("stack")})
	equal(t, true, errors.Is(err, denied))
	equal(t, false, sent.Load())
}

func TestAPageThatBreaksOffIsAnErrorAndGivesUpItsTurn(t *testing.T) {
	client := governed(t, credentials.NewStaticCredentials("dummy", "dummy", ""), func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", "1000")
		fmt.Fprint(w, "<ListStacksResponse><ListStacksResult></ListStacksResult></ListStacksResponse>")
	})
	_, err := client.ListStacksWithContext(context.WithValue(t.Context(), listingKey{}, true), &cfn.ListStacksInput{})
	equal(t, true, hasCode(err, "ReadError"))
	equal(t, 0, len(decodingPages))
}

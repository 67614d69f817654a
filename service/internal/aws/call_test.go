package aws

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	sdk "github.com/aws/aws-sdk-go/aws"
	"github.com/aws/aws-sdk-go/aws/credentials"
	"github.com/aws/aws-sdk-go/aws/session"
	cfn "github.com/aws/aws-sdk-go/service/cloudformation"
)

func TestAWriteThatCannotBeSignedIsNotSent(t *testing.T) {
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	var sent atomic.Bool
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { sent.Store(true) }))
	defer server.Close()
	denied := errors.New("the role can no longer be assumed")
	client := cfn.New(session.Must(session.NewSession(&sdk.Config{
		Endpoint: &server.URL, Region: new("eu-central-1"), Credentials: credentials.NewCredentials(credentials.ErrorProvider{Err: denied}),
	})))
	newLimiter(100).govern(client.Client)

	_, err := client.DeleteStackWithContext(t.Context(), &cfn.DeleteStackInput{StackName: new("stack")})
	equal(t, true, errors.Is(err, denied))
	equal(t, false, sent.Load())
}

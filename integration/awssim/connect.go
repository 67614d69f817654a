package awssim

import (
	"net/http"

	"github.com/aws/aws-sdk-go/aws"
	"github.com/aws/aws-sdk-go/aws/credentials"
	sdksession "github.com/aws/aws-sdk-go/aws/session"
)

// Connect returns a session with dummy keys and no retries, for a test that calls an endpoint itself.
func Connect(endpoint, region string) *sdksession.Session {
	return sdksession.Must(sdksession.NewSession(&aws.Config{
		Endpoint:    &endpoint,
		Region:      &region,
		Credentials: credentials.NewStaticCredentials("dummy", "dummy", ""),
		MaxRetries:  new(0),
		// Without a client of its own, the SDK writes AWS_CA_BUNDLE into http.DefaultClient.
		HTTPClient: &http.Client{},
	}))
}

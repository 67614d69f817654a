package awssim

import (
	"net/http"

	"github.com/aws/aws-sdk-go/aws"
	"github.com/aws/aws-sdk-go/aws/credentials"
	sdksession "github.com/aws/aws-sdk-go/aws/session"
)

const administratorKey = "dummy-administrator"

// Connect returns a session with dummy keys and no retries, for a test that calls an endpoint itself.
// It is the user "administrator" of HomeAccount, whom the Operator's policies do not bind.
func Connect(endpoint, region string) *sdksession.Session {
	return sdksession.Must(sdksession.NewSession(&aws.Config{
		Endpoint:    &endpoint,
		Region:      &region,
		Credentials: credentials.NewStaticCredentials(administratorKey, "dummy", ""),
		MaxRetries:  new(0),
		// Otherwise the SDK puts a bucket's name before the endpoint's host.
		S3ForcePathStyle: new(true),
		// Without a client of its own, the SDK writes AWS_CA_BUNDLE into http.DefaultClient.
		HTTPClient: &http.Client{},
	}))
}

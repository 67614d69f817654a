package flag

import (
	"errors"
	"net"
	"net/url"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/validation"
)

// maxWebhookName leaves room for "-webhook" in the name of a Service.
const maxWebhookName = 55

// Guard is the settings of the guard chain.
type Guard struct {
	Address, URL, Name  string
	CertificateLifetime time.Duration
}

func (g *Guard) register(fs *pflag.FlagSet) {
	fs.StringVar(&g.Address, "webhook-address", ":9443", "Address on which the guard chain's webhook listens")
	fs.StringVar(&g.URL, "webhook-url", "", "URL by which the API server reaches the webhook; if empty, through the chart's Service")
	fs.StringVar(&g.Name, "webhook-name", "", "Start of the names of the webhook's Service, Secret and configuration; if empty, it follows from the release and the shard")
	fs.DurationVar(&g.CertificateLifetime, "webhook-certificate-lifetime", 365*24*time.Hour, "How long each of the webhook's certificates is valid. The next is issued halfway through")
}

func (g *Guard) validate() error {
	problems := []error{
		optionalURL("webhook-url", g.URL, "https"),
		require(g.CertificateLifetime >= 10*time.Second, "webhook-certificate-lifetime", "must be at least 10s"),
	}
	if _, _, err := net.SplitHostPort(g.Address); err != nil {
		problems = append(problems, invalid("webhook-address", g.Address, "want HOST:PORT or :PORT"))
	}
	if u, err := url.Parse(g.URL); err == nil {
		problems = append(problems, require(u.RawQuery == "" && u.Fragment == "", "webhook-url", "must have no query and no fragment"))
	}
	if g.Name != "" {
		problems = append(problems, passes("webhook-name", g.Name, validation.IsDNS1035Label(g.Name)), require(len(g.Name) <= maxWebhookName, "webhook-name", "must have at most 55 characters"))
	}
	return errors.Join(problems...)
}

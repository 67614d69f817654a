package flag

import (
	"errors"
	"net/url"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/pflag"
)

// Gardenlet is the settings of the gardenlet chain.
type Gardenlet struct {
	ChartDir            string
	PlainHTTPRegistries []string
	RequestTimeout      time.Duration
}

func (g *Gardenlet) register(fs *pflag.FlagSet) {
	fs.StringVar(&g.ChartDir, "gardenlet-chart-dir", "/charts", "Folder below which an installation's chart path is looked up")
	fs.StringSliceVar(&g.PlainHTTPRegistries, "gardenlet-plain-http-registries", nil, "Chart registries, as HOST or HOST:PORT, that are reached without TLS")
	fs.DurationVar(&g.RequestTimeout, "gardenlet-request-timeout", 15*time.Second, "Time limit of one request to a garden or a seed cluster")
}

func (g *Gardenlet) validate() error {
	g.PlainHTTPRegistries = cleanList(strings.ToLower(strings.Join(g.PlainHTTPRegistries, ",")))
	problems := []error{
		require(filepath.IsAbs(g.ChartDir), "gardenlet-chart-dir", "must be an absolute path"),
		require(g.RequestTimeout > 0, "gardenlet-request-timeout", "must be above zero"),
	}
	for _, host := range g.PlainHTTPRegistries {
		u, err := url.Parse("//" + host)
		problems = append(problems, require(err == nil && u.Host == host, "gardenlet-plain-http-registries", "takes only HOST or HOST:PORT"))
	}
	return errors.Join(problems...)
}

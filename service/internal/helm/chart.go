package helm

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"

	"github.com/giantswarm/microerror"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"helm.sh/helm/v4/pkg/registry"
	"oras.land/oras-go/v2/registry/remote/auth"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/service/internal/person"
)

// CodeChartUnavailable is given when a chart cannot be read or pulled.
const CodeChartUnavailable = "ChartUnavailable"

// Charts loads charts into memory, and writes nothing to disk.
type Charts struct {
	Dir                 string
	PlainHTTPRegistries []string
}

// Open returns a text that changes when the chart does, and a way to load it.
// An OCI reference stands for its content, so it is pulled only when needed.
func (c Charts) Open(ctx context.Context, source v1alpha1.ChartSource) (fingerprint string, load func() (*chart.Chart, error), err error) {
	if source.OCI != "" {
		return source.OCI, func() (*chart.Chart, error) { return c.pull(ctx, source.OCI) }, nil
	}
	if !filepath.IsLocal(source.Path) {
		return "", nil, unavailable(fmt.Errorf("path %q leaves the chart folder", source.Path))
	}
	loaded, err := loader.Load(filepath.Join(c.Dir, source.Path))
	if err != nil {
		return "", nil, unavailable(err)
	}
	sum := sha256.New()
	for _, file := range loaded.Raw {
		fmt.Fprintf(sum, "%q %q\n", file.Name, file.Data)
	}
	return fmt.Sprintf("%x", sum.Sum(nil)), func() (*chart.Chart, error) { return loaded, nil }, nil
}

func (c Charts) pull(ctx context.Context, reference string) (*chart.Chart, error) {
	connection := &http.Client{Transport: withContext{ctx, http.DefaultTransport}}
	options := []registry.ClientOption{
		registry.ClientOptHTTPClient(connection),
		registry.ClientOptAuthorizer(auth.Client{Client: connection, Credential: login, Cache: auth.NewCache()}),
	}
	host, _, _ := strings.Cut(strings.TrimPrefix(reference, "oci://"), "/")
	if slices.Contains(c.PlainHTTPRegistries, strings.ToLower(host)) {
		options = append(options, registry.ClientOptPlainHTTP())
	}
	puller, err := registry.NewClient(options...)
	if err != nil {
		return nil, microerror.Mask(err)
	}
	// With both a tag and a digest, Helm pulls the tag.
	if tagged, digest, pinned := strings.Cut(reference, "@"); pinned {
		if colon := strings.LastIndex(tagged, ":"); colon > strings.LastIndex(tagged, "/") {
			reference = tagged[:colon] + "@" + digest
		}
	}
	pulled, err := puller.Pull(reference)
	if err != nil {
		reason := hold.Reason{Code: CodeChartUnavailable, Message: "The chart " + reference + " cannot be pulled; check the reference and the registry"}
		if problem := loginProblem(err); problem != "" {
			reason.Message, reason.NeedsPerson = "The chart "+reference+" cannot be pulled: "+problem, true
		}
		return nil, microerror.Mask(&hold.Error{Cause: err, Reason: reason})
	}
	loaded, err := loader.LoadArchive(bytes.NewReader(pulled.Chart.Data))
	if err != nil {
		return nil, unavailable(err)
	}
	return loaded, nil
}

func unavailable(err error) error {
	return person.Needed(CodeChartUnavailable, "The chart cannot be loaded: "+err.Error())
}

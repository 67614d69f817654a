package faults

import (
	"context"
	"errors"
	"math"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go/aws"
	"github.com/aws/aws-sdk-go/service/cloudformation"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/integration/awssim"
	"github.com/holdfast-operator/holdfast/integration/e2e"
	"github.com/holdfast-operator/holdfast/integration/fixture/widget"
	"github.com/holdfast-operator/holdfast/pkg/chain"
)

// inProcess runs the Widget chain on pkg/chain in this process.
type inProcess struct {
	deployment
	defects  defects
	api      *rest.Config
	endpoint string
	logFile  *os.File

	running *widget.Operator
	line    *line
	lease   string
}

func (r *run) inProcess(where deployment, d defects, cloud *awssim.Sim) *inProcess {
	api, err := clientcmd.RESTConfigFromKubeConfig(r.proxyTo(managementAPI, where.caller, where.home.Config, where.home.shown))
	e2e.Must(r.T, err)
	api.QPS = -1
	logFile, err := os.Create(filepath.Join(r.T.TempDir(), "log"))
	e2e.Must(r.T, err)
	r.servers = append(r.servers, func() { logFile.Close() })
	return &inProcess{deployment: where, defects: d, api: api, endpoint: cloud.URL(where.caller), logFile: logFile}
}

func (p *inProcess) start(context.Context) (err error) {
	p.line = &line{}
	p.line.writesLeft.Store(math.MaxInt32)
	api := rest.CopyConfig(p.api)
	api.Wrap(p.line.wrap)
	cloud := cloudformation.New(awssim.Connect(p.endpoint, widgetRegion), &aws.Config{HTTPClient: &http.Client{Transport: chain.Fence(p.line.wrap(http.DefaultTransport))}})
	p.running, err = widget.Start(widget.Options{
		REST:          api,
		Namespace:     p.home.Namespace,
		Release:       p.release,
		LeaseDuration: 2 * time.Minute,
		Chains:        []chain.Chain{p.defects.chain(cloud)},
		Config:        chain.Config{PollInterval: 20 * time.Millisecond},
		Logs:          p.logFile,
	})
	if err == nil {
		p.lease = p.running.Claim
	}
	return err
}

func (p *inProcess) claim() string { return p.lease }

// kill cuts the line first, so that nothing of the orderly stop gets out.
func (p *inProcess) kill(ctx context.Context) error {
	if p.running == nil {
		return nil
	}
	p.line.cut()
	_ = p.running.Stop() // may well complain of the dead line
	namespace, name, _ := strings.Cut(p.running.Claim, "/")
	p.running = nil
	return client.IgnoreNotFound(p.home.Merge(ctx, named("coordination.k8s.io/v1", "Lease", namespace, name), `{"spec":{"holderIdentity":""}}`))
}

func (p *inProcess) logs() string {
	content, _ := os.ReadFile(p.logFile.Name()) // only for a failure's story
	return string(content)
}

// line is an operator's one connection to the world. When it goes dead, the
// request in flight takes effect, its reply is lost, and no other is sent.
type line struct {
	writesLeft atomic.Int32
	inFlight   sync.RWMutex
}

var errDead = errors.New("the operator has crashed")

func (l *line) cut() {
	l.writesLeft.Store(0)
	l.inFlight.Lock()
	defer l.inFlight.Unlock()
}

func (l *line) wrap(next http.RoundTripper) http.RoundTripper { return onLine{l, next} }

type onLine struct {
	*line
	next http.RoundTripper
}

func (l onLine) RoundTrip(request *http.Request) (*http.Response, error) {
	// The AWS SDK posts its reads too, which only gives a crash more places to fall.
	isWrite := request.Method != http.MethodGet
	if isWrite {
		l.inFlight.RLock()
		defer l.inFlight.RUnlock()
	}
	if l.writesLeft.Load() <= 0 {
		return nil, errDead
	}
	response, err := l.next.RoundTrip(request)
	if isWrite {
		l.writesLeft.Add(-1)
	}
	if err == nil && l.writesLeft.Load() <= 0 {
		return nil, errors.Join(errDead, response.Body.Close())
	}
	return response, err
}

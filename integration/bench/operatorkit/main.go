// Command operatorkit is the benchmark's contender that runs operatorkit's own
// controller. It is a module of its own, because that controller builds only
// against the Kubernetes libraries of its time.
package main

import (
	"context"
	"flag"
	"io"
	"log"
	"net/http"
	"os"

	"github.com/giantswarm/k8sclient/v7/pkg/k8sclient"
	"github.com/giantswarm/micrologger"
	"github.com/giantswarm/operatorkit/v7/pkg/controller"
	"github.com/giantswarm/operatorkit/v7/pkg/controller/context/finalizerskeptcontext"
	"github.com/giantswarm/operatorkit/v7/pkg/resource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// teardown does the same work as the other contenders; see ../contenders.go.
type teardown struct {
	client client.Client
	cloud  string
	trees  bool
}

func (teardown) Name() string                             { return "teardown" }
func (teardown) EnsureCreated(context.Context, any) error { return nil }

func (t teardown) EnsureDeleted(ctx context.Context, obj any) error {
	widget := obj.(client.Object)
	if t.trees {
		children := &unstructured.UnstructuredList{}
		children.SetGroupVersionKind(newWidget().GetObjectKind().GroupVersionKind())
		err := t.client.List(ctx, children, client.InNamespace(widget.GetNamespace()), client.MatchingLabels{"parent": widget.GetName()})
		if err != nil || len(children.Items) > 0 {
			finalizerskeptcontext.SetKept(ctx)
			return err
		}
	}
	response, err := http.Post(t.cloud+"/"+widget.GetName(), "", nil)
	if err != nil {
		return err
	}
	return response.Body.Close()
}

func newWidget() client.Object {
	return &unstructured.Unstructured{Object: map[string]any{"apiVersion": "test.holdfast.dev/v1", "kind": "Widget"}}
}

func main() {
	flags := flag.NewFlagSet("operatorkit", flag.ExitOnError)
	cloud := flags.String("cloud", "", "URL of the simulated cloud")
	release := flags.String("release", "", "release label to serve")
	trees := flags.Bool("trees", false, "wait for children")
	check(flags.Parse(os.Args[1:]))

	logger, err := micrologger.New(micrologger.Config{IOWriter: io.Discard})
	check(err)
	config, err := clientcmd.BuildConfigFromFlags("", os.Getenv("KUBECONFIG"))
	check(err)
	config.QPS = -1 // as for the others: the client's own rate limit is not what is being compared
	clients, err := k8sclient.NewClients(k8sclient.ClientsConfig{Logger: logger, RestConfig: config})
	check(err)
	c, err := controller.New(controller.Config{
		Name:                 "holdfast-bench",
		K8sClient:            clients,
		Logger:               logger,
		NewRuntimeObjectFunc: newWidget,
		Selector:             labels.SelectorFromSet(labels.Set{"release.giantswarm.io/version": *release}),
		Resources:            []resource.Interface{teardown{client: clients.CtrlClient(), cloud: *cloud, trees: *trees}},
	})
	check(err)
	c.Boot(context.Background())
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

package main

import (
	"context"
	"flag"
	"net/http"
	"os"

	"github.com/giantswarm/operatorkit/v7/pkg/resource"
	"github.com/go-logr/logr"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/holdfast-operator/holdfast/integration/fixture/widget"
	"github.com/holdfast-operator/holdfast/pkg/chain"
)

const (
	chainName   = "bench"
	parentLabel = "parent"
)

// contender is the same job for all, each in a process of its own: put a
// finalizer on each Widget of a release; on deletion wait until it has no
// children (for trees), make one cloud call, and let go.
type contender struct {
	cloud, release string
	trees          bool
	config         *rest.Config
}

func contend(ctx context.Context, name string, args []string) (err error) {
	var c contender
	flags := flag.NewFlagSet(name, flag.ContinueOnError)
	flags.StringVar(&c.cloud, "cloud", "", "URL of the simulated cloud")
	flags.StringVar(&c.release, "release", "", "release label to serve")
	flags.BoolVar(&c.trees, "trees", false, "wait for children")
	if err := flags.Parse(args); err != nil {
		return err
	}
	if c.config, err = clientcmd.BuildConfigFromFlags("", os.Getenv("KUBECONFIG")); err != nil {
		return err
	}
	c.config.QPS = -1
	log.SetLogger(logr.Discard())
	if name == holdfast || name == inventories {
		return c.runChain(ctx, name == inventories)
	}
	return loop{contender: c, watches: name == watching}.run(ctx)
}

var cloudClient = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 64}}

func (c contender) callCloud(_ context.Context, obj *unstructured.Unstructured) error {
	response, err := cloudClient.Post(c.cloud+"/"+obj.GetName(), "", nil)
	if err != nil {
		return err
	}
	return response.Body.Close()
}

func own(ctx context.Context, obj *unstructured.Unstructured) error {
	_, err := chain.Own(ctx, chain.Asset{Identifiers: map[string]string{"name": client.ObjectKeyFromObject(obj).String()}, Exists: true, Mark: chain.OwnerMark(ctx)})
	return err
}

func parentOf(child client.Object) []string {
	return []string{child.GetNamespace() + "/" + child.GetLabels()[parentLabel]}
}

// runChain uses pkg/chain with its default settings, Lease and claims included.
func (c contender) runChain(ctx context.Context, keepsInventories bool) error {
	teardown := chain.Chain{
		Name:      chainName,
		For:       widget.Empty("Widget"),
		Resources: []resource.Interface{widget.Step{Called: "cloud", Delete: c.callCloud}},
	}
	if keepsInventories {
		teardown.Identity = func(identifiers map[string]string) string { return identifiers["name"] }
		teardown.Setup = []resource.Interface{widget.Step{Called: "own", Create: own, Delete: own}}
	}
	if c.trees {
		children := &chain.Dependent{
			Object: &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: widget.GroupVersion.String(), Kind: "Widget"}},
			Keys:   parentOf,
			Blocks: true,
			Narrow: func(parent metav1.Object) []client.ListOption {
				return []client.ListOption{client.InNamespace(parent.GetNamespace()), client.MatchingLabels{parentLabel: parent.GetName()}}
			},
		}
		teardown.Dependents = []*chain.Dependent{children}
		teardown.Resources = append(teardown.Resources, widget.AwaitParts(children))
	}
	operator, err := widget.Start(widget.Options{REST: c.config, Namespace: "default", Release: c.release, Chains: []chain.Chain{teardown}})
	if err != nil {
		return err
	}
	<-ctx.Done()
	return operator.Stop()
}

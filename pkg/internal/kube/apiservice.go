package kube

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// APIServiceKind registers one version of an API group.
var APIServiceKind = schema.GroupKind{Group: "apiregistration.k8s.io", Kind: "APIService"}

// APIService has the fields of that kind that say who serves an API, and whether it answers.
type APIService struct {
	Object `json:",inline"`
	Spec   struct {
		// Service is nil if kube-apiserver serves the API itself.
		Service *struct {
			Namespace string `json:"namespace"`
			Name      string `json:"name"`
		} `json:"service"`
	} `json:"spec"`
	Status struct {
		Conditions []metav1.Condition `json:"conditions"`
	} `json:"status"`
}

// APIServiceName is the name of the APIService that registers a version.
func APIServiceName(version schema.GroupVersion) string { return version.Version + "." + version.Group }

// APIService reads the registration of a version.
func (c *Cluster) APIService(ctx context.Context, version schema.GroupVersion) (*APIService, error) {
	return Read[APIService](ctx, c, APIServiceKind, "", APIServiceName(version))
}

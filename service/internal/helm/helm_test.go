package helm

import (
	"bytes"
	"fmt"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestTheKeepPolicyIgnoresCaseAndSpace(t *testing.T) {
	for policy, want := range map[string]bool{"keep": true, "Keep": true, " keep\n": true, "": false, "delete": false} {
		obj := &metav1.ObjectMeta{Annotations: map[string]string{"helm.sh/resource-policy": policy}}
		if got := hasKeepPolicy(obj); got != want {
			t.Errorf("%q: want %t, got %t", policy, want, got)
		}
	}
}

func TestADeploymentInAnotherNamespaceIsRefused(t *testing.T) {
	check := manifestCheck{ctx: t.Context(), release: Release{Namespace: "garden", Name: "gardenlet"}, deployment: "gardenlet"}
	_, err := check.Run(bytes.NewBufferString("apiVersion: apps/v1\nkind: Deployment\nmetadata: {namespace: other, name: gardenlet}\n"))
	if want := "the chart renders no Deployment garden/gardenlet"; fmt.Sprint(err) != want {
		t.Errorf("want %q, got %v", want, err)
	}
}

package helm

import (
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

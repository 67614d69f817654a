package key

import (
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestBastionNamesAreThoseOfGardenersExtension(t *testing.T) {
	for want, bastion := range map[string]*metav1.ObjectMeta{
		"shoot--demo--web-cli-k7x2q-bastion-18a3f":        {Namespace: "shoot--demo--web", Name: "cli-k7x2q"},
		"shoot--payments--prod-weu-zonal-c-bastion-568a8": {Namespace: "shoot--payments--prod-weu-zonal", Name: "cli-9fz4m"},
		"cluster1-bastionName1-bastion-1cdc8":             {Namespace: "cluster1", Name: "bastionName1"},
	} {
		if got := BastionName(bastion); got != want {
			t.Errorf("want %s, got %s", want, got)
		}
	}
}

func TestLongBastionOwnersFitATagAndStillDiffer(t *testing.T) {
	owner := func(last string) string {
		return BastionOwner(&metav1.ObjectMeta{Namespace: "shoot--demo--web", Name: strings.Repeat("x", 252) + last})
	}
	if a, b := owner("a"), owner("b"); a == b || len(a) > 256 {
		t.Errorf("owners %q and %q", a, b)
	}
}

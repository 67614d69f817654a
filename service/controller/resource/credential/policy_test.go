package credential_test

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-operator/holdfast/service/internal/credential"
)

const (
	list     = credential.AllowedNamespacesAnnotation
	selector = credential.AllowedSelectorAnnotation
)

type annotations = map[string]string

func TestASecretsOwnerSaysWhichNamespacesMayUseIt(t *testing.T) {
	const allowed, refused = "", "has not allowed namespace team-a"
	// The user's namespace is team-a, with the label tier=prod.
	for _, tc := range []struct {
		given annotations
		want  string
	}{
		{nil, allowed},
		{annotations{list: "team-a"}, allowed},
		{annotations{list: " team-b , team-a, "}, allowed},
		{annotations{list: "team-b team-a"}, allowed},
		{annotations{list: "team-b\r\nteam-a\r\n"}, allowed},
		{annotations{list: `["team-b","team-a"]`}, allowed},
		{annotations{list: "[2024, no, team-a,]"}, allowed},
		{annotations{list: "- team-b # theirs\n- team-a\n"}, allowed},
		{annotations{list: "team-ab, a, org"}, refused},
		{annotations{list: "[]"}, refused},
		{annotations{list: ""}, refused},
		{annotations{list: "team-*"}, `"team-*" is not the name of a namespace`},
		{annotations{list: "team-a;team-b"}, `"team-a;team-b" is not the name`},
		{annotations{list: "team-a, Team-B"}, `"Team-B" is not the name`},
		{annotations{list: `["team-a"`}, "is not the name"},
		{annotations{selector: "tier=prod"}, allowed},
		{annotations{selector: " tier in (dev, prod), !frozen,\n"}, allowed},
		{annotations{selector: `{"matchLabels":{"tier":"prod"}}`}, allowed},
		{annotations{selector: "matchExpressions:\n- {key: tier, operator: Exists}"}, allowed},
		{annotations{selector: "tier=dev"}, refused},
		{annotations{selector: ""}, "it is empty"},
		{annotations{selector: "matchLabels: {}"}, "it is empty"},
		{annotations{selector: "{}"}, "want a label selector"},
		{annotations{selector: "tier: prod"}, `unknown field "tier"`},
		{annotations{selector: "tier in prod"}, "want a label selector"},
		{annotations{list: "team-b", selector: "tier=prod"}, allowed},
		{annotations{list: "team-a", selector: "tier=dev"}, allowed},
		{annotations{list: "team-a", selector: "tier in prod"}, selector + " cannot be read"},
		{annotations{list: "*", selector: "tier=prod"}, list + " cannot be read"},
	} {
		w := newWorld(t)
		w.must(w.client.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "team-a", Labels: map[string]string{"tier": "prod"}}}))
		w.editSecret(func(s *corev1.Secret) { s.Annotations = tc.given })
		_, held := w.addBuilder("team-a")

		wantCode, wantSecret := credential.CodeSecretRestricted, "unprotected"
		if tc.want == allowed {
			wantCode, wantSecret = "", "protected for pods"
		}
		if held.Code != wantCode || !strings.Contains(held.Message, tc.want) || w.protection() != wantSecret {
			t.Errorf("%q: want %q and a Secret that is %s; got %s %q, and it is %s", tc.given, tc.want, wantSecret, held.Code, held.Message, w.protection())
		}
	}
}

func TestAClusterScopedObjectIsInNoAllowedNamespace(t *testing.T) {
	w := newWorld(t)
	w.annotate(selector, "!frozen")
	_, err := credential.ReadUnprotected(t.Context(), w.client, &corev1.Node{}, secretName)
	if err == nil || !strings.Contains(err.Error(), "cluster-scoped") {
		t.Errorf("want a refusal, got %v", err)
	}
}

func TestWithdrawingAccessUnprotectsTheSecretButATypingErrorDoesNot(t *testing.T) {
	for value, want := range map[string]string{"team-a": "protected for pods", "team-b": "unprotected", "team-a;": "protected for pods"} {
		w := newWorld(t)
		w.addBuilder("team-a")
		w.annotate(list, value)
		w.start().Create()
		if got := w.protection(); got != want {
			t.Errorf("%q: want it %s, got %s", value, want, got)
		}
	}
}

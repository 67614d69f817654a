package guard

import (
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
)

func TestWeakening(t *testing.T) {
	const users, lock = "usedBy: [{kind: Pod, names: object.a}]", "lockedFinalizers: [{name: x, allow: [a, b]}]"
	for _, tc := range []struct {
		old, updated string
		weakens      bool
	}{
		{"approval: {}", "approval: {}\nenforcement: Warn", true},
		{"approval: {}", users, true},
		{users, users + "\napproval: {}", false},
		{"approval: {secondPerson: true}", "approval: {}", true},
		{"approval: {delay: 1h}", "approval: {delay: 59m}", true},
		{"approval: {delay: 1h}", "approval: {delay: 60m, secondPerson: true, validFor: 24h}", false},
		{"approval: {}", "approval: {validFor: 25h}", true},

		{"targets: {}", "targets: {selector: {matchLabels: {a: b}}}", true},
		{"targets: {selector: {matchLabels: {a: b}}}", "targets: {selector: {matchLabels: {a: c}}}", true},
		{"targets: {selector: {matchLabels: {a: b, c: d}}}", "targets: {selector: {matchExpressions: [{key: a, operator: In, values: [b]}]}}", false},
		{"targets: {}", "targets: {namespaceSelector: {matchLabels: {a: b}}}", true},
		{"targets: {}", "targets: {condition: 'false'}", true},
		{"targets: {condition: object.a}", "targets: {condition: object.a, version: v2}", true},
		{"targets: {condition: object.a}", "targets: {}", false},
		{"targets: {condition: objekt.a}", "targets: {condition: object.a}", false},

		{users, "usedBy: [{kind: Pod, names: object.b}]", true},
		{users, "usedBy: [{kind: Job, names: object.b}, {kind: Pod, names: object.a}]", false},
		{"usedBy: [{kind: Pod, names: objekt.a}]", users, false},
		{users, users + "\nwhileUsed: Hold", true},
		{users + "\nwhileUsed: Hold", users, false},

		{lock, "lockedFinalizers: [{name: x, allow: [b]}, {name: z}]", false},
		{lock, "lockedFinalizers: [{name: x, allow: [c]}]", true},
		{lock, "approval: {}", true},
	} {
		var old, updated v1alpha1.DeletionGuardSpec
		if yaml.UnmarshalStrict([]byte(tc.old), &old) != nil || yaml.UnmarshalStrict([]byte(tc.updated), &updated) != nil {
			t.Fatalf("cannot read %+v", tc)
		}
		if how := weakening(old, updated); (how != "") != tc.weakens {
			t.Errorf("%+v: got %q", tc, how)
		}
	}
}

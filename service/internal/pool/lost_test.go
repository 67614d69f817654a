package pool

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/util/json"
)

// The cases are what a mutating webhook can do, which the end-to-end tests do not run.
func TestMissing(t *testing.T) {
	tests := map[string]struct {
		sent, stored string
		want         []string
	}{
		"an added or filled-in value is no loss": {sent: `{"key":""}`, stored: `{"key":"generated","more":1}`},
		"a lost zero is a loss":                  {sent: `{"replicas":0,"on":false}`, stored: `{}`, want: []string{"spec.on", "spec.replicas"}},
		"a lost subtree is named once":           {sent: `{"a":{"b":1,"c":[2]}}`, stored: `{}`, want: []string{"spec.a"}},
		"a shortened list names its lost item":   {sent: `{"a":["x","y"]}`, stored: `{"a":["x"]}`, want: []string{"spec.a[1]"}},
		"a value of another shape is a loss":     {sent: `{"a":"x","b":{"c":1}}`, stored: `{"a":{},"b":[1]}`, want: []string{"spec.a", "spec.b.c"}},
		"a respelt price is the same": {
			sent: `{"template":{"spotVMOptions":{"maxPrice":"0.5"}}}`, stored: `{"template":{"spotVMOptions":{"maxPrice":"500m"}}}`,
		},
		"another price is a loss": {
			sent: `{"template":{"spotVMOptions":{"maxPrice":"0.5"}}}`, stored: `{"template":{"spotVMOptions":{"maxPrice":"5"}}}`,
			want: []string{"spec.template.spotVMOptions.maxPrice"},
		},
	}
	for name, tc := range tests {
		t.Run(name, func(t *testing.T) {
			decode := func(text string) (content map[string]any) {
				if err := json.Unmarshal([]byte(text), &content); err != nil {
					t.Fatal(err)
				}
				return content
			}
			if diff := cmp.Diff(tc.want, missing("spec", decode(tc.sent), decode(tc.stored))); diff != "" {
				t.Errorf("paths (-want +got):\n%s", diff)
			}
		})
	}
}

package screen

import (
	"bytes"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"
)

func TestYAMLIsCleanedAndKeepsTextAsText(t *testing.T) {
	var out bytes.Buffer
	given := []string{"\x1b[2J\u202e", "a\n---\nb: c", "no", "1.10", "*x #y", "日本語 😀", "\ufffe\uffff\ufeff"}
	if err := Document(&out, "yaml", map[string][]string{"texts": given}); err != nil {
		t.Fatal(err)
	}
	var got map[string][]any
	if err := yaml.Unmarshal(out.Bytes(), &got); err != nil {
		t.Fatal(err)
	}
	want := []any{"\ufffd[2J\ufffd", "a --- b: c", "no", "1.10", "*x #y", "日本語 😀", "\ufffe\uffff\ufeff"}
	if diff := cmp.Diff(want, got["texts"]); diff != "" || !bytes.HasPrefix(out.Bytes(), []byte("texts:\n- ")) {
		t.Errorf("(-want +got):\n%s\nin:\n%s", diff, &out)
	}
}

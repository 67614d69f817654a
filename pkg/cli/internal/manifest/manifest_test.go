package manifest_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"github.com/holdfast-operator/holdfast/pkg/cli/internal/manifest"
)

const (
	a      = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\n"
	b      = "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: b, namespace: shop}\n"
	aJSON  = `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}, "data": {"k": "\ud83d\ude00"}}`
	bJSON  = "{\n\t\"apiVersion\": \"apps/v1\", \"kind\": \"Deployment\",\n\t\"metadata\": {\"name\": \"b\", \"namespace\": \"shop\"}\n}"
	secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: s}\nstringData:\n"
	both   = "ConfigMap a, Deployment shop/b"
)

func utf16(t *testing.T, bom unicode.BOMPolicy, text string) string {
	t.Helper()
	encoded, err := unicode.UTF16(unicode.LittleEndian, bom).NewEncoder().String(text)
	if err != nil {
		t.Fatal(err)
	}
	return encoded
}

type outcome struct{ Objects, Limit, Failure string }

// check requires the objects, and at most one limit and one failure, which has the wanted words.
func check(t *testing.T, want outcome, c manifest.Contents) {
	t.Helper()
	var objects []string
	for _, e := range c.Entries {
		objects = append(objects, e.String())
	}
	got := outcome{strings.Join(objects, ", "), strings.Join(c.Limits, "\n"), strings.Join(c.Failures, "\n")}
	if strings.Contains(got.Limit+got.Failure, "hunter2") {
		t.Errorf("a message quotes a secret: %+v", got)
	}
	if len(c.Limits) == 1 && want.Limit != "" && strings.Contains(got.Limit, want.Limit) {
		got.Limit = want.Limit
	}
	if len(c.Failures) == 1 && want.Failure != "" && strings.Contains(got.Failure, want.Failure) {
		got.Failure = want.Failure
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestManifestsAsPeopleWriteThem(t *testing.T) {
	two := a + "---\n" + b
	for name, tc := range map[string]struct {
		text string
		want outcome
	}{
		"several documents":    {two, outcome{Objects: both}},
		"empty documents":      {"---\n---\n# Source: x\n---\n" + a + "--- # next\n\n---\n{}\n---\n" + b + "---", outcome{Objects: both}},
		"ends of documents":    {a + "...\n---\n" + b + "...\n", outcome{Objects: both}},
		"an empty file":        {"", outcome{}},
		"comments only":        {"# nothing to prune\n", outcome{}},
		"a byte order mark":    {"\ufeff---\n" + two, outcome{Objects: both}},
		"CRLF":                 {strings.ReplaceAll(two, "\n", "\r\n"), outcome{Objects: both}},
		"CR":                   {strings.ReplaceAll(two, "\n", "\r"), outcome{Objects: both}},
		"PowerShell's UTF-16":  {utf16(t, unicode.UseBOM, strings.ReplaceAll(two, "\n", "\r\n")), outcome{Objects: both}},
		"JSON from jq":         {aJSON + "\n" + bJSON, outcome{Objects: both}},
		"flow style":           {"{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}\n---\n" + bJSON, outcome{Objects: both}},
		"a List":               {`{"apiVersion": "v1", "kind": "List", "items": [` + aJSON + "," + bJSON + "]}", outcome{Objects: both}},
		"an empty List":        {"apiVersion: v1\nkind: List\nitems: []\n", outcome{}},
		"the API's own list":   {"apiVersion: v1\nkind: ConfigMapList\nitems: [{metadata: {name: a}}]", outcome{Objects: "ConfigMap a"}},
		"a kind named *List":   {"apiVersion: x.io/v1\nkind: AllowList\nmetadata: {name: a}\nitems: {}", outcome{Objects: "AllowList a"}},
		"a label given twice":  {a + "  labels: {x: y, x: 1}\n", outcome{Objects: "ConfigMap a"}},
		"only a generateName":  {a + "---\napiVersion: batch/v1\nkind: Job\nmetadata: {generateName: j-}", outcome{Objects: "ConfigMap a", Limit: "Job in standard input, line 6 has only a generateName"}},
		"UTF-16 with no mark":  {utf16(t, unicode.IgnoreBOM, a), outcome{Failure: "not text in UTF-8"}},
		"a forgotten ---":      {a + b, outcome{Failure: "is a --- missing"}},
		"... in place of ---":  {a + "...\n" + b, outcome{Failure: "is a --- missing"}},
		"JSON that breaks off": {aJSON + "\n" + bJSON[:30], outcome{Failure: "not valid YAML or JSON"}},
		"a number as the name": {"apiVersion: v1\nkind: Pod\nmetadata: {name: 010}", outcome{Failure: "metadata.name has the wrong type"}},
		"no name":              {"apiVersion: v1\nkind: Pod\n", outcome{Failure: "the Pod has no name"}},
		"a Kustomization":      {"apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization\n", outcome{Failure: "kubectl kustomize"}},

		"a broken document hides no other": {a + "---\n" + secret + "  k: hunter2: x\n---\n" + b, outcome{Objects: both, Failure: "near line 10"}},
		"a value read as an alias":         {secret + "  k: *hunter2\n", outcome{Failure: "not valid YAML"}},
		"a value read as a tag":            {secret + "  k: !!int hunter2\n", outcome{Failure: "not valid YAML"}},
		"a value read as a key":            {secret + "  k: {{ hunter2 }}\n", outcome{Failure: "not valid YAML"}},
		"text after a ---":                 {a + "---\n" + secret + "-----hunter2\n", outcome{Objects: "ConfigMap a", Failure: "from line 6 on"}},
		"a Secret without its kind":        {"stringData: {k: hunter2}\n", outcome{Failure: "lacks a kind"}},
		"plain text":                       {"hunter2\n", outcome{Failure: "no Kubernetes object"}},
	} {
		t.Run(name, func(t *testing.T) {
			check(t, tc.want, manifest.Read([]string{"-"}, false, strings.NewReader(tc.text)))
		})
	}
}

func TestFilesAndFolders(t *testing.T) {
	t.Chdir(t.TempDir())
	for path, text := range map[string]string{
		"app/1.yaml": a, "app/README.md": "# App", "app/more/2.JSON": bJSON, "only/within/1.yml": a, "empty/.gitkeep": "", "noextension": b,
		"overlay/kustomization.yaml": "namespace: prod\n", "overlay/1.yaml": a,
	} {
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for args, want := range map[string]outcome{
		"noextension app/1.yaml":      {Objects: "Deployment shop/b, ConfigMap a"},
		"app":                         {Objects: "ConfigMap a", Limit: "Without -R"},
		"app -R":                      {Objects: both},
		"only":                        {Failure: "add -R"},
		"empty":                       {},
		"overlay":                     {Objects: "ConfigMap a", Failure: "kubectl kustomize overlay"},
		"typo.yaml app/1.yaml":        {Objects: "ConfigMap a", Failure: "cannot read typo.yaml: no such file"},
		"https://127.0.0.1:1?hunter2": {Failure: "no URL"},
	} {
		t.Run(args, func(t *testing.T) {
			paths, recursive := strings.CutSuffix(args, " -R")
			check(t, want, manifest.Read(strings.Fields(paths), recursive, nil))
		})
	}
}

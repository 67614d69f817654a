package main

import (
	"crypto/x509"
	"debug/elf"
	"encoding/pem"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/validate"
	"golang.org/x/crypto/x509roots/fallback/bundle"
)

func TestMakeImageHoldsAHoldfastThatRuns(t *testing.T) {
	if testing.Short() || runtime.GOOS != "linux" {
		t.Skip("builds holdfast for Linux and runs it")
	}
	output := filepath.Join(t.TempDir(), "image")
	if log, err := exec.Command("make", "-C", repository, "image", "PLATFORMS=linux/"+runtime.GOARCH, "IMAGE="+output).CombinedOutput(); err != nil {
		t.Fatalf("make image: %v\n%s", err, log)
	}
	tag, index := readLayout(t, output)
	image := must(index.Image(must(index.IndexManifest()).Manifests[0].Digest))
	dir := checkImage(t, image, runtime.GOARCH)

	cmd := exec.Command(filepath.Join(dir, must(image.ConfigFile()).Config.Entrypoint[0]), "version")
	cmd.Env = []string{} // the image sets no variable
	version, err := cmd.CombinedOutput()
	// The chart's default tag is the program's version.
	if err != nil || !slices.Contains(strings.Fields(string(version)), tag) {
		t.Errorf("holdfast version: %v: got %q, want version %q", err, version, tag)
	}
}

func TestEachPlatformGetsItsOwnBinary(t *testing.T) {
	if testing.Short() {
		t.Skip("compiles Go's runtime for another platform")
	}
	o := tinyOptions(t, "linux/amd64,linux/arm64")
	digest := must(build(o))
	tag, index := readLayout(t, o.output)
	if err := validate.Index(index); err != nil {
		t.Error(err)
	}
	if got := must(index.Digest()); tag != o.tag || got != digest {
		t.Errorf("the layout holds %s@%s, want %s@%s", tag, got, o.tag, digest)
	}
	var platforms []string
	for _, entry := range must(index.IndexManifest()).Manifests {
		platforms = append(platforms, entry.Platform.String())
		checkImage(t, must(index.Image(entry.Digest)), entry.Platform.Architecture)
	}
	if diff := cmp.Diff([]string{"linux/amd64", "linux/arm64"}, platforms); diff != "" {
		t.Errorf("platforms (-want +got):\n%s", diff)
	}

	t.Run("and another build gives the same digest", func(t *testing.T) {
		t.Setenv("GOAMD64", "v2")
		o.platforms = "linux/arm64 linux/amd64 linux/arm64"
		if again := must(build(o)); again != digest {
			t.Errorf("got %s, then %s", digest, again)
		}
		readLayout(t, o.output) // replaced, not added to
	})
}

// checkImage checks what every image must hold, and returns the folder that it unpacked it to.
func checkImage(t *testing.T, image v1.Image, architecture string) string {
	t.Helper()
	type contents struct {
		Platform, Created string
		Config            v1.Config
		Files             map[string]string
		Machine           elf.Machine
		Static            bool
	}
	config := must(image.ConfigFile())
	dir, headers := unpack(t, image)
	binary := must(elf.Open(filepath.Join(dir, "holdfast")))
	defer binary.Close()
	got := contents{
		Platform: config.Platform().String(),
		Created:  config.Created.Format("2006"),
		Config:   config.Config,
		Files:    map[string]string{},
		Machine:  binary.Machine,
		Static:   !slices.ContainsFunc(binary.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }),
	}
	for name, h := range headers {
		got.Files[name] = fmt.Sprintf("%s %d:%d at %d", h.FileInfo().Mode(), h.Uid, h.Gid, h.ModTime.Unix())
	}
	want := contents{
		Platform: "linux/" + architecture,
		Created:  "0001",
		Config:   v1.Config{User: "65532:65532", Entrypoint: []string{"/holdfast"}},
		Files: map[string]string{
			"/holdfast":      "-rwxr-xr-x 0:0 at 0",
			"/etc":           "drwxr-xr-x 0:0 at 0",
			"/etc/ssl":       "drwxr-xr-x 0:0 at 0",
			"/etc/ssl/certs": "drwxr-xr-x 0:0 at 0",
			certificatesPath: "-rw-r--r-- 0:0 at 0",
		},
		Machine: map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64}[architecture],
		Static:  true,
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("image (-want +got):\n%s", diff)
	}

	var roots []string
	for block, rest := pem.Decode(must(os.ReadFile(filepath.Join(dir, certificatesPath)))); block != nil; block, rest = pem.Decode(rest) {
		roots = append(roots, must(x509.ParseCertificate(block.Bytes)).Subject.CommonName)
	}
	// Roots of AWS, of Azure, and of Let's Encrypt.
	for _, name := range []string{"Amazon Root CA 1", "DigiCert Global Root G2", "ISRG Root X1"} {
		if !slices.Contains(roots, name) {
			t.Errorf("%q is not among the %d CA certificates", name, len(roots))
		}
	}
	return dir
}

func TestCertificatesLieWhereGoLooks(t *testing.T) {
	// crypto/x509 does not export its list of files, so read its source.
	goroot := strings.TrimSpace(string(must(exec.Command("go", "env", "GOROOT").Output())))
	source := must(os.ReadFile(filepath.Join(goroot, "src/crypto/x509/root_linux.go")))
	if !strings.Contains(string(source), `"`+certificatesPath+`"`) {
		t.Errorf("crypto/x509 does not read %s", certificatesPath)
	}
}

func TestAnImageNeedsAFullyTrustedRoot(t *testing.T) {
	limited := bundle.Root{Certificate: []byte("limited"), Constraint: func([]*x509.Certificate) error { return nil }}
	for name, roots := range map[string][]bundle.Root{"no root": nil, "only a root with an end date": {limited}} {
		if file, err := encodeRoots(slices.Values(roots)); err == nil {
			t.Errorf("%s: got %q, want an error", name, file)
		}
	}
}

func TestBadInputLeavesTheOutputAlone(t *testing.T) {
	tests := map[string]struct {
		change func(*options)
		file   string
		want   string
	}{
		"no platform":             {func(o *options) { o.platforms = " , " }, "index.json", "names no platform"},
		"an unknown platform":     {func(o *options) { o.platforms = "windows/amd64" }, "index.json", `"windows/amd64" is not supported`},
		"no tag":                  {func(o *options) { o.tag = "" }, "index.json", "are required"},
		"a source without code":   {func(o *options) { o.source = "testdata" }, "index.json", "no Go files"},
		"a folder of other files": {func(*options) {}, "notes.txt", "notes.txt is no part of an OCI layout"},
	}
	for name, tc := range tests {
		t.Run(name, func(t *testing.T) {
			o := tinyOptions(t, "linux/"+runtime.GOARCH)
			o.output = t.TempDir()
			file := filepath.Join(o.output, tc.file)
			if err := os.WriteFile(file, []byte("earlier"), 0o644); err != nil {
				t.Fatal(err)
			}
			tc.change(&o)
			if _, err := build(o); err == nil || !strings.Contains(err.Error(), tc.want) {
				t.Errorf("got error %v, want %q", err, tc.want)
			}
			if content, err := os.ReadFile(file); string(content) != "earlier" {
				t.Errorf("%s is now %q: %v", tc.file, content, err)
			}
		})
	}
}

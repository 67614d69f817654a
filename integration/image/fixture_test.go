package main

import (
	"archive/tar"
	"errors"
	"io"
	"os"
	"path"
	"path/filepath"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
)

const repository = "../.."

// must is for calls that fail only if the test itself is broken, or the layout unreadable.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func readRepositoryFile(name string) string {
	return string(must(os.ReadFile(filepath.Join(repository, name))))
}

func tinyOptions(t *testing.T, platforms string) options {
	return options{source: "testdata/tiny", platforms: platforms, tag: "1.2.3", output: filepath.Join(t.TempDir(), "image")}
}

// readLayout returns the tag and the index of a layout's only entry.
func readLayout(t *testing.T, dir string) (string, v1.ImageIndex) {
	t.Helper()
	root := must(layout.ImageIndexFromPath(dir))
	entries := must(root.IndexManifest()).Manifests
	if len(entries) != 1 {
		t.Fatalf("the layout has %d entries, want 1", len(entries))
	}
	return entries[0].Annotations["org.opencontainers.image.ref.name"], must(root.ImageIndex(entries[0].Digest))
}

// unpack writes an image's files to a new folder, and also returns their headers by path.
func unpack(t *testing.T, image v1.Image) (string, map[string]*tar.Header) {
	t.Helper()
	dir, headers := t.TempDir(), map[string]*tar.Header{}
	files := mutate.Extract(image)
	defer files.Close()
	for archive := tar.NewReader(files); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return dir, headers
		}
		name := path.Join("/", must(header, err).Name)
		headers[name] = header
		if header.Typeflag != tar.TypeReg {
			continue
		}
		target := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(target), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(target, must(io.ReadAll(archive)), header.FileInfo().Mode()); err != nil {
			t.Fatal(err)
		}
	}
}

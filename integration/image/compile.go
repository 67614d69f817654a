package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	v1 "github.com/google/go-containerregistry/pkg/v1"
)

// buildFlags are also the Dockerfile's and the Makefile's, so all share a build cache.
var buildFlags = []string{"-trimpath", "-ldflags=-s -w"}

// compile returns a static binary of the main package in source.
func compile(source string, platform v1.Platform) ([]byte, error) {
	dir, err := os.MkdirTemp("", "holdfast-image-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	binary := filepath.Join(dir, "binary")

	cmd := exec.Command("go", append([]string{"build", "-o", binary}, buildFlags...)...)
	cmd.Dir = source
	// Pinning the instruction sets keeps a developer's own settings out of the image.
	cmd.Env = append(cmd.Environ(), "CGO_ENABLED=0", "GOOS="+platform.OS, "GOARCH="+platform.Architecture, "GOAMD64=v1", "GOARM64=v8.0")
	if output, err := cmd.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("compiling %s for %s: %w\n%s", source, platform, err, output)
	}
	return os.ReadFile(binary)
}

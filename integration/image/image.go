package main

import (
	"archive/tar"
	"bytes"
	"io"
	"path"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// The Dockerfile and the chart say the same, and tests compare them.
const (
	user             = "65532:65532"
	binaryPath       = "/holdfast"
	certificatesPath = "/etc/ssl/certs/ca-certificates.crt"
)

// newImage gives the certificates a layer of their own, which every platform and most versions share.
func newImage(platform v1.Platform, certificates, binary []byte) (v1.Image, error) {
	certificatesLayer, err := newLayer(certificatesPath, 0o644, certificates)
	if err != nil {
		return nil, err
	}
	binaryLayer, err := newLayer(binaryPath, 0o755, binary)
	if err != nil {
		return nil, err
	}
	base := mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON)
	image, err := mutate.ConfigFile(base, &v1.ConfigFile{
		OS:           platform.OS,
		Architecture: platform.Architecture,
		RootFS:       v1.RootFS{Type: "layers"},
		Config:       v1.Config{User: user, Entrypoint: []string{binaryPath}},
	})
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(image, certificatesLayer, binaryLayer)
}

// newLayer holds one file and the folders above it. All belong to root and
// carry no time, so that the same content always gives the same layer.
func newLayer(file string, mode int64, content []byte) (v1.Layer, error) {
	name := strings.TrimPrefix(file, "/")
	headers := []*tar.Header{{Typeflag: tar.TypeReg, Name: name, Mode: mode, Size: int64(len(content))}}
	for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
		headers = append([]*tar.Header{{Typeflag: tar.TypeDir, Name: dir + "/", Mode: 0o755}}, headers...)
	}

	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	for _, header := range headers {
		if err := w.WriteHeader(header); err != nil {
			return nil, err
		}
	}
	if _, err := w.Write(content); err != nil {
		return nil, err
	}
	if err := w.Close(); err != nil {
		return nil, err
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(archive.Bytes())), nil }
	return tarball.LayerFromOpener(open, tarball.WithMediaType(types.OCILayer), tarball.WithCompressedCaching)
}

// Command image builds holdfast's container image as an OCI layout. It needs no
// container engine and no base image. It is a module of its own, so that those
// who import holdfast do not inherit its dependencies.
package main

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"golang.org/x/crypto/x509roots/fallback/bundle"
)

type options struct {
	source    string
	platforms string
	tag       string
	output    string
}

func main() {
	var o options
	flag.StringVar(&o.source, "source", "", "folder of the main package")
	flag.StringVar(&o.platforms, "platforms", "", "platforms, separated by commas, such as linux/amd64,linux/arm64")
	flag.StringVar(&o.tag, "tag", "", "name of the image within the layout")
	flag.StringVar(&o.output, "output", "", "folder to write the OCI layout to")
	flag.Parse()
	log.SetFlags(0)

	digest, err := build(o)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s:%s@%s\n", o.output, o.tag, digest)
}

// build writes the layout, and returns the digest that a registry will give the image.
func build(o options) (v1.Hash, error) {
	if o.source == "" || o.tag == "" || o.output == "" {
		return v1.Hash{}, errors.New("-source, -tag and -output are required")
	}
	platforms, err := parsePlatforms(o.platforms)
	if err != nil {
		return v1.Hash{}, err
	}
	if err := checkReplaceable(o.output); err != nil {
		return v1.Hash{}, err
	}
	certificates, err := encodeRoots(bundle.Roots())
	if err != nil {
		return v1.Hash{}, err
	}

	var images []v1.Image
	for _, platform := range platforms {
		fmt.Fprintln(os.Stderr, "Building for", platform)
		binary, err := compile(o.source, platform)
		if err != nil {
			return v1.Hash{}, err
		}
		image, err := newImage(platform, certificates, binary)
		if err != nil {
			return v1.Hash{}, fmt.Errorf("assembling the image for %s: %w", platform, err)
		}
		images = append(images, image)
	}
	return writeLayout(o.output, o.tag, images)
}

// parsePlatforms sorts its result, so that the order given does not change the digest.
func parsePlatforms(list string) ([]v1.Platform, error) {
	names := strings.Fields(strings.ReplaceAll(list, ",", " "))
	if len(names) == 0 {
		return nil, errors.New("-platforms names no platform")
	}
	slices.Sort(names)
	var platforms []v1.Platform
	for _, name := range slices.Compact(names) {
		if name != "linux/amd64" && name != "linux/arm64" {
			return nil, fmt.Errorf("platform %q is not supported: use linux/amd64 or linux/arm64", name)
		}
		system, architecture, _ := strings.Cut(name, "/")
		platforms = append(platforms, v1.Platform{OS: system, Architecture: architecture})
	}
	return platforms, nil
}

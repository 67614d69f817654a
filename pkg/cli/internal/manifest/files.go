// Package manifest finds out which objects the files of -f name. It keeps nothing else of a
// file and quotes nothing else in a message, since a manifest can hold a Secret's data.
package manifest

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/holdfast-operator/holdfast/pkg/cli/internal/screen"
	"github.com/holdfast-operator/holdfast/pkg/hold"
)

const maxFileMiB = 64

// Extensions are those of the files that are read from a folder.
var Extensions = []string{"yaml", "yml", "json"}

// Entry is an object as a manifest names it.
type Entry struct {
	hold.Ref
	Labels labels.Set
	// Source is the file, and the place in it.
	Source string
}

// Contents is what some files hold.
type Contents struct {
	Entries []Entry
	// Limits are sentences on valid input that was left out, and Failures on input that is wrong.
	Limits, Failures []string
}

// Read reads files and folders in the order given. The path "-" is stdin.
func Read(paths []string, recursive bool, stdin io.Reader) Contents {
	var c Contents
	for _, path := range paths {
		if path == "-" {
			c.stream("standard input", stdin)
		} else if strings.Contains(path, "://") {
			// The URL is not repeated, since it can hold a token.
			c.fail("-f takes no URL; download the file, or pipe it to -f -")
		} else if info, err := os.Stat(path); err == nil && info.IsDir() {
			c.folder(path, recursive)
		} else {
			c.file(path)
		}
	}
	return c
}

func (c *Contents) folder(path string, recursive bool) {
	entries, err := os.ReadDir(path)
	if err != nil {
		c.unreadable(path, err)
		return
	}
	files, skipped := 0, 0
	for _, entry := range entries {
		name, inner := entry.Name(), filepath.Join(path, entry.Name())
		switch {
		case entry.IsDir() && recursive:
			c.folder(inner, true)
		case entry.IsDir() && !strings.HasPrefix(name, "."):
			skipped++
		case !entry.IsDir() && (isKustomization(name) || slices.Contains(Extensions, strings.ToLower(strings.TrimPrefix(filepath.Ext(name), ".")))):
			files++
			c.file(inner)
		}
	}
	if skipped > 0 && files == 0 {
		c.fail("%s has folders but no manifest of its own; add -R to read them", path)
	} else if skipped > 0 {
		c.Limits = append(c.Limits, fmt.Sprintf("Without -R, the folders in %s were not read.", path))
	}
}

func (c *Contents) file(path string) {
	file, err := os.Open(path)
	if err != nil {
		c.unreadable(path, err)
		return
	}
	defer file.Close()
	if isKustomization(filepath.Base(path)) {
		c.fail("%s can change the names and namespaces in other files; pipe `kubectl kustomize %s` to -f - instead", path, screen.Quote(filepath.Dir(path)))
		return
	}
	c.stream(path, file)
}

func isKustomization(name string) bool {
	return name == "kustomization.yaml" || name == "kustomization.yml" || name == "Kustomization"
}

func (c *Contents) stream(source string, r io.Reader) {
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(r, unicode.BOMOverride(unicode.UTF8.NewDecoder())), maxFileMiB<<20+1))
	switch {
	case err != nil:
		c.unreadable(source, err)
	case len(data) > maxFileMiB<<20:
		c.fail("%s is larger than %d MiB", source, maxFileMiB)
	case slices.Contains(data, 0):
		c.fail("%s is not text in UTF-8, or in UTF-16 with a byte order mark", source)
	default:
		c.decode(source, data)
	}
}

func (c *Contents) unreadable(path string, err error) {
	if withPath, ok := errors.AsType[*fs.PathError](err); ok {
		err = withPath.Err
	}
	c.fail("cannot read %s: %v", path, err)
}

func (c *Contents) fail(format string, args ...any) {
	c.Failures = append(c.Failures, fmt.Sprintf(format, args...))
}

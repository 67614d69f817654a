package screen

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/giantswarm/microerror"
	"sigs.k8s.io/yaml"
)

// IsDocument reports whether a format is one that Document writes.
func IsDocument(format string) bool { return format == "json" || format == "yaml" }

// Document writes a document in the format "json" or "yaml".
func Document(w io.Writer, format string, document any) error {
	if format == "yaml" {
		return YAML(w, document)
	}
	return JSON(w, document)
}

// YAML writes what JSON would, as YAML.
func YAML(w io.Writer, document any) error {
	var cleaned bytes.Buffer
	if err := JSON(&cleaned, document); err != nil {
		return microerror.Mask(err)
	}
	// JSON leaves these two characters as they are, and a YAML parser takes them only escaped.
	escaped := strings.NewReplacer("\ufffe", `\ufffe`, "\uffff", `\uffff`).Replace(cleaned.String())
	encoded, err := yaml.JSONToYAML([]byte(escaped))
	if err != nil {
		return microerror.Mask(err)
	}
	_, err = w.Write(encoded)
	return microerror.Mask(err)
}

var jsonString = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)

// JSON writes a document with every string cleaned. Escaping would not do,
// since `jq -r` undoes it.
func JSON(w io.Writer, document any) error {
	encoded, err := json.MarshalIndent(document, "", "  ")
	if err != nil {
		return microerror.Mask(err)
	}
	encoded = jsonString.ReplaceAllFunc(encoded, func(quoted []byte) []byte {
		var text string
		_ = json.Unmarshal(quoted, &text) // it was encoded just above
		var cleaned bytes.Buffer
		encoder := json.NewEncoder(&cleaned)
		encoder.SetEscapeHTML(false)
		_ = encoder.Encode(Clean(text)) // a string always encodes
		return bytes.TrimSpace(cleaned.Bytes())
	})
	_, err = fmt.Fprintf(w, "%s\n", encoded)
	return microerror.Mask(err)
}

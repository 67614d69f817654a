package manifest

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	yamlv3 "go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"

	"github.com/holdfast-operator/holdfast/pkg/hold"
)

// document is all that is decoded of a manifest.
type document struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Metadata   struct {
		Name         string         `json:"name"`
		GenerateName string         `json:"generateName"`
		Namespace    string         `json:"namespace"`
		Labels       map[string]any `json:"labels"`
	} `json:"metadata"`
	Items json.RawMessage `json:"items"`
}

// decode reads JSON values one after another, or else YAML documents.
func (c *Contents) decode(source string, data []byte) {
	var values []json.RawMessage
	for decoder := json.NewDecoder(bytes.NewReader(data)); ; {
		var value json.RawMessage
		if err := decoder.Decode(&value); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			c.decodeYAML(source, data)
			return
		}
		values = append(values, value)
	}
	for i, value := range values {
		place := source
		if len(values) > 1 {
			place = fmt.Sprintf("%s, document %d", source, i+1)
		}
		c.add(place, value, document{})
	}
}

var (
	lineEnds  = regexp.MustCompile(`\r\n?`)
	errorLine = regexp.MustCompile(`^yaml: line (\d+):`)
)

func (c *Contents) decodeYAML(source string, data []byte) {
	reader := utilyaml.NewYAMLReader(bufio.NewReader(bytes.NewReader(lineEnds.ReplaceAll(data, []byte("\n")))))
	for line := 1; ; {
		text, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return
		} else if err != nil {
			c.fail("%s: nothing from line %d on was read, because text follows a --- on its line", source, line)
			return
		}
		c.addYAML(source, line, text)
		line += bytes.Count(text, []byte("\n")) + 1 // the reader drops the --- that ends a document
	}
}

func (c *Contents) addYAML(source string, line int, text []byte) {
	place := fmt.Sprintf("%s, line %d", source, line)
	value, err := yaml.YAMLToJSON(text)
	if err != nil {
		// The parser's message can quote a value, so only its line number is passed on.
		if match := errorLine.FindStringSubmatch(err.Error()); match != nil {
			offset, _ := strconv.Atoi(match[1]) // it is all digits
			line += offset - 1
		}
		c.fail("%s is not valid YAML or JSON near line %d", source, line)
		return
	}
	if utilyaml.IsJSONBuffer(value) && !isOneObject(text) {
		c.fail("%s: the document has a top-level key twice, or text after its end; is a --- missing?", place)
		return
	}
	c.add(place, value, document{})
}

// isOneObject catches two objects with no --- between them, of which YAMLToJSON would silently drop one.
func isOneObject(text []byte) bool {
	decoder := yamlv3.NewDecoder(bytes.NewReader(text))
	var top map[string]yamlv3.Node
	return decoder.Decode(&top) == nil && errors.Is(decoder.Decode(&top), io.EOF)
}

// add takes one object or list. The items of a list such as a PodList get their kind from implied.
func (c *Contents) add(place string, value []byte, implied document) {
	if text := string(value); text == "null" || text == "{}" {
		return
	}
	var d document
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](json.Unmarshal(value, &d)); ok {
		if wrong.Field == "" {
			c.fail("%s: this is no Kubernetes object", place)
		} else {
			c.fail("%s: %s has the wrong type; a name such as 123 or no needs quotes", place, wrong.Field)
		}
		return
	}
	d.APIVersion, d.Kind = cmp.Or(d.APIVersion, implied.APIVersion), cmp.Or(d.Kind, implied.Kind)
	version, err := schema.ParseGroupVersion(d.APIVersion)

	switch {
	case strings.HasSuffix(d.Kind, "List") && d.Metadata.Name == "":
		c.addItems(place, d)
	case d.Kind == "" || version.Version == "" || err != nil:
		c.fail("%s: this is no Kubernetes object, since it lacks a kind or a valid apiVersion", place)
	case version.Group == "kustomize.config.k8s.io":
		c.fail("%s: this is input for kustomize; pipe the output of `kubectl kustomize` to -f - instead", place)
	case d.Metadata.Name == "" && d.Metadata.GenerateName != "":
		c.Limits = append(c.Limits, fmt.Sprintf("The %s in %s has only a generateName, so it is unknown which objects were made from it.", d.Kind, place))
	case d.Metadata.Name == "":
		c.fail("%s: the %s has no name", place, d.Kind)
	default:
		entry := Entry{Ref: hold.Ref{APIVersion: d.APIVersion, Kind: d.Kind, Namespace: d.Metadata.Namespace, Name: d.Metadata.Name}, Labels: labels.Set{}, Source: place}
		for key, label := range d.Metadata.Labels {
			entry.Labels[key] = fmt.Sprint(label)
		}
		c.Entries = append(c.Entries, entry)
	}
}

func (c *Contents) addItems(place string, list document) {
	var items []json.RawMessage
	if list.Items != nil && json.Unmarshal(list.Items, &items) != nil {
		c.fail("%s: the items of the %s are no list", place, list.Kind)
	}
	var implied document
	if list.Kind != "List" {
		implied = document{APIVersion: list.APIVersion, Kind: strings.TrimSuffix(list.Kind, "List")}
	}
	for i, item := range items {
		c.add(fmt.Sprintf("%s, item %d", place, i+1), item, implied)
	}
}

package awssim

import (
	"bytes"
	"compress/flate"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"
)

const maxTemplateBytes = 51200

type template struct {
	Version     any                   `yaml:"AWSTemplateFormatVersion" json:"AWSTemplateFormatVersion"`
	Description string                `yaml:"Description"`
	Metadata    any                   `yaml:"Metadata"`
	Resources   map[string]definition `yaml:"Resources"`
	Outputs     map[string]struct {
		Description string `yaml:"Description"`
		Value       any    `yaml:"Value"`
	} `yaml:"Outputs"`

	body  string
	order []string            // dependencies first
	needs map[string][]string // by logical id
	// digest leaves out the description and metadata, which alone make no update.
	digest [sha256.Size]byte
}

type definition struct {
	Type                Kind           `yaml:"Type"`
	Properties          map[string]any `yaml:"Properties"`
	DependsOn           any            `yaml:"DependsOn"`
	DeletionPolicy      string         `yaml:"DeletionPolicy"`
	UpdateReplacePolicy string         `yaml:"UpdateReplacePolicy"`
	Metadata            any            `yaml:"Metadata"`
}

var (
	logicalIDPattern = regexp.MustCompile(`^[A-Za-z0-9]{1,255}$`)
	subPattern       = regexp.MustCompile(`\$\{[^}]*\}`)
	pseudoParameters = []string{"AWS::AccountId", "AWS::Partition", "AWS::Region", "AWS::StackId", "AWS::StackName", "AWS::URLSuffix"}
)

func parseTemplate(body string) (*template, *refusal) {
	if len(body) > maxTemplateBytes {
		return nil, unsatisfied("templateBody", "Member must have length less than or equal to 51200")
	}
	t := &template{body: body, needs: map[string][]string{}}
	if err := t.decode(); err != nil {
		return nil, invalid("Template format error: %v", err)
	}
	if len(t.Resources) == 0 {
		return nil, invalid("Template format error: At least one Resources member must be defined.")
	}
	for _, id := range slices.Sorted(maps.Keys(t.Resources)) {
		if err := t.visit(id, nil); err != nil {
			return nil, err
		}
	}
	for name, output := range t.Outputs {
		if output.Value == nil || !logicalIDPattern.MatchString(name) {
			return nil, invalid("Template format error: Output %s must be alphanumeric and contain a Value", name)
		}
		if _, err := t.references(output.Value, "Outputs"); err != nil {
			return nil, err
		}
	}
	canonical, err := json.Marshal([]any{t.Resources, t.Outputs})
	if err != nil {
		return nil, invalid("Template format error: %v", err)
	}
	t.digest = sha256.Sum256(canonical)
	return t, nil
}

func (t *template) decode() error {
	if strings.HasPrefix(strings.TrimSpace(t.body), "{") {
		d := json.NewDecoder(strings.NewReader(t.body))
		d.DisallowUnknownFields()
		d.UseNumber()
		return d.Decode(t)
	}
	d := yaml.NewDecoder(strings.NewReader(t.body))
	d.KnownFields(true)
	return d.Decode(t)
}

// visit checks a resource and puts it in order, after those that it needs.
func (t *template) visit(id string, path []string) *refusal {
	if slices.Contains(path, id) {
		return invalid("Circular dependency between resources: %v", path)
	}
	if _, done := t.needs[id]; done {
		return nil
	}
	d := t.Resources[id]
	if !logicalIDPattern.MatchString(id) {
		return invalid("Template format error: Resource name %s is non alphanumeric.", id)
	}
	if _, known := resourceTypes[d.Type]; !known {
		return invalid("Template format error: Unrecognized resource types: [%s]", d.Type)
	}
	dependsOn := each(texts(d.DependsOn), func(id string) any { return map[string]any{"Ref": id} })
	needs, err := t.references([]any{d.Properties, dependsOn}, "Resources")
	if err != nil {
		return err
	}
	for _, needed := range needs {
		if err := t.visit(needed, append(path, id)); err != nil {
			return err
		}
	}
	t.needs[id] = needs
	t.order = append(t.order, id)
	return nil
}

// references lists the resources that a value names, and refuses dangling ones.
func (t *template) references(value any, block string) (ids []string, err *refusal) {
	evaluate(value, func(id, attribute string) any {
		d, found := t.Resources[id]
		switch {
		case slices.Contains(pseudoParameters, id):
		case strings.HasPrefix(id, "Fn::"):
			err = invalid("Template Error: Encountered unsupported or malformed function: %s", id)
		case !found:
			err = invalid("Template format error: Unresolved resource dependencies [%s] in the %s block of the template", id, block)
		case attribute != "" && !slices.Contains(resourceTypes[d.Type].attributes, attribute):
			err = invalid("Template error: resource %s does not support attribute type %s in Fn::GetAtt", id, attribute)
		default:
			ids = append(ids, id)
		}
		return ""
	})
	slices.Sort(ids)
	return slices.Compact(ids), err
}

// evaluate replaces the intrinsic functions in a value. One that it cannot
// apply is looked up under its own name.
func evaluate(value any, lookup func(id, attribute string) any) any {
	switch v := value.(type) {
	case []any:
		return each(v, func(element any) any { return evaluate(element, lookup) })
	case map[string]any:
		out := make(map[string]any, len(v))
		for key, element := range v {
			if len(v) == 1 && (key == "Ref" || strings.HasPrefix(key, "Fn::")) {
				return apply(key, evaluate(element, lookup), lookup)
			}
			out[key] = evaluate(element, lookup)
		}
		return out
	}
	return value
}

func apply(function string, argument any, lookup func(id, attribute string) any) any {
	args := list(argument)
	switch {
	case function == "Ref":
		return lookup(text(argument), "")
	case function == "Fn::GetAtt":
		if id, attribute, ok := strings.Cut(strings.Join(texts(argument), "."), "."); ok {
			return lookup(id, attribute)
		}
	case function == "Fn::Join" && len(args) == 2:
		return strings.Join(texts(args[1]), text(args[0]))
	case function == "Fn::Split" && len(args) == 2:
		return each(strings.Split(text(args[1]), text(args[0])), func(s string) any { return s })
	case function == "Fn::Sub" && len(args) > 0:
		variables, _ := args[len(args)-1].(map[string]any)
		return subPattern.ReplaceAllStringFunc(text(args[0]), func(match string) string {
			name := match[2 : len(match)-1]
			if literal, ok := strings.CutPrefix(name, "!"); ok {
				return "${" + literal + "}"
			}
			if value, ok := variables[name]; ok {
				return text(value)
			}
			id, attribute, _ := strings.Cut(name, ".")
			return text(lookup(id, attribute))
		})
	}
	return lookup(function, "")
}

func text(value any) string {
	switch v := value.(type) {
	case nil:
		return ""
	case string:
		return v
	}
	return fmt.Sprint(value)
}

func list(value any) []any {
	if elements, ok := value.([]any); ok || value == nil {
		return elements
	}
	return []any{value}
}

func texts(value any) []string { return each(list(value), text) }

func number(value any) int64 {
	n, _ := strconv.ParseInt(text(value), 10, 64) // absent counts as zero
	return n
}

var compressors = sync.Pool{New: func() any {
	w, _ := flate.NewWriter(nil, flate.BestSpeed) // fails only on a bad level
	return w
}}

// packed is a compressed template. Bodies would otherwise be most of a fleet's memory.
type packed string

func pack(body string) packed {
	var b bytes.Buffer
	w := compressors.Get().(*flate.Writer)
	defer compressors.Put(w)
	w.Reset(&b)
	_, _ = io.WriteString(w, body) // a Buffer cannot fail
	_ = w.Close()
	return packed(b.String())
}

func (p packed) String() string {
	body, _ := io.ReadAll(flate.NewReader(strings.NewReader(string(p)))) // pack wrote it
	return string(body)
}

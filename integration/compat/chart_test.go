package compat

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/holdfast-operator/holdfast/integration/e2e"
)

func TestChartValuesAndCRDs(t *testing.T) {
	baseline, current := versions(t)
	requireNothingGone(t, chartOf(t, baseline.Chart), chartOf(t, current.Chart))
}

// schema is the part of JSON Schema that the chart's values and the CRDs have in common.
type schema struct {
	// Type is a name or a list of names.
	Type        any
	Enum        []any
	Items       *schema
	Properties  map[string]schema
	Definitions map[string]schema
	Ref         string `json:"$ref"`
}

type crd struct {
	Metadata struct{ Name string }
	Spec     struct {
		Scope    string
		Names    struct{ ShortNames, Categories []string }
		Versions []struct {
			Name   string
			Served bool
			Schema struct{ OpenAPIV3Schema schema }
		}
	}
}

func chartOf(t *testing.T, chart string) surface {
	t.Helper()
	s := newSurface()
	s.addFields("default in values", decode[map[string]any](t, filepath.Join(chart, "values.yaml")))
	values := decode[schema](t, filepath.Join(chart, "values.schema.json"))
	s.addSchema("values", values, values.Definitions)

	files, err := filepath.Glob(filepath.Join(chart, "crds", "*.yaml"))
	e2e.Must(t, err)
	for _, file := range files {
		s.addCRD(decode[crd](t, file))
	}
	return s
}

func (s surface) addCRD(c crd) {
	name := "CRD " + c.Metadata.Name
	s.addf("%s is %s", name, c.Spec.Scope)
	for _, other := range append(c.Spec.Names.ShortNames, c.Spec.Names.Categories...) {
		s.addf("%s answers to %s", name, other)
	}
	for _, v := range c.Spec.Versions {
		if v.Served {
			s.addSchema(name+" "+v.Name, v.Schema.OpenAPIV3Schema, nil)
		}
	}
}

func (s surface) addSchema(path string, field schema, definitions map[string]schema) {
	if name, ok := strings.CutPrefix(field.Ref, "#/definitions/"); ok {
		field = definitions[name]
	}
	s.Insert(path)
	switch types := field.Type.(type) {
	case string:
		s.addf("%s: %s", path, types)
	case []any:
		for _, name := range types {
			s.addf("%s: %s", path, name)
		}
	}
	for _, value := range field.Enum {
		s.addf("%s = %v", path, value)
	}
	if field.Items != nil {
		s.addSchema(path+"[]", *field.Items, definitions)
	}
	for name, property := range field.Properties {
		s.addSchema(path+"."+name, property, definitions)
	}
}

func decode[T any](t *testing.T, file string) (document T) {
	t.Helper()
	content, err := os.ReadFile(file)
	e2e.Must(t, err)
	e2e.Must(t, yaml.Unmarshal(content, &document))
	return document
}

// Command generate writes the settings page and the chart's schema from the
// flags, so that the three cannot drift apart. Run it from the repository's root.
package main

import (
	"bytes"
	"embed"
	"encoding/json"
	"errors"
	"log"
	"os"
	"slices"
	"strings"
	"text/template"

	"github.com/spf13/pflag"

	"github.com/holdfast-operator/holdfast/flag"
)

//go:embed *.tmpl
var templates embed.FS

// chartOwned are the settings that the rest of the chart depends on.
var chartOwned = []string{"namespace", "listen-address", "webhook-address", "webhook-name", "kubeconfig"}

type row struct{ Name, Type, Default, Usage string }

type property struct {
	Type        []string  `json:"type"`
	Items       *property `json:"items,omitempty"`
	MinLength   int       `json:"minLength,omitempty"`
	Description string    `json:"description,omitempty"`
}

// A number may be quoted. A switch may not, since templates take "false" for true.
var jsonTypes = map[string][]string{
	"string": {"string"}, "duration": {"string"}, "bool": {"boolean"},
	"int": {"integer", "string"}, "float64": {"number", "string"}, "stringSlice": {"array"},
}

func main() {
	flags := pflag.NewFlagSet("daemon", pflag.ContinueOnError)
	new(flag.Daemon).Register(flags)

	var rows []row
	settings := map[string]property{}
	flags.VisitAll(func(f *pflag.Flag) {
		kind := f.Value.Type()
		if jsonTypes[kind] == nil {
			log.Fatalf("--%s has type %s, for which there is no schema", f.Name, kind)
		}
		rows = append(rows, row{f.Name, strings.NewReplacer("stringSlice", "list", "float64", "number").Replace(kind), strings.Trim(f.DefValue, "[]"), f.Usage})

		if slices.Contains(chartOwned, f.Name) || slices.Contains([]string{"chains", "release", "config"}, f.Name) {
			return
		}
		p := property{Type: jsonTypes[kind], Description: f.Usage}
		if kind == "stringSlice" {
			p.Items = &property{Type: jsonTypes["string"]}
		}
		if f.Name == "selector" {
			p.MinLength = 1 // Helm reads an unquoted !canary as "", which would select everything
		}
		settings[f.Name] = p
	})

	chainsJSON, chainsErr := json.Marshal(flag.ChainNames)
	settingsJSON, settingsErr := json.MarshalIndent(settings, "    ", "  ")
	data := struct {
		Flags                        []row
		ChartOwned, Chains, Settings string
	}{rows, "`" + strings.Join(chartOwned, "`, `") + "`", string(chainsJSON), string(settingsJSON)}

	problems := []error{chainsErr, settingsErr}
	for name, path := range map[string]string{"settings.md.tmpl": "docs/settings.md", "values.schema.json.tmpl": "helm/holdfast/values.schema.json"} {
		var out bytes.Buffer
		problems = append(problems, template.Must(template.ParseFS(templates, name)).Execute(&out, data), os.WriteFile(path, out.Bytes(), 0o644))
	}
	if err := errors.Join(problems...); err != nil {
		log.Fatal(err)
	}
}

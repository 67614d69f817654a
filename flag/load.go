package flag

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	"go.yaml.in/yaml/v3"
)

const (
	configFlag = "config"
	envPrefix  = "HOLDFAST_"
)

// Kubernetes gives each pod such variables for a Service whose name starts with "holdfast".
var serviceLink = regexp.MustCompile(`_(SERVICE_HOST|SERVICE_PORT(_\w+)?|PORT(_\d+_\w+)?)$`)

// EnvName is the variable that stands for a flag.
func EnvName(flag string) string {
	return envPrefix + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

// Load completes parsed flags from the environment, then from the config file,
// and validates the result. All three go through the flag's own parser, as text,
// so that they agree and an unquoted 20.10 stays 20.10.
func (d *Daemon) Load(fs *pflag.FlagSet, environ []string) error {
	if err := loadEnv(fs, environ); err != nil {
		return err
	}
	if d.Config != "" {
		if err := loadFile(fs, d.Config); err != nil {
			return fmt.Errorf("config file %s: %w", d.Config, err)
		}
	}
	return d.validate()
}

// loadEnv refuses a name that it does not know: ignoring a misspelt
// HOLDFAST_TCCP_KEEP_VOLUMES would cost the volumes.
func loadEnv(fs *pflag.FlagSet, environ []string) error {
	var problems []error
	for _, entry := range environ {
		variable, value, _ := strings.Cut(entry, "=")
		suffix, ours := strings.CutPrefix(variable, envPrefix)
		name := strings.ToLower(strings.ReplaceAll(suffix, "_", "-"))
		if !ours || fs.Lookup(name) == nil && serviceLink.MatchString(variable) {
			continue
		}
		if err := setIfUnset(fs, name, value); err != nil {
			problems = append(problems, fmt.Errorf("variable %s: %w", variable, err))
		}
	}
	return errors.Join(problems...)
}

func loadFile(fs *pflag.FlagSet, path string) error {
	content, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	var problems []error
	seen := map[string]bool{}
	for documents := yaml.NewDecoder(bytes.NewReader(content)); ; {
		var settings map[string]yaml.Node
		if err := documents.Decode(&settings); errors.Is(err, io.EOF) {
			return errors.Join(problems...)
		} else if err != nil {
			return fmt.Errorf("want lines of the form \"name: value\": %w", err)
		}
		for _, key := range slices.Sorted(maps.Keys(settings)) {
			node := settings[key]
			text, err := textOf(fs.Lookup(key), &node)
			switch {
			case seen[key]:
				err = errors.New("given twice")
			case key == configFlag:
				err = errors.New("a config file cannot name another")
			case err == nil:
				err = setIfUnset(fs, key, text)
			}
			if seen[key] = true; err != nil {
				problems = append(problems, fmt.Errorf("line %d: key %q: %w", node.Line, key, err))
			}
		}
	}
}

// textOf gives a YAML value as it would be typed after the flag.
func textOf(f *pflag.Flag, node *yaml.Node) (string, error) {
	if f == nil {
		return "", errUnknown
	}
	if !strings.HasPrefix(node.ShortTag(), "!!") { // as in the selector !canary
		return "", fmt.Errorf("YAML reads %s as a tag; put the value in quotes", node.Tag)
	}
	if _, isList := f.Value.(pflag.SliceValue); isList && node.Kind == yaml.SequenceNode {
		var entries []string
		err := node.Decode(&entries)
		// The last comma makes [] a list of nothing, rather than a value that was not given.
		return strings.Join(entries, ",") + ",", err
	}
	var on bool
	if f.Value.Type() == "bool" && node.Tag != "!!null" && node.Decode(&on) == nil { // YAML also has yes, no, on and off
		return fmt.Sprint(on), nil
	}
	var text string
	if node.Decode(&text) != nil {
		return "", errors.New("want a single value")
	}
	return text, nil
}

var errUnknown = errors.New("no such setting; `holdfast daemon --help` lists them")

// setIfUnset takes an empty value for none, as templates leave them.
func setIfUnset(fs *pflag.FlagSet, name, value string) error {
	f := fs.Lookup(name)
	if f == nil || name == "help" {
		return errUnknown
	}
	if value = strings.TrimSpace(value); f.Changed || value == "" {
		return nil
	}
	if _, isList := f.Value.(pflag.SliceValue); isList {
		value = strings.ReplaceAll(value, "\n", ",") // the flag's parser stops at the first line
	}
	return fs.Set(name, value)
}

package flag_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/spf13/pflag"

	"github.com/holdfast-operator/holdfast/flag"
)

type input struct {
	args, env []string
	file      string
}

func (in input) load(t *testing.T) (flag.Daemon, error) {
	t.Helper()
	if in.file != "" {
		path := filepath.Join(t.TempDir(), "config.yaml")
		if err := os.WriteFile(path, []byte(in.file), 0o600); err != nil {
			t.Fatal(err)
		}
		in.env = append(in.env, "HOLDFAST_CONFIG="+path)
	}
	var settings flag.Daemon
	fs := pflag.NewFlagSet("daemon", pflag.ContinueOnError)
	settings.Register(fs)
	if err := fs.Parse(in.args); err != nil {
		return settings, err
	}
	err := settings.Load(fs, in.env)
	settings.Config = ""
	return settings, err
}

func TestEverySpellingGivesTheSameSettings(t *testing.T) {
	want, err := input{args: []string{"--chains=tccp,cleanup", "--release=20.10", "--workers=8", "--selector=a=1,b=2"}}.load(t)
	if err != nil || want.Release != "20.10" || want.Workers != 8 || len(want.Chains) != 2 {
		t.Fatalf("flags gave %+v, %v", want, err)
	}

	const file = "chains: [tccp, cleanup]\nrelease: 20.10\nworkers: 8\nselector: a=1,b=2\n"
	for title, in := range map[string]input{
		"variables":               {env: []string{"HOLDFAST_CHAINS=tccp,cleanup", "HOLDFAST_RELEASE=20.10\n", "HOLDFAST_WORKERS=8", "HOLDFAST_SELECTOR=a=1,b=2"}},
		"a file":                  {file: file},
		"a file saved on Windows": {file: "\ufeff" + strings.ReplaceAll(file, "\n", "\r\n")},
		"a file with markers":     {file: "---\n# holdfast\n" + file + "log-level:\n---\n"},
		"a file of two documents": {file: strings.Replace(file, "workers", "---\nworkers", 1)},
		"JSON":                    {file: `{"chains": "tccp, cleanup", "release": 20.10, "workers": "8", "selector": "b = 2, a = 1"}`},
		"a list on several lines": {file: strings.Replace(file, "[tccp, cleanup]", "|\n  tccp,\n  cleanup", 1)},
		"a variable's lines":      {env: []string{"HOLDFAST_CHAINS=tccp\r\ncleanup"}, file: file},
		"loose typing":            {args: []string{"--chains=TCCP, cleanup,", "--chains=tccp", "--log-level=INFO"}, file: file},
		"flags over variables":    {args: []string{"--workers=8"}, env: []string{"HOLDFAST_WORKERS=9"}, file: file},
		"variables over the file": {env: []string{"HOLDFAST_WORKERS=8"}, file: strings.Replace(file, "8", "9", 1)},
		"a Service's variables":   {env: []string{"HOLDFAST_SERVICE_HOST=x", "HOLDFAST_20_PORT=x", "HOLDFAST_PORT_8080_TCP_ADDR=x", "HOLDFAST_SERVICE_PORT_HTTP=1"}, file: file},
	} {
		t.Run(title, func(t *testing.T) {
			got, err := in.load(t)
			if err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(want, got); diff != "" {
				t.Errorf("settings (-want +got):\n%s", diff)
			}
		})
	}
}

func TestAReleaseStaysAsTyped(t *testing.T) {
	for _, release := range []string{"20.10", "20.0", "020", "1e3", "0x10", "1_000", "no", "true", "2026-01-02"} {
		got, err := input{file: "chains: tccp\nrelease: " + release}.load(t)
		if err != nil || got.Release != release {
			t.Errorf("release %s became %q, %v", release, got.Release, err)
		}
	}
}

func TestAnEmptyListReplacesTheDefaultButAnEmptyKeyDoesNot(t *testing.T) {
	for value, want := range map[string]string{"[]": "", "": "giantswarm"} {
		got, err := input{file: "chains: tccp\ntccp-secret-namespaces: " + value}.load(t)
		if err != nil || strings.Join(got.TCCP.SecretNamespaces, " ") != want {
			t.Errorf("%q gave %q, %v", value, got.TCCP.SecretNamespaces, err)
		}
	}
}

func TestBadSettingsNameTheCause(t *testing.T) {
	chains := []string{"--chains=tccp"}
	for want, in := range map[string]input{
		"--chains is required":                        {},
		`--chains "tcp": choose from tccp`:            {args: []string{"--chains=tcp"}},
		`line 2: key "wrokers": no such setting`:      {file: "chains: tccp\nwrokers: 3"},
		"variable HOLDFAST_RELASE: no such setting":   {args: chains, env: []string{"HOLDFAST_RELASE=1"}},
		`HOLDFAST_WORKERS: invalid argument "many"`:   {args: chains, env: []string{"HOLDFAST_WORKERS=many"}},
		`key "resync": invalid argument "30"`:         {args: chains, file: "resync: 30"},
		`key "release": want a single value`:          {args: chains, file: "release: [1, 2]"},
		`"release" already defined`:                   {args: chains, file: "release: 1\nrelease: 2"},
		`key "release": given twice`:                  {args: chains, file: "release: 1\n---\nrelease: 2"},
		`want lines of the form "name: value"`:        {args: chains, file: "release=1"},
		`key "selector": YAML reads !canary as a tag`: {args: chains, file: "selector: !canary"},
		`--release "20.1 beta"`:                       {args: []string{"--chains=tccp", "--release=20.1 beta"}},
		`--selector "a in"`:                           {args: []string{"--chains=tccp", "--selector=a in"}},
		`--log-level "trace"`:                         {args: []string{"--chains=tccp", "--log-level=trace"}},
		`--listen-address "8080"`:                     {args: []string{"--chains=tccp", "--listen-address=8080"}},
		`--pprof-address "6060"`:                      {args: []string{"--chains=tccp", "--pprof-address=6060"}},
		"--workers must be from 1":                    {args: []string{"--chains=tccp", "--workers=0"}},
		"--lease-duration must be whole seconds":      {args: []string{"--chains=tccp", "--lease-duration=1500ms"}},
		"config file /nonexistent/holdfast.yaml: op":  {args: []string{"--chains=tccp", "--config=/nonexistent/holdfast.yaml"}},
	} {
		if _, err := in.load(t); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want an error with %q, got %v", want, err)
		}
	}
}

package compat

import (
	"maps"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/cli-runtime/pkg/genericclioptions"
)

func TestFlags(t *testing.T) {
	baseline, current := versions(t)
	requireNothingGone(t, flagsOf(t, baseline.Binary), flagsOf(t, current.Binary))
}

var (
	commandList = regexp.MustCompile(`(?s)Available Commands:\n.*?\n\n`)
	commandName = regexp.MustCompile(`(?m)^  (\S+)`)
	flagName    = regexp.MustCompile(`(?m)^-\S+`)
	unknownFlag = regexp.MustCompile(`unknown flag: (\S+)`)
)

// flagsOf asks a binary for its commands and their flags. It runs none of the commands.
func flagsOf(t *testing.T, binary string) surface {
	t.Helper()
	s := newSurface()
	for queue := [][]string{nil}; len(queue) > 0; queue = queue[1:] {
		command := queue[0]
		name := strings.Join(append([]string{"holdfast"}, command...), " ")
		s.addf("command %s", name)

		flags := flagName.FindAllString(ask(t, binary, slices.Concat([]string{cobra.ShellCompRequestCmd}, command, []string{"-"})), -1)
		if slices.Contains(flags, "--context") {
			flags = append(flags, connectionFlags(t, binary, command)...)
		}
		for _, flag := range flags {
			s.addf("flag %s %s", name, flag)
		}

		help := ask(t, binary, slices.Concat(command, []string{"--help"}))
		for _, match := range commandName.FindAllStringSubmatch(commandList.FindString(help), -1) {
			queue = append(queue, slices.Concat(command, match[1:]))
		}
	}
	return s
}

// connectionFlags returns those of kubectl's flags that a command accepts. Its help hides most of them.
func connectionFlags(t *testing.T, binary string, command []string) []string {
	t.Helper()
	all := pflag.NewFlagSet("kubectl", pflag.ContinueOnError)
	genericclioptions.NewConfigFlags(false).AddFlags(all)
	values := map[string]string{}
	all.VisitAll(func(flag *pflag.Flag) { values["--"+flag.Name] = flag.DefValue })
	for {
		args := slices.Concat(command, []string{"--help"})
		for name, value := range values {
			args = append(args, name+"="+value)
		}
		refused := unknownFlag.FindStringSubmatch(ask(t, binary, args))
		if refused == nil {
			return slices.Collect(maps.Keys(values))
		}
		delete(values, refused[1])
	}
}

// ask returns what the binary prints. The only failure that it allows is a refused flag.
func ask(t *testing.T, binary string, args []string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), binary, args...)
	cmd.Env = []string{"HOME=" + t.TempDir(), "AWS_EC2_METADATA_DISABLED=true"}
	output, err := cmd.CombinedOutput()
	if err != nil && !unknownFlag.Match(output) {
		t.Fatalf("%s %q: %v\n%s", binary, args, err, output)
	}
	return string(output)
}

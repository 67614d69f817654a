package recipes_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"github.com/holdfast-operator/holdfast/integration/e2e"
	"github.com/holdfast-operator/holdfast/integration/harness"
)

var shellBlock = regexp.MustCompile("(?ms)^ *```sh\n(.*?)\n *```")

// readPage returns the commands below each heading.
func readPage(t *testing.T) map[string][]string {
	t.Helper()
	page, err := os.ReadFile(harness.Path("docs", "ownership.md"))
	e2e.Must(t, err)
	commands := map[string][]string{}
	for _, section := range regexp.MustCompile(`(?m)^#+ `).Split(string(page), -1) {
		heading, text, _ := strings.Cut(section, "\n")
		for _, block := range shellBlock.FindAllStringSubmatch(text, -1) {
			for line := range strings.Lines(strings.ReplaceAll(block[1], "\\\n", "")) {
				commands[heading] = append(commands[heading], strings.TrimSpace(line))
			}
		}
	}
	return commands
}

// shell is a person who works through a recipe.
type shell struct {
	// commands are those still to run.
	commands []string
	// drillKubeconfig replaces the far cluster's as the page's drill.kubeconfig.
	drillKubeconfig string
}

// open puts a section's commands ahead of those that are still to run.
func (w *world) open(heading string) { w.commands = append(readPage(w.T)[heading], w.commands...) }

// next takes the page's next command, which must start as the test expects, and gives it this world's names.
func (w *world) next(start string) string {
	w.T.Helper()
	if len(w.commands) == 0 || !strings.HasPrefix(w.commands[0], start+" ") {
		w.T.Fatalf("want a command that starts with %q, and the page goes on with %q", start, w.commands)
	}
	drill := w.Far.Kubeconfig
	if w.drillKubeconfig != "" {
		drill = w.drillKubeconfig
	}
	command := strings.NewReplacer("org-acme", w.Namespace, "aws-credentials", w.Tenant.Secret().Name, "new.kubeconfig", w.Far.Kubeconfig, "drill.kubeconfig", drill).Replace(w.commands[0])
	w.commands = w.commands[1:]
	return command
}

// run runs the next command in a shell and answers yes. It must succeed and print the phrases.
func (w *world) run(start string, phrases ...string) string {
	w.T.Helper()
	command, bin := w.next(start), w.T.TempDir()
	program := strings.Fields(start)[0]
	path, err := harness.Binary()
	e2e.Must(w.T, err)
	if program != "holdfast" {
		path = e2e.Program(w.T, program)
	}
	e2e.Must(w.T, os.Symlink(path, filepath.Join(bin, program)))

	cmd := w.Command(w.T.Context(), "/bin/sh", "-c", command)
	cmd.Env, cmd.Stdin = append(cmd.Env, "PATH="+bin, "DRILL_ETCD="+w.EtcdURL()), strings.NewReader("y\n")
	output, err := cmd.CombinedOutput()
	w.T.Logf("$ %s\n%s", command, output)
	e2e.Must(w.T, err)
	text := strings.Join(strings.Fields(string(output)), " ")
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			w.T.Errorf("the output lacks %q", phrase)
		}
	}
	return text
}

// parse reads the next command, of a tool that the test stands in for. A flag that it does not know fails the test.
func (w *world) parse(start string, declare func(*pflag.FlagSet)) {
	w.T.Helper()
	flags := pflag.NewFlagSet(start, pflag.ContinueOnError)
	declare(flags)
	e2e.Must(w.T, flags.Parse(strings.Fields(w.next(start))))
}

// cluster is the management cluster that a --kubeconfig leads to.
func (w *world) cluster(kubeconfig string) *e2e.Env {
	if kubeconfig == w.Far.Kubeconfig {
		return w.Far
	}
	return w.Env
}

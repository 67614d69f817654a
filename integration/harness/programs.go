// Package harness runs the real parts that the tests, the demo and the
// benchmark share: kube-apiserver, the garbage collector, Helm and the holdfast binary.
package harness

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
)

// ErrProgramMissing means that a program is not installed.
var ErrProgramMissing = errors.New("program is missing; `make tools` installs it")

// Path returns a path below the repository's root.
func Path(parts ...string) string {
	return filepath.Join(append([]string{root()}, parts...)...)
}

// root is found from the working directory, because -trimpath keeps source paths out of a binary.
var root = sync.OnceValue(func() string {
	start, _ := os.Getwd() // without it, each path fails where it is used
	for dir := start; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "helm", "holdfast", "Chart.yaml")); err == nil {
			return dir
		}
	}
	return start
})

// Program finds a program in $KUBEBUILDER_ASSETS, the Makefile's folders or $PATH.
func Program(name string) (string, error) {
	for _, dir := range []string{os.Getenv("KUBEBUILDER_ASSETS"), Path(".tools", name, "bin"), Path(".tools", "env", "bin"), Path(".tools", "bin")} {
		if path, err := exec.LookPath(filepath.Join(dir, name)); dir != "" && err == nil {
			return path, nil
		}
	}
	if path, err := exec.LookPath(name); err == nil {
		return path, nil
	}
	return "", fmt.Errorf("%s: %w", name, ErrProgramMissing)
}

// Binary returns $E2E_BINARY, or builds bin/holdfast.
var Binary = sync.OnceValues(func() (string, error) {
	if path := os.Getenv("E2E_BINARY"); path != "" {
		return filepath.Abs(path)
	}
	// Test packages run side by side, and should not all link the same file.
	if err := os.MkdirAll(Path("bin"), 0o755); err != nil {
		return "", err
	}
	lock, err := os.Open(Path("bin"))
	if err != nil {
		return "", err
	}
	defer lock.Close()
	path := Path("bin", "holdfast")
	build := exec.Command("go", "build", "-ldflags=-s -w", "-o", path, ".")
	build.Dir = Path()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return "", err
	}
	if output, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building holdfast: %w\n%s", err, output)
	}
	return path, nil
})

// Upstream is the folder in $UPSTREAM, which holds other projects' own CRDs in
// upstream-crds/ and example objects in samples/. It is empty outside conformance runs.
func Upstream() string {
	dir := os.Getenv("UPSTREAM")
	if dir == "" || filepath.IsAbs(dir) {
		return dir
	}
	return Path(dir)
}

// CRDs returns the folder of a family of CRDs: the upstream ones in a
// conformance run, if that family has any, and otherwise the stand-ins.
func CRDs(family string) string {
	dir := filepath.Join(Upstream(), "upstream-crds", family)
	if files, _ := filepath.Glob(filepath.Join(dir, "*.yaml")); Upstream() != "" && len(files) > 0 {
		return dir
	}
	return Path("integration", "crds", family)
}

// Output is what a program printed.
type Output struct{ Stdout, Stderr string }

// Command prepares a program that sees the cluster as its administrator, and
// nothing of the caller's own credentials or settings.
func (c *Cluster) Command(ctx context.Context, path string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, path, args...)
	cmd.Env = []string{
		"PATH=" + os.Getenv("PATH"),
		"HOME=" + c.Dir,
		"KUBECONFIG=" + c.Kubeconfig,
		"AWS_ACCESS_KEY_ID=dummy",
		"AWS_SECRET_ACCESS_KEY=dummy",
		"AWS_EC2_METADATA_DISABLED=true",
	}
	return cmd
}

// Run runs holdfast, helm, kubectl or another program to its end. The error includes what it printed.
func (c *Cluster) Run(ctx context.Context, program string, args ...string) (Output, error) {
	path, err := Program(program)
	if program == "holdfast" {
		path, err = Binary()
	}
	if err != nil {
		return Output{}, err
	}
	var stdout, stderr bytes.Buffer
	cmd := c.Command(ctx, path, args...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err = cmd.Run(); err != nil {
		err = fmt.Errorf("%s %q: %w\n%s%s", program, args, err, &stdout, &stderr)
	}
	return Output{Stdout: stdout.String(), Stderr: stderr.String()}, err
}

// FreeAddress returns a loopback address for a program that cannot report the port it was given.
// The port is below those that the kernel hands out, so no other listener takes it meanwhile.
func FreeAddress() (address string, err error) {
	for range 100 {
		var listener net.Listener
		if listener, err = net.Listen("tcp", fmt.Sprint("127.0.0.1:", 20000+rand.N(10000))); err == nil {
			return listener.Addr().String(), listener.Close()
		}
	}
	return "", err
}

// Package browser opens the pages of -o html in a real Chromium. The tests of a package share one, each with its own tab.
package browser

import (
	"context"
	"fmt"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/holdfast-operator/holdfast/integration/harness"
)

// actionTimeout only ends a test that hangs, so it suits the slowest machine.
const actionTimeout = 2 * time.Minute

// programs are the browser's names. Chrome is first because Ubuntu lets only that one use its sandbox.
var programs = []string{"google-chrome", "chromium", "chromium-browser"}

var shared struct {
	once sync.Once
	ctx  context.Context
	stop context.CancelFunc
	err  error
}

// running returns the shared browser. Without one installed it skips the test, except in CI.
func running(t *testing.T) context.Context {
	t.Helper()
	if testing.Short() {
		t.Skip("needs a browser")
	}
	for _, name := range programs {
		if path, err := harness.Program(name); err == nil {
			shared.once.Do(func() { start(path) })
			if shared.err != nil {
				t.Fatalf("starting %s: %v", path, shared.err)
			}
			return shared.ctx
		}
	}
	missing := fmt.Sprintf("needs a browser: install Chromium or Chrome, so that one of %q is on the PATH", programs)
	if os.Getenv("CI") == "true" {
		t.Fatal(missing)
	}
	t.Skip(missing)
	return nil
}

// start leaves two things to chromedp: an empty profile, and --no-sandbox for root alone.
func start(path string) {
	options := slices.Concat(chromedp.DefaultExecAllocatorOptions[:], []chromedp.ExecAllocatorOption{
		chromedp.ExecPath(path), chromedp.DisableGPU, chromedp.WSURLReadTimeout(actionTimeout),
		// The browser talks to nobody, and can resolve no name.
		chromedp.Flag("disable-background-networking", true),
		chromedp.Flag("disable-component-update", true),
		chromedp.Flag("disable-quic", true),
		chromedp.Flag("disable-sync", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
		chromedp.Flag("disable-smooth-scrolling", true),
	})
	allocator, stop := chromedp.NewExecAllocator(context.Background(), options...)
	shared.stop = stop
	shared.ctx, _ = chromedp.NewContext(allocator) // it ends with the allocator
	shared.err = chromedp.Do(shared.ctx)
}

// Stop ends the browser, if a test has started it.
func Stop() {
	if shared.stop != nil {
		shared.stop()
	}
}

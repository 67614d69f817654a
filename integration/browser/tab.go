package browser

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"

	"github.com/holdfast-operator/holdfast/integration/harness"
)

// Tab shows one page. Its methods fail the test instead of returning errors.
type Tab struct {
	t       *testing.T
	ctx     context.Context
	address string

	mu     sync.Mutex
	faults []string
}

// Open shows a page from a file, in a laptop's window and in light colours. The test
// fails if the page requests anything else, throws, or writes to the console.
func Open(t *testing.T, page string) *Tab {
	t.Helper()
	path := filepath.Join(t.TempDir(), "page.html")
	if err := os.WriteFile(path, []byte(page), 0o600); err != nil {
		t.Fatal(err)
	}
	tab := &Tab{t: t, address: (&url.URL{Scheme: "file", Path: path}).String()}
	ctx, closeTab := chromedp.NewContext(running(t), chromedp.WithListener(tab.observe))
	tab.ctx = ctx
	t.Cleanup(func() {
		closeTab()
		for _, fault := range tab.TakeFaults() {
			t.Errorf("the page %s", fault)
		}
	})
	// The tab lives as long as the context of its first action, which therefore has no timeout.
	if err := chromedp.Do(ctx); err != nil {
		t.Fatal(err)
	}
	call(tab, emulation.SetFocusEmulationEnabled, emulation.SetFocusEmulationEnabledParams{Enabled: true})
	tab.Resize(1280, 720)
	tab.Prefer("light")
	run(tab, chromedp.Navigate(tab.address))
	return tab
}

func (tab *Tab) observe(event any) {
	var fault string
	switch e := event.(type) {
	case *network.EventRequestWillBeSent:
		if e.Request.URL != tab.address && e.Request.URL != "data:," {
			fault = "requested " + e.Request.URL
		}
	case *runtime.EventExceptionThrown:
		fault = "threw " + (&chromedp.ExceptionError{ExceptionDetails: e.ExceptionDetails}).Error()
	case *runtime.EventConsoleAPICalled:
		fault = fmt.Sprint("called console.", e.Type)
	case *log.EventEntryAdded:
		// Verbose entries are about timing, such as a slow handler on a busy machine.
		if e.Entry.Level != "verbose" {
			fault = "logged " + e.Entry.Text
		}
	}
	if fault != "" {
		tab.mu.Lock()
		defer tab.mu.Unlock()
		tab.faults = append(tab.faults, fault)
	}
}

// TakeFaults returns what would fail the test so far, and forgets it.
func (tab *Tab) TakeFaults() (faults []string) {
	tab.mu.Lock()
	defer tab.mu.Unlock()
	faults, tab.faults = tab.faults, nil
	return faults
}

func run[T any](tab *Tab, action chromedp.Action[T]) T {
	tab.t.Helper()
	ctx, cancel := context.WithTimeout(tab.ctx, actionTimeout)
	defer cancel()
	result, err := chromedp.Run(ctx, action)
	if err != nil {
		tab.t.Fatal(err)
	}
	return result
}

func call[P, R any](tab *Tab, command cdp.Command[P, R], params P) {
	tab.t.Helper()
	run(tab, func(ctx context.Context, target *chromedp.Target) (R, error) {
		return cdp.Call(ctx, target, command, params)
	})
}

// Eval returns the value of a JavaScript expression, given as a format.
func Eval[T any](tab *Tab, format string, args ...any) T {
	tab.t.Helper()
	return run(tab, chromedp.Evaluate[T](fmt.Sprintf(format, args...), chromedp.EvalAwaitPromise))
}

// Await waits until a JavaScript expression, given as a format, is true.
func (tab *Tab) Await(format string, args ...any) {
	tab.t.Helper()
	condition := fmt.Sprintf(format, args...)
	err := harness.Eventually(tab.t.Context(), func() error {
		if !Eval[bool](tab, "Boolean(%s)", condition) {
			return fmt.Errorf("want %s", condition)
		}
		return nil
	})
	if err != nil {
		tab.t.Fatal(err)
	}
}

// Resize sets the size of the window.
func (tab *Tab) Resize(width, height int64) {
	tab.t.Helper()
	run(tab, chromedp.EmulateViewport(width, height))
	tab.Await("innerHeight == %d", height)
}

// Prefer sets the colour scheme to light or dark.
func (tab *Tab) Prefer(scheme string) {
	tab.t.Helper()
	call(tab, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}})
	tab.Await(`matchMedia("(prefers-color-scheme: %s)").matches`, scheme)
}

// Reload loads the page again, with or without its script.
func (tab *Tab) Reload(withScript bool) {
	tab.t.Helper()
	call(tab, emulation.SetScriptExecutionDisabled, emulation.SetScriptExecutionDisabledParams{Value: !withScript})
	run(tab, chromedp.Reload())
}

// Press types text, or the keys of chromedp's package kb.
func (tab *Tab) Press(keys ...string) {
	tab.t.Helper()
	run(tab, chromedp.KeyEvent(strings.Join(keys, ""), asKeyboard))
}

// PressShifted is Press with Shift held down.
func (tab *Tab) PressShifted(key string) {
	tab.t.Helper()
	run(tab, chromedp.KeyEvent(key, asKeyboard, chromedp.KeyModifiers(chromedp.ModifierShift)))
}

// asKeyboard sends a key as a keyboard does, so that a page that handles it also stops its character.
func asKeyboard(event *input.DispatchKeyEventParams) {
	if event.Type == "keyDown" {
		event.Type = "rawKeyDown"
	}
}

// Click clicks with the mouse on the first element of a selector that has the text.
func (tab *Tab) Click(selector, text string) {
	tab.t.Helper()
	// Scrolling the graph can rebuild its rows, so the element is found again after two frames.
	point := Eval[[2]float64](tab, `(async () => {
		const find = () => [...document.querySelectorAll(%q)].find((e) => (e.closest(".row") ?? e).textContent.includes(%q));
		find().scrollIntoView({block: "nearest"});
		await new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)));
		const box = find().getBoundingClientRect();
		return [box.x + box.width / 2, box.y + box.height / 2];
	})()`, selector, text)
	run(tab, chromedp.MouseClickXY(point[0], point[1]))
}

// Screenshot returns the window as a PNG.
func (tab *Tab) Screenshot() []byte {
	tab.t.Helper()
	return run(tab, chromedp.CaptureScreenshot())
}

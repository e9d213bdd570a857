//go:build browser

// Package browsertest drives headless Chromium for the tests of the pages.
package browsertest

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
)

// patience bounds a wait. Only a failure uses it up, so it suits a loaded machine.
const patience = time.Minute

// A Tab shows one page. Its methods end the test if they fail.
type Tab struct {
	t   *testing.T
	ctx context.Context

	mu      sync.Mutex
	console []chromedp.ConsoleMessage
	offline bool
}

// browser is started by the first Open, and serves all tests of a package.
var browser context.Context

// Main runs a package's tests, from TestMain. Their browser is the Chromium on
// PATH, or that named by ROOST_BROWSER.
func Main(m *testing.M) {
	stop, err := prepare()
	if err != nil {
		log.Fatal(err)
	}
	defer stop()
	m.Run()
}

// Start is [Main] for one test, in a package whose TestMain has other work.
func Start(t *testing.T) {
	t.Helper()
	stop, err := prepare()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(stop)
}

func prepare() (stop func(), err error) {
	profile, err := newProfile()
	if err != nil {
		return nil, err
	}
	options := slices.Concat(chromedp.DefaultExecAllocatorOptions[:], []chromedp.ExecAllocatorOption{
		chromedp.DisableGPU, chromedp.StartTimeout(patience), chromedp.UserDataDir(profile),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), // Chromium has no sandbox for root
	})
	if path := os.Getenv("ROOST_BROWSER"); path != "" {
		options = append(options, chromedp.ExecPath(path))
	}
	allocator, release := chromedp.NewExecAllocator(context.Background(), options...)
	var quit context.CancelFunc
	browser, quit = chromedp.NewContext(allocator)
	return func() {
		quit()
		release()
		os.RemoveAll(profile)
	}, nil
}

// newProfile makes a browser open no connection in advance, since a server that
// stops waits five seconds for an unused one.
func newProfile() (folder string, err error) {
	folder, err = os.MkdirTemp("", "roost-browser-")
	if err != nil {
		return "", err
	}
	if err := os.Mkdir(filepath.Join(folder, "Default"), 0o700); err != nil {
		return "", err
	}
	return folder, os.WriteFile(filepath.Join(folder, "Default", "Preferences"), []byte(`{"net": {"network_prediction_options": 2}}`), 0o600)
}

// Open shows a URL in a new tab. The test fails if the page writes anything to the console.
func Open(t *testing.T, url string) *Tab {
	t.Helper()
	if err := chromedp.Do(browser); err != nil {
		t.Fatalf("starting Chromium, which .ci/install-browser installs: %v", err)
	}
	ctx, quit := chromedp.NewContext(browser)
	tab := &Tab{t: t, ctx: ctx}
	messages, heard := chromedp.Console(ctx), make(chan struct{})
	go func() {
		defer close(heard)
		for message, err := range messages {
			if err != nil {
				return
			}
			tab.hear(message)
		}
	}()
	t.Cleanup(func() {
		quit()
		<-heard
		for _, message := range tab.console {
			t.Errorf("console: %s", message)
		}
	})
	tab.Do(chromedp.EmulateViewport(1440, 900), chromedp.Navigate(url))
	return tab
}

func (tab *Tab) hear(message chromedp.ConsoleMessage) {
	tab.mu.Lock()
	defer tab.mu.Unlock()
	if !tab.offline || message.Source != "network" {
		tab.console = append(tab.console, message)
	}
}

// ExpectFailedRequests excuses the lines that the browser itself logs for them.
func (tab *Tab) ExpectFailedRequests() {
	tab.mu.Lock()
	defer tab.mu.Unlock()
	tab.offline = true
}

// Do runs actions, such as clicks and keys.
func (tab *Tab) Do(actions ...chromedp.Action[chromedp.Void]) {
	tab.t.Helper()
	run(tab, chromedp.Steps(actions...))
}

func run[T any](tab *Tab, action chromedp.Action[T]) T {
	tab.t.Helper()
	ctx, cancel := context.WithTimeout(tab.ctx, patience)
	defer cancel()
	value, err := chromedp.Run(ctx, action)
	if err != nil {
		tab.t.Fatal(err)
	}
	return value
}

// Eval returns the value of a JavaScript expression.
func Eval[T any](tab *Tab, expression string) T {
	tab.t.Helper()
	return run(tab, chromedp.Evaluate[T](expression, chromedp.EvalAwaitPromise))
}

// Texts returns the text of each visible element that a selector matches.
func (tab *Tab) Texts(selector string) []string {
	tab.t.Helper()
	return Eval[[]string](tab, visible(selector)+".map(e => e.innerText)")
}

func visible(selector string) string {
	return fmt.Sprintf("[...document.querySelectorAll(%q)].filter(e => e.checkVisibility())", selector)
}

// Wait returns once a JavaScript expression is true.
func (tab *Tab) Wait(expression string) {
	tab.t.Helper()
	for began := time.Now(); !Eval[bool](tab, "Boolean("+expression+")"); time.Sleep(50 * time.Millisecond) {
		if time.Since(began) > patience {
			tab.t.Fatalf("never true: %s\nThe page says:\n%.600s", expression, Eval[string](tab, "document.body.innerText"))
		}
	}
}

// WaitText returns once a visible element that the selector matches holds the text.
func (tab *Tab) WaitText(selector, text string) {
	tab.t.Helper()
	tab.Wait(fmt.Sprintf("%s.some(e => e.textContent.includes(%q))", visible(selector), text))
}

// WaitCount returns once the selector matches so many visible elements.
func (tab *Tab) WaitCount(selector string, n int) {
	tab.t.Helper()
	tab.Wait(fmt.Sprintf("%s.length === %d", visible(selector), n))
}

// SetTheme makes the system ask for "light" or "dark", and waits for the page to follow.
func (tab *Tab) SetTheme(theme string) {
	tab.t.Helper()
	features := []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: theme}}
	if _, err := chromedp.Call(tab.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: features}); err != nil {
		tab.t.Fatal(err)
	}
	tab.Wait(fmt.Sprintf("getComputedStyle(document.body).colorScheme === %q", theme))
}

// Shoot saves NAME-dark.png and NAME-light.png in the folder ROOST_SCREENSHOTS, if that is set.
func (tab *Tab) Shoot(name string) {
	tab.t.Helper()
	folder := os.Getenv("ROOST_SCREENSHOTS")
	if folder == "" {
		return
	}
	for _, theme := range []string{"dark", "light"} {
		tab.SetTheme(theme)
		if err := os.WriteFile(filepath.Join(folder, name+"-"+theme+".png"), run(tab, chromedp.FullScreenshot(100)), 0o644); err != nil {
			tab.t.Fatal(err)
		}
	}
}

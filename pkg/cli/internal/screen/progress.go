package screen

import (
	"io"
	"sync"
	"sync/atomic"
	"time"
)

// progressInterval is long enough for quick work to print nothing.
const progressInterval = 2 * time.Second

// Progress prints the latest report at intervals, until stop is called. Any goroutine may report.
func Progress(out io.Writer) (report func(string), stop func()) {
	var latest atomic.Pointer[string]
	var printing sync.WaitGroup
	stopped := make(chan struct{})
	printing.Go(func() {
		ticks := time.Tick(progressInterval)
		for {
			select {
			case <-stopped:
				return
			case <-ticks:
				if line := latest.Swap(nil); line != nil {
					New(out).In(Faint).Say("%s ...", *line)
				}
			}
		}
	})
	return func(line string) { latest.Store(&line) }, func() {
		close(stopped)
		printing.Wait()
	}
}

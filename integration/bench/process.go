package main

import (
	"errors"
	"fmt"
	"time"

	"github.com/prometheus/procfs"
)

// peakMiB is the most that a process has had resident since it started. It needs Linux.
func peakMiB(pid int) (float64, error) {
	process, missing := procfs.NewProc(pid)
	status, err := process.NewStatus()
	if err == nil && status.VmHWM == 0 {
		err = fmt.Errorf("process %d has ended", pid) // and would otherwise meet every target
	}
	return float64(status.VmHWM) / (1 << 20), errors.Join(missing, err)
}

// cpuTime is what a process has used since it started.
func cpuTime(pid int) (time.Duration, error) {
	process, missing := procfs.NewProc(pid)
	stat, err := process.Stat()
	return time.Duration(stat.CPUTime() * float64(time.Second)), errors.Join(missing, err)
}

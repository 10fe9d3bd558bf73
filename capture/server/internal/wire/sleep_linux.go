package wire

import (
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// sleepUntil wakes more punctually than time.Sleep. An idle Go runtime waits in whole milliseconds on Linux, but a
// kernel timer that it polls wakes it at once. A busy runtime seldom polls, and there the deadline comes first.
func sleepUntil(due time.Time) {
	if time.Until(due) <= 0 {
		return
	}
	if descriptor, err := unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_NONBLOCK|unix.TFD_CLOEXEC); err == nil {
		timer := os.NewFile(uintptr(descriptor), "timer")
		defer timer.Close()
		left := unix.NsecToTimespec(max(time.Until(due).Nanoseconds(), 1)) // 0 would turn the timer off
		err := unix.TimerfdSettime(descriptor, 0, &unix.ItimerSpec{Value: left}, nil)
		if err == nil && timer.SetDeadline(due) == nil {
			_, _ = timer.Read(make([]byte, 8)) // if it fails early, the sleep below takes over
		}
	}
	time.Sleep(time.Until(due))
}

package kube

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestOnlyARoundThatHangsFailsOpen(t *testing.T) {
	for length, want := range map[time.Duration]int{roundLimit: 0, roundLimit + 3*heartbeat + time.Second: 3} {
		synctest.Test(t, func(t *testing.T) {
			failures := 0
			err := supervise(func() error { time.Sleep(length); return nil }, func() { failures++ })
			if err != nil || failures != want {
				t.Errorf("a round of %v freed the pods %d times, want %d (%v)", length, failures, want, err)
			}
		})
	}
}

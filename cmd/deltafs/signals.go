package main

import (
	"context"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"
	"time"
)

// repeatWindow is the time within which further signals count as the first.
// timeout(1) signals its child and then its whole process group.
const repeatWindow = 500 * time.Millisecond

// beforeAbort, if set, runs just before a second signal ends the process.
var beforeAbort atomic.Pointer[func()]

// watchSignals returns a context that SIGINT or SIGTERM cancels. A second signal ends the process.
func watchSignals() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		sig := <-signals
		cancel()
		for first := time.Now(); time.Since(first) < repeatWindow; {
			sig = <-signals
		}
		if last := beforeAbort.Load(); last != nil {
			(*last)()
		}
		// Dying by the signal, and not by exit, tells a shell to stop its loop.
		signal.Reset()
		_ = syscall.Kill(os.Getpid(), sig.(syscall.Signal))
		time.Sleep(time.Second) // reached only if the process was started with the signal ignored
		os.Exit(exitFailure)
	}()
	return ctx
}

package spool

import (
	"slices"
	"time"

	"github.com/deltafs/deltafs/internal/procs"
)

const (
	// releaseLag is how long a RELEASE usually takes to follow its close, at most.
	releaseLag = 20 * time.Millisecond
	// releaseTimeout is how long to wait for one when /proc cannot tell.
	releaseTimeout = 2 * time.Second
	// searchRounds bounds the searches that other closes can make us repeat.
	searchRounds = 8
)

// watch is what is known of the processes that have a drop open for writing.
type watch struct {
	since         procs.Epoch
	known         []int        // the opener, then the writers
	threads       map[int]bool // that wrote
	wrote         map[int]bool // the processes of those threads
	uninspectable bool         // one of them cannot be inspected
	resized       bool         // grown without a write, as before writing through mmap
	closes        int
}

// caller is a thread that made a request.
type caller struct {
	thread, process int
	inspectable     bool
	undetermined    bool // its process is not known
}

func identify(thread int) caller {
	process, fate := procs.Inspect(thread)
	return caller{thread, process, procs.Inspectable(thread), fate == procs.Undetermined}
}

func (w *watch) add(c caller) {
	w.uninspectable = w.uninspectable || !c.inspectable
	if !slices.Contains(w.known, c.process) {
		w.known = append(w.known, c.process)
	}
}

func (w *watch) addWriter(c caller) {
	if w.threads == nil {
		w.threads, w.wrote = make(map[int]bool), make(map[int]bool)
	}
	w.threads[c.thread], w.wrote[c.process] = true, true
	w.add(c)
}

// search looks, with the inbox unlocked, for anyone who can still write to d.
// It starts again if a close arrives meanwhile, since a descriptor may then have
// moved behind it.
func (d *drop) search(also ...int) procs.Hold {
	in := d.node.inbox
	for range searchRounds {
		if d.watch.uninspectable {
			break
		}
		closes, size := d.watch.closes, d.size
		search := procs.Search{
			File:  d.file(),
			Known: slices.Concat(d.watch.known, also), Since: d.watch.since, Mappings: d.watch.resized,
		}
		var hold procs.Hold
		in.unlocked(func() { hold = search.Run() })
		if hold != procs.Free || d.watch.closes == closes && d.size == size && d.writing == 0 {
			return hold
		}
	}
	return procs.Unknown
}

// heldByOther reports whether d is open for writing, and not by opener, as it
// is in "prog -o /dev/stdout > f". If another shared the file, the close of
// the first to finish would succeed without a commit.
func (d *drop) heldByOther(opener caller) bool {
	if len(d.writers) == 0 {
		return false
	}
	search := procs.Search{File: d.file(), Known: []int{opener.process}, KnownOnly: true}
	var hold procs.Hold
	d.node.inbox.unlocked(func() { hold = search.Run() })
	return hold == procs.Free && len(d.writers) > 0
}

func (d *drop) file() procs.File {
	return procs.File{Device: d.node.inbox.spool.device.Load(), Inode: d.node.inode}
}

// allClosing reports whether each writer's last request was a close.
func (d *drop) allClosing() bool {
	for h := range d.writers {
		if !h.closing {
			return false
		}
	}
	return true
}

// catchUp finds out whether the writers of d are done. The kernel says so only
// after their close has returned, and so possibly after their next request.
func (d *drop) catchUp() {
	in := d.node.inbox
	decided := func() bool { return len(d.writers) == 0 || !d.allClosing() }
	if decided() {
		return
	}
	if in.await(releaseLag, decided); decided() {
		return
	}
	switch hold := d.search(); {
	case hold == procs.Unknown:
		in.await(releaseTimeout, decided)
	case hold == procs.Free && !decided():
		clear(d.writers)
		d.recordWaiting()
	}
}

package change

import (
	"sync"

	"github.com/deltafs/deltafs/txlog"
)

// progress counts the bytes of data files that an attempt has dealt with. It
// calls report, which may be nil, from one goroutine at a time.
type progress struct {
	report      func(done, total int64)
	mu          sync.Mutex
	done, total int64
}

func (p *progress) start(files []*txlog.Add, moreBytes int64) {
	p.done, p.total = 0, moreBytes
	for _, add := range files {
		p.total += add.Size
	}
	p.add(0)
}

func (p *progress) add(bytes int64) {
	if p.report == nil {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.done += bytes
	p.report(p.done, p.total)
}

// part returns a function that takes how much of some bytes is done so far.
func (p *progress) part(bytes int64) func(done, total int64) {
	var counted int64
	return func(done, total int64) {
		share := bytes
		if done < total {
			share = int64(float64(bytes) * float64(done) / float64(total))
		}
		if share > counted {
			p.add(share - counted)
			counted = share
		}
	}
}

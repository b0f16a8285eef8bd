package table

import (
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"
)

// Writers is what the writers of one table share.
type Writers struct {
	IdentityLock *semaphore.Weighted
	ZoneCheck    atomic.Value
}

var writers sync.Map

// Writers returns the table's shared state.
func (t *Table) Writers() *Writers {
	w, _ := writers.LoadOrStore(t.Log, &Writers{IdentityLock: semaphore.NewWeighted(1)})
	return w.(*Writers)
}

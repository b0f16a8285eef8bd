// Package metrics holds the process's Prometheus metrics.
package metrics

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// Registry holds the metrics below.
var Registry = prometheus.NewRegistry()

// The metrics. Their names and labels are part of the interface that users keep.
var (
	StoreRequests = counters("store_requests_total", "Requests to the object store.", "operation", "status")
	StoreBytes    = counters("store_bytes_total", "Bytes read from and written to the object store.", "direction")
	StoreSeconds  = latencies("store_request_seconds", "Time to the object store's answer.", "operation")
	CacheLookups  = counters("cache_lookups_total", "Lookups in the disk cache, as hit or miss.", "result")
	Commits       = counters("commits_total", "Commits made.", "operation")
	CommitSeconds = latencies("commit_seconds", "Time to make a commit durable.").WithLabelValues()
	Conflicts     = counters("conflicts_total", "Commits that conflicted with another writer's.").WithLabelValues()
	Rejections    = counters("rejections_total", "Dropped files that were refused.").WithLabelValues()
	DropSeconds   = latencies("drop_seconds", "Time from a dropped file's last close to its answer.").WithLabelValues()
	Inodes        = gauge("inodes", "Files and directories of mounts that the kernel remembers.")

	MemoryReserved    = gauge("memory_reserved_bytes", "Memory that loads, renders and corrections have reserved.")
	MemoryWaiting     = gauge("memory_waiting_requests", "Requests for memory that wait their turn.")
	MemoryWaitSeconds = latencies("memory_wait_seconds", "Time that a request for memory waited, if it had to.").WithLabelValues()
)

func gauge(name, help string) prometheus.Gauge {
	return promauto.With(Registry).NewGauge(prometheus.GaugeOpts{Namespace: "deltafs", Name: name, Help: help})
}

func counters(name, help string, labels ...string) *prometheus.CounterVec {
	opts := prometheus.CounterOpts{Namespace: "deltafs", Name: name, Help: help}
	return promauto.With(Registry).NewCounterVec(opts, labels)
}

func latencies(name, help string, labels ...string) *prometheus.HistogramVec {
	opts := prometheus.HistogramOpts{
		Namespace: "deltafs", Name: name, Help: help, Buckets: prometheus.ExponentialBuckets(0.001, 4, 9),
	}
	return promauto.With(Registry).NewHistogramVec(opts, labels)
}

package main

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/spf13/pflag"

	"github.com/deltafs/deltafs/fusefs"
	"github.com/deltafs/deltafs/internal/lines"
	"github.com/deltafs/deltafs/internal/live"
	"github.com/deltafs/deltafs/internal/metrics"
)

func mountCommand() command {
	return command{
		name: "mount", operands: "SOURCE MOUNTPOINT", summary: "Show a table, or a tree of tables, as directories",
		details: `SOURCE is a path, an s3://, abfss://, az:// or gs:// URL, or uc://[CATALOG[.SCHEMA[.TABLE]]] in Unity Catalog.
The command stays in the foreground until the mount is unmounted
or it gets SIGINT or SIGTERM. Each table's README file describes its tree, with the names that
are not listed, such as where/CONDITION.csv, select/COLUMNS.csv, stream/latest.csv, count and edit/.`,
		examples: []string{
			"deltafs mount /data/tables /mnt/delta",
			"deltafs mount --daemon --read-only s3://bucket/tables /mnt/delta",
			"deltafs mount --views views.toml --list-views csv,xlsx /data/tables /mnt/delta",
		},
		define: func(flags *pflag.FlagSet) action {
			m := defineMountFlags(flags)
			return func(ctx context.Context, s *streams, operands []string) (err error) {
				if m.opts.KernelOptions, err = applyMountOptions(flags, m.fstab); err != nil {
					return err
				}
				if m.daemon && !isDaemon() {
					return startDaemon(ctx, m.daemonLog(), operands[1])
				}
				err = m.serve(ctx, s, operands[0], operands[1])
				tellParent(err)
				return err
			}
		},
	}
}

type mountFlags struct {
	opts                 fusefs.Options
	store                *storeFlags
	partitions           *string
	memory               memorySize
	daemon               bool
	metricsAddr, logFile string
	fstab                []string
}

func defineMountFlags(flags *pflag.FlagSet) *mountFlags {
	m := &mountFlags{opts: fusefs.Options{NoSelfAccess: true}, memory: memorySize{live.DefaultMemory}}
	flags.BoolVar(&m.daemon, "daemon", false, "return once the mount is ready, and serve it in the background")
	flags.BoolVar(&m.opts.ReadOnly, "read-only", false, "leave out incoming/")
	flags.BoolVar(&m.opts.AllowOther, "allow-other", false, "let other users in, as far as permissions allow")
	flags.StringVar(&m.opts.IncomingAccess, "incoming-access", "", "pin incoming/ to `ACCESS`, source or MODE[:USER[:GROUP]], whatever chmod and chown ask")
	m.partitions = choiceFlag(flags, "partitions", "directories", "show partition values as `KIND`", "directories", "columns")
	flags.Var((*formatList)(&m.opts.ListViews), "list-views", "list latest.EXT, versions/N.EXT and changes/N.csv in these `FORMATS`, such as csv,xlsx, whatever it costs")
	flags.StringVar(&m.opts.Views, "views", "", "show the named views of `FILE`, in TOML, which is read again when it changes")
	flags.BoolVar(&m.opts.KeepInt96, "keep-int96", false, "serve INT96 timestamps as they are stored")
	flags.BoolVar(&m.opts.NoPassthrough, "no-passthrough", false, "never let the kernel read data files directly")
	flags.DurationVar(&m.opts.Refresh, "refresh", time.Second, "show another writer's commit within `DURATION`")
	flags.DurationVar(&m.opts.Settle, "settle", 0, "commit a file once it has stayed closed for `DURATION`, not at its last close")
	flags.DurationVar(&m.opts.Flush, "flush", lines.DefaultFlush, "commit the lines in incoming/lines/ every `DURATION`")
	flags.StringVar(&m.opts.StateDir, "state-dir", "", "keep waiting and rejected files in `DIR` (default $XDG_STATE_HOME/deltafs)")
	flags.Var((*byteSize)(&m.opts.SpoolSize), "spool-size", "limit waiting and rejected files to `SIZE` (default 64 GiB)")
	flags.Var(&m.memory, "memory", "share `SIZE` of memory among drops and reads, which wait their turn beyond it")
	flags.StringVar(&m.metricsAddr, "metrics", "", "serve Prometheus metrics at http://`ADDR`/metrics")
	flags.StringVar(&m.logFile, "log-file", "", "append the log to `FILE` (default standard error; with --daemon, mount.log in the state directory)")
	flags.StringArrayVarP(&m.fstab, "options", "o", nil, "set flags from a `LIST` as in fstab, such as ro,cache_size=1G")
	m.store = defineStoreFlags(flags, "info")
	return m
}

func (m *mountFlags) serve(ctx context.Context, s *streams, source, mountpoint string) error {
	log := s.err
	if m.logFile != "" && !isDaemon() {
		file, err := openLog(m.logFile, mountpoint)
		if err != nil {
			return err
		}
		defer file.Close()
		log = file
	}
	opts := m.opts
	opts.Engine = m.store.options(log)
	opts.Engine.Memory = int64(m.memory.byteSize)
	limitHeap(opts.Engine.Memory)
	go collectSlowGarbage(ctx)
	opts.PartitionsAsColumns = *m.partitions == "columns"
	if opts.Refresh == 0 {
		opts.Refresh = -1 // on every access
	}
	if m.metricsAddr != "" {
		server, err := serveMetrics(m.metricsAddr, opts.Engine.Logger)
		if err != nil {
			return err
		}
		defer server.Close()
	}
	server, err := fusefs.Mount(ctx, source, mountpoint, opts)
	if err != nil {
		return err
	}
	if isDaemon() {
		_ = os.Chdir("/") // or it would keep the file system that it was started in busy
	}
	tellParent(nil)
	if err := notifySystemd("READY=1"); err != nil {
		opts.Engine.Logger.Warn("cannot tell systemd that the mount is ready", "error", err)
	}
	return serveUntilSignal(ctx, server)
}

// serveUntilSignal returns when the mount has ended, and ends it on a signal.
func serveUntilSignal(ctx context.Context, server *fusefs.Server) error {
	if !signal.Ignored(syscall.SIGHUP) { // nohup's wish stands
		var stop context.CancelFunc
		ctx, stop = signal.NotifyContext(ctx, syscall.SIGHUP)
		defer stop()
	}
	signal.Ignore(syscall.SIGPIPE) // losing the log's reader must not kill the mount
	beforeAbort.Store(new(func() { _ = server.Detach() }))
	ended := make(chan struct{})
	go func() {
		server.Wait()
		close(ended)
	}()
	select {
	case <-ended:
		return nil
	case <-ctx.Done():
	}
	if err := server.Unmount(); err != nil {
		return err
	}
	<-ended
	return nil
}

func serveMetrics(addr string, logger *slog.Logger) (io.Closer, error) {
	listener, err := net.Listen("tcp", addr)
	if err != nil {
		return nil, fmt.Errorf("--metrics: %w", err)
	}
	metrics.Registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(metrics.Registry, promhttp.HandlerOpts{}))
	server := &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second}
	logger.Info("serving metrics", "url", "http://"+listener.Addr().String()+"/metrics")
	go func() { _ = server.Serve(listener) }() // returns when the server is closed
	return server, nil
}

// notifySystemd sends a state to the service manager, if there is one.
func notifySystemd(state string) error {
	socket := os.Getenv("NOTIFY_SOCKET")
	if socket == "" {
		return nil
	}
	conn, err := net.Dial("unixgram", socket)
	if err != nil {
		return err
	}
	defer conn.Close()
	_, err = io.WriteString(conn, state)
	return err
}

func unmountCommand() command {
	return command{
		name: "unmount", operands: "MOUNTPOINT", summary: "End a mount",
		examples: []string{"deltafs unmount /mnt/delta"},
		define: func(*pflag.FlagSet) action {
			return func(_ context.Context, _ *streams, operands []string) error { return fusefs.Unmount(operands[0]) }
		},
	}
}

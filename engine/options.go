package engine

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"syscall"

	"github.com/deltafs/deltafs/internal/eintr"
)

// DefaultCacheSize is the cache's limit when Options.CacheSize is zero.
const DefaultCacheSize = 10 << 30

// Options says how tables are reached. The zero value is ready to use.
type Options struct {
	// CacheDir holds rebuildable data. The default is deltafs in the user's
	// cache directory. It is made when first needed.
	CacheDir string
	// CacheSize limits CacheDir, in bytes.
	CacheSize int64
	// Memory, if positive, is about how many bytes the loads, changes, renders and
	// corrections of all the source's tables take together. Those that do not fit wait
	// their turn, and one that needs more runs alone. So a load's Data and callbacks
	// must not wait for other work of the same source. Snapshots are not counted.
	Memory int64
	// AllowPaths are directories and URL prefixes, outside the source, in
	// which a log may name files and into which symbolic links may lead.
	AllowPaths []string
	// ExcludePaths are directories that count as missing, even through a link. A
	// mount excludes its mount point: a request that led back there would wait for itself.
	ExcludePaths []string
	S3           S3Options
	Azure        AzureOptions
	GCS          GCSOptions
	Catalog      CatalogOptions
	// Credentials, unless nil, replaces the credentials that a store would find in the environment.
	// A table in a catalog uses those that the catalog lends.
	Credentials CredentialsFunc
	// UserName is recorded in each commit, and shown by [Table.History]. The default records none.
	UserName string
	// BackgroundCheckpoints lets a commit to a table of over 10,000 files return
	// before its checkpoint is written. Close finishes those that are left. A mount sets it.
	BackgroundCheckpoints bool
	// Logger gets warnings and records of work. The default discards them.
	Logger *slog.Logger
}

// S3Options adds to the standard AWS configuration from the environment and profiles.
type S3Options struct {
	// Endpoint is the URL of an S3-compatible store.
	Endpoint string
	// PathStyle puts the bucket in the URL's path rather than in its host.
	PathStyle bool
	// Anonymous sends requests unsigned.
	Anonymous bool
	// RequesterPays accepts the charges of a requester-pays bucket.
	RequesterPays bool
}

// AzureOptions adds to the AZURE_STORAGE_ variables.
type AzureOptions struct {
	// Endpoint is the URL of the account's Blob service, as BlobEndpoint is in a connection string.
	Endpoint string
}

// GCSOptions says how Google Cloud Storage is reached.
type GCSOptions struct {
	// Emulator is the address of an emulator, in place of STORAGE_EMULATOR_HOST.
	// It is sent no credentials but those of Options.Credentials.
	Emulator string
}

func (o Options) withDefaults() (Options, error) {
	if o.Logger == nil {
		o.Logger = slog.New(slog.DiscardHandler)
	}
	if o.CacheSize == 0 {
		o.CacheSize = DefaultCacheSize
	}
	var err error
	if o.CacheDir == "" {
		o.CacheDir, err = defaultCacheDir()
	} else {
		o.CacheDir, err = filepath.Abs(o.CacheDir)
	}
	return o, err
}

// defaultCacheDir falls back on the temporary directory for a user without a
// home. Anyone can make a name there, so it must prove to be this user's own.
func defaultCacheDir() (string, error) {
	if dir, err := os.UserCacheDir(); err == nil {
		return filepath.Join(dir, "deltafs"), nil
	}
	dir := filepath.Join(os.TempDir(), fmt.Sprintf("deltafs-cache-%d", os.Getuid()))
	_ = os.Mkdir(dir, 0o700) // the check below covers a failure
	var st syscall.Stat_t
	if err := eintr.Retry(func() error { return syscall.Lstat(dir, &st) }); err != nil || int(st.Uid) != os.Getuid() || st.Mode&0o077 != 0 {
		return "", fmt.Errorf("HOME is not set and %s is not private: choose a cache directory", dir)
	}
	return dir, nil
}

package change

import (
	"context"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/deltafs/deltafs/internal/commit"
	"github.com/deltafs/deltafs/internal/definition"
	"github.com/deltafs/deltafs/internal/deltakey"
	"github.com/deltafs/deltafs/internal/scan"
	"github.com/deltafs/deltafs/internal/table"
	"github.com/deltafs/deltafs/txlog"
)

const (
	// targetsPerGroup lets a large partition be packed on several cores. Each
	// group may end with one file that is not full.
	targetsPerGroup = 8
	// autoCompactFiles is how many small files a partition has before it is compacted unasked.
	autoCompactFiles = 50
	// autoCompactBytes keeps automatic compactions short: larger files are left alone.
	autoCompactBytes = 16 << 20
)

// OptimizeOptions choose what Optimize rewrites. Package engine describes them.
type OptimizeOptions struct {
	Where    string
	ZOrderBy []string
	Progress func(done, total int64)
}

// Optimize packs small files and purges deletion vectors, or else sorts the
// rows of each partition along a Z-order curve. It changes no row.
func Optimize(ctx context.Context, t *table.Table, opts OptimizeOptions) (commit.Result, error) {
	return optimize(ctx, t, opts, false)
}

// AutoCompact packs the partitions that have many small files, if the table asks for that.
func AutoCompact(ctx context.Context, t *table.Table) (commit.Result, error) {
	snap, err := t.Log.Latest(ctx)
	if err != nil {
		return commit.Result{}, err
	}
	asked := slices.Contains([]string{"true", "auto", "legacy"}, strings.ToLower(snap.Property(deltakey.AutoCompact)))
	if !asked || snap.NumFiles() < autoCompactFiles {
		return commit.Result{Version: snap.Version()}, nil
	}
	return optimize(ctx, t, OptimizeOptions{}, true)
}

// optimizer chooses and rewrites files for one definition of the table.
type optimizer struct {
	*work
	opts   OptimizeOptions
	auto   bool
	filter *scan.Filter
	curve  *curve // nil unless it sorts
	target int64
}

func optimize(ctx context.Context, t *table.Table, opts OptimizeOptions, auto bool) (commit.Result, error) {
	return run(ctx, t, opts.Progress, func(w *work) (operation, error) {
		o, err := newOptimizer(w, opts, auto)
		return o.stage, err
	})
}

func newOptimizer(w *work, opts OptimizeOptions, auto bool) (o *optimizer, err error) {
	o = &optimizer{work: w, opts: opts, auto: auto, target: definition.TargetSize(w.snap.Metadata().Configuration)}
	if o.filter, err = scan.NewFilter(w.snap, opts.Where); err == nil && len(opts.ZOrderBy) > 0 {
		o.curve, err = newCurve(w, opts.ZOrderBy)
	}
	return o, err
}

func (o *optimizer) stage(ctx context.Context) (*txlog.Transaction, error) {
	groups := o.plan()
	var files []*txlog.Add
	for _, p := range groups {
		for _, h := range p.matched {
			files = append(files, h.add)
		}
	}
	o.progress.start(files, 0)
	r := &rewriter{work: o.work}
	err := o.work.stage(ctx, groups, func(ctx context.Context, p *fileGroup) error {
		return o.fill(ctx, p, false, func() error {
			if o.curve != nil {
				return o.curve.sort(ctx, r, p)
			}
			return r.stream(ctx, p, p.write)
		})
	})
	if err != nil {
		return nil, err
	}
	o.dropUseless()
	tx, _, err := o.transaction(ctx, "OPTIMIZE", false)
	if tx != nil {
		tx.Parameters["predicate"], tx.Parameters["zOrderBy"] = parameter(o.opts.Where), parameter(o.opts.ZOrderBy...)
		tx.Parameters["auto"] = strconv.FormatBool(o.auto)
	}
	return tx, err
}

// plan returns the groups that are worth rewriting.
func (o *optimizer) plan() []*fileGroup {
	var matched []*matchedFile
	none := roaring64.New()
	for _, add := range o.candidates(o.wants) {
		stored, _ := add.NumRecords()
		matched = append(matched, &matchedFile{add: add, stored: stored, rows: none})
	}
	size := func(h *matchedFile) int64 { return h.add.Size }
	if o.curve != nil {
		return o.group(matched, maxSortedBytes, size)
	}
	limit := max(min(o.target, math.MaxInt64/targetsPerGroup)*targetsPerGroup, mergedBytes)
	return slices.DeleteFunc(o.group(matched, limit, size), func(p *fileGroup) bool { return !o.gains(p) })
}

// wants reports whether a file is one to rewrite. Files come out a little under
// the target size, so those near it count as full.
func (o *optimizer) wants(add *txlog.Add) bool {
	small := add.Size < o.target-o.target/4
	if o.auto {
		small = add.Size < min(o.target/2, autoCompactBytes)
	}
	// Packing would undo the order that a clustering gave its files.
	small = small && add.ClusteringProvider == ""
	return (small || o.curve != nil || !o.auto && hasVector(add)) && o.filter.MayMatch(add)
}

// dropUseless gives up the groups that did not come out as fewer files after all.
func (o *optimizer) dropUseless() {
	o.groups = slices.DeleteFunc(o.groups, func(p *fileGroup) bool {
		futile := o.curve == nil && len(p.adds) >= len(p.matched) && !purges(p)
		if futile {
			p.abort()
		}
		return futile
	})
}

func purges(p *fileGroup) bool {
	return slices.ContainsFunc(p.matched, func(h *matchedFile) bool { return hasVector(h.add) })
}

// gains reports whether rewriting a group should leave fewer files, or fewer vectors.
func (o *optimizer) gains(p *fileGroup) bool {
	if o.auto {
		return len(p.matched) >= autoCompactFiles
	}
	return int64(len(p.matched)) > (p.bytes()-1)/o.target+1 || purges(p)
}

package rules

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"sync"

	"github.com/deltafs/deltafs/engine/batch"
	"github.com/deltafs/deltafs/internal/deltakey"
	"github.com/deltafs/deltafs/internal/scan"
	"github.com/deltafs/deltafs/internal/table"
	"github.com/deltafs/deltafs/txlog"
)

// Spark computes generated columns in its session's time zone, which the log does
// not record. Unless the table names one, a sample of its rows must agree with UTC.
const (
	zoneSampleStats = 4096 // files whose statistics are consulted
	zoneSampleFiles = 16   // files that are read, of those whose statistics do not settle it
	zoneSampleRows  = 1 << 20
)

// zoneCheck is the last sample that agreed with the zone. The next reads only newer files.
type zoneCheck struct {
	scope    string // the table, its schema and the zone
	version  int64
	modified int64 // of the newest file
}

// checkUTCOnDemand makes the rules sample the rows of snap before they first compute a
// value that depends on the time zone.
func (r *Enforcer) checkUTCOnDemand(ctx context.Context, t *table.Table, snap *txlog.Snapshot) {
	if snap == nil || r.Shape.Properties[deltakey.TimeZone] != "" {
		return
	}
	var zoned []int
	sample := sync.OnceValues(func() (string, error) { return r.sampleZone(ctx, t, snap, zoned) })
	for i := range r.columns {
		// A value made from the current time differs today in any zone, and so proves nothing.
		if c := &r.columns[i]; c.generated != nil && c.generated.UsesZone() && !c.generated.UsesNow() && i < len(snap.Schema()) {
			zoned, c.notUTC = append(zoned, i), sample
		}
	}
}

// CheckZone refuses the time zone that s names, if a sample of the rows of snap contradicts it.
func CheckZone(ctx context.Context, t *table.Table, snap *txlog.Snapshot, s Shape) error {
	r := &Enforcer{Shape: s, columns: make([]columnRules, len(s.Schema))}
	var zoned []int
	for i, f := range s.Schema {
		// A column that cannot be computed stops writes in any zone.
		if c := &r.columns[i]; c.compile(s, f) == nil && c.generated != nil && c.generated.UsesZone() {
			zoned = append(zoned, i)
		}
	}
	if len(zoned) == 0 {
		return nil
	}
	evidence, err := r.sampleZone(ctx, t, snap, zoned)
	if evidence != "" {
		return fmt.Errorf("%s cannot be %s, since the table's generated values were computed in another zone: %s", deltakey.TimeZone, r.zone(), evidence)
	}
	return err
}

func (r *Enforcer) zone() string { return cmp.Or(r.Shape.Properties[deltakey.TimeZone], "UTC") }

// checkZone refuses to compute the needed rows, or all if that is nil, if the table's zone is not UTC.
func (c *columnRules) checkZone(b *batch.Batch, needed []bool) error {
	for row := 0; row < b.Len && c.notUTC != nil; row++ {
		if needed != nil && !needed[row] || len(c.generated.Columns()) > 0 && c.generated.InputsNull(b, row) {
			continue
		}
		evidence, err := c.notUTC()
		if evidence == "" {
			return err
		}
		return &noValueError{
			row, c.generated.text + " depends on a time zone, and the table's is not UTC: " + evidence,
			"name the zone of the table's other writers, as in deltafs alter TABLE --set " + deltakey.TimeZone + "=America/Los_Angeles",
		}
	}
	return nil
}

// sampleZone describes a stored value of the zoned columns that the zone does not give, if it finds one.
func (r *Enforcer) sampleZone(ctx context.Context, t *table.Table, snap *txlog.Snapshot, zoned []int) (evidence string, err error) {
	now, last := zoneCheck{scope: snap.Identity() + WithoutWatermarks(snap.Schema()).JSON() + r.zone(), version: snap.Version()}, zoneCheck{modified: -1}
	if stored, ok := t.ZoneCheck.Load().(zoneCheck); ok && stored.scope == now.scope {
		if last = stored; last.version == now.version {
			return "", nil
		}
	}
	var files []*txlog.Add
	for add := range snap.UnorderedFiles() {
		if now.modified = max(now.modified, add.ModificationTime); add.ModificationTime > last.modified {
			files = append(files, add)
		}
	}
	slices.SortFunc(files, func(a, b *txlog.Add) int {
		return cmp.Or(cmp.Compare(a.ModificationTime, b.ModificationTime), strings.Compare(a.Path, b.Path))
	})
	files = evenly(files, zoneSampleStats)
	// A filter is evaluated in UTC.
	if filter, err := scan.NewFilter(snap, r.disagreement(zoned)); err == nil && r.zone() == "UTC" {
		files = slices.DeleteFunc(files, func(add *txlog.Add) bool { return !filter.MayMatch(add) })
	}
	budget := zoneSampleRows
	for _, add := range evenly(files, zoneSampleFiles) {
		evidence, err = r.sampleFile(ctx, t, snap, add, zoned, &budget)
		if evidence != "" {
			return evidence, nil
		}
		if errors.Is(err, errSampled) {
			break
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return "", fmt.Errorf("reading %s to check that %s is %s: %w", add.Path, deltakey.TimeZone, r.zone(), err)
		}
	}
	t.ZoneCheck.Store(now)
	return "", nil
}

// evenly returns at most n of the files, spread over all of them.
func evenly(files []*txlog.Add, n int) []*txlog.Add {
	if len(files) <= n {
		return files
	}
	picked := make([]*txlog.Add, n)
	for i := range picked {
		picked[i] = files[i*(len(files)-1)/(n-1)]
	}
	return picked
}

// disagreement returns the condition that one of the columns differs from its expression.
func (r *Enforcer) disagreement(columns []int) string {
	var tests []string
	for _, i := range columns {
		c := r.columns[i]
		tests = append(tests, fmt.Sprintf("NOT (`%s` <=> (%s\n))", strings.ReplaceAll(c.field.Name, "`", "``"), c.generated.Expr))
	}
	return strings.Join(tests, " OR ")
}

var errSampled = errors.New("enough rows were read")

func (r *Enforcer) sampleFile(ctx context.Context, t *table.Table, snap *txlog.Snapshot, add *txlog.Add, zoned []int, budget *int) (evidence string, err error) {
	used := slices.Clone(zoned)
	for _, i := range zoned {
		used = append(used, r.columns[i].generated.Columns()...)
	}
	err = readColumns(ctx, t, snap, add, r.Shape, used, func(whole *batch.Batch, _ func() []int64) error {
		for _, i := range zoned {
			c, stored := &r.columns[i], whole.Columns[i]
			computed, err := c.generated.Eval(whole)
			if err != nil {
				continue // rows that have no value in this zone say nothing about it
			}
			rows, err := c.mismatches(stored, c.asStored(computed))
			if err != nil {
				return err
			}
			if len(rows) > 0 {
				evidence = fmt.Sprintf("%s holds %s = %s where %s gives %s", add.Path, c.field.Name, showValue(stored, rows[0]), r.zone(), showValue(computed, rows[0]))
				return errSampled
			}
		}
		if *budget -= whole.Len; *budget <= 0 {
			return errSampled
		}
		return nil
	})
	return evidence, err
}

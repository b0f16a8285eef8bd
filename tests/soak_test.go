package tests

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/deltafs/deltafs/engine"
	"github.com/deltafs/deltafs/internal/testkit"
)

const (
	soakCacheSize = 4 << 20
	// soakFiles is how many files' rows the table keeps, so that it does not grow itself.
	soakFiles = 200
	// soakRetention is for the log and for removed files. No read may take longer.
	soakRetention = "interval 45 seconds"
	// soakWarmUp is how long the inodes, the log and the cache take to reach their level.
	soakWarmUp = 2 * time.Minute
	// soakGrowth is how much higher, beyond its slack, a flat gauge may end.
	soakGrowth = 1.15
)

// soakGauges must stay flat. Those that fill first are judged only after soakWarmUp.
var soakGauges = []struct {
	name  string
	slack float64
	fills bool
}{
	{"process_resident_memory_bytes", 4 << 20, true},
	{"go_memstats_heap_objects", 5000, true},
	{"process_open_fds", 8, false},
	{"go_goroutines", 16, false},
	{"deltafs_inodes", 50, true},
	{"cache_bytes", 0, true},
	{"state_bytes", 64 << 10, true},
}

type soak struct {
	*env
	dir        string        // of the table, in the mount
	other      *engine.Table // the same table, as another process sees it
	metricsURL string

	mu      sync.Mutex // held through a drop, so that ids commit in order
	dropped atomic.Int64
	deleted atomic.Int64 // the ids up to this one may be gone
	reads   atomic.Int64
	tidied  atomic.Int64
}

func TestSoakLeavesResourcesFlat(t *testing.T) {
	length := time.Duration(testkit.Scale(3, 600)) * time.Second
	pace := time.Duration(testkit.Scale(30, 500)) * time.Millisecond
	s := newSoak(t)
	ctx, stop := context.WithTimeout(t.Context(), length)
	defer stop()
	var samples []map[string]float64
	var workers sync.WaitGroup
	every := func(period time.Duration, work func(round int) error) {
		workers.Go(func() {
			for round, tick := 0, time.Tick(period); ctx.Err() == nil; round++ {
				if err := work(round); err != nil {
					t.Error(err)
					stop()
				}
				<-tick
			}
		})
	}
	every(pace, s.drop)
	every(pace, s.drop)
	every(4*pace, s.refuse)
	every(pace, s.readRows)
	every(2*pace, s.browse)
	every(4*pace, s.maintain)
	every(2*pace, func(int) error {
		sample, err := s.sample()
		samples = append(samples, sample)
		return err
	})
	workers.Wait()
	if t.Failed() {
		return
	}

	must(t, s.readRows(0))
	s.sh(`deltafs verify --deep src/t`)
	t.Logf("figure: soak of %v: %d drops, %d reads, %d maintenance operations", length, s.dropped.Load(), s.reads.Load(), s.tidied.Load())
	warm := length > 2*soakWarmUp
	if warm {
		samples = samples[len(samples)*int(soakWarmUp.Seconds())/int(length.Seconds()):]
	}
	s.judge(samples, warm)
}

func newSoak(t *testing.T) *soak {
	e := newEnv(t)
	other, err := engine.Create(t.Context(), e.src+"/t", engine.Definition{
		Schema: testkit.Schema(t, "id long, name string"),
		Properties: map[string]string{
			"delta.enableDeletionVectors": "true", "delta.enableChangeDataFeed": "true",
			"delta.logRetentionDuration": soakRetention, "delta.deletedFileRetentionDuration": soakRetention,
		},
	}, engine.Options{CacheDir: t.TempDir()})
	must(t, err)
	d := e.mount("--metrics", "127.0.0.1:0", "--cache-dir", "cache", "--cache-size", strconv.Itoa(soakCacheSize), "--state-dir", "state")
	url := regexp.MustCompile(`http://127\.0\.0\.1:\d+/metrics`).FindString(d.log())
	return &soak{env: e, dir: e.mnt + "/t", other: other, metricsURL: url}
}

func (s *soak) drop(round int) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	id := int(s.dropped.Load()) + 1
	name := fmt.Sprintf("%d.csv", id)
	var err error
	switch round % 4 {
	case 0:
		err = renameNumbered(s.dir+"/incoming/"+name, id)
	case 1:
		err = writeNumbered(s.dir+"/incoming/upsert/id,name/"+name, id, 0)
	default:
		err = writeNumbered(s.dir+"/incoming/"+name, id, 0)
	}
	s.dropped.Add(1)
	return err
}

func (s *soak) refuse(round int) error {
	name := fmt.Sprintf("bad-%d.csv", round)
	if err := os.WriteFile(s.dir+"/incoming/"+name, []byte(badRows), 0o644); !errors.Is(err, syscall.EBADMSG) {
		return errors.Join(errors.New("bad rows were not refused"), err)
	}
	return os.Remove(s.dir + "/rejected/" + name)
}

// readRows checks that the view has every acknowledged file that was not deleted.
func (s *soak) readRows(int) error {
	newest := int(s.dropped.Load())
	ids, err := readNumbered(s.dir + "/latest.csv")
	if err != nil {
		return err
	}
	for id := int(s.deleted.Load()) + 1; id <= newest; id++ {
		if !slices.Contains(ids, id) {
			return fmt.Errorf("latest.csv lacks the acknowledged file %d", id)
		}
	}
	s.reads.Add(1)
	return nil
}

// browse reads one version in every form, and some files only in part.
func (s *soak) browse(round int) error {
	link, err := os.Readlink(s.dir + "/at/now")
	if err != nil {
		return err
	}
	version := filepath.Base(link)
	names := []string{"history.csv", "schema.json", "changes/" + version + ".csv", "versions/" + version + []string{".jsonl", ".parquet", ".xlsx"}[round%3]}
	dataset := []string{"latest", "versions/" + version}[round%2]
	entries, err := os.ReadDir(s.dir + "/" + dataset)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		names = append(names, dataset+"/"+entry.Name())
	}
	for i, name := range names {
		f, err := os.Open(s.dir + "/" + name)
		if err != nil {
			return err
		}
		if (round+i)%5 == 0 {
			_, err = f.Read(make([]byte, 1))
		} else {
			_, err = io.Copy(io.Discard, f)
		}
		if err := errors.Join(err, f.Close()); err != nil {
			return err
		}
		s.reads.Add(1)
	}
	return nil
}

func (s *soak) maintain(round int) (err error) {
	switch ctx := s.t.Context(); round % 5 {
	case 0:
		s.deleted.Store(max(s.dropped.Load()-soakFiles, s.dropped.Load()/soakFiles+1))
		_, err = s.other.Delete(ctx, engine.DeleteOptions{Where: fmt.Sprint("id <= ", s.deleted.Load())})
	case 1:
		_, err = s.other.Optimize(ctx, engine.OptimizeOptions{})
	case 2:
		_, err = s.other.Update(ctx, engine.UpdateOptions{Set: []string{"name = lower(name)"}, Where: fmt.Sprint("id = ", s.dropped.Load()-5)})
	case 3:
		_, err = s.other.Vacuum(ctx, engine.VacuumOptions{OrphanAge: new(patience)})
	case 4:
		_, err = s.other.Checkpoint(ctx)
	}
	s.tidied.Add(1)
	return err
}

// sample returns the daemon's metrics, and the sizes of its directories.
func (s *soak) sample() (map[string]float64, error) {
	client := http.Client{Timeout: patience, Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := client.Get(s.metricsURL)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	sample := map[string]float64{"cache_bytes": bytesOnDisk(s.env.dir + "/cache"), "state_bytes": bytesOnDisk(s.env.dir + "/state")}
	for line := range strings.SplitSeq(string(text), "\n") {
		name, number, _ := strings.Cut(line, " ")
		if value, err := strconv.ParseFloat(number, 64); err == nil {
			sample[name] = value
		}
	}
	return sample, err
}

func bytesOnDisk(dir string) (total float64) {
	_ = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error {
		var st syscall.Stat_t
		if syscall.Lstat(path, &st) == nil && st.Mode&syscall.S_IFMT == syscall.S_IFREG { // files come and go
			total += float64(st.Blocks * 512)
		}
		return nil
	})
	return total
}

// judge compares each gauge's median in the first quarter of the samples with that in the last.
func (s *soak) judge(samples []map[string]float64, warm bool) {
	for _, gauge := range soakGauges {
		var values []float64
		for _, sample := range samples {
			value, ok := sample[gauge.name]
			if !ok {
				s.t.Fatalf("no metric %s", gauge.name)
			}
			values = append(values, value)
		}
		median := func(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }
		quarter := (len(values) + 3) / 4
		early, late := median(values[:quarter]), median(values[len(values)-quarter:])
		s.t.Logf("figure: %s: early %.0f, late %.0f, peak %.0f", gauge.name, early, late, slices.Max(values))
		if (warm || !gauge.fills) && late > early*soakGrowth+gauge.slack {
			s.t.Errorf("%s grew from %.0f to %.0f: %.0f", gauge.name, early, late, values)
		}
		if gauge.name == "cache_bytes" && late > soakCacheSize {
			s.t.Errorf("the cache holds %.0f bytes, over its limit of %d", late, soakCacheSize)
		}
	}
}

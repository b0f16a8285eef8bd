package txlog

import (
	"context"
	"reflect"
	"testing"
	"time"

	"github.com/deltafs/deltafs/internal/testkit"
	"github.com/deltafs/deltafs/internal/testkit/txlogtest"
)

var actionSeeds = []string{
	`{"add":{"path":"a%20b","partitionValues":{"p":"x","q":null},"size":1,"modificationTime":2,"dataChange":true,"stats":"{\"numRecords\":3}"}}`,
	`{"add":{"path":"é","tags":{"k":"v"},"baseRowId":0,"defaultRowCommitVersion":null,"clusteringProvider":"liquid","deletionVector":null}}`,
	`{"remove":{"path":"a","deletionTimestamp":5,"extendedFileMetadata":true,"partitionValues":{"p":"}"},"size":9,` +
		`"deletionVector":{"storageType":"u","pathOrInlineDv":"xyz","offset":1,"sizeInBytes":2,"cardinality":3}}}`,
}

func TestScannerTakesUsualFileActions(t *testing.T) {
	for _, line := range actionSeeds {
		s := scanner{data: []byte(line), partitions: new(partitionSet)}
		if !s.fileAction(&Actions{}) || s.pos != len(line) {
			t.Errorf("declined at byte %d: %s", s.pos, line)
		}
	}
}

func FuzzScannerAgreesWithEncodingJSON(f *testing.F) {
	for _, line := range actionSeeds {
		f.Add([]byte(line))
	}
	f.Add([]byte(`{"add":{"path":"a","size":9007199254740993,"size":01}}`))
	f.Add([]byte(`{"add":{"path":"a","partitionValues":{"p":"1"},"partitionValues":{"q":"2"}}}`))
	f.Fuzz(func(t *testing.T, line []byte) {
		partitions := new(partitionSet)
		s := scanner{data: line, partitions: partitions}
		for range 2 { // the second time with its partition already seen
			var fast, slow Actions
			s.pos = 0
			s.skipSpace()
			start := s.pos
			if !s.fileAction(&fast) {
				return
			}
			if _, err := decodeAction(line[start:], &slow); err != nil || !reflect.DeepEqual(fast, slow) {
				t.Fatalf("the scanner gives %+v, and encoding/json %+v, %v", fast, slow, err)
			}
		}
	})
}

func FuzzLog(f *testing.F) {
	f.Add(commitName(1), expand("add b", "remove a", `{"commitInfo":{"inCommitTimestamp":5}}`))
	f.Add(checksumName(0), []byte(`{"numFiles":1,"protocol":{}}`))
	f.Add("_last_checkpoint", []byte(`{"version":1}`))
	f.Add(versionPrefix(0)+"."+versionPrefix(1)+".compacted.json", expand("start", "add c@x"))
	f.Add(versionPrefix(2)+".checkpoint.0000000001.0000000001.parquet", []byte("PAR1"))
	f.Fuzz(func(t *testing.T, name string, data []byte) {
		ctx, store := context.Background(), txlogtest.NewStore()
		putCommit(store, 0, "start", "add a")
		store.Put(logDir+"/"+name, data, time.Now())
		log := New(store, nil, Options{})
		testkit.Must(t, testkit.ErrOf(log.Check(ctx)))
		testkit.Must(t, testkit.ErrOf(log.Versions(ctx)))
		if s, err := log.Latest(ctx); err == nil && len(s.Schema()) == 0 && s.Metadata().SchemaString == "" {
			t.Fatal("a snapshot without a schema")
		}
	})
}

func TestNumRecords(t *testing.T) {
	for stats, want := range map[string]int64{
		`{"numRecords":9007199254740993}`: 9007199254740993, `{"minValues":{"numRecords":1}, "numRecords": 2}`: 2,
		`{"numRecords":null}`: -1, `{"numRecords":-4}`: -1, `{"minValues":{"numRecords":1}}`: -1, `{`: -1, ``: -1,
	} {
		if got, ok := (&Add{Stats: stats}).NumRecords(); ok != (want >= 0) || ok && got != want {
			t.Errorf("%s: %d, %v", stats, got, ok)
		}
	}
}

func TestParseInterval(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"interval 1 week": 7 * day, "2 Days 12 hours": 60 * time.Hour, "INTERVAL 0 seconds": 0, "interval 1000000 weeks": 1<<63 - 1,
		"": -1, "interval": -1, "7": -1, "1 month": -1, "-1 day": -1, "nan days": -1,
	} {
		if got, err := ParseInterval(text); (err != nil) != (want < 0) || err == nil && got != want {
			t.Errorf("%q: %v, %v", text, got, err)
		}
	}
}

package txlog

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/deltafs/deltafs/internal/testkit"
	"github.com/deltafs/deltafs/internal/testkit/txlogtest"
)

const (
	testSchema = `{"type":"struct","fields":[{"name":"id","type":"long","nullable":true,"metadata":{}}]}`
	startLines = `{"protocol":{"minReaderVersion":1,"minWriterVersion":2}}
{"metaData":{"id":"t","schemaString":"{\"type\":\"struct\",\"fields\":[{\"name\":\"id\",\"type\":\"long\",\"nullable\":true}]}"}}`
)

var check = testkit.Must

func must[T any](value T, err error) func(testkit.T) T {
	return func(t testkit.T) T {
		t.Helper()
		check(t, err)
		return value
	}
}

// expand turns the short forms of testdata/replay.txt into JSON.
func expand(lines ...string) []byte {
	var out strings.Builder
	for _, line := range lines {
		verb, file, _ := strings.Cut(line, " ")
		path, vector, hasVector := strings.Cut(file, "@")
		if hasVector {
			vector = fmt.Sprintf(`,"deletionVector":{"storageType":"i","pathOrInlineDv":%q}`, vector)
		}
		switch verb {
		case "start":
			line = startLines
		case "add", "remove":
			line = fmt.Sprintf(`{%q:{"path":%q,"size":1,"dataChange":true%s}}`, verb, path, vector)
		}
		out.WriteString(line + "\n")
	}
	return []byte(strings.TrimSuffix(out.String(), "\n"))
}

func commitPath(version int64) string { return logDir + "/" + commitName(version) }

func putCommit(store *txlogtest.Store, version int64, lines ...string) {
	store.Put(commitPath(version), expand(lines...), time.Now())
}

func putCheckpoint(store *txlogtest.Store, version int64, lines ...string) string {
	name := fmt.Sprintf("%s/%s.checkpoint.%s.json", logDir, versionPrefix(version), strings.Repeat("u", uuidLength))
	store.Put(name, expand(lines...), time.Now())
	return name
}

// show spells a snapshot as testdata/replay.txt does.
func show(s *Snapshot) string {
	file := func(path string, vector *DeletionVector) string {
		if vector != nil {
			return path + "@" + vector.PathOrInlineDv
		}
		return path
	}
	var groups [4][]string
	for add := range s.Files() {
		groups[0] = append(groups[0], file(add.Path, add.DeletionVector))
	}
	for remove := range s.Tombstones() {
		groups[1] = append(groups[1], "-"+file(remove.Path, remove.DeletionVector))
	}
	for txn := range s.Txns() {
		groups[2] = append(groups[2], fmt.Sprintf("%s=%d", txn.AppID, txn.Version))
	}
	for domain := range s.Domains() {
		groups[3] = append(groups[3], domain.Domain+":"+domain.Configuration)
	}
	for _, group := range groups[1:] {
		slices.Sort(group)
	}
	return strings.Join(slices.Concat(groups[:]...), " ")
}

func file(path string) *Add {
	return &Add{Path: path, Size: 1, DataChange: true, Stats: `{"numRecords":10}`}
}

func appending(paths ...string) *Transaction {
	tx := &Transaction{}
	for _, path := range paths {
		tx.Adds = append(tx.Adds, file(path))
	}
	return tx
}

// create makes a table with the files a and b.
func create(t testing.TB, opts Options, properties map[string]string) (*txlogtest.Store, *Log, *Snapshot) {
	t.Helper()
	store := txlogtest.NewStore()
	log := New(store, nil, opts)
	tx := appending("a", "b")
	tx.Metadata = &Metadata{SchemaString: testSchema, Configuration: properties}
	return store, log, must(log.Commit(t.Context(), nil, tx))(t)
}

// reopen reads the latest version from the store alone.
func reopen(t testkit.T, store Store) *Snapshot {
	t.Helper()
	return must(New(store, nil, Options{}).Latest(context.Background()))(t)
}

func onBothStores(t *testing.T, test func(t *testing.T, opts Options)) {
	t.Run("local", func(t *testing.T) { test(t, Options{}) })
	t.Run("remote", func(t *testing.T) { test(t, Options{Remote: true}) })
}

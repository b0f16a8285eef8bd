package tests

import (
	"fmt"
	"testing"

	"github.com/deltafs/deltafs/engine"
	"github.com/deltafs/deltafs/internal/testkit"
)

// modelRound is enough operations for each kind to come once.
const modelRound = 25

// The store is chosen through the environment, so nothing here is parallel.
func TestModelOnS3(t *testing.T) {
	for i, server := range []struct {
		name  string
		start func(testing.TB) testkit.S3
	}{{"gofakes3", testkit.FakeS3}, {"MinIO", testkit.MinIO}} {
		t.Run(server.name, func(t *testing.T) {
			bucket := server.start(t)
			bucket.Setenv(t)
			for n := range testkit.Scale(1, 4) {
				seed := 3 + 4*i + n
				t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
					runModel(t, bucket.URL(fmt.Sprint("table-", seed)), engine.Options{CacheDir: t.TempDir()}, seed, testkit.Scale(modelRound, 2*modelRound))
				})
			}
		})
	}
}

func TestConvertAndChangeColumnsOnS3(t *testing.T) {
	e, bucket := newEnv(t), testkit.FakeS3(t)
	e.sh(`printf 'id,n,spare\n1,10,a\n2,20,b\n' | deltafs append t; mkdir -p files/day=7; deltafs cat --format parquet t > files/day=7/f.parquet`)
	bucket.Upload(t, e.dir+"/files", "t")
	e.vars = append(e.vars, bucket.Env()...)
	e.sh(`t=` + bucket.URL("t") + `
		deltafs convert $t
		deltafs alter $t --set delta.columnMapping.mode=name
		deltafs alter $t --rename-column n=total --drop-column spare
		deltafs alter $t --set-type total=string
		mkdir -p more/day=8; printf 'id,total\n3,many\n' > more/day=8/f.csv; deltafs append $t more`)
	e.want(`deltafs cat --format jsonl `+bucket.URL("t")+` | sort`,
		`{"id":1,"total":"10","day":7}`, `{"id":2,"total":"20","day":7}`, `{"id":3,"total":"many","day":8}`)
}

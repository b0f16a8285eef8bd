package tests

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/deltafs/deltafs/internal/testkit"
)

func TestSparksCharCollationAndTimeZone(t *testing.T) {
	t.Parallel()
	e := newEnv(t)
	for name, table := range map[string]string{"char": "char2", "collate": "collate", "la": "generated_partition_la_zone"} {
		must(t, os.CopyFS(filepath.Join(e.src, name), os.DirFS(testkit.Shared(t, "spark", "tables", table))))
	}
	e.mount()

	e.sh(`printf 'id,c\n4,a   \n' > a.csv; cp a.csv mnt/char/incoming/`)
	e.want(`deltafs cat src/char --columns id --where "c = 'a' and length(c) = 4"`, "id", "1", "3", "4")
	e.want(`deltafs cat src/char --columns id,c --where "st.c = 'x '"`, "id,c", "1,a")

	e.sh(`printf 'id,s\n4,B\n' > b.csv; cp b.csv mnt/collate/incoming/`)
	e.want(`cat mnt/collate/latest.csv`, "id,s", "1,a", "2,A", "3,b", "4,B")
	e.wantFailure(`deltafs delete src/collate --where "s <> 'a'"`, "UTF8_LCASE")

	e.sh(`deltafs update src/la --set 'id = 11' --where 'id = 1'; printf 'id,ts\n4,2020-02-01T03:00:00Z\n' > c.csv`)
	e.wantFailure(`cp c.csv mnt/la/incoming/ || { cat mnt/la/rejected/*.error >&2; false; }`, "deltafs.timezone")
	e.sh(`deltafs alter src/la --set deltafs.timezone=America/Los_Angeles; cp c.csv mnt/la/incoming/`)
	e.want(`deltafs cat src/la --columns id,day,h,ym --where 'id > 3' | sort`, "11,2020-01-01,23,2020-01", "4,2020-01-31,19,2020-01", "id,day,h,ym")
}

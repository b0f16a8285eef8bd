package tests

import (
	"slices"
	"testing"

	"github.com/deltafs/deltafs/internal/testkit"
)

func TestTagsNameVersions(t *testing.T) {
	t.Parallel()
	e := newEnv(t)
	e.write("views.toml", "[host]\nformat = 'fixed'\ncolumns = ['id']\nwidths = [3]\n")
	e.sh(`deltafs create --schema 'id long' src/t; for id in 1 2; do printf 'id\n%s\n' $id | deltafs append src/t; done`)
	e.mount("--views", "views.toml")
	e.want(`ls mnt/t | grep -c tags || test ! -e mnt/t/tags`, "0")

	e.sh(`deltafs tag mnt/t q1 --version 1; deltafs tag mnt/t v1.2; deltafs tag mnt/t same --version q1`)
	e.want(`cd mnt/t; ls | grep tags; ls tags; readlink tags/{q1,q1.csv,v1.2,v1.2.jsonl,same}`,
		"tags", "q1", "same", "v1.2", "../versions/1", "../versions/1.csv", "../versions/3", "../versions/3.jsonl", "../versions/1")
	e.want(`cd mnt/t; cat tags/q1.{csv,count} 'tags/v1.2/where/id>1.jsonl' stream/tags/q1.jsonl views/host/tags/q1.dat; ls tags/q1 | wc -l`,
		"id", "1", "1", `{"id":2}`, `{"id":1}`, "001", "1")
	e.want(`deltafs cat src/t --version q1; deltafs tag src/t --json | jq -c .`, "id", "1", `{"q1":1,"same":1,"v1.2":3}`)

	// Version 1 had no tags, and a new schema replaces all the rest of the definition.
	e.want(`deltafs restore mnt/t --version q1; cat mnt/t/latest.csv; ls mnt/t/tags`, "id", "1", "q1", "same", "v1.2")
	e.want(`printf 'name\nx\n' | deltafs append --overwrite-schema mnt/t; cat mnt/t/tags/v1.2.csv`, "id", "1", "2")
	e.want(`deltafs clone src/t copy; deltafs cat copy --version q1`, "id", "1")

	e.want(`deltafs tag mnt/t Q1 --version 2 2>&1 | grep -o 'q1 has moved.*'; ls mnt/t/tags; readlink mnt/t/tags/Q1`,
		"q1 has moved from version 1", "Q1", "same", "v1.2", "../versions/2")
	for script, phrase := range map[string]string{
		"deltafs tag src/t 12":                      "taken for a version",
		"deltafs tag src/t a.csv":                   "cannot be a tag",
		"deltafs tag src/t a/b":                     "cannot be a tag",
		"deltafs tag src/t later --version 99":      "no such version",
		"deltafs tag src/t none --delete":           `no tag "none"`,
		"deltafs cat src/t --version q1":            `no tag "q1"`,
		"deltafs restore src/t --version 'a b'":     "neither a number nor a tag",
		"deltafs alter src/t --set deltafs.tag.x=y": "deltafs.tag.x",
		"cat mnt/t/tags/q1.csv":                     "No such file",
		"rm mnt/t/tags/same":                        "Read-only",
	} {
		e.wantFailure(script, phrase)
	}
	e.want(`for tag in Q1 same v1.2; do deltafs tag mnt/t $tag --delete; done; ls mnt/t | grep -c tags || test ! -e mnt/t/tags`, "0")
}

func TestTaggedVersionOutlivesVacuumAndLogCleanup(t *testing.T) {
	t.Parallel()
	e := newEnv(t)
	e.sh(`deltafs create src/t --schema 'id long' --property delta.enableDeletionVectors=true --property delta.checkpointInterval=2 \
			--property 'delta.deletedFileRetentionDuration=interval 0 seconds'
		load() { { echo id; seq $1 $2; } | deltafs append $3 src/t; }
		load 1000 1001; load 1002 1003; load 1 100 --overwrite; load 101 102
		deltafs delete src/t --where 'id = 7'; deltafs tag src/t q1
		deltafs delete src/t --where 'id = 8'; deltafs optimize src/t; load 500 500 --overwrite
		deltafs alter src/t --set 'delta.logRetentionDuration=interval 0 seconds'`)
	const vectors, clean = `find src/t -name 'deletion_vector*' | wc -l`, `deltafs checkpoint src/t; deltafs vacuum src/t --retain 0 --orphan-age 0 --force`
	e.want(vectors, "2")
	e.sh(clean + "; " + clean)
	e.want(vectors+`; ls src/t/*.parquet | wc -l`, "1", "3")

	e.mount()
	e.want(`cd mnt/t; diff tags/q1.csv <(echo id; seq 102 | grep -vx 7); readlink tags/q1; ls versions | sort -n | head -n 1`, "../versions/5", "4")
	e.want(`cat mnt/t/tags/q1/*.parquet > /dev/null; deltafs append copy mnt/t/tags/q1/*.parquet; deltafs cat copy --count`, "101")
	if rows := testkit.DeltaRows(t, e.src+"/t", 5)[0]; len(rows) != 101 || slices.Contains(rows, "[7]") {
		t.Errorf("delta-rs reads the tagged version as %v", rows)
	}
	e.wantFailure(`cat mnt/t/versions/7.csv`, "Input/output error")
	e.wantFailure(`deltafs tag src/t late --version 7`, "cannot tag version 7")
	e.want(`deltafs restore mnt/t --version q1; cmp mnt/t/latest.csv mnt/t/tags/q1.csv; cat mnt/t/count`, "101")

	e.sh(`printf 'id\n1\n' | deltafs append --overwrite src/t; deltafs tag src/t q1 --delete
		deltafs alter src/t --set 'delta.logRetentionDuration=interval 0 seconds'; ` + clean)
	e.want(vectors+`; ls src/t/*.parquet | wc -l`, "0", "1")
	e.wantFailure(`deltafs cat src/t --version 5`, "no such version")
}

package tests

import (
	"fmt"
	"testing"
)

// Each case damages version 2 of a table, which added a file and a deletion vector.
func TestDamageIsEIOWithItsCauseAndSpoilsNothingElse(t *testing.T) {
	t.Parallel()
	const commit = "_delta_log/00000000000000000002.json"
	cases := []struct {
		name, damage, cause string
		inLog               bool // the table opens, so there is no error.txt
	}{
		{"feature", `echo '{"protocol":{"minReaderVersion":3,"minWriterVersion":7,"readerFeatures":["teleport"],"writerFeatures":["teleport"]}}' >> ` + commit, "teleport", false},
		{"gap", `rm ` + commit, "version 2", false},
		{"truncated", `truncate -s -20 ` + commit, "00000000000000000002.json", false},
		{"missing-file", `rm $(grep -l two *.parquet)`, ".parquet: no such file", true},
		{"short-file", `truncate -s -1 $(grep -l two *.parquet)`, "but the log says", true},
		{"missing-vector", `rm deletion_vector_*`, ".bin: no such file", true},
		{"bad-vector", `printf X | dd of=$(echo deletion_vector_*) bs=1 seek=30 conv=notrunc status=none`, "checksum", true},
	}
	e := newEnv(t)
	e.sh(`deltafs create src/sound --schema 'id long, name string' --property delta.enableDeletionVectors=true
		(echo id,name; seq -f %g,one 100) | deltafs append src/sound
		printf 'id,name\n1,two\n' | deltafs append src/sound --upsert id
		printf 'id,name\n101,three\n' | deltafs append src/sound`)
	for _, c := range cases {
		e.sh(fmt.Sprintf("cp -r src/sound src/%[1]s; cd src/%[1]s; %[2]s", c.name, c.damage))
	}
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			e := e.in(t)
			d := e.mount()
			table := "mnt/" + c.name
			e.wantFailure("cat "+table+"/latest.csv", "Input/output error")
			e.wantFailure("cp -r "+table+"/latest copy-"+c.name, "Input/output error")
			e.wantFailure("cat "+table+"/versions/3.jsonl", "Input/output error")
			wantPhrases(t, d.log(), c.cause, c.name)
			if c.inLog {
				e.sh("test ! -e " + table + "/error.txt")
			} else {
				wantPhrases(t, e.sh("cat "+table+"/error.txt"), c.cause)
			}
			e.sh("cmp mnt/sound/versions/1.csv " + table + "/versions/1.csv; cmp mnt/sound/versions/1/* " + table + "/versions/1/*")
			e.want("wc -l < mnt/sound/latest.csv; cat mnt/sound/latest/* > /dev/null", "102")
		})
	}
}

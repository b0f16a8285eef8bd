package tests

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/google/uuid"

	"github.com/deltafs/deltafs/internal/testkit/unitytest"
)

func TestCatalogManagedTableShowsRatifiedCommitsOnly(t *testing.T) {
	for name, settings := range map[string]unitytest.Settings{"DeltaAPI": {DeltaAPIOnly: true}, "PreviewAPI": {NoDeltaAPI: true}} {
		t.Run(name, func(t *testing.T) {
			e := newCatalogEnv(t)
			e.Configure(settings)
			testCatalogManaged(t, e)
		})
	}
}

func testCatalogManaged(t *testing.T, e catalogEnv) {
	// Version N adds the row N. The log is kept aside, to be staged and published commit by commit.
	e.sh("deltafs create src/t --schema 'n long' --property delta.enableInCommitTimestamps=true --property delta.enableDeletionVectors=true")
	e.makeTable("t", 1, 2, 3, 4, 5, 6)
	e.sh(`mv src/t/_delta_log log; sed -i -E 's/"(reader|writer)Features":\[/&"catalogManaged",/g' log/*0.json`)
	e.register("t", unitytest.Table{Type: "MANAGED", CatalogManaged: true})
	content := func(version int64) []byte {
		data, err := os.ReadFile(filepath.Join(e.dir, fmt.Sprintf("log/%020d.json", version)))
		must(t, err)
		return data
	}
	publish := func(version, contentOf int64) {
		e.bucket.Put(t, fmt.Sprintf("t/_delta_log/%020d.json", version), content(contentOf))
	}
	stage := func(version, contentOf int64) unitytest.Commit {
		file := fmt.Sprintf("%020d.%s.json", version, uuid.NewString())
		e.bucket.Put(t, "t/_delta_log/_staged_commits/"+file, content(contentOf))
		return unitytest.Commit{Version: version, File: file, Size: int64(len(content(contentOf)))}
	}
	ratify := func(latest int64, commits ...unitytest.Commit) {
		e.Update("main.sales.t", func(table *unitytest.Table) { table.Latest, table.Commits = latest, commits })
	}

	publish(0, 0)
	publish(1, 1)
	publish(2, 6) // the catalog's commit counts, and not this
	publish(5, 6) // after the latest
	stage(4, 6)   // lost its race
	stage(5, 6)   // not ratified
	unpublished := []unitytest.Commit{stage(2, 2), stage(3, 3), stage(4, 4)}
	ratify(4, unpublished...)

	e.mountAt("uc://main.sales", e.mnt, "--refresh", "0s")
	e.vars = append(e.vars, "t=uc://main.sales.t")
	const rows = " | sed 1d | sort | xargs; "
	e.want("cat mnt/t/latest.csv"+rows+"cat mnt/t/versions/3.csv"+rows+"deltafs cat $t"+rows+"deltafs cat $t --version 2"+rows+
		"ls -d mnt/t/versions/? | wc -l; sed 1d mnt/t/history.csv | wc -l; cut -d, -f1 mnt/t/changes/2.csv; test ! -e mnt/t/versions/5; deltafs verify $t > /dev/null",
		"1 2 3 4", "1 2 3", "1 2 3 4", "1 2", "5", "5", "n", "2")
	e.wantFailure("deltafs cat $t --version 5", "no such version")
	inode := e.sh("stat -c %i mnt/t/versions/3")

	// Publishing changes nothing, and a new commit shows.
	for _, commit := range unpublished {
		publish(commit.Version, commit.Version)
	}
	e.bucket.Delete(t, "t/_delta_log/_staged_commits/")
	ratify(4)
	e.want("cat mnt/t/latest.csv"+rows, "1 2 3 4")
	ratify(5, stage(5, 5))
	e.want("cat mnt/t/latest.csv"+rows+"cat mnt/t/versions/4.csv"+rows+"stat -c %i mnt/t/versions/3", "1 2 3 4 5", "1 2 3 4", inode)

	before := e.bucket.Keys(t, "t/")
	e.sh("test ! -e mnt/t/incoming")
	for _, command := range []string{
		"append $t rows.csv", "delete $t --where 'n = 1'", "alter $t --set a=b", "optimize $t", "checkpoint $t",
		"vacuum $t --retain 0s --force", "restore $t --version 1", "tag $t old", "clone $t copy",
	} {
		e.wantFailure("deltafs "+command, `"catalogManaged"`)
	}
	if after := e.bucket.Keys(t, "t/"); !slices.Equal(before, after) {
		t.Errorf("the table's files were\n%q\nand are\n%q", before, after)
	}
	e.wantLoans("t READ")
	e.wantFailure("deltafs cat --s3-endpoint "+e.bucket.Endpoint+" "+e.bucket.URL("t"), `"catalogManaged"`, "uc://")
	e.Add("main.sales.alias", unitytest.Table{Location: e.bucket.URL("t")})
	e.wantFailure("deltafs cat uc://main.sales.alias", `"catalogManaged"`)

	// A ratified commit that cannot be had is an error, and no reason to show an older version.
	ratify(6)
	e.want("grep -c 'version 6 is the latest' mnt/t/error.txt", "1")
	lost := stage(6, 6)
	e.bucket.Delete(t, "t/_delta_log/_staged_commits/"+lost.File)
	ratify(6, lost)
	e.wantFailure("cat mnt/t/latest.csv", "Input/output error")
	e.wantFailure("deltafs cat $t", "00000000000000000006")
}

// Such a catalog knows nothing of the later commits, so its latest version would give old rows.
func TestCatalogThatClaimsAnOrdinaryTableIsRefused(t *testing.T) {
	e := newCatalogEnv(t)
	e.makeTable("t", 1, 2)
	e.register("t", unitytest.Table{Type: "MANAGED", CatalogManaged: true, Latest: -1})
	e.wantFailure("deltafs cat uc://main.sales.t", "version 0", `"catalogManaged"`)
	e.want("deltafs cat uc://main.sales.t --version 0", "n", "1")
}

package tests

import "testing"

func TestNoTableIsMadeOverOtherFiles(t *testing.T) {
	t.Parallel()
	e := newDropEnv(t, "--refresh=0")
	for dir, file := range map[string]string{
		"notes": "notes.txt",
		"spark": "part-00000-8d0c1a52-6f0e-4f55-9a53-0b6c1f3f7a11-c000.snappy.parquet",
		"hive":  "day=1/hour=2/0.parquet",
		"under": "_day=1/0.parquet",
		"deep":  "a/b/c.csv",
	} {
		e.sh("install -D /dev/null src/" + dir + "/" + file)
		e.wantFailure("deltafs append src/"+dir+" good.csv", "deltafs convert")
		e.wantFailure("deltafs create src/"+dir+" --schema 'id long'", "deltafs convert")
		e.wantFailure("cp good.csv mnt/" + dir + "/incoming/")
		e.want("find src/"+dir+" -type f", "src/"+dir+"/"+file)
	}
	e.want("ls mnt/notes; grep -c convert mnt/notes/error.txt; ls mnt/hive", "error.txt", "1", "day=1")
	e.want("rm src/notes/notes.txt; ls mnt/notes", "incoming", "rejected")
}

func TestHiddenFilesAndAFailedFirstAppendLeaveADirectoryVacant(t *testing.T) {
	t.Parallel()
	e := newDropEnv(t, "--refresh=0")
	e.want(`deltafs create src/u --schema 'id long, name string' --partition-by name; deltafs append src/u good.csv
		rm -r src/u/_delta_log; touch src/u/{.gitkeep,_SUCCESS,name=one/.deltafs-X.tmp}; mkdir src/u/{lost+found,name=three}
		cp good.csv mnt/u/incoming/; cat mnt/u/latest.csv`, "id,name", "1,one", "2,two")
}

func TestVacuumReportsFilesOlderThanTheTable(t *testing.T) {
	t.Parallel()
	e := newEnv(t)
	e.write("good.csv", goodRows)
	e.sh("deltafs append src/t good.csv; touch -d 2020-01-01 src/t/notes.txt")
	wantPhrases(t, e.sh("deltafs vacuum src/t 2>&1; test -e src/t/notes.txt"), "spared 1 file", "notes.txt", "--force")
	e.want("deltafs vacuum src/t --force", "notes.txt")
}

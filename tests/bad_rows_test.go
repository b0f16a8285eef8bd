package tests

import "testing"

func TestMaxErrorsInTheMount(t *testing.T) {
	t.Parallel()
	e := newDropEnv(t)
	e.write("some.csv", "Monthly report\nid,name\n1,one\nx,two\n3,three\n")
	e.write("many.csv", "id,name\n4,four\nx,a\ny,b\nz,c\n")
	e.sh(`deltafs alter src/t --set deltafs.csv.maxErrors=2; cp some.csv $in/`)
	e.wantTable("2", "1,one", "3,three")
	e.want(`cat $rej/some.csv`, "id,name", "x,two")
	wantPhrases(t, e.sh(`cat $rej/some.csv.error`), "line 4", "incoming/some.csv")
	wantPhrases(t, e.sh(`cat src/t/_delta_log/*2.json`), `"deltafs.badRows":"1"`, `"deltafs.notes":"[\"some.csv: skipped line 1: Monthly report\"]"`)
	wantPhrases(t, e.daemon.log(), "rejected/some.csv", "skipped line 1: Monthly report")

	e.sh(`sed s/x/2/ $rej/some.csv > $in/mended.csv; rm $rej/some.csv; ! cp many.csv $in/; cmp many.csv $rej/many.csv`)
	e.wantTable("3", "1,one", "3,three", "2,two")
	wantPhrases(t, e.sh(`cat $rej/many.csv.error`), "bad rows: 3, and maxErrors allows 2")

	// The limit is for a whole commit.
	e.sh(`mkdir -p $in/.d/{a,b}; cp some.csv $in/.d/a; cp some.csv $in/.d/b; mv $in/.d $in/d`)
	e.want(`cat $rej/bad-rows/*`, "id,name", "x,two", "id,name", "x,two")
}

func TestMaxErrorsInTheCommand(t *testing.T) {
	t.Parallel()
	e := newEnv(t)
	e.write("some.csv", "Monthly report\nid,name\n1,one\nx,two\n")
	e.sh(`deltafs create --schema 'id long, name string' t; gzip -k some.csv`)
	e.wantFailure(`deltafs append t some.csv`, "line 4")
	wantPhrases(t, e.sh(`deltafs append --max-errors 1 t some.csv.gz 2>&1`), "skipped line 1", "line 4", "kept 1 bad row in rejected/some.csv")
	e.sh(`deltafs alter t --set deltafs.csv.maxErrors=1`)
	wantPhrases(t, e.sh(`deltafs append --json t some.csv`), `"rows_rejected": 1`, "rejected/some.1.csv")
	e.wantFailure(`deltafs append --max-errors 0 t some.csv`, "line 4")
	e.wantFailure(`deltafs append --rejected some.csv t some.csv`, "--rejected")
	e.want(`sed s/x/2/ rejected/some.csv | deltafs append t; deltafs cat t`, "id,name", "1,one", "1,one", "2,two")
}

package tests

import "testing"

func TestAWorkingCopyCannotBeMovedToIncoming(t *testing.T) {
	t.Parallel()
	e := newEditEnv(t)
	d := e.mount()
	e.sh("mkdir mnt/t/edit/fix")
	e.wantFailure(inCopy+"mv rows.csv ../../incoming/", "not permitted")
	wantPhrases(t, d.log(), "commits when it is saved")
	e.want(inCopy+`printf 'id\n6\n' > new.csv; mv new.csv ../../incoming/; ls; cat ../../count`, "rows.csv", "rows.xlsx", "6")
}

func TestATableThatCannotBeWrittenHasNoWorkingCopy(t *testing.T) {
	t.Parallel()
	e := newEditEnv(t)
	e.write("src/t/_delta_log/00000000000000000002.json", `{"protocol":{"minReaderVersion":1,"minWriterVersion":7,"writerFeatures":["telepathy"]}}`+"\n")
	d := e.mount()
	e.wantFailure("mkdir mnt/t/edit/fix", "not permitted")
	wantPhrases(t, d.log(), "telepathy")
}

func TestTheCauseTellsOfQuotesThatTheShellRemoved(t *testing.T) {
	t.Parallel()
	e := newEditEnv(t)
	e.mount()
	const hints = " | grep -c 'need quotes' || true"
	e.want("cat mnt/t/where/name='Ann'.csv.error"+hints, "1")
	e.want("cat mnt/t/where/ts='2024-03-01'.csv.error"+hints, "1")
	e.want(`cat "mnt/t/where/nam='Ann'.csv.error" mnt/t/where/idd=1.csv.error`+hints, "0")
}

func TestTheCauseOfANamedViewsFailureIsBesideIt(t *testing.T) {
	t.Parallel()
	e := newEditEnv(t)
	e.write("views.toml", "[good]\n[typo]\ntables = ['t']\ncolumns = ['nam']\n[narrow]\nformat = 'fixed'\ncolumns = ['id', 'big']\nwidths = [1, 9]")
	e.mount("--views", "views.toml")
	wantPhrases(t, e.sh("cat mnt/t/views/typo/latest.csv.error"), `unknown column "nam"`)
	for _, name := range []string{"latest", "versions/1", "at/now"} {
		wantPhrases(t, e.sh("cat mnt/t/views/narrow/"+name+".dat.error"), "1234567890123456789", "the width is 9")
	}
	for _, name := range []string{"good/latest.csv", "narrow/versions/0.dat", "narrow/versions/9.dat", "narrow/versions", "narrow/latest.dat.error"} {
		e.wantFailure("cat mnt/t/views/"+name+".error", "No such file")
	}
}

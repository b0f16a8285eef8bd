package tests

import (
	"slices"
	"strings"
	"testing"

	"github.com/deltafs/deltafs/internal/testkit"
)

const inCopy = "cd mnt/t/edit/fix; "

// newEditEnv mounts a table, at version 1, with values that editors tend to alter, and checks it out.
func newEditEnv(t *testing.T) *env {
	e := newEnv(t)
	e.write("rows.csv", "id,name,x,big,ts,ok\n"+
		"1,Ann,0.30000000000000004,1234567890123456789,2024-03-01T10:00:00.123Z,true\n"+
		"2,007,0.3333333333333333,5,2024-03-01T10:00:00.123456Z,false\n"+
		"3,\"\",1.234567890123455,,,\n"+
		"4,\" a\r\nb \",,,,\n"+
		"5,Total,,,,\n")
	e.sh(`deltafs create --schema 'id long not null, name string, x double, big long, ts timestamp, ok boolean' src/t
		deltafs append --property deltafs.csv.footer=0 src/t rows.csv`)
	return e
}

func TestEditorsSaveOnlyTheDifference(t *testing.T) {
	// The macro sets B2 and saves the open document, as a user would.
	const macro = `<script:module xmlns:script="http://openoffice.org/2000/script" script:name="Module1" script:language="StarBasic">
Sub Fix(file)
Dim opts(0) As New com.sun.star.beans.PropertyValue
opts(0).Name = "Hidden" : opts(0).Value = True
On Error GoTo Done
doc = StarDesktop.loadComponentFromURL(ConvertToURL(file), "_blank", 0, opts())
doc.Sheets(0).getCellByPosition(1, 1).String = "Bea"
doc.store()
doc.close(True)
Done:
End Sub
</script:module>`
	const office = `soffice --headless --terminate_after_init; cp ~/macro ~/.config/libreoffice/4/user/basic/Standard/Module1.xba; soffice --headless `
	for _, editor := range []struct{ name, program, script string }{
		{"sed", "sed", `sed -i s/Ann/Bea/ rows.csv`},
		{"vim", "vim.tiny", `vim.tiny -u NONE -N -es -c 'set backupskip= swapfile' -c '%s/Ann/Bea/' -c wq rows.csv`},
		{"vim in place", "vim.tiny", `vim.tiny -u NONE -N -es -c 'set backupskip= backupcopy=yes' -c '%s/Ann/Bea/' -c w -c wq rows.csv`},
		{"python", "python3", `python3 -c 'import csv
rows = [[v.replace("Ann", "Bea") for v in r] for r in csv.reader(open("rows.csv"))]
with open("rows.csv", "w") as f: csv.writer(f).writerows(rows)'`},
		{"LibreOffice", "soffice", office + `"macro:///Standard.Module1.Fix($PWD/rows.xlsx)"`},
		// LibreOffice is too slow to run twice. This is its lock file, and how it rounds the numbers of a CSV.
		{"a spreadsheet on CSV", "sed", `echo me > '.~lock.rows.csv#'
			sed -i 's/Ann/Bea/; s/,007,/,7,/; s/0.30000000000000004/0.3/; s/1234567890123456789/1.23456789012346E+018/' rows.csv`},
	} {
		t.Run(editor.name, func(t *testing.T) {
			t.Parallel()
			testkit.Tool(t, editor.program)
			e := newEditEnv(t)
			d := e.mount()
			e.write("macro", macro)
			e.sh(`mkdir mnt/t/edit/fix; printf 'id,name\n6,late\n' > late.csv; cp late.csv mnt/t/incoming/; ` + inCopy + editor.script)
			const rest = ",0.30000000000000004,1234567890123456789,2024-03-01T10:00:00.123000Z,true,"
			e.want(`cut -d, -f1-7 mnt/t/changes/3.csv | tail -n +2 | sort; ls mnt/t/versions | grep -c '^[0-9]*$'; ls mnt/t/rejected`,
				"1,Ann"+rest+"delete", "1,Bea"+rest+"insert", "4")
			e.sh(`rm -r mnt/t/edit/fix`)
			d.stop()
			want := testkit.DeltaRows(t, e.src+"/t", 2)[0]
			want[0] = strings.Replace(want[0], "Ann", "Bea", 1)
			if got := testkit.DeltaRows(t, e.src+"/t", -1)[0]; len(got) != 6 || !slices.Equal(got, want) {
				t.Errorf("delta-rs reads %q, want %q", got, want)
			}
		})
	}
}

func TestWorkingCopyRefusalsKeepTheFileAndRestoreTheCopy(t *testing.T) {
	e := newEditEnv(t)
	d := e.mount()
	e.want(`mkdir mnt/t/edit/fix; ls mnt/t | grep -c edit || true; ls mnt/t/edit mnt/t/edit/fix; cp mnt/t/edit/fix/rows.csv held.csv
		deltafs delete --where 'id = 2' src/t >/dev/null`,
		"0", "mnt/t/edit:", "fix", "", "mnt/t/edit/fix:", "rows.csv", "rows.xlsx")
	for _, refused := range []struct{ script, reason string }{
		{`sed -i s/007/008/ rows.csv`, "no longer has 1 of the rows"},
		{`sed -i 1s/name/nom/ rows.csv`, "nom"},
		{`printf 'id,name\n1,Ann\n' > new; mv new rows.csv`, "the column is missing"},
		{`sed -i '2,$d' rows.csv`, "no rows"},
		{`sed -i d rows.csv`, "edit/fix/rows.csv is empty"},
		{`: > rows.csv`, "is empty"},
		{`sed -i s/^5,/,/ rows.csv`, "NOT NULL"},
		{`bash -c 'exec > rows.csv; head -2 ~/held.csv; kill -9 $$'`, "cut short"},
	} {
		e.try(inCopy + refused.script)
		eventually(t, "the copy is restored", func() bool {
			return e.try(`test -e mnt/t/rejected/rows.csv; cmp held.csv mnt/t/edit/fix/rows.csv`).status == 0
		})
		wantPhrases(t, e.sh(`cat mnt/t/rejected/rows.csv.error; rm mnt/t/rejected/rows.csv`), refused.reason, "Do not move it to incoming/")
	}
	e.wantFailure(inCopy+`head -1 ~/held.csv > rows.csv || true; tail -n +2 ~/held.csv >> rows.csv`, "not permitted")
	e.wantFailure(`cp held.csv mnt/t/edit/`, "Read-only")
	e.wantFailure(`mv mnt/t/edit/fix mnt/t/edit/other`, "Read-only")
	e.want(`rm mnt/t/rejected/rows.csv; mkdir mnt/t/edit/update; rmdir mnt/t/edit/update; ls src/t/_delta_log | grep -c json
		`+inCopy+`cat rows.csv > draft; echo 7,Cy,,,, >> rows.csv; sed -i s/Cy/Di/ rows.csv; grep ^7 ../../latest.csv`, "3", "7,Di,,,,")
	d.stop()

	d = e.mount()
	e.want(`ls mnt/t/edit; ls mnt/t/rejected`, "draft", "draft.error")
	d.stop()
	e.mount("--read-only")
	e.wantFailure(`ls mnt/t/edit`, "No such file")
}

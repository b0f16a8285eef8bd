package tests

import (
	"strings"
	"testing"
)

func TestWorkbookPastExcelsLimitsIsEFBIG(t *testing.T) {
	t.Parallel()
	e := newEnv(t)
	e.write("wide.csv", "note\n"+strings.Repeat("x", 32_768)+"\n")
	e.sh(`(echo n; seq 1048576) | deltafs append src/tall; deltafs append src/wide wide.csv`)
	d := e.mount()
	for _, table := range []string{"tall", "wide"} {
		for _, tool := range []string{"cat", "head -c 10", "stat"} {
			e.wantFailure(tool+" mnt/"+table+"/latest.xlsx", "File too large")
		}
	}
	wantPhrases(t, d.log(), "tall/latest.xlsx", "1048575", "wide/latest.xlsx", "32767")
	e.sh("cmp wide.csv mnt/wide/latest.csv")
}

func TestDialectsChangeTheViewsOfTheVersionsThatHaveThem(t *testing.T) {
	t.Parallel()
	e := newEnv(t)
	const plain = "id,name\n1,Özil\n2,\n3,=a;b\n"
	e.write("plain.csv", plain)
	d := e.mount("--refresh", "0")
	for name, c := range map[string]struct{ settings, want string }{
		"semicolon": {`'deltafs.view.delimiter=;'`, "id;name\n1;Özil\n2;\n3;\"=a;b\"\n"},
		"headless":  {"deltafs.view.header=false", "1,Özil\n2,\n3,=a;b\n"},
		"crlf":      {"deltafs.view.newline=crlf", strings.ReplaceAll(plain, "\n", "\r\n")},
		"windows":   {"deltafs.view.encoding=windows-1252", strings.ReplaceAll(plain, "Ö", "\xd6")},
		"bom":       {"deltafs.view.encoding=utf-8-bom", "\ufeff" + plain},
		"null":      {"deltafs.view.null=NULL", "id,name\n1,Özil\n2,NULL\n3,=a;b\n"},
		"formulas":  {"deltafs.view.escapeFormulas=true", "id,name\n1,Özil\n2,\n3,'=a;b\n"},
	} {
		t.Run(name, func(t *testing.T) {
			e := e.in(t)
			e.vars = append(e.vars, "t="+name)
			e.write("want", c.want)
			e.sh(`deltafs append src/$t plain.csv; cmp plain.csv mnt/$t/latest.csv; deltafs alter src/$t --set ` + c.settings)
			e.sh(`cmp want mnt/$t/latest.csv; cmp plain.csv mnt/$t/versions/0.csv`)
			// Dropped back in, the view gives the same rows.
			e.sh(`cp mnt/$t/latest.csv mnt/$t/incoming/; cat mnt/$t/versions/0.jsonl{,} | cmp - mnt/$t/latest.jsonl`)
		})
	}
	e.sh(`printf 'id,name\n4,Čech\n' | deltafs append src/null; deltafs alter src/null --set deltafs.view.encoding=iso-8859-1`)
	e.wantFailure("cat mnt/null/latest.csv", "Input/output error")
	wantPhrases(t, d.log(), "Č")
}

package engine_test

import (
	"testing"

	"github.com/deltafs/deltafs/internal/testkit"
)

func TestAViewLoadsOrNamesWhatOtherProgramsLeaveInAFile(t *testing.T) {
	const (
		cards  = fixedKeys + "columns = ['name', 'id']\nwidths = [4, 2]\n"
		texts  = fixedKeys + "columns = ['name', 'note']\nwidths = [4, 6]\n"
		header = "id,name,note,day\n"
	)
	parent := t.TempDir()
	for _, c := range []struct{ keys, file, want string }{
		{cards, "\nAnn 01\n\r\nBob 02\n\n", header + "1,Ann,,\n2,Bob,,\n"},
		{cards, "Ann 01\n      \n", header + "1,Ann,,\n,,,\n"},
		{cards, "\n\nAnn xx\n", "error: line 3"},
		{cards + "footer = 1", "Ann 01\nEND\n\n", header + "1,Ann,,\n"},
		{fixedKeys + "columns = ['id']\nwidths = [2]", "01\n\n", header + "1,,,\n,,,\n"},
		{cards, "Ann 01\r\n\x1a", header + "1,Ann,,\n"},
		{cards + "newline = 'none'", "Ann 01\x1a", header + "1,Ann,,\n"},
		{cards, "\ufeffAnn 01\n", header + "1,Ann,,\n"},
		{texts, "\ufeffAnn x\n", header + ",Ann,x,\n"},
		{texts, "\ufeffAx     \n", header + ",\"\ufeffA\",x,\n"},

		{"encoding = 'windows-1252'", "name\nZo\xeb\n", header + ",Zoë,,\n"},
		{"encoding = 'windows-1252'", "name\nZoë\n", "error: looks like UTF-8, but the view is in windows-1252; set the view's encoding"},
		{"encoding = 'windows-1252'", "\ufeffname\nZoë\n", header + ",Zoë,,\n"},
		{"encoding = 'shift_jis'", "name\n\xc3\xbd\n", header + ",ﾃｽ,,\n"},
		{"decimal = 'comma'\ndelimiter = ';'", "id;name\n1.50;a\n", "error: given that the view's decimal is ','"},
		{"", "id,name\nnil,a\n", "error: set the view's null to"},
		{"dateFormat = 'dd.MM.yyyy'", "day\n2024-03-01\n", "error: the view's dateFormat, dd.MM.yyyy"},
	} {
		l := newLayoutCase(t, parent, testkit.Schema(t, "id int, name string, note string, day date"), c.keys)
		err := l.load(c.file, "v")
		wantOutcome(t, c.keys+"\n"+c.file, l.csv(), err, c.want)
		testkit.Must(t, l.close())
	}
}

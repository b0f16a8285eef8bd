package partition

import "testing"

func TestParseDirectory(t *testing.T) {
	for dir, want := range map[string][2]string{
		"a=b=c": {"a", "b=c"}, "a%3Db=x%2Fy+z": {"a=b", "x/y+z"}, "p=100%": {"p", "100%"}, "p=%zz%2520": {"p", "%zz%20"},
		"p=caf%C3%A9": {"p", "café"}, "p=": {"p", ""}, "p=" + NullDirectory: {"p", ""}, "=x": {}, "plain": {},
	} {
		if name, value, ok := ParseDirectory(dir); [2]string{name, value} != want || ok != (want[0] != "") {
			t.Errorf("%s gives %q, %q, %v", dir, name, value, ok)
		}
	}
}

func FuzzParseDirectory(f *testing.F) {
	f.Add("a=%", NullDirectory)
	f.Add("\xff", "%41/ é")
	f.Fuzz(func(t *testing.T, name, value string) {
		dir := Directory(name, value)
		if n, v, ok := ParseDirectory(dir); name != "" && (!ok || n != name || v != value) {
			t.Errorf("%q gives %q, %q, %v", dir, n, v, ok)
		}
	})
}

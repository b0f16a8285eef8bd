package partition_test

import (
	"regexp"
	"testing"
	"unicode"

	"github.com/deltafs/deltafs/internal/partition"
	"github.com/deltafs/deltafs/internal/testkit"
)

func TestThreeFormsOfAValue(t *testing.T) {
	for _, c := range []struct{ value, directory, logPath string }{
		{"a/b", "p=a%2Fb", "p=a%252Fb"},
		{"%20", "p=%2520", "p=%252520"},
		{"a b", "p=a b", "p=a%20b"},
		{"a+b", "p=a+b", "p=a+b"},
		{"x:y", "p=x%3Ay", "p=x%253Ay"},
		{"é", "p=é", "p=%C3%A9"},
		{"\x00\xff", "p=%00%FF", "p=%2500%25FF"},
		{"", "p=__HIVE_DEFAULT_PARTITION__", "p=__HIVE_DEFAULT_PARTITION__"},
		{"__HIVE_DEFAULT_PARTITION__", "p=%5F_HIVE_DEFAULT_PARTITION__", "p=%255F_HIVE_DEFAULT_PARTITION__"},
	} {
		directory := partition.Directory("p", c.value)
		logPath := partition.EncodePath(directory)
		if back, err := partition.DecodePath(logPath); directory != c.directory || logPath != c.logPath || back != directory {
			t.Errorf("%q gives %s, %s and back %s, %v", c.value, directory, logPath, back, err)
		}
	}
	if got, _ := partition.DecodePath("a+b"); got != "a+b" {
		t.Errorf("a+b decodes to %q", got)
	}
}

func TestSparkPathHasTheEscapesOfAJavaURI(t *testing.T) {
	for logPath, want := range map[string]string{
		"city=Z%C3%BCrich/f":          "city=Zürich/f",
		"city=Zürich/f":               "city=Zürich/f",
		"city=Z%25C3%25BCrich/f":      "city=Z%25C3%25BCrich/f",
		"%F0%9F%98%80%C2%A0%C2%85%20": "😀%C2%A0%C2%85%20",
		"a%2Bb%3D%27%3c/%FF":          "a+b='%3C/%FF",
		"file:/t/%C3%A9":              "file:/t/é",
		"/t/%C3%A9":                   "/t/%C3%A9",
	} {
		if got := partition.SparkPath(logPath); got != want {
			t.Errorf("%s gives %s, want %s", logPath, got, want)
		}
	}
}

func TestStoredDirectoriesAreSpeltAlikeByAllEngines(t *testing.T) {
	plain := regexp.MustCompile(`^([-\w.~=!$&()+,;@]|%[2-7][0-9A-F])+$`)
	for first := rune(0); first <= unicode.MaxRune; first += 256 {
		var text []rune
		for r := first; r < first+256; r++ {
			text = append(text, r)
		}
		logPath := partition.EncodePath(partition.StoredDirectory(string(text[:1]), string(text)))
		if !plain.MatchString(logPath) || partition.SparkPath(logPath) != logPath {
			t.Fatalf("the characters from %U give %s", first, logPath)
		}
		if first >= 0x3000 {
			first += 0x4000
		}
	}
}

func TestEverySpellingOfAValueFormatsAlike(t *testing.T) {
	for _, c := range []struct{ typ, text, want string }{
		{"decimal(5,2)", "1.5", "1.50"},
		{"decimal(5,2)", "1E+1", "10.00"},
		{"int", "007", "7"},
		{"string", "007", "007"},
		{"double", "1.0E10", "10000000000.0"},
		{"float", "0.1", "0.1"},
		{"boolean", "True", "true"},
		{"date", "2020-1-2", "2020-01-02"},
		{"timestamp", "2020-01-02 03:04:05", "2020-01-02T03:04:05.000000Z"},
		{"timestamp_ntz", "2020-01-02T03:04:05.1", "2020-01-02 03:04:05.100000"},
		{"long", "", ""},
		{"byte", "128", `partition value "128" is not of type byte: value out of range`},
	} {
		column, err := partition.Parse(c.text, testkit.Schema(t, "p "+c.typ)[0].Type)
		if err != nil && err.Error() != c.want || err == nil && partition.Format(column, 0) != c.want {
			t.Errorf("%s %q gives %v, %v; want %s", c.typ, c.text, column, err, c.want)
		}
	}
}

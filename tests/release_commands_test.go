package tests

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// TestCommandsOfEachReleaseStillWork replays each commands.txt, whose first lines give its format.
// DELTAFS_TEST_RELEASE names a directory with another deltafs, to try a record on the release itself.
func TestCommandsOfEachReleaseStillWork(t *testing.T) {
	t.Parallel()
	records, _ := filepath.Glob("testdata/release*/commands.txt")
	if len(records) == 0 {
		t.Fatal("no release has a record")
	}
	for _, name := range records {
		t.Run(filepath.Base(filepath.Dir(name)), func(t *testing.T) { replayCommands(newEnv(t), name) })
	}
}

func replayCommands(e *env, name string) {
	record, err := os.ReadFile(name)
	must(e.t, err)
	e.expectBackgroundMount()
	// The tables are local, so the S3 flags only have to be accepted.
	endpoint := httptest.NewServer(http.NotFoundHandler())
	defer endpoint.Close()
	e.vars = append(e.vars, "ENDPOINT="+endpoint.URL, "AWS_ACCESS_KEY_ID=test", "AWS_SECRET_ACCESS_KEY=test")
	if dir := os.Getenv("DELTAFS_TEST_RELEASE"); dir != "" {
		e.vars = append(e.vars, "PATH="+dir+":"+os.Getenv("PATH"))
	}
	steps := strings.Split(strings.TrimSpace(string(record)), "\n$ ")[1:]
	if len(steps) == 0 {
		e.t.Fatal("the record has no commands")
	}
	for _, step := range steps {
		command, recorded, _ := strings.Cut(step, "\n")
		output := e.sh("set -o pipefail; touch vars; . ./vars; " + command)
		got, want := strings.Split(output, "\n"), strings.FieldsFunc(recorded, func(r rune) bool { return r == '\n' })
		if strings.Contains(command, "--json") {
			got, want = jsonKeys(e.t, output), jsonKeys(e.t, recorded)
		}
		for _, line := range want {
			if !slices.Contains(got, line) {
				e.t.Errorf("%s\nno %q in:\n%s", command, line, output)
			}
		}
	}
}

// jsonKeys returns the path and type of each value in a JSON text.
func jsonKeys(t *testing.T, text string) (keys []string) {
	var walk func(path string, value any)
	walk = func(path string, value any) {
		keys = append(keys, fmt.Sprintf("%s: %T", path, value))
		switch value := value.(type) {
		case map[string]any:
			for key, member := range value {
				walk(path+"."+key, member)
			}
		case []any:
			for _, element := range value {
				walk(path+"[]", element)
			}
		}
	}
	var root any
	if err := json.Unmarshal([]byte(text), &root); err != nil {
		t.Fatalf("%v in:\n%s", err, text)
	}
	walk("", root)
	return keys
}

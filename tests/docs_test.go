package tests

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode"

	"github.com/deltafs/deltafs/internal/testkit"
)

// step is a command of a page, and the output that the page shows for it.
type step struct {
	line            int
	command, output string
}

// readPage returns a Markdown page's text outside code blocks, and the steps of its
// console blocks. "$ " starts a command, and "> " continues it while a here-document is open.
func readPage(t *testing.T, page string) (prose string, steps []step) {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(testkit.Root(), page))
	must(t, err)
	var fence string
	var inHereDocument bool
	for i, line := range slices.Collect(strings.Lines(string(text))) {
		switch {
		case fence == "" && strings.HasPrefix(line, "```"):
			fence = strings.TrimSpace(line)
		case fence == "":
			prose += line
		case strings.HasPrefix(line, "```"):
			fence = ""
		case fence != "```console":
		case strings.HasPrefix(line, "$ "):
			steps = append(steps, step{line: i + 1, command: line[2:]})
			inHereDocument = strings.Contains(line, "<<'EOF'")
		case len(steps) == 0:
			t.Fatalf("%s:%d: output without a command", page, i+1)
		case inHereDocument:
			steps[len(steps)-1].command += strings.TrimPrefix(line, "> ")
			inHereDocument = line != "> EOF\n"
		default:
			steps[len(steps)-1].output += line
		}
	}
	return prose, steps
}

// runPage runs a page's commands in one shell. One that fails must show some output.
func runPage(e *env, page string) {
	_, steps := readPage(e.t, page)
	if len(steps) == 0 {
		e.t.Fatalf("%s has no commands", page)
	}
	needFUSE(e.t)
	e.t.Cleanup(func() { _ = exec.Command("fusermount3", "-u", "-z", "-q", e.dir+"/work/mnt").Run() })
	script := "set +e; exec 2>&1; mkdir work; cd work\n"
	for _, s := range steps {
		script += s.command + `printf '\0%d\0' $?` + "\n"
	}
	results := strings.Split(e.try(script).stdout, "\x00")
	if len(results) != 2*len(steps)+1 {
		e.t.Fatalf("the shell did not run each command of %s: %q", page, results)
	}
	for i, s := range steps {
		// GNU tools quote names by the locale.
		output, status := strings.NewReplacer("‘", "'", "’", "'").Replace(results[2*i]), results[2*i+1]
		if output != s.output || status != "0" && output == "" {
			e.t.Errorf("%s:%d: %sended with status %s and printed:\n%sbut the page shows:\n%s", page, s.line, s.command, status, output, s.output)
		}
	}
}

func TestREADMERunsAsWritten(t *testing.T) {
	t.Parallel()
	runPage(newUserEnv(t), "README.md")
}

func TestSelectionsPageRunsAsWritten(t *testing.T) {
	t.Parallel()
	runPage(newEnv(t), "docs/selections.md")
}

func TestRecipesRunAsWritten(t *testing.T) {
	t.Parallel()
	testkit.Tool(t, "sftp")
	testkit.Tool(t, sftpServer)
	e := newEnv(t)
	e.sh(fmt.Sprintf(`mkdir bin; printf '#!/bin/sh\nexec "%%s" "$@"\n' %q > bin/python3; chmod +x bin/python3`, testkit.PythonPath(t)))
	e.vars = append(e.vars, "PATH="+e.dir+"/bin:"+e.sh("echo $PATH"))
	runPage(e, "docs/recipes.md")
}

var (
	linkPattern    = regexp.MustCompile(`\]\(([^):]+)\)`)
	headingPattern = regexp.MustCompile(`(?m)^#+ (.*)$`)
	codePattern    = regexp.MustCompile("`[^`\n]*`")
)

// anchor returns the fragment that names a heading.
func anchor(heading string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case r == ' ':
			return '-'
		case r == '-', r == '_', unicode.IsLetter(r), unicode.IsDigit(r):
			return unicode.ToLower(r)
		}
		return -1
	}, heading)
}

func TestRelativeLinksResolve(t *testing.T) {
	pages, err := filepath.Glob("../docs/*.md")
	must(t, err)
	for _, path := range append(pages, "../README.md") {
		page := strings.TrimPrefix(path, "../")
		prose, _ := readPage(t, page)
		for _, link := range linkPattern.FindAllStringSubmatch(codePattern.ReplaceAllString(prose, ""), -1) {
			target, fragment, _ := strings.Cut(link[1], "#")
			if target == "" {
				target = filepath.Base(page)
			}
			target = filepath.Join(filepath.Dir(page), target)
			if _, err := os.Stat(filepath.Join("..", target)); err != nil || !filepath.IsLocal(target) {
				t.Errorf("%s links to %s, which is not in the repository", page, link[1])
			} else if fragment != "" && !hasHeading(t, target, fragment) {
				t.Errorf("%s links to %s, which has no such heading", page, link[1])
			}
		}
	}
}

func hasHeading(t *testing.T, page, fragment string) bool {
	prose, _ := readPage(t, page)
	return slices.ContainsFunc(headingPattern.FindAllStringSubmatch(prose, -1), func(m []string) bool { return anchor(m[1]) == fragment })
}

func TestWalksNameFunctionsThatExist(t *testing.T) {
	prose, _ := readPage(t, "docs/architecture.md")
	steps := regexp.MustCompile("(?m)^\\| \\d+ \\| `(.*?)` \\| `(.*?)` \\|").FindAllStringSubmatch(prose, -1)
	if len(steps) == 0 {
		t.Fatal("the page has no walks")
	}
	for _, step := range steps {
		source, err := os.ReadFile(filepath.Join(testkit.Root(), step[1]))
		must(t, err)
		for name := range strings.SplitSeq(step[2], "`, `") {
			if !regexp.MustCompile(`(?m)^func (\(.*?\) )?` + name + `\(`).Match(source) {
				t.Errorf("%s has no function %s", step[1], name)
			}
		}
	}
}

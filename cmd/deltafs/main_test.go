package main

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/deltafs/deltafs/internal/testkit"
)

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"deltafs": main}) }

func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{Dir: "testdata", Setup: func(env *testscript.Env) error {
		env.Setenv("HOME", env.WorkDir)
		env.Setenv("GORACE", "atexit_sleep_ms=0")
		return nil
	}})
}

func runLine(t *testing.T, args ...string) (status int, stdout, stderr string) {
	t.Helper()
	var out, messages bytes.Buffer
	status = run(t.Context(), &streams{strings.NewReader(""), &out, &messages}, args)
	return status, out.String(), messages.String()
}

func TestExitStatusAndMessage(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, c := range []struct {
		line    string
		status  int
		message string
	}{
		{"", exitUsage, "Commands:"},
		{"apend t", exitUsage, "did you mean append?"},
		{"umount m", exitUsage, "did you mean unmount?"},
		{"cat t --fromat csv", exitUsage, "did you mean --format?"},
		{"delete t -where x", exitUsage, "did you mean --where?"},
		{"append t --merge", exitUsage, "did you mean --merge-schema?"},
		{"append t --delete id --merge-schema f", exitUsage, "exclude each other"},
		{"append t --replace day --overwrite f", exitUsage, "exclude each other"},
		{"append t --overwrite-schema --upsert id f", exitUsage, "exclude each other"},
		{"append t --where x f", exitUsage, "--where needs --overwrite"},
		{"append t --overwrite --where= f", exitUsage, "--where needs a condition"},
		{"cat", exitUsage, "TABLE is missing"},
		{"cat a b", exitUsage, `unexpected argument "b"`},
		{"cat t --format xml", exitUsage, "choose from csv, tsv"},
		{"cat t --version 1 --timestamp 2020-01-01", exitUsage, "exclude each other"},
		{"cat t --timestamp yesterday", exitUsage, "is not a time"},
		{"cat t --changes 5-1", exitUsage, "a range such as 1-5"},
		{"create t --schema a", exitUsage, "expected a type"},
		{"delete t", exitUsage, "--where is required"},
		{"restore t", exitUsage, "--version or --timestamp"},
		{"vacuum t --retain 7", exitUsage, "give a duration"},
		{"mount --cache-size lots a b", exitUsage, "give a positive size"},
		{"mount --memory 512 a b", exitUsage, "with its unit"},
		{"mount --list-views csv,pdf a b", exitUsage, "choose from csv, tsv"},
		{"append t gs://bucket/rows.csv", exitFailure, "a FILE is a local path"},
		{"append t --follow s3://bucket/log.csv", exitFailure, "a FILE is a local path"},
		{"cat s3:/bucket/t", exitFailure, "two slashes, as in s3://"},
		{"cat uc:/main.sales.orders", exitFailure, "two slashes, as in uc://"},
		{"cat t", exitFailure, "not a Delta table"},
		{"cat hdfs://node/t", exitFailure, "hdfs:// is not supported"},
		{"append t \x1b[2J", exitFailure, `\x1b[2J`},
	} {
		status, stdout, stderr := runLine(t, strings.Fields(c.line)...)
		if status != c.status || stdout != "" || !strings.Contains(stderr, c.message) {
			t.Errorf("deltafs %s: status %d, output %q, messages %q", c.line, status, stdout, stderr)
		}
	}
}

func TestHelpManualAndDocsCoverEveryCommand(t *testing.T) {
	docs, err := os.ReadFile(filepath.Join(testkit.Root(), "docs", "commands.md"))
	testkit.Must(t, err)
	_, manual, _ := runLine(t, "help", "--man")
	manual = strings.ReplaceAll(manual, `\-`, "-")
	for _, c := range commands() {
		if status, help, _ := runLine(t, c.name, "--help"); status != 0 || !strings.Contains(help, "Examples:\n  ") ||
			!strings.Contains(c.examples[0], "deltafs "+c.name) {
			t.Errorf("%s --help: status %d\n%s", c.name, status, help)
		}
		for _, f := range c.flagList() {
			if !strings.Contains(manual, "--"+f.Name) || !bytes.Contains(docs, []byte("`--"+f.Name)) {
				t.Errorf("%s --%s is missing from the manual page or docs/commands.md", c.name, f.Name)
			}
		}
	}
}

func TestShellsAndManAcceptWhatIsGenerated(t *testing.T) {
	const zshCompletion = `
		zmodload zsh/zpty; zpty z zsh -f
		zpty -w z 'autoload compinit; compinit -uD; source <(deltafs completion zsh)'
		zpty -w z $'deltafs vacu\t--dry\t\C-aecho GOT: '
		zpty -r z out '*GOT: deltafs*GOT: deltafs*'$'\n'; print -r $out`
	for _, c := range []struct{ shell, needs, script, want string }{
		{"bash", "bash", `source <(deltafs completion bash)
			complete_() { COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _deltafs; echo -n "${COMPREPLY[*]};"; }
			complete_ deltafs vac; complete_ deltafs vacuum t --dry; complete_ deltafs cat --format j`, "vacuum;--dry-run;jsonl;"},
		{"fish", "fish", `deltafs completion fish | source; complete -C 'deltafs cat --format j'`, "jsonl"},
		{"zsh", "zsh", zshCompletion, "GOT: deltafs vacuum --dry-run"},
		{"bash", "man", `deltafs help --man | MANWIDTH=200 man --warnings -l - 2>&1 | sed -n '1p'`, "DELTAFS(1)"},
	} {
		t.Run(c.needs, func(t *testing.T) {
			testkit.Tool(t, c.needs)
			cmd := exec.Command("timeout", "60", c.shell, "-c", c.script)
			cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir(), "TERM=dumb"}
			if out, err := cmd.CombinedOutput(); err != nil || !strings.Contains(string(out), c.want) {
				t.Errorf("got %q, %v; want %q", out, err, c.want)
			}
		})
	}
}

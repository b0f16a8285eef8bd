package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/pflag"

	"github.com/deltafs/deltafs/engine"
	"github.com/deltafs/deltafs/fusefs"
	"github.com/deltafs/deltafs/txlog/schema"
)

const demoSchema = "number int, name string, country string"

// demoCommits are versions 0 and 1 of the demo's table.
var demoCommits = []string{
	"number,name,country\n9,Lacazette,France\n14,Aubameyang,Gabon\n17,Iwobi,Nigeria\n23,Welbeck,England\n",
	"number,name,country\n10,Ozil,Germany\n11,Torreira,Uruguay\n15,Maitland-Niles,England\n34,Xhaka,Switzerland\n",
}

// demoSamples are the files beside the mount: two for the user to drop, and its named views.
var demoSamples = map[string]string{
	"signing.csv":  "number,name,country\n6,Koscielny,France\n",
	"ramsey.jsonl": `{"number":"8","name":"Ramsey","country":"Wales"}` + "\n",
	"views.toml":   "[cards]\nformat = \"fixed\"\ncolumns = [\"number\", \"upper(name) as name\", \"country\"]\nwidths = [3, 16, 12]\n",
}

const demoGuide = `The table "arsenal" is mounted. In another terminal, try:

  cd %s

  cat latest.csv                           # 8 rows; also .xlsx, .jsonl and .parquet
  cat "select/name/where/number>20.csv"    # some columns of some rows
  cat views/cards/latest.dat               # fixed-width, as ../../views.toml says

  cp ../../signing.csv incoming/           # an atomic append
  cp ../../ramsey.jsonl incoming/          # fails: "8" is not an integer
  cat rejected/ramsey.jsonl.error

  mkdir edit/fix                           # a working copy
  sed -i s/Ozil/Oezil/ edit/fix/rows.csv   # saving it commits the difference
  cat changes/3.csv history.csv            # what changed, and when
  diff versions/0.csv versions/1.csv       # every version stays

Press Ctrl-C here to unmount and delete it all.
`

func demoCommand() command {
	return command{
		name: "demo", operands: "[DIR]", summary: "Mount a small table to try things on",
		details: `It works in DIR, which must be new or empty, or else in a temporary directory. Ctrl-C unmounts the
table and deletes what the demo made.`,
		examples: []string{"deltafs demo"},
		define:   func(*pflag.FlagSet) action { return runDemo },
	}
}

func runDemo(ctx context.Context, s *streams, operands []string) error {
	dir, cleanUp, err := makeScratch(operands)
	if err != nil {
		return err
	}
	defer cleanUp()
	tables, mountpoint := filepath.Join(dir, "tables"), filepath.Join(dir, "mnt")
	opts := fusefs.Options{
		Engine: engine.Options{CacheDir: filepath.Join(dir, "cache")}, StateDir: filepath.Join(dir, "state"), NoSelfAccess: true,
		Views: filepath.Join(dir, "views.toml"),
	}
	if err := makeDemoTable(ctx, filepath.Join(tables, "arsenal"), opts.Engine); err != nil {
		return err
	}
	for name, content := range demoSamples {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644); err != nil {
			return err
		}
	}
	if err := os.Mkdir(mountpoint, 0o755); err != nil {
		return err
	}
	server, err := fusefs.Mount(ctx, tables, mountpoint, opts)
	if err != nil {
		return err
	}
	fmt.Fprintf(s.out, demoGuide, shellQuote(filepath.Join(mountpoint, "arsenal")))
	return serveUntilSignal(ctx, server)
}

// makeScratch returns the demo's directory, and a function that removes only what the demo puts there.
func makeScratch(operands []string) (dir string, cleanUp func(), err error) {
	made := true
	if len(operands) == 0 {
		dir, err = os.MkdirTemp("", "deltafs-demo-")
	} else if dir, err = filepath.Abs(operands[0]); err == nil {
		entries, readErr := os.ReadDir(dir)
		if len(entries) > 0 {
			return "", nil, fmt.Errorf("%s is not empty", dir)
		}
		made, err = readErr != nil, os.MkdirAll(dir, 0o755)
	}
	return dir, func() {
		for _, name := range []string{"tables", "cache", "state"} {
			_ = os.RemoveAll(filepath.Join(dir, name))
		}
		for name := range demoSamples {
			_ = os.Remove(filepath.Join(dir, name))
		}
		_ = os.Remove(filepath.Join(dir, "mnt"))
		if made {
			_ = os.Remove(dir)
		}
	}, err
}

func makeDemoTable(ctx context.Context, location string, opts engine.Options) error {
	columns, err := schema.ParseDDL(demoSchema)
	if err != nil {
		return err
	}
	source, err := engine.OpenSource(ctx, location, opts)
	if err != nil {
		return err
	}
	defer source.Close()
	table := source.Table("")
	for i, rows := range demoCommits {
		input := engine.Input{Name: fmt.Sprintf("squad-%d.csv", i), Data: strings.NewReader(rows), Size: int64(len(rows))}
		if _, err := table.Append(ctx, []engine.Input{input}, engine.AppendOptions{Create: &engine.Definition{Schema: columns}}); err != nil {
			return err
		}
	}
	return nil
}

func shellQuote(word string) string {
	if !strings.ContainsAny(word, " \t\n'\"\\$`&|;<>()*?[]#~!{}") {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}

package tests

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/deltafs/deltafs/internal/testkit"
)

// deltaRS is a running testdata/delta_rs.py. It takes one request at a time.
type deltaRS struct {
	requests *json.Encoder
	answers  *json.Decoder
	stop     context.CancelFunc
}

func startDeltaRS(t *testing.T) *deltaRS {
	t.Helper()
	ctx, stop := context.WithCancel(t.Context())
	cmd := exec.CommandContext(ctx, testkit.PythonPath(t), "-B", filepath.Join(testkit.Root(), "tests", "testdata", "delta_rs.py"))
	var stderr bytes.Buffer
	cmd.Env, cmd.Stderr = append(os.Environ(), "AWS_EC2_METADATA_DISABLED=true", "TZ=UTC", "PYTHONUTF8=1", "RUST_BACKTRACE=0"), &stderr
	in, err := cmd.StdinPipe()
	must(t, err)
	out, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	t.Cleanup(func() {
		stop()
		if _ = cmd.Wait(); t.Failed() {
			t.Logf("delta-rs printed:\n%s", &stderr)
		}
	})
	return &deltaRS{json.NewEncoder(in), json.NewDecoder(out), stop}
}

// ask decodes the answer's rows into rows, which may be nil.
func (p *deltaRS) ask(do, table string, version int64, op *modelOp, rows any) error {
	defer time.AfterFunc(3*patience, p.stop).Stop()
	if err := p.requests.Encode(map[string]any{"do": do, "table": table, "version": version, "op": op}); err != nil {
		return err
	}
	answer := struct {
		Rows  any
		Error string
	}{Rows: rows}
	if err := p.answers.Decode(&answer); err != nil {
		return err
	} else if answer.Error != "" {
		return errors.New(answer.Error)
	}
	return nil
}

// load makes the latest version the one that operate starts from.
func (p *deltaRS) load(table string) error { return p.ask("load", table, 0, nil, nil) }

func (p *deltaRS) operate(table string, op modelOp) error {
	return p.ask("operate", table, 0, &op, nil)
}

// checkRows compares the latest version. delta-rs 1.5 panics on mapping by id.
func (p *deltaRS) checkRows(m *modelTable) error {
	do := "rows"
	if slices.Contains(m.features, "ids") {
		do = "rows by pyarrow"
	}
	var rows []modelRow
	if err := p.ask(do, m.location, m.latest(), nil, &rows); err != nil {
		return err
	}
	return compareRows(rows, m.state().rows)
}

// checkFeed compares the latest version's feed with its changes/N. Under any
// mapping, delta-rs 1.5 gives nulls.
func (p *deltaRS) checkFeed(m *modelTable) error {
	do := "feed"
	if slices.Contains(m.features, "ids") || slices.Contains(m.features, "names") {
		do = "feed by pyarrow"
	}
	var feed []modelChange
	if err := p.ask(do, m.location, m.latest(), nil, &feed); err != nil {
		return err
	}
	ours, err := readModelChanges(m.t.Context(), m.writers[0], m.latest())
	if err != nil {
		return err
	}
	if do == "feed" && !m.state().hasNote { // changes/N keeps a column that the version drops, and delta-rs does not
		for i := range ours {
			ours[i].Note = nil
		}
	}
	return compareRows(netChanges(feed), netChanges(ours))
}

// netChanges drops each delete and insert of the same row, as changes/N does
// for a commit without change files.
func netChanges(changes []modelChange) (net []modelChange) {
	opposite := map[string]string{"insert": "delete", "delete": "insert"}
	for _, c := range changes {
		undone := modelChange{c.modelRow, opposite[c.Type]}.String()
		if i := slices.IndexFunc(net, func(other modelChange) bool { return other.String() == undone }); i >= 0 {
			net = slices.Delete(net, i, i+1)
		} else {
			net = append(net, c)
		}
	}
	return net
}

func TestDeltaRsAgreesAfterEachOperation(t *testing.T) {
	t.Parallel()
	peer := startDeltaRS(t)
	sets := [][]string{
		{"feed"},
		{"feed", "parts", "vectors", "tracking", "v2"},
		{"feed", "parts", "vectors", "names", "structs"},
		{"feed", "vectors", "ids", "tracking"},
		{"feed", "parts", "clock", "small"},
		{"feed", "vectors", "structs"},
		{"feed", "names", "v2"},
		{"feed", "parts", "ids"},
	}
	for seed := range testkit.Scale(4, 24) {
		features := sets[seed%len(sets)]
		t.Run(fmt.Sprintf("seed=%d,%s", seed, strings.Join(features, ",")), func(t *testing.T) {
			m := newLocalModelTable(t, seed, features...)
			for _, kind := range append([]string{"append", "append"}, m.deck(testkit.Scale(18, 36))...) {
				if kind == "alter" { // the feed stays on
					continue
				}
				before := m.latest()
				m.do(m.draw(kind))
				if err := peer.checkRows(m); err != nil {
					t.Fatalf("rows after %s: %v", kind, err)
				}
				if m.latest() == before {
					continue
				}
				if err := peer.checkFeed(m); err != nil {
					t.Errorf("feed of %s, version %d: %v", kind, m.latest(), err)
				}
			}
		})
	}
}

// delta-rs spells a path anew when it removes a file, and then compares paths as text.
func TestDeltaRsRemovesOurFilesFromAnyPartition(t *testing.T) {
	t.Parallel()
	peer, m := startDeltaRS(t), newLocalModelTable(t, 0, "parts")
	var rows []modelRow
	for _, r := range " !\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~\té😀" {
		rows = append(rows, modelRow{ID: int64(r), Part: new("a" + string(r) + "b")})
	}
	m.do(modelOp{Kind: "append", Rows: rows})
	must(t, peer.checkRows(m))
	must(t, peer.load(m.location))
	must(t, peer.operate(m.location, modelOp{Kind: "delete", Where: "id > 0"}))
	m.history = append(m.history, modelState{})
	must(t, peer.checkRows(m))
	must(t, peer.operate(m.location, modelOp{Kind: "checkpoint"}))
	m.checkAll()
}

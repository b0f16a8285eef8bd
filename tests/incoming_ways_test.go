package tests

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

func TestDropsDeleteAndUpdateByKey(t *testing.T) {
	t.Parallel()
	e := newDropEnv(t)
	e.sh(`cp good.csv $in/; printf 'id\n1\n' > $in/delete/id/keys.csv; printf 'id,age\n2,20\n' > age.csv; cp age.csv $in/update/id/merge-schema/`)
	e.wantTable("3", "2,two,20")
	e.wantFailure(`printf 'id,age\n2,0\n1,0\n' > age.csv; cp age.csv $in/update/id/`, "Bad message")
	wantPhrases(t, e.sh(`cat $rej/age.csv.error`), "line 3", "no row with this key")
	for _, script := range []string{`mkdir $in/delete/id/merge-schema`, `mkdir -p $in/merge-schema/delete/id`, `mkdir $in/apply/id/replace`, `cp good.csv $in/delete`,
		`mkdir $in/delete/id/name=other; printf 'id\n2\n' > keys.csv; cp keys.csv $in/delete/id/name=other/`} {
		e.wantFailure(script, "Operation not permitted")
	}
	e.wantTable("3", "2,two,20")
}

func TestReplaceCommitsByRenameAndKeepsFilesThatBelongTogether(t *testing.T) {
	t.Parallel()
	e := newDropEnv(t)
	e.vars = append(e.vars, "r=mnt/t/incoming/replace/name")
	e.sh(`cp good.csv $in/; mkdir dir; printf 'id,name\n3,one\n' > dir/a.csv; printf 'id,name\n4,two\n' > dir/b.csv; printf 'id,name\n5,one\n' > dir/c.csv`)
	e.wantFailure(`cp dir/a.csv $r/`, "Operation not permitted")
	wantPhrases(t, e.sh(`cat $rej/a.csv.error`), "mv incoming/replace/name/.new")
	e.wantFailure(`mkdir $r/id=3; mv $rej/a.csv $r/id=3/`, "Operation not permitted")
	wantPhrases(t, e.sh(`cat $rej/*.error`), "replace/name,id/")
	e.wantTable("1", "1,one", "2,two")

	// One process may reload several values, but c.csv would undo a.csv.
	e.wantFailure(`cp -r dir $in/.d; mv $in/.d/*.csv $r/`, "Operation not permitted")
	e.wantTable("3", "3,one", "4,two")
	wantPhrases(t, e.sh(`cat $rej/c.csv.error`), "the rows of one", "replace/name/a.csv")

	e.sh(`mkdir -p $r/.d $r/name=one; cp dir/{a,c}.csv $r/.d; mv $r/.d $r/name=one/all`)
	e.wantTable("4", "4,two", "3,one", "5,one")
	e.sh(`mkdir $r/name=two; printf 'id\n6\n' > $r/name=two/.f; mv $r/name=two/.f $r/name=two/f.csv`)
	e.wantTable("5", "3,one", "5,one", "6,two")
}

// changeAtRandom returns a command that changes the table src/a, and keeps its ids unique.
func changeAtRandom(dice *rand.Rand, step int) string {
	rows := func(columns string, ids ...int) string {
		text := columns + "\n"
		for _, id := range ids {
			name := []string{``, `""`, `007`, `"a, ""b""` + "\n" + `c"`, ` x`, fmt.Sprint("n", step)}[dice.IntN(6)]
			text += fmt.Sprintf("%d,%s,%d\n", id, name, id%3)
		}
		return "<<'EOF'\n" + text + "EOF"
	}
	some, k := dice.Perm(20)[:1+dice.IntN(6)], dice.IntN(20)
	commands := []string{
		"append --upsert id src/a " + rows("id,name,p", some...),
		"append --upsert id src/a " + rows("id,name,p", some...),
		"append src/a " + rows("id,name,p", 1000*step+1000, 1000*step+1001),
		"append --replace id src/a " + rows("id,name,p", some...),
		"append --delete id src/a " + rows("id,name,p", some...),
		"append --overwrite src/a " + rows("id,name,p", some...),
		fmt.Sprintf("delete src/a --where 'id %% 4 = %d'", k%4),
		fmt.Sprintf(`update src/a --set "name = 'u%d'" --set 'p = p + 1' --where 'id < %d'`, step, k),
		"update src/a --set 'id = id + 1' --where true",
		"optimize src/a",
		"restore src/a --version $(ls mnt/a/versions | sort -n | tail -n 3 | head -n 1)",
	}
	return "deltafs " + commands[dice.IntN(len(commands))]
}

func TestApplyingEachVersionKeepsTwoTablesEqual(t *testing.T) {
	t.Parallel()
	const (
		schema   = `deltafs create --schema 'id long, name string, p long' `
		features = ` --partition-by p --property delta.enableChangeDataFeed=true --property delta.enableDeletionVectors=true`
	)
	for seed, c := range []struct{ source, copies string }{{"", features}, {features, ""}} {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			t.Parallel()
			e, dice := newEnv(t), rand.New(rand.NewPCG(uint64(seed), 0))
			e.sh(schema + "src/a" + c.source + "; for t in csv jsonl range; do " + schema + "src/$t" + c.copies + "; done")
			e.mount()
			for step := range 30 {
				e.sh(changeAtRandom(dice, step))
			}
			last := strings.TrimSpace(e.sh(`ls src/a/_delta_log/*.json | tail -n +2 | wc -l`))
			eventually(t, "the last version", func() bool { return e.try("test -d mnt/a/versions/"+last).status == 0 })
			e.want(`for n in $(seq 0 ` + last + `); do for t in csv jsonl; do
					cp mnt/a/changes/$n.$t mnt/$t/incoming/apply/id/
					diff <(sort mnt/a/versions/$n.jsonl) <(sort mnt/$t/latest.jsonl)
				done; done
				cp mnt/a/changes/0-$n.csv mnt/range/incoming/apply/id/
				diff <(sort mnt/a/versions/$n.jsonl) <(sort mnt/range/latest.jsonl)
				test $n -gt 15; test -s mnt/range/latest.jsonl`)
			// The changes of a version that changed no row do not wait for more.
			e.sh(`deltafs unmount mnt; test -z "$(find .local/state -path '*rejected/*')"`)
		})
	}
}

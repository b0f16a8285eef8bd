package tests

import "testing"

// As in Spark, no version is older than one before it, whatever its file's time.
func TestEveryWayToATimeFindsTheSameVersion(t *testing.T) {
	t.Parallel()
	e := newEnv(t)
	e.sh(`for n in 0 1 2 3; do printf 'n\n%d\n' $n | deltafs append src/t; touch -d 2024-01-0$((n+1))T00:00Z src/t/_delta_log/*$n.json; done
		touch -d 2024-01-09T00:00Z src/t/_delta_log/*1.json`)
	e.mount()
	e.want(`for day in 2024-01-02 2024-01-06 2024-01-10; do
			echo $(basename $(readlink mnt/t/at/$day)) $(deltafs cat src/t --timestamp $day | tail -n 1)
		done`, "0 0", "0 0", "3 3")
}

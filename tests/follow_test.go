package tests

import "testing"

func TestAppendFollow(t *testing.T) {
	e := newLogEnv(t)
	e.sh(`rows() { until [ "$(deltafs cat src/t | wc -l)" = $(($1 + 1)) ]; do sleep 0.05; done; }
		{ echo 0,x; echo lots,x; rows 1; printf 1,x; } | deltafs append --follow --flush 50ms src/t
		echo 2,x > app.log
		deltafs append --follow --flush 50ms --rejected . src/t app.log & pid=$!
		rows 3; mv app.log app.log.1; printf '3,x\n9,cut' >> app.log.1; echo 4,x > app.log; rows 5
		kill $pid; wait $pid`)
	wantIDs(t, e.src+"/t", 5, "x")
	e.want(`cat rejected/stdin`, "id,note", "lots,x")
	e.want(`tr -d '\0' < app.1.log; cat app.log`, "id,note", "9,cut", "4,x")
	e.wantFailure(`deltafs append --follow --overwrite src/t < app.log`, "--follow", "--overwrite")
	e.want(`printf 'id,note\n1,a\nNA,b\n' | deltafs append --follow new 2>&1 | grep -c 'note.*NA'`, "1")
	e.wantFailure(`deltafs append --flush 1s src/t < app.log`, "--follow")
}
